package calib

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/internal/textfile"
	"github.com/qcompile/qcompile/internal/textmodel"
	"github.com/qcompile/qcompile/tokenizer"
)

// passageTokens is the length of a decoder's samples. A longer one shows little more, and has larger logits to keep.
const passageTokens = 128

// passages are a decoder's samples: the texts of a file, one line after another, cut into prompts of equal length.
// Each starts a sequence, so it has the tokens that the tokenizer puts first, and an empty cache.
type passages struct {
	name    string
	ports   *decoding.Ports
	opening []int
	ids     []int
	length  int   // of a passage, without its opening
	lines   []int // on which each passage starts
}

func newPassages(
	name string, records []textfile.Record, config *textmodel.Config, ports *decoding.Ports,
) (*passages, error) {
	p := &passages{name: name, ports: ports, length: passageTokens}
	if limit := config.Truncation.MaxTokens; limit > 0 {
		p.length = min(p.length, limit)
	}
	var err error
	if p.opening, err = opening(config.Tokenizer); err != nil {
		return nil, err
	}
	p.length = max(p.length-len(p.opening), 1)
	for _, r := range records {
		e, err := config.Tokenizer.Encode(strings.Join(r.Texts, "\n")+"\n", tokenizer.Options{NoSpecialTokens: true})
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, r.Line, err)
		}
		p.ids = append(p.ids, e.IDs...)
		for len(p.lines)*p.length < len(p.ids) {
			p.lines = append(p.lines, r.Line)
		}
	}
	if len(p.ids) == 0 {
		return nil, inFile(name, errors.New("the text has no tokens"))
	}
	return p, nil
}

// opening returns the special tokens that come before any text.
func opening(t *tokenizer.Tokenizer) ([]int, error) {
	e, err := t.Encode("a", tokenizer.Options{})
	first := slices.IndexFunc(e.Offsets, func(s tokenizer.Span) bool { return s != tokenizer.Span{} })
	return e.IDs[:max(first, 0)], err
}

// count leaves out a last passage that is cut short, unless it is the only one.
func (p *passages) count() int { return max(len(p.ids)/p.length, 1) }

// sample returns a passage, which is named for the line that it starts on.
func (p *passages) sample(index int) (Sample, error) {
	ids := p.ids[index*p.length : min((index+1)*p.length, len(p.ids))]
	name := fmt.Sprintf("%s:%d", p.name, p.lines[index])
	return Sample{Name: name, Inputs: p.ports.Inputs(slices.Concat(p.opening, ids), nil)}, nil
}
