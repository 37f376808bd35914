package report

import (
	"cmp"
	"fmt"
	"math"
	"strings"
)

// The size of a chart's plot, in the units of the template's viewBox.
const (
	plotWidth  = 1000
	plotHeight = 150
)

// A chart has a column for each layer, in order.
type chart struct {
	Width   float64           // of a column
	Bars    map[string]string // a path for each precision
	Line    string
	Columns []column
	XTicks  []tick
	YTicks  []tick
}

type column struct {
	*row
	X float64
}

type tick struct {
	At    float64
	Label string
}

// newChart lays out the axes, for values from bottom to top, and returns the function that places a value.
func newChart(rows []*row, bottom, top float64, unit string) (*chart, func(float64) float64) {
	c := &chart{Width: round(plotWidth / float64(len(rows))), Bars: map[string]string{}}
	every := int(max(1, roundStep(float64(len(rows))/16)))
	for i, r := range rows {
		c.Columns = append(c.Columns, column{r, round(plotWidth * float64(i) / float64(len(rows)))})
		if r.Number%every == 0 {
			c.XTicks = append(c.XTicks, tick{c.Columns[i].X + c.Width/2, fmt.Sprint(r.Number)})
		}
	}
	step := math.Copysign(roundStep(math.Abs(top-bottom)/5), top-bottom)
	first, last := math.Floor(bottom/step), math.Ceil(top/step)
	y := func(v float64) float64 { return round(plotHeight * min(1, max(0, (last-v/step)/(last-first)))) }
	for i := first; i <= last; i++ {
		c.YTicks = append(c.YTicks, tick{y(i * step), fmt.Sprintf("%.4g %s", cmp.Or(i*step, 0), unit)})
	}
	return c, y
}

// bar draws a column's bar, which is never too short to see.
func (c *chart) bar(at column, top float64) {
	width := round(min(0.8*c.Width, 36))
	left := round(at.X + (c.Width-width)/2)
	c.Bars[at.Label] += fmt.Sprintf("M%g %dh%gV%gh-%gz", left, plotHeight, width, min(top, plotHeight-3), width)
}

// errorChart has its axis upside down, so that the layers to look at stand out.
func errorChart(rows []*row) *chart {
	const negligible = 60 // dB
	worst := 30.0
	for _, r := range rows {
		worst = max(-20, min(worst, *cmp.Or(r.Alone, &worst), *cmp.Or(r.Accumulated, &worst)))
	}
	c, y := newChart(rows, negligible, worst, "dB")
	var points []string
	for _, at := range c.Columns {
		if at.Alone != nil {
			c.bar(at, y(*at.Alone))
		}
		if at.Accumulated != nil {
			points = append(points, fmt.Sprintf("%g,%g", round(at.X+c.Width/2), y(*at.Accumulated)))
		}
	}
	c.Line = strings.Join(points, " ")
	return c
}

func timeChart(rows []*row) *chart {
	greatest, scale, unit := 1e-6, 1.0, "ms"
	for _, r := range rows {
		greatest = max(greatest, r.MS)
	}
	if greatest < 1 {
		scale, unit = 1000, "µs"
	}
	c, y := newChart(rows, 0, greatest*scale, unit)
	for _, at := range c.Columns {
		if at.MS > 0 {
			c.bar(at, y(at.MS*scale))
		}
	}
	return c
}

// roundStep returns the least of 1, 2 and 5 times a power of ten that is at least v.
func roundStep(v float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(v)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= v {
			return factor * power
		}
	}
	return 10 * power
}

// round keeps coordinates short.
func round(v float64) float64 { return math.Round(v*100) / 100 }
