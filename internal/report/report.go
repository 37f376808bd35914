// Package report writes the page that explains a quantization. It is one file, and loads nothing.
package report

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/internal/printable"
)

//go:embed page.html
var source string

// A Report is a result, and the comparison of its layers with those of its source.
type Report struct {
	Model      string // the source's name
	Result     *qcompile.Result
	Comparison *qcompile.Comparison
	// Size and SourceSize are those of the two models' files, as text. Size is empty if it is not known.
	Size, SourceSize string
}

// Write writes the page.
func (r Report) Write(w io.Writer) error {
	t, err := template.New("report").Funcs(template.FuncMap{"db": decibels}).Parse(source)
	if err != nil {
		return err
	}
	var text strings.Builder
	if err := t.Execute(&text, r.page()); err != nil {
		return err
	}
	_, err = io.WriteString(w, printable.Text(text.String())) // the template escapes only markup
	return err
}

// A page is what the template shows.
type page struct {
	qcompile.Summary
	Model, Size, SourceSize string
	MACPercent              float64
	Described               []qcompile.OutputError // the first few outputs that have figures of their own
	LayerSamples            int
	MS, LayerPercent        float64 // of one run, and the layers' share of it
	Layers                  []*row
	Worst, Slowest          []*row
	Errors, Times           *chart // nil without samples
	Histograms              bool
}

// A row is one layer.
type row struct {
	qcompile.Layer
	Number    int
	Label     string
	Share     float64 // of a run's time, in percent
	Histogram *histogram
}

// listed is the length of the lists of worst and slowest layers.
const listed = 5

func (r Report) page() *page {
	c := r.Comparison
	p := &page{Summary: r.Result.Summary, Model: r.Model, LayerSamples: c.LayerSamples, MS: c.MS}
	p.Size, p.SourceSize = r.Size, r.SourceSize
	p.MACPercent = *cmp.Or(p.Int8MACPercent, new(0.0))
	for _, o := range p.Outputs {
		if len(o.Figures) > 0 && len(p.Described) < listed {
			p.Described = append(p.Described, o)
		}
	}
	for i, l := range c.Layers {
		row := &row{Layer: l, Number: i + 1, Label: "unmatched", Share: 100 * l.MS / max(c.MS, 1e-9)}
		row.Op = strings.TrimPrefix(l.Op, "qcompile.")
		if l.Precision != nil {
			row.Label = l.Precision.String()
		}
		stats := l.Balanced
		if stats == nil && r.Result.Table != nil {
			stats = r.Result.Table.Values[l.Input]
		}
		row.Histogram = newHistogram(stats, l.Range)
		p.Layers, p.LayerPercent = append(p.Layers, row), p.LayerPercent+row.Share
		p.Histograms = p.Histograms || row.Histogram != nil
	}
	if c.LayerSamples > 0 && len(p.Layers) > 0 {
		p.Errors, p.Times = errorChart(p.Layers), timeChart(p.Layers)
		p.Worst = top(p.Layers, func(r *row) float64 { return lossless - *cmp.Or(r.Alone, new(lossless)) })
		p.Slowest = top(p.Layers, func(r *row) float64 { return r.MS })
	}
	return p
}

// lossless is the SQNR beyond which a difference is float arithmetic's, and not quantization's.
const lossless = 100.0

// top returns the rows with the greatest positive scores.
func top(rows []*row, score func(*row) float64) []*row {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return score(r) <= 0 })
	slices.SortStableFunc(rows, func(a, b *row) int { return cmp.Compare(score(b), score(a)) })
	return rows[:min(listed, len(rows))]
}

func decibels(sqnr *float64) string {
	switch {
	case sqnr == nil:
		return "–"
	case *sqnr >= measure.Ceiling:
		return "exact"
	}
	return fmt.Sprintf("%.1f", *sqnr)
}
