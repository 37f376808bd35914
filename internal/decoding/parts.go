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
	files, err := f.ReadSet(o)
	if err != nil {
		return nil, err
	}
	return Assemble(files)
}

// ReadSet reads the files, and gives them the names that have no variant.
func (f *Files) ReadSet(o models.ReadOptions) (_ models.Set, err error) {
	files := models.Set{}
	for _, file := range [][2]string{
		{EncoderFile, f.Encoder}, {FirstFile, f.First}, {StepFile, f.Step}, {MergedFile, f.Merged},
	} {
		if name, path := file[0], file[1]; path != "" && err == nil {
			files[name], err = models.Read(path, o)
		}
	}
	return files, err
}

// Assemble returns the parts in a set that has the [EncoderFile], and the [MergedFile] or else the other two. It checks
// their ports.
func Assemble(files models.Set) (_ *Parts, err error) {
	place := func(name string) string { return append(files[name].Files(), name)[0] }
	p := &Parts{files[EncoderFile], files[FirstFile], files[StepFile]}
	if _, err := FindEncoder(p.Encoder.Graph.Inputs(), p.Encoder.Graph.Outputs()); err != nil {
		return nil, fmt.Errorf("%s: %w", place(EncoderFile), err)
	}
	first, step := FirstFile, StepFile
	if merged := files[MergedFile]; merged != nil {
		first, step = MergedFile, MergedFile
		p.First, err = branch(merged, false)
		if err == nil {
			p.Step, err = branch(merged, true)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place(MergedFile), err)
		}
	}
	if err := p.check(place(first), place(step)); err != nil {
		return nil, err
	}
	return p, nil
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
