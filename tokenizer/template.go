package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A postProcessor makes an encoding of the tokens of one text or two.
type postProcessor struct {
	single, pair template
	// trimOffsets takes the spaces out of the offsets of byte-level tokens, if the file asks for that.
	trimOffsets func(text string, tokens []token)
}

// A template lays out an encoding.
type template []slot

// A slot holds the tokens of a text, or one special token.
type slot struct {
	text   int // 0 for the first, 1 for the second, or none
	id     int
	typeID int
}

func textSlot(text, typeID int) slot  { return slot{text: text, typeID: typeID} }
func specialSlot(id, typeID int) slot { return slot{text: none, id: id, typeID: typeID} }

func (t template) specialTokens() (count int) {
	for _, s := range t {
		if s.text == none {
			count++
		}
	}
	return count
}

func (t template) fill(texts [2][]token, special bool) Encoding {
	size := len(texts[0]) + len(texts[1]) + len(t)
	e := Encoding{IDs: make([]int, 0, size), TypeIDs: make([]int, 0, size), Offsets: make([]Span, 0, size)}
	add := func(id, typeID int, offsets span) {
		e.IDs = append(e.IDs, id)
		e.TypeIDs = append(e.TypeIDs, typeID)
		e.Offsets = append(e.Offsets, Span{int(offsets.start), int(offsets.end)})
	}
	for _, s := range t {
		if s.text != none {
			for _, token := range texts[s.text] {
				add(int(token.id), s.typeID, token.span)
			}
		} else if special {
			add(s.id, s.typeID, span{})
		}
	}
	e.Mask = slices.Repeat([]int{1}, len(e.IDs))
	return e
}

// A postProcessorFile has the settings of all types of post-processor.
type postProcessorFile struct {
	Type       string
	Processors []*postProcessorFile

	Single, Pair  []slotFile
	SpecialTokens map[string]struct{ IDs []uint32 } `json:"special_tokens"`

	Cls, Sep       specialFile
	TrimOffsets    *bool `json:"trim_offsets"`
	AddPrefixSpace *bool `json:"add_prefix_space"`
}

type slotFile struct {
	SpecialToken, Sequence *struct {
		ID     string
		TypeID uint32 `json:"type_id"`
	}
}

// A specialFile is the id of a special token, which a file gives after its spelling.
type specialFile struct{ id *uint32 }

func (f *specialFile) UnmarshalJSON(text []byte) error {
	f.id = new(uint32)
	return json.Unmarshal(text, &[]any{new(string), f.id})
}

func newPostProcessor(f *postProcessorFile, t *Tokenizer) (postProcessor, error) {
	var p postProcessor
	if err := p.add(f, t); err != nil {
		return p, err
	}
	if p.single == nil {
		p.single, p.pair = template{textSlot(0, 0)}, template{textSlot(0, 0), textSlot(1, 1)}
	}
	if p.trimOffsets == nil {
		p.trimOffsets = func(string, []token) {}
	}
	return p, nil
}

func (p *postProcessor) add(f *postProcessorFile, t *Tokenizer) (err error) {
	if f == nil {
		return nil
	}
	if (f.Type == "ByteLevel" || f.Type == "RobertaProcessing") && or(f.TrimOffsets, true) {
		p.trimOffsets = trimming(t, or(f.AddPrefixSpace, true))
	}
	switch f.Type {
	case "ByteLevel":
		return nil
	case "Sequence":
		for _, member := range f.Processors {
			if err := p.add(member, t); err != nil {
				return err
			}
		}
		return nil
	case "TemplateProcessing", "BertProcessing", "RobertaProcessing":
		if p.single != nil {
			return unsupportedError{"second template in a Sequence", f.Type}
		}
		p.single, p.pair, err = f.templates()
		return err
	}
	return unsupportedError{"post-processor", f.Type}
}

func (f *postProcessorFile) templates() (single, pair template, err error) {
	if f.Type == "TemplateProcessing" {
		if single, err = f.template(f.Single, "A"); err != nil {
			return nil, nil, err
		}
		pair, err = f.template(f.Pair, "A", "B")
		return single, pair, err
	}
	if f.Cls.id == nil || f.Sep.id == nil {
		return nil, nil, fmt.Errorf(`the %s post-processor lacks "cls" or "sep"`, f.Type)
	}
	cls, sep := int(*f.Cls.id), int(*f.Sep.id)
	single = template{specialSlot(cls, 0), textSlot(0, 0), specialSlot(sep, 0)}
	second := template{textSlot(1, 1), specialSlot(sep, 1)}
	if f.Type == "RobertaProcessing" {
		second = template{specialSlot(sep, 0), textSlot(1, 0), specialSlot(sep, 0)}
	}
	return single, slices.Concat(single, second), nil
}

func (f *postProcessorFile) template(slots []slotFile, texts ...string) (template, error) {
	t := template{}
	for _, s := range slots {
		switch {
		case s.Sequence != nil && slices.Contains(texts, s.Sequence.ID):
			t = append(t, textSlot(slices.Index(texts, s.Sequence.ID), int(s.Sequence.TypeID)))
		case s.SpecialToken != nil:
			special, ok := f.SpecialTokens[s.SpecialToken.ID]
			if !ok {
				return nil, fmt.Errorf("the template's token %.80q is not among its special_tokens", s.SpecialToken.ID)
			}
			for _, id := range special.IDs {
				t = append(t, specialSlot(int(id), int(s.SpecialToken.TypeID)))
			}
		default:
			return nil, errors.New("a part of the template is neither a text nor a special token")
		}
	}
	return t, nil
}

// trimming returns the function that moves offsets past the spaces at either end of their tokens. With addPrefixSpace,
// one space at the very start is taken to be the pre-tokenizer's, which is not in the text.
func trimming(t *Tokenizer, addPrefixSpace bool) func(string, []token) {
	return func(text string, tokens []token) {
		for i := range tokens {
			at := &tokens[i]
			spelling, _ := t.vocabulary.token(int(at.id))
			if _, added := t.added.byID[int(at.id)]; added { // with the white space that it took
				spelling = text[at.start:at.end]
			}
			before, after := spacesAround(spelling)
			if addPrefixSpace && before == 1 && (i == 0 || at.start == 0) {
				before = 0
			}
			for range before {
				_, size := utf8.DecodeRuneInString(text[at.start:at.end])
				at.start += int32(size)
			}
			for range after {
				_, size := utf8.DecodeLastRuneInString(text[at.start:at.end])
				at.end -= int32(size)
			}
		}
	}
}

// spacesAround counts the spaces at the start and at the end of a byte-level token.
func spacesAround(token string) (before, after int) {
	isSpace := func(r rune) bool { return r == spellingOfByte[' '] || unicode.IsSpace(r) }
	length := utf8.RuneCountInString(token)
	return length - utf8.RuneCountInString(strings.TrimLeftFunc(token, isSpace)),
		length - utf8.RuneCountInString(strings.TrimRightFunc(token, isSpace))
}
