package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/metric"
)

// metricFlags are the values of --metric.
type metricFlags []string

func (m *metricFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar((*[]string)(m), "metric", nil, "judge `OUTPUT=METRIC`, such as cosine, kl or none")
}

// metrics returns the metric for each output that the flags name.
func (a *app) metrics(flags metricFlags) (map[string]metric.Metric, error) {
	chosen, known := map[string]metric.Metric{}, slices.Concat(a.Metrics, metric.Standard())
	for _, flag := range flags {
		at := strings.LastIndex(flag, "=")
		if at <= 0 {
			return nil, usagef("--metric is %q, want OUTPUT=METRIC", flag)
		}
		m, err := choose("metric", flag[at+1:], known, func(m metric.Metric) string { return m.Name })
		if err != nil {
			return nil, err
		}
		chosen[flag[:at]] = m
	}
	return chosen, nil
}

// printFindings adds the lines that the summary and a comparison share.
func printFindings(p *page, f qcompile.Findings) {
	if f.WorstSample != "" {
		p.line("Worst sample\t%s, at %s", f.WorstSample, decibels(f.WorstSampleSQNR))
	}
	if w := f.Words; w != nil {
		p.line("Words\t%d of %d changed (%.1f%%), in %d of %s", w.Changed, w.Total,
			100*float64(w.Changed)/float64(max(w.Total, 1)), w.ChangedTexts, count(w.Texts, "text"))
	}
	if f.Decisions > 0 {
		p.line("Replayed\tthe float model's results of %s, to measure SQNR", count(f.Decisions, "discrete decision"))
	}
	if s := f.Speed; s != nil {
		p.line("One run\t%s (from %s)", duration(s.MS), duration(s.SourceMS))
	}
}

func duration(ms float64) string {
	if ms >= 100 {
		return fmt.Sprintf("%.0f ms", ms)
	}
	return fmt.Sprintf("%.3g ms", ms)
}

// ownTerms states an output's error in its own terms, or returns "" if it has none.
func ownTerms(o qcompile.OutputError) string {
	var terms []string
	for _, figure := range o.Figures {
		terms = append(terms, figure.String())
	}
	if o.Reshaped > 0 {
		terms = append(terms, "another shape in "+count(o.Reshaped, "sample"))
	}
	return strings.Join(terms, ", ")
}
