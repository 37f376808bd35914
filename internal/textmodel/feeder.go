package textmodel

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
	"github.com/qcompile/qcompile/tokenizer"
)

// A role is what an input holds for each token.
type role int

const (
	ids role = iota + 1
	mask
	typeIDs
	positions
)

// roles has the names that transformers gives to inputs, and those of the first BERT.
var roles = map[string]role{
	"input_ids": ids, "input_word_ids": ids,
	"attention_mask": mask, "input_mask": mask,
	"token_type_ids": typeIDs, "segment_ids": typeIDs, "input_type_ids": typeIDs,
	"position_ids": positions,
}

// TakesText reports whether a model has an input for token ids.
func TakesText(inputs []*graph.Value) bool { return has(inputs, ids) }

func has(inputs []*graph.Value, wanted role) bool {
	return slices.ContainsFunc(inputs, func(in *graph.Value) bool { return roles[in.Name()] == wanted })
}

// CheckInputs returns an error unless text gives all of a model's inputs.
func CheckInputs(inputs []*graph.Value) error {
	for _, in := range inputs {
		if t := in.Type(); roles[in.Name()] == 0 || !t.Unranked && len(t.Dims) != 2 {
			return fmt.Errorf("text gives input_ids, attention_mask, token_type_ids and position_ids, each as "+
				"[batch, length], but the model takes %q (%v): give it arrays", in.Name(), t)
		}
	}
	if !TakesText(inputs) {
		return errors.New("text needs a model with an input named input_ids")
	}
	return nil
}

// A Feeder turns texts into a model's inputs. It is safe for concurrent use.
type Feeder struct {
	*Config
	// Rows and Length are the sizes that the model fixes, or 0.
	Rows, Length int
	// CanPad is set if the model has a mask, so that padding doesn't change its results.
	CanPad bool

	dtypes     map[string]tensor.DType
	truncation tokenizer.Truncation
}

// NewFeeder returns the feeder for a model's inputs.
func NewFeeder(c *Config, inputs []*graph.Value) (*Feeder, error) {
	if err := CheckInputs(inputs); err != nil {
		return nil, err
	}
	f := &Feeder{Config: c, CanPad: has(inputs, mask), dtypes: map[string]tensor.DType{}, truncation: c.Truncation}
	for _, in := range inputs {
		f.dtypes[in.Name()] = in.Type().DType
		if rows, fixed := in.Type().Dim(0).Size(); fixed {
			f.Rows = rows
		}
		if length, fixed := in.Type().Dim(1).Size(); fixed {
			f.Length = length
		}
	}
	if int64(max(f.Rows, 1))*int64(max(f.Length, 1)) > maxFixedTokens || max(f.Rows, f.Length) > maxFixedTokens {
		return nil, fmt.Errorf("the model's inputs have more than %d tokens", maxFixedTokens)
	}
	if limit := &f.truncation.MaxTokens; f.Length > 0 && (*limit <= 0 || *limit > f.Length) {
		*limit = f.Length
	}
	return f, nil
}

// maxFixedTokens bounds the padding that a model can ask for.
const maxFixedTokens = 1 << 24

// MaxTokens returns the length that texts are truncated to, or 0 if they are not.
func (f *Feeder) MaxTokens() int { return f.truncation.MaxTokens }

// Encode returns the tokens of one text or of a pair, truncated to fit the model.
func (f *Feeder) Encode(texts ...string) (e tokenizer.Encoding, err error) {
	options := tokenizer.Options{Truncation: f.truncation}
	if len(texts) == 2 {
		e, err = f.Tokenizer.EncodePair(f.prepare(texts[0]), f.prepare(texts[1]), options)
	} else {
		e, err = f.Tokenizer.Encode(f.prepare(texts[0]), options)
	}
	switch {
	case err != nil:
	case len(e.IDs) == 0:
		err = errors.New("the text has no tokens")
	case !f.CanPad && len(e.IDs) < f.Length:
		err = fmt.Errorf("the text has %d tokens, but the model takes exactly %d, and no attention_mask for padding: "+
			"export it with a dynamic length", len(e.IDs), f.Length)
	}
	return tokenizer.Encoding{IDs: e.IDs, TypeIDs: e.TypeIDs, Truncated: e.Truncated}, err // many may be held at once
}

func (f *Feeder) prepare(text string) string {
	if f.Lowercase && utf8.ValidString(text) { // or else lowering would hide the fault
		return cases.Lower(language.Und).String(text)
	}
	return text
}

// Inputs returns a batch, padded on the right. If the model fixes more rows, the last one is repeated.
func (f *Feeder) Inputs(batch []tokenizer.Encoding) map[string]*tensor.Tensor {
	rows, length := max(len(batch), f.Rows), f.Length
	for _, e := range batch {
		length = max(length, len(e.IDs))
	}
	inputs := make(map[string]*tensor.Tensor, len(f.dtypes))
	for name, dtype := range f.dtypes {
		data := make([]int64, rows*length)
		for row := range rows {
			f.fill(data[row*length:][:length], roles[name], batch[min(row, len(batch)-1)])
		}
		inputs[name] = tensor.Of(data, rows, length).Cast(dtype)
	}
	return inputs
}

func (f *Feeder) fill(row []int64, r role, e tokenizer.Encoding) {
	first := f.network.firstPosition()
	for i := range row {
		switch padding := i >= len(e.IDs); {
		case padding && r == ids:
			row[i] = int64(f.PadID)
		case padding:
		case r == ids:
			row[i] = int64(e.IDs[i])
		case r == mask:
			row[i] = 1
		case r == typeIDs:
			row[i] = int64(e.TypeIDs[i])
		case r == positions:
			row[i] = int64(first + i)
		}
	}
}
