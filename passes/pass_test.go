package passes_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/passes"
)

func pass(name string, run func(g *graph.Graph)) passes.Pass {
	return passes.Pass{Name: name, Run: func(_ context.Context, g *graph.Graph, _ *passes.Env) error {
		run(g)
		return nil
	}}
}

func TestPipelineEdits(t *testing.T) {
	idle := func(name string) passes.Pass { return pass(name, func(*graph.Graph) {}) }
	p, x := slices.Grow(passes.Pipeline{idle("a"), idle("b"), idle("a")}, 4), idle("x")
	for want, edited := range map[string]passes.Pipeline{
		"a b a": p, "a x b a": p.Before("b", x), "a x x b a x x": p.After("a", x, x),
		"x b x": p.Replace("a", x), "b": p.Drop("a"),
	} {
		var ran []string
		env := &passes.Env{}
		env.Watch.After = func(name string, _ *graph.Graph) error { ran = append(ran, name); return nil }
		wantError(t, apply(t, parse(t, "return p"), env, edited...), "")
		if strings.Join(ran, " ") != want {
			t.Errorf("%v ran, want %s", ran, want)
		}
	}
	for _, edited := range []passes.Pipeline{p.Before("z", x), p.After("z", x), p.Replace("z", x), p.Drop("z")} {
		wantError(t, apply(t, parse(t, "return p"), nil, edited...), `the pipeline has no pass "z", only [a b a]`)
	}
}

func TestFailingPasses(t *testing.T) {
	const text = "a = Neg(p)  y = Abs(a)  return y"
	wantError(t, apply(t, parse(t, text), nil, pass("bad", func(*graph.Graph) { panic("oops") })), "pass bad: panic: oops")

	cycle := pass("bad", func(g *graph.Graph) { g.Inputs()[0].ReplaceWith(g.Outputs()[0].Value) })
	env := &passes.Env{Watch: passes.Watch{Verify: true}}
	wantError(t, apply(t, parse(t, text), env, cycle), `pass bad: Neg node "a": input 0`)
}

func TestCancellationEndsThePipeline(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	p := passes.Pipeline{pass("a", func(*graph.Graph) { cancel() }), pass("b", func(*graph.Graph) { t.Error("b ran") })}
	wantError(t, p.Run(ctx, parse(t, "return p"), nil), "canceled")
}
