package randomgraph_test

import (
	"fmt"
	goruntime "runtime"
	"strings"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops"
	"github.com/qcompile/qcompile/runtime"
)

// links are statements that take x to y, where a $ stands for the link's number. Repeated, each makes a large graph.
var links = map[string]string{
	"convolutions": `c$ = Conv(x, w) r$ = Relu(c$) y = Add(r$, x)`,
	"quantized": `q$ = QuantizeLinear(x, 0.02) d$ = DequantizeLinear(q$, 0.02)
		k$ = DequantizeLinear(int8[2,2,1,1] {...}, 0.01) y = Conv(d$, k$)`,
	"activations": `q$ = QuantizeLinear(x, 0.02) d$ = DequantizeLinear(q$, 0.02) y = Tanh(d$)`,
	"transposes":  `t$ = Transpose(x) {perm: [0, 2, 3, 1]} y = Tanh(t$)`,
	"identities":  `y = Identity(x)`,
	"fan-out":     `a$ = Add(x0, $) y = Max(x, a$)`,
	"shapes": `s$ = Shape(x) f$ = Cast(s$) {to: 1} r$ = Floor(f$) i$ = Cast(r$) {to: 7} v$ = Reshape(x, i$)
		y = Neg(v$)`,
	"branches": `y = If(c) {then_branch: graph() { t$ = Neg(x) return t$ },
		else_branch: graph() { e$ = Abs(x) return e$ }}`,
}

// chain returns the file of a graph of about that many nodes.
func chain(t testing.TB, link string, nodes int) []byte {
	var text strings.Builder
	text.WriteString("graph(x0: float32[1,2,2,2], c: bool[]) { w = float32[2,2,1,1] {...}\n")
	count := nodes / strings.Count(link, " = ")
	for i := range count {
		x, y := fmt.Sprint("x", i), fmt.Sprint("x", i+1)
		names := strings.NewReplacer("$", fmt.Sprint(i), "y =", y+" =", "x,", x+",", "x)", x+")")
		text.WriteString(names.Replace(link) + "\n")
	}
	g, err := graph.Parse(ops.Standard(), fmt.Sprintf("%sreturn x%d }", &text, count))
	if err != nil {
		t.Fatal(err)
	}
	file, err := (&models.Model{Graph: g}).Encode(models.WriteOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// stages takes a file through the product. It calls each with the name and the work of a stage, in order.
func stages(t testing.TB, file []byte, each func(stage string, work func() error)) {
	var model *models.Model
	var session *runtime.Session
	each("read", func() (err error) {
		model, err = models.Decode(file, models.ReadOptions{})
		return err
	})
	each("open", func() (err error) {
		session, err = qcompile.Compile(t.Context(), model, qcompile.Options{Threads: 1})
		return err
	})
	each("run", func() error {
		_, err := session.Run(t.Context(), measure.Noise(session.Inputs(), 1, 0))
		return err
	})
	each("quantize", func() error {
		samples := func(yield func(calib.Sample, error) bool) {
			for i := uint64(0); i < 4 && yield(calib.Sample{Inputs: measure.Noise(model.Graph.Inputs(), 1, i)}, nil); i++ {
			}
		}
		options := qcompile.QuantizeOptions{Options: qcompile.Options{Threads: 1}, MinSQNR: qcompile.NoSearch}
		result, err := qcompile.Quantize(t.Context(), model, samples, options)
		if err == nil {
			_, err = result.Model.Encode(models.WriteOptions{})
		}
		return err
	})
}

// allocated returns the bytes that work allocates.
func allocated(t testing.TB, work func() error) uint64 {
	var before, after goruntime.MemStats
	goruntime.ReadMemStats(&before)
	if err := work(); err != nil {
		t.Fatal(err)
	}
	goruntime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// Nearly all of the compiler's work allocates, so the bytes are a count of it.
func TestWorkIsLinearInTheNodes(t *testing.T) {
	for name, link := range links {
		total := func(nodes int) (bytes uint64) {
			stages(t, chain(t, link, nodes), func(_ string, work func() error) { bytes += allocated(t, work) })
			return bytes
		}
		if small, large := total(30), total(300); large > 15*small {
			t.Errorf("%s: 30 nodes allocate %d bytes, and 300 allocate %d", name, small, large)
		}
	}
}
