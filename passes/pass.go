// Package passes is the API for transforming graphs.
//
// A [Pass] is a plain value, and a [Pipeline] is a list of them. Most passes are a few [Rule] values given to
// [Rewrite]. The standard pipelines are in the packages canonical, balance and lower, and passtest tests a pass in a
// few lines.
package passes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
)

// A Pass is one transformation. It leaves a valid graph that computes the same results, within rounding.
type Pass struct {
	// Name identifies the pass in its pipeline, in dumps and in errors.
	Name string
	// Doc says what the pass does.
	Doc string
	// Run changes the top-level graph g in place. It need not remove unused nodes or update types.
	Run func(ctx context.Context, g *graph.Graph, env *Env) error
}

// A Pipeline is passes in the order in which they run. One that cleans up after others may be in it several times.
type Pipeline []Pass

// Run applies each pass to g. env may be nil. A pass's error or panic comes back under its name, and may leave g
// invalid.
func (p Pipeline) Run(ctx context.Context, g *graph.Graph, env *Env) error {
	if env == nil {
		env = &Env{}
	}
	for _, pass := range p {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := pass.apply(ctx, g, env); err != nil {
			return fmt.Errorf("pass %s: %w", pass.Name, err)
		}
	}
	return nil
}

func (p Pass) apply(ctx context.Context, g *graph.Graph, env *Env) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	if err := p.Run(ctx, g, env); err != nil {
		return err
	}
	g.Prune()
	if env.Watch.Verify {
		err = g.Verify()
	} else {
		err = g.Infer()
	}
	if env.Watch.After != nil {
		err = errors.Join(err, env.Watch.After(p.Name, g))
	}
	return err
}

// Before returns p with passes inserted before each one that has the name.
//
// Like the other edits, it leaves p itself unchanged. If p has no such pass, the result fails when it is run.
func (p Pipeline) Before(name string, passes ...Pass) Pipeline {
	return p.edit(name, func(found Pass) []Pass { return append(slices.Clip(passes), found) })
}

// After returns p with passes inserted after each one that has the name.
func (p Pipeline) After(name string, passes ...Pass) Pipeline {
	return p.edit(name, func(found Pass) []Pass { return append([]Pass{found}, passes...) })
}

// Replace returns p with passes in place of each one that has the name.
func (p Pipeline) Replace(name string, passes ...Pass) Pipeline {
	return p.edit(name, func(Pass) []Pass { return passes })
}

// Drop returns p without any pass that has the name.
func (p Pipeline) Drop(name string) Pipeline { return p.Replace(name) }

func (p Pipeline) edit(name string, replacement func(Pass) []Pass) Pipeline {
	edited, names := Pipeline{}, []string{} // never nil, which in options stands for the standard pipeline
	for _, pass := range p {
		names = append(names, pass.Name)
		if pass.Name == name {
			edited = append(edited, replacement(pass)...)
		} else {
			edited = append(edited, pass)
		}
	}
	if slices.Contains(names, name) {
		return edited
	}
	return slices.Insert(edited, 0, Pass{Name: "edit", Run: func(context.Context, *graph.Graph, *Env) error {
		return fmt.Errorf("the pipeline has no pass %q, only %v", name, names)
	}})
}
