package layout

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/qcompile/qcompile/graph"
)

// A monomial is a product of dimensions. One with several factors is written as a symbol such as "12*batch*seq", so
// that a reshape can take apart what an earlier one merged.
type monomial struct {
	factor  int
	symbols []string // sorted
	vague   bool     // it has a further factor, of which nothing is known
}

var productSymbol = regexp.MustCompile(`^(?:([1-9]\d{0,8})\*)?([A-Za-z_]\w*(?:\*[A-Za-z_]\w*)*)$`)

// maxSymbols keeps a chain of reshapes from growing a symbol without bound.
const maxSymbols = 8

func productOf(dims ...graph.Dim) monomial {
	m := monomial{factor: 1}
	for _, d := range dims {
		size, fixed := d.Size()
		if fixed {
			m.scale(size)
		} else if parts := productSymbol.FindStringSubmatch(d.Symbol()); parts != nil {
			if factor, err := strconv.Atoi(parts[1]); err == nil {
				m.scale(factor)
			}
			m.symbols = append(m.symbols, strings.Split(parts[2], "*")...)
		} else if d.Symbol() != "" {
			m.symbols = append(m.symbols, d.Symbol())
		} else {
			m.vague = true
		}
	}
	if m.factor == 0 {
		return monomial{}
	}
	slices.Sort(m.symbols)
	return m
}

// scale saturates, so that a size that overflows is refused as too large.
func (m *monomial) scale(by int) {
	if by > 0 && m.factor > math.MaxInt/by {
		m.factor = math.MaxInt
	} else {
		m.factor *= by
	}
}

func (m monomial) fixed() bool { return !m.vague && len(m.symbols) == 0 }

// over returns m divided by d, and whether that is known to be exact.
func (m monomial) over(d monomial) (monomial, bool) {
	if d.vague || d.factor == 0 || m.factor%d.factor != 0 {
		return monomial{}, false
	}
	q := monomial{m.factor / d.factor, slices.Clone(m.symbols), m.vague}
	for _, symbol := range d.symbols {
		i := slices.Index(q.symbols, symbol)
		if i < 0 {
			return monomial{}, false
		}
		q.symbols = slices.Delete(q.symbols, i, i+1)
	}
	return q, true
}

func (m monomial) dim() graph.Dim {
	if m.fixed() {
		return graph.Fixed(m.factor)
	}
	symbol := strings.Join(m.symbols, "*")
	if m.factor != 1 {
		symbol = strconv.Itoa(m.factor) + "*" + symbol
	}
	if m.vague || len(m.symbols) > maxSymbols || strings.Contains(symbol, "*") && !productSymbol.MatchString(symbol) {
		return graph.Dim{}
	}
	return graph.Symbol(symbol)
}
