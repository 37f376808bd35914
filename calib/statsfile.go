package calib

import (
	"encoding/json"
	"errors"
	"fmt"
)

// valueJSON is one value's entry in a table file.
type valueJSON struct {
	Range     []end         `json:"range,omitempty"`
	Min       end           `json:"min"`
	Max       end           `json:"max"`
	Count     int64         `json:"count"`
	NonFinite int64         `json:"non_finite,omitempty"`
	Zeros     int64         `json:"zeros,omitempty"`
	Negative  histogramJSON `json:"negative,omitzero"`
	Positive  histogramJSON `json:"positive,omitzero"`
	Channels  [][]end       `json:"channels,omitempty"` // [min, max], or [] for a channel with no finite element
}

// An end of a range refuses null, which a float32 would take for 0.
type end float32

func (e *end) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return errors.New("expected a number, found null")
	}
	return json.Unmarshal(text, (*float32)(e))
}

type histogramJSON struct {
	Smaller int64     `json:"smaller,omitempty"`
	Octaves [][]int64 `json:"octaves"` // the exponent, then the counts
}

// maxCount keeps the sum of a histogram's counts from overflowing.
const maxCount = 1 << 52

func encodeStats(s *Stats) valueJSON {
	v := valueJSON{
		Min: end(s.bounds.Min), Max: end(s.bounds.Max), Count: s.count, NonFinite: s.nonFinite, Zeros: s.zeros,
		Negative: encodeHistogram(&s.negative), Positive: encodeHistogram(&s.positive),
	}
	for _, r := range s.channels {
		ends := encodeRange(r)
		if r == noRange {
			ends = ends[:0]
		}
		v.Channels = append(v.Channels, ends)
	}
	return v
}

func encodeHistogram(h *histogram) histogramJSON {
	encoded := histogramJSON{Smaller: h.smaller}
	for _, o := range h.octaves {
		encoded.Octaves = append(encoded.Octaves, append([]int64{int64(o.exponent)}, o.counts[:]...))
	}
	return encoded
}

func (v *valueJSON) decode(s *Stats) (err error) {
	s.count, s.nonFinite, s.zeros = v.Count, v.NonFinite, v.Zeros
	if s.bounds, err = decodeRange([]end{v.Min, v.Max}); err != nil {
		return err
	}
	if err := checkCounts(v.Count, v.NonFinite, v.Zeros); err != nil {
		return err
	}
	if err := v.Negative.decode(&s.negative); err != nil {
		return fmt.Errorf(`"negative": %w`, err)
	}
	if err := v.Positive.decode(&s.positive); err != nil {
		return fmt.Errorf(`"positive": %w`, err)
	}
	const advice = `to choose a range, write "range": [MIN, MAX]`
	if n := s.zeros + s.negative.count() + s.positive.count(); n != s.count {
		return fmt.Errorf(`"count" is %d, but the histogram holds %d elements; %s`, s.count, n, advice)
	}
	if s.count == 0 && s.bounds != (Range{}) {
		return errors.New(`"min" and "max" describe observed elements, and there are none; ` + advice)
	}
	for c, ends := range v.Channels {
		r := noRange
		if len(ends) > 0 {
			if r, err = decodeRange(ends); err != nil {
				return fmt.Errorf("channel %d: %w", c, err)
			}
		}
		s.channels = append(s.channels, r)
	}
	return nil
}

func (v histogramJSON) decode(h *histogram) error {
	if len(v.Octaves) > maxOctaves || v.Smaller != 0 && len(v.Octaves) < maxOctaves {
		return fmt.Errorf(`has %d octaves; the most is %d, and only then is there a "smaller"`,
			len(v.Octaves), maxOctaves)
	}
	h.smaller = v.Smaller
	previous := int64(-exponentBias)
	for i, row := range v.Octaves {
		if len(row) != 1+binsPerOctave {
			return fmt.Errorf("octave %d has %d numbers, expected an exponent and %d counts",
				i, len(row), binsPerOctave)
		}
		if row[0] <= previous || row[0] > exponentBias {
			return fmt.Errorf("octave %d has exponent %d, expected %d to %d", i, row[0], previous+1, exponentBias)
		}
		if err := checkCounts(row[1:]...); err != nil {
			return err
		}
		previous = row[0]
		h.octaves = append(h.octaves, octave{int(row[0]), [binsPerOctave]int64(row[1:])})
	}
	return checkCounts(v.Smaller)
}

func checkCounts(counts ...int64) error {
	for _, n := range counts {
		if n < 0 || n > maxCount {
			return fmt.Errorf("%d is not a possible count", n)
		}
	}
	return nil
}

func encodeRange(r Range) []end { return []end{end(r.Min), end(r.Max)} }

func decodeRange(ends []end) (Range, error) {
	if len(ends) != 2 {
		return Range{}, fmt.Errorf("expected [min, max], found %d numbers", len(ends))
	}
	if ends[0] > ends[1] {
		return Range{}, fmt.Errorf("min %g is above max %g", ends[0], ends[1])
	}
	return Range{float32(ends[0]), float32(ends[1])}, nil
}
