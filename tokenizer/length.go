package tokenizer

import (
	"encoding/json"
	"fmt"
	"slices"
)

// A Truncation bounds the length of an encoding. The zero value has no bound.
type Truncation struct {
	// MaxTokens, if positive, is the most tokens to return, special ones included.
	MaxTokens int
	// Strategy says which text of a pair is cut.
	Strategy Strategy
	// Left cuts off a text's start, and not its end.
	Left bool
}

// A Strategy says which text of a pair is truncated.
type Strategy int

// The strategies. LongestFirst cuts the longer text until the two are as long, and then both.
const (
	LongestFirst Strategy = iota
	OnlyFirst
	OnlySecond
)

// apply cuts texts so that they fit beside some special tokens.
func (t Truncation) apply(texts [2][]token, special int) ([2][]token, error) {
	room, lengths := t.MaxTokens-special, [2]int{len(texts[0]), len(texts[1])}
	excess := lengths[0] + lengths[1] - room
	if t.MaxTokens <= 0 || excess <= 0 {
		return texts, nil
	}
	if room < 0 {
		return texts, fmt.Errorf("a limit of %d tokens has no room for the %d special ones", t.MaxTokens, special)
	}
	switch t.Strategy {
	case OnlyFirst, OnlySecond:
		cut := t.Strategy - OnlyFirst
		lengths[cut] -= excess
		if lengths[cut] <= 0 {
			return texts, fmt.Errorf("text %d of the pair is too short to lose %d tokens", cut+1, excess)
		}
	default:
		shorter, longer := 0, 1
		if lengths[0] > lengths[1] {
			shorter, longer = 1, 0
		}
		lengths[shorter] = min(lengths[shorter], room/2)
		lengths[longer] = room - lengths[shorter]
	}
	for i, text := range texts {
		if t.Left {
			texts[i] = text[len(text)-lengths[i]:]
		} else {
			texts[i] = text[:lengths[i]]
		}
	}
	return texts, nil
}

type truncationFile struct {
	MaxLength           int `json:"max_length"`
	Strategy, Direction string
}

var isLeft = map[string]bool{"Left": true, "Right": false}

func (f *truncationFile) build() (t Truncation, err error) {
	if f == nil {
		return t, nil
	}
	t.MaxTokens = f.MaxLength
	if t.Left, err = choice("direction", f.Direction, "Right", isLeft); err != nil {
		return t, err
	}
	strategies := map[string]Strategy{"LongestFirst": LongestFirst, "OnlyFirst": OnlyFirst, "OnlySecond": OnlySecond}
	t.Strategy, err = choice("truncation strategy", f.Strategy, "LongestFirst", strategies)
	return t, err
}

// A Padding makes the encodings of a batch equally long. The zero value adds id 0 to the end, up to the longest.
type Padding struct {
	ID, TypeID int
	// Length, if positive, takes the place of the longest encoding's.
	Length int
	// MultipleOf, if positive, rounds the length up.
	MultipleOf int
	// Left pads the start, and not the end.
	Left bool
}

// Apply pads each encoding in place. One that is too long already stays as it is.
func (p Padding) Apply(batch []Encoding) {
	length := p.Length
	if length <= 0 {
		for _, e := range batch {
			length = max(length, len(e.IDs))
		}
	}
	if p.MultipleOf > 0 {
		length = (length + p.MultipleOf - 1) / p.MultipleOf * p.MultipleOf
	}
	for i := range batch {
		e := &batch[i]
		e.IDs = pad(e.IDs, p.ID, length, p.Left)
		e.TypeIDs = pad(e.TypeIDs, p.TypeID, length, p.Left)
		e.Mask = pad(e.Mask, 0, length, p.Left)
		e.Offsets = pad(e.Offsets, Span{}, length, p.Left)
	}
}

func pad[T any](row []T, value T, length int, left bool) []T {
	if len(row) >= length {
		return row
	}
	padding := slices.Repeat([]T{value}, length-len(row))
	if left {
		return slices.Concat(padding, row)
	}
	return slices.Concat(row, padding)
}

type paddingFile struct {
	Strategy   json.RawMessage // "BatchLongest", or {"Fixed": length}
	Direction  string
	MultipleOf int `json:"pad_to_multiple_of"`
	ID         int `json:"pad_id"`
	TypeID     int `json:"pad_type_id"`
}

// maxPadding bounds the memory that a file can claim for each encoding.
const maxPadding = 1 << 24

func (f *paddingFile) build() (*Padding, error) {
	if f == nil {
		return nil, nil
	}
	var strategy struct{ Fixed int }
	if string(f.Strategy) != `"BatchLongest"` && json.Unmarshal(f.Strategy, &strategy) != nil {
		return nil, unsupportedError{"padding strategy", string(f.Strategy)}
	}
	if length := max(strategy.Fixed, f.MultipleOf); length > maxPadding {
		return nil, fmt.Errorf("the padding is to %d tokens, and the limit is %d", length, maxPadding)
	}
	left, err := choice("direction", f.Direction, "Right", isLeft)
	return &Padding{ID: f.ID, TypeID: f.TypeID, Length: strategy.Fixed, MultipleOf: f.MultipleOf, Left: left}, err
}
