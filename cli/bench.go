package cli

import (
	"context"
	goruntime "runtime"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/internal/parallel"
	"github.com/qcompile/qcompile/kernels/gemm"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

func (a *app) bench() *cobra.Command {
	var data dataFlags
	var duration time.Duration
	var profile bool
	command := &cobra.Command{
		Use:     "bench MODEL",
		Short:   "Time whole runs of a model on its first sample",
		Example: "  qcompile bench int8.onnx --data samples --threads 1 --profile",
		RunE: a.action(func(ctx context.Context, args []string) (result, error) {
			if duration <= 0 {
				return nil, usagef("--time is %v, want a duration such as 500ms", duration)
			}
			model, err := a.read(args[0])
			if err != nil {
				return nil, err
			}
			inputs, err := data.first(model)
			if err != nil {
				return nil, err
			}
			a.busy("timing")
			r, err := timeModel(ctx, model, inputs, a.options(ctx), duration)
			if err == nil && profile {
				err = r.profile(ctx, model, inputs, a.options(ctx), duration)
			}
			return r, blame(args[0], err)
		}),
	}
	takes(command, "onnx", "a model")
	command.Flags().DurationVar(&duration, "time", time.Second, "go on for this `DURATION`")
	command.Flags().BoolVar(&profile, "profile", false, "also time each layer, and compare it with the CPU's peak rate")
	data.register(command, withoutState)
	return command
}

type benchResult struct {
	MedianMS  float64        `json:"median_ms"`
	MinMS     float64        `json:"min_ms"`
	P90MS     float64        `json:"p90_ms"`
	Runs      int            `json:"runs"`
	Threads   int            `json:"threads"`
	Tier      string         `json:"tier"`
	Layers    []layerTime    `json:"layers,omitempty"`
	Operators []operatorTime `json:"operators,omitempty"`
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// median sorts times, of which there must be some.
func median(times []float64) float64 {
	slices.Sort(times)
	return (times[len(times)/2] + times[(len(times)-1)/2]) / 2
}

func timeModel(ctx context.Context, model *models.Model, inputs map[string]*tensor.Tensor, o qcompile.Options,
	duration time.Duration,
) (*benchResult, error) {
	session, err := qcompile.Compile(ctx, model, o)
	if err != nil {
		return nil, err
	}
	goruntime.GC() // so that loading is not collected during the timed runs
	// The first runs make the plan and fill the caches.
	if _, err := repeat(ctx, session, inputs, duration/10, 2); err != nil {
		return nil, err
	}
	times, err := repeat(ctx, session, inputs, duration, 3)
	if err != nil {
		return nil, err
	}
	slices.Sort(times)
	return &benchResult{
		MedianMS: median(times), MinMS: times[0], P90MS: times[len(times)*9/10],
		Runs: len(times), Threads: parallel.New(o.Threads).Workers(), Tier: gemm.Best().Tier().String(),
	}, nil
}

// repeat runs a session for the duration, and at least so many times, and returns each run's milliseconds.
func repeat(ctx context.Context, s *runtime.Session, inputs map[string]*tensor.Tensor, duration time.Duration,
	least int,
) (times []float64, err error) {
	for begin := time.Now(); err == nil && (len(times) < least || time.Since(begin) < duration); {
		start := time.Now()
		_, err = s.Run(ctx, inputs)
		times = append(times, milliseconds(time.Since(start)))
	}
	return times, err
}

func (r *benchResult) print(p *page) {
	if r.Layers != nil {
		r.printProfile(p)
	}
	p.line("%.4g ms median (least %.4g, 90%% within %.4g) of %d runs; threads %d, tier %s",
		r.MedianMS, r.MinMS, r.P90MS, r.Runs, r.Threads, r.Tier)
}
