package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/tensor"
)

// A cost is the time and work of some steps, in one run.
type cost struct {
	MS   float64 `json:"ms"`
	MACs int64   `json:"macs"`
	Rate float64 `json:"gmac_per_s,omitempty"`
}

func (c *cost) add(ms float64, macs int64) {
	c.MS, c.MACs = c.MS+ms, c.MACs+macs
	if c.MS > 0 {
		c.Rate = float64(c.MACs) / c.MS / 1e6
	}
}

type layerTime struct {
	Node   string `json:"node"`
	Op     string `json:"op"`
	Kernel string `json:"kernel,omitempty"`
	cost
	Peak float64 `json:"peak_gmac_per_s,omitempty"`
}

type operatorTime struct {
	Op    string `json:"op"`
	Nodes int    `json:"nodes"`
	cost
}

// profileRounds is how many parts a profile's time is cut into. A step's time is its median over those, so that a pause
// of the machine is not laid at its door.
const profileRounds = 31

// profile times each step of the lowered graph.
func (r *benchResult) profile(ctx context.Context, model *models.Model, inputs map[string]*tensor.Tensor,
	o qcompile.Options, duration time.Duration,
) error {
	var profile measure.Profile
	o.Trace = profile.Add
	session, err := qcompile.Compile(ctx, model, o)
	if err != nil {
		return err
	}
	var runs []float64
	times := map[*graph.Node][]float64{}
	for round, begin := 0, time.Now(); round < 3 || time.Since(begin) < duration; round++ {
		profile = measure.Profile{}
		if runs, err = repeat(ctx, session, inputs, duration/profileRounds, 1); err != nil {
			return err
		}
		for _, n := range profile.Nodes {
			times[n.Node] = append(times[n.Node], milliseconds(n.Elapsed)/float64(len(runs)))
		}
	}
	peaks := peakMeter{duration: min(duration/10, 50*time.Millisecond), known: map[gemm.Loop]float64{}}
	for _, n := range profile.Nodes {
		layer := layerTime{
			Node: n.Node.Name(), Op: n.Node.Op().Name, Kernel: n.Work.Kernel,
			Peak: peaks.of(n.Work.Kernel) * float64(r.Threads),
		}
		layer.add(median(times[n.Node]), n.Work.MACs/int64(len(runs)))
		r.Layers = append(r.Layers, layer)
		i := slices.IndexFunc(r.Operators, func(o operatorTime) bool { return o.Op == layer.Op })
		if i < 0 {
			i, r.Operators = len(r.Operators), append(r.Operators, operatorTime{Op: layer.Op})
		}
		r.Operators[i].Nodes++
		r.Operators[i].add(layer.MS, layer.MACs)
	}
	slices.SortStableFunc(r.Operators, func(a, b operatorTime) int { return cmp.Compare(b.MS, a.MS) })
	return nil
}

// A peakMeter measures each inner loop once.
type peakMeter struct {
	duration time.Duration
	known    map[gemm.Loop]float64
}

// of returns one thread's peak for the matrix loop that a kernel's name has in it, or 0 if it has none. A depthwise
// kernel is set beside the loop that multiplies as it does.
func (m peakMeter) of(kernel string) float64 {
	kernels := gemm.Best()
	depthwise := map[gemm.Loop]string{gemm.Word: "depthwise_u8s8", gemm.Float: "depthwise_f32"}
	for _, loop := range kernels.Loops() {
		if prefix, ok := depthwise[loop]; ok && strings.HasPrefix(kernel, prefix) ||
			strings.Contains(kernel, fmt.Sprintf("_%v_%v", loop, kernels.Tier())) {
			if m.known[loop] == 0 {
				m.known[loop] = kernels.Peak(loop, m.duration)
			}
			return m.known[loop]
		}
	}
	return 0
}

func (r *benchResult) printProfile(p *page) {
	var total float64
	p.line("ms\tGMAC/s\tPeak\tOf peak\tOperator\tKernel\tNode")
	for _, l := range r.Layers {
		p.line("%.4f\t%s\t%s\t%s\t%s\t%s\t%s", l.MS, positive("%.1f", l.Rate), positive("%.1f", l.Peak),
			positive("%.0f%%", 100*l.Rate/l.Peak), shortOp(l.Op), l.Kernel, l.Node)
		total += l.MS
	}
	p.line("\nms\tShare\tGMAC/s\tNodes\tOperator")
	for _, o := range r.Operators {
		p.line("%.4f\t%s\t%s\t%d\t%s", o.MS, positive("%.1f%%", 100*o.MS/total), positive("%.1f", o.Rate),
			o.Nodes, shortOp(o.Op))
	}
	p.line("")
}
