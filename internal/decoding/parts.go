package decoding

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/models"
)

// Parts is an encoder-decoder in split form, whichever form its files have.
type Parts struct {
	Encoder *models.Model
	First   *models.Model // as in [FirstFile]
	Step    *models.Model // as in [StepFile]
}

// Read reads the files, and checks their ports.
func (f *Files) Read(o models.ReadOptions) (*Parts, error) {
	encoder, err := models.Read(f.Encoder, o)
	if err != nil {
		return nil, err
	}
	if _, err := FindEncoder(encoder.Graph.Inputs(), encoder.Graph.Outputs()); err != nil {
		return nil, fmt.Errorf("%s: %w", f.Encoder, err)
	}
	p := &Parts{Encoder: encoder}
	if f.Merged != "" {
		err = p.readMerged(f.Merged, o)
	} else {
		err = p.readSplit(f, o)
	}
	if err != nil {
		return nil, err
	}
	if err := p.check(cmp.Or(f.Merged, f.First), cmp.Or(f.Merged, f.Step)); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Parts) readSplit(f *Files, o models.ReadOptions) (err error) {
	p.First, err = models.Read(f.First, o)
	if err == nil {
		p.Step, err = models.Read(f.Step, o)
	}
	return err
}

func (p *Parts) readMerged(path string, o models.ReadOptions) error {
	merged, err := models.Read(path, o)
	if err != nil {
		return err
	}
	p.First, err = branch(merged, false)
	if err == nil {
		p.Step, err = branch(merged, true)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// branch returns what a merged decoder is when it has a past, or when it has none.
func branch(merged *models.Model, hasPast bool) (*models.Model, error) {
	g := merged.Graph.Clone()
	choice := Input(g, UseCache)
	if choice == nil || !choice.Consumer().Is("If") {
		return nil, fmt.Errorf("a merged decoder needs one If on the input %q", UseCache)
	}
	n, body := choice.Consumer(), "else_branch"
	if hasPast {
		body = "then_branch"
	}
	b := graph.Before(n)
	for i, v := range b.Inline(n.Body(body)) {
		n.Output(i).ReplaceWith(v)
	}
	if hasPast { // the branch fills these with empty tensors
		g.SetOutputs(slices.DeleteFunc(g.Outputs(), func(o graph.Output) bool { return isCross(o.Name) })...)
	}
	g.Prune()
	for _, v := range g.Inputs() {
		if len(v.Uses()) == 0 {
			g.RemoveInput(v)
		}
	}
	part := *merged
	part.Graph = g
	return &part, cmp.Or(b.Err(), g.Infer())
}

// check holds the decoders to feeding each other. It names them by their paths.
func (p *Parts) check(firstPath, stepPath string) error {
	first, err := FindPart(p.First.Graph.Inputs(), p.First.Graph.Outputs())
	if err != nil {
		return fmt.Errorf("%s: %w", firstPath, err)
	}
	if !first.Takes(EncoderStates) || len(first.Caches) > 0 {
		return fmt.Errorf("%s: the first decoder must take %q, and no past", firstPath, EncoderStates)
	}
	step, err := FindPart(p.Step.Graph.Inputs(), p.Step.Graph.Outputs())
	if err != nil {
		return fmt.Errorf("%s: %w", stepPath, err)
	}
	if !slices.ContainsFunc(step.Caches, Cache.IsCross) {
		return fmt.Errorf("%s takes no keys and values of the encoder's: export it again with optimum", stepPath)
	}
	for _, c := range step.Caches {
		if !among(p.First.Graph.Outputs())(c.Present) {
			return fmt.Errorf("%s has no output %q, which %s takes: export both with a --task that ends in -with-past",
				firstPath, c.Present, stepPath)
		}
	}
	return nil
}

// Input returns one of g's inputs, or nil.
func Input(g *graph.Graph, name string) *graph.Value {
	at := slices.IndexFunc(g.Inputs(), func(v *graph.Value) bool { return v.Name() == name })
	if at < 0 {
		return nil
	}
	return g.Inputs()[at]
}

// Output returns one of g's outputs, which must be there.
func Output(g *graph.Graph, name string) graph.Output {
	outputs := g.Outputs()
	return outputs[slices.IndexFunc(outputs, func(o graph.Output) bool { return o.Name == name })]
}
