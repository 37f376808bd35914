package stateful_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/decodertest"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/canonical"
	"github.com/qcompile/qcompile/passes/lower"
	"github.com/qcompile/qcompile/passes/stateful"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

type tensors = map[string]*tensor.Tensor

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// compiled returns the lowered graph for generating, and the reason if its caches are not state.
func compiled(t *testing.T, source *graph.Graph) (g *graph.Graph, declined string) {
	g = source.Clone()
	env := &passes.Env{Watch: passes.Watch{Verify: true, Declined: func(rule string, _ *graph.Node, reason error) {
		if rule == "cache-in-place" {
			declined = reason.Error()
		}
	}}}
	must(t, append(stateful.Pipeline(canonical.Pipeline()), lower.Pipeline()...).Run(t.Context(), g, env))
	return g, declined
}

// inputsOf returns those of the source's inputs that g still has, and the length of the past.
func inputsOf(g *graph.Graph, all tensors, past int) tensors {
	inputs := tensors{}
	for _, v := range g.Inputs() {
		inputs[v.Name()] = all[v.Name()]
		if v.Name() == decoding.PastLength {
			inputs[v.Name()] = tensor.Of([]int64{int64(past)})
		}
	}
	return inputs
}

// compare holds g's logits to those of the source, over chunks and single tokens.
func compare(t *testing.T, source, g *graph.Graph) {
	ports, err := decoding.Find(source.Inputs(), source.Outputs())
	must(t, err)
	must(t, canonical.Pipeline().Run(t.Context(), source, nil))
	plain, err := runtime.NewSession(t.Context(), source, runtime.Options{})
	must(t, err)
	session, err := runtime.NewSession(t.Context(), g, runtime.Options{})
	must(t, err)
	state := session.NewState(2)
	var past decoding.Past
	for _, count := range []int{1, 3, 1, 1, 65, 18, 1} {
		ids := make([]int, count)
		for i := range ids {
			ids[i] = (past.Len() + i) * 7 % decodertest.Vocabulary
		}
		inputs, outputs := ports.Inputs(ids, past), tensors{}
		must(t, state.RunInto(t.Context(), inputsOf(g, inputs, past.Len()), outputs))
		expected, err := plain.Run(t.Context(), inputs)
		must(t, err)
		got, want := tensor.Data[float32](outputs[decoding.Logits]), tensor.Data[float32](expected[decoding.Logits])
		for i, w := range want[len(want)-decodertest.Vocabulary:] {
			if len(got) != decodertest.Vocabulary || !(math.Abs(float64(got[i]-w)) < 2e-3) {
				t.Fatalf("%d tokens after %d: logit %d of %d is %g, want %g", count, past.Len(), i, len(got), got[i], w)
			}
		}
		past, err = ports.Carry(past, expected)
		must(t, err)
	}
}

