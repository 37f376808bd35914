package quantize

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/plan"
	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// Scales stay within these bounds, so that a product of two is a normal float32 too.
const (
	minScale = 0x1p-60
	maxScale = 0x1p60
)

// Ranges gives each activation its scale and zero point. A symmetric target ignores the latter.
type Ranges struct {
	table     *calib.Table
	observer  calib.Observer
	symmetric bool
	chosen    map[string]calib.Range // by the observer, so far
}

// NewRanges returns the ranges that an observer chooses from a table, which is nil if there was no calibration.
func NewRanges(table *calib.Table, observer calib.Observer, target plan.Target) *Ranges {
	return &Ranges{table, observer, target.Symmetric, map[string]calib.Range{}}
}

var (
	errUncalibrated = errors.New("there is no calibration")
	errUnreached    = errors.New("calibration never reached it")
)

// ownParams returns the params that calibration gives an input, or why it gives none. For an input that the model's
// author quantized, they have the author's scale.
func (rs *Ranges) ownParams(s *site, input int) (quant.Params, error) {
	if scale, ok := explicit(s.node.Input(input)); ok {
		return quant.Params{Scale: scale}, nil
	}
	r, err := rs.rangeOf(s.key(input))
	if err != nil {
		return quant.Params{}, err
	}
	return rs.paramsOf(r)
}

func (rs *Ranges) paramsOf(r calib.Range) (quant.Params, error) {
	low, high := min(float64(r.Min), 0), max(float64(r.Max), 0)
	scale := (high - low) / 255
	if rs.symmetric {
		scale = max(high, -low) / 127
	}
	switch {
	case scale == 0:
		return quant.Params{}, errors.New("calibration saw only zeros in its input")
	case !(scale >= minScale && scale <= maxScale):
		return quant.Params{}, fmt.Errorf("no scale suits its input's range, %g to %g", r.Min, r.Max)
	}
	return quant.Params{Scale: float32(scale), ZeroPoint: uint8(math.RoundToEven(-low / scale))}, nil
}

func (rs *Ranges) rangeOf(key string) (calib.Range, error) {
	if rs.table == nil {
		return calib.Range{}, errUncalibrated
	}
	if r, ok := rs.chosen[key]; ok {
		return r, nil
	}
	r, ok := rs.table.Range(key, rs.observer)
	if !ok {
		return r, errUnreached
	}
	rs.chosen[key] = r
	return r, nil
}

// nonFinite returns the number of NaNs and infinities that calibration saw in a value.
func (rs *Ranges) nonFinite(key string) int64 {
	if rs.table == nil || rs.table.Values[key] == nil {
		return 0
	}
	return rs.table.Values[key].NonFinite()
}

// NonFinite returns the names of the values in which calibration saw a NaN or an infinity, and how many it saw.
func (rs *Ranges) NonFinite() (names []string, count int64) {
	if rs.table == nil {
		return nil, 0
	}
	for _, name := range slices.Sorted(maps.Keys(rs.table.Values)) {
		if n := rs.table.Values[name].NonFinite(); n > 0 {
			names, count = append(names, name), count+n
		}
	}
	return names, count
}

// explicit reports whether v comes from a pair of the author's that has one constant scale, and returns that.
func explicit(v *graph.Value) (scale float32, ok bool) {
	t, ok := quant.Source(v)
	if !ok || t.Type.Bits() != 8 || t.Granularity != quant.PerTensor || t.Scale.Const() == nil {
		return 0, false
	}
	scale = tensor.Data[float32](t.Scale.Const())[0]
	return scale, scale >= minScale && scale <= maxScale
}