func TestDecodersKeepTheirLogits(t *testing.T) {
	const spelled, contrib = decodertest.Spelled, decodertest.Contrib
	for _, c := range []struct {
		name     string
		form     decodertest.Form
		edits    []string // pairs of old and new text
		masked   bool
		declined string
	}{
		{name: "spelled", form: spelled},
		{name: "standard", form: decodertest.Standard},
		{name: "contrib", form: contrib},
		{name: "window", form: decodertest.Windowed, masked: true},
		{
			name: "contrib window", form: contrib, masked: true,
			edits: []string{"do_rotary", "local_window_size: 3, do_rotary"},
		},
		{name: "mild mask", form: spelled, edits: []string{"-3.4028235e38", "-2"}, masked: true},
		{name: "mask that hides the query", form: spelled, edits: []string{"LessOrEqual", "Less"}, masked: true},
		{name: "mask that looks ahead", form: spelled, edits: []string{"LessOrEqual", "GreaterOrEqual"}, masked: true},
		{
			name: "mask that forgets the past", form: spelled, masked: true,
			edits: []string{"Range(past, total", "Range(zero, tokens"},
		},
		{name: "soft cap", form: decodertest.Capped, declined: "not known only to arrange it"},
		{
			name: "heads repeated as a whole", form: spelled, declined: "shared in turn",
			edits: []string{"Unsqueeze(keys1, [2])", "Unsqueeze(keys1, [1])"},
		},
		{
			name: "new rows first", form: spelled, declined: "not the input with rows added",
			edits: []string{`Concat("past_key_values.1.value", v1_heads)`, `Concat(v1_heads, "past_key_values.1.value")`},
		},
		{
			name: "caches that change places", form: spelled, declined: "not the input with rows added",
			edits: []string{`0.key": keys0`, `0.key": keys1`, `1.key": keys1`, `1.key": keys0`},
		},
		{
			name: "cache with another reader", form: spelled, declined: "not read by one node",
			edits: []string{"final = RMSNormalization(x1,",
				"m = ReduceMax(values0) {keepdims: 0}  s = Add(x1, m)  final = RMSNormalization(s,"},
		},
		{
			name: "contrib with a gap after the past", form: contrib, declined: "past_key_values.0.key",
			edits: []string{"Sub(count, [1])", "Sub(count, [0])"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			source := decodertest.Parse(t, strings.NewReplacer(c.edits...).Replace(decodertest.Text(c.form)))
			g, declined := compiled(t, source)
			if !strings.Contains(declined, c.declined) || c.declined == "" && declined != "" {
				t.Fatalf("declined with %q, want %q", declined, c.declined)
			}
			for n := range g.Nodes() {
				if n.Is(dialect.CachedAttention) && (n.Input(dialect.AttentionMask) != nil) != c.masked {
					t.Errorf("%v has the mask %v", n, n.Input(dialect.AttentionMask))
				}
			}
			compare(t, source, g)
		})
	}
}

func TestALayerIsFewNodes(t *testing.T) {
	g, _ := compiled(t, decodertest.Parse(t, decodertest.Text(decodertest.Spelled)))
	var ops []string
	for n := range g.Nodes() {
		if !n.Op().View {
			ops = append(ops, strings.TrimPrefix(n.Op().Name, "qcompile."))
		}
	}
	const last = "RMSNormalization FloatLinear FloatLinear FloatLinear RotaryEmbedding RotaryEmbedding CachedAttention " +
		"Gather Gather FloatLinear RMSNormalization FloatLinear FloatLinear Mul FloatLinear RMSNormalization " +
		"FloatLinear Gather"
	if got := strings.Join(ops, " "); !strings.HasSuffix(got, last) {
		t.Errorf("got %s\nwant it to end in %s", got, last)
	}
}

func TestStateIsNeededAndBounded(t *testing.T) {
	source := decodertest.Parse(t, decodertest.Text(decodertest.Spelled))
	ports, err := decoding.Find(source.Inputs(), source.Outputs())
	must(t, err)
	g, _ := compiled(t, source)
	session, err := runtime.NewSession(t.Context(), g, runtime.Options{Limits: graph.Limits{MemoryBytes: 1 << 20}})
	must(t, err)
	after := func(past int) tensors { return inputsOf(g, ports.Inputs([]int{1}, nil), past) }
	if _, err := session.Run(t.Context(), after(0)); err == nil || !strings.Contains(err.Error(), "NewState") {
		t.Errorf("a run without state: %v", err)
	}
	state := session.NewState(math.MaxInt)
	must(t, state.RunInto(t.Context(), after(0), tensors{}))
	if err := state.RunInto(t.Context(), after(1<<30), tensors{}); !errors.Is(err, graph.ErrLimit) {
		t.Errorf("a long past: %v", err)
	}
	if _, ok := errors.AsType[*runtime.InputError](state.RunInto(t.Context(), after(-1), tensors{})); !ok {
		t.Error("a negative past is no fault of the input")
	}
}
