package cli

import (
	"fmt"

	"github.com/qcompile/qcompile"
)

type quantizeResult struct {
	Output      string  `json:"output"`
	Report      string  `json:"report,omitempty"`
	Bytes       int64   `json:"bytes"`
	SourceBytes int64   `json:"source_bytes"`
	Seconds     float64 `json:"seconds"`
	qcompile.Summary
}

func (r *quantizeResult) print(p *page) {
	p.line("Wrote\t%s, %s (from %s), in %.1f s", r.Output, size(r.Bytes), size(r.SourceBytes), r.Seconds)
	if r.Report != "" {
		p.line("Report\t%s", r.Report)
	}
	printSummary(p, r.Summary)
}

func printSummary(p *page, s qcompile.Summary) {
	printPreprocessing(p, s.Preprocessing)
	if s.SQNR != nil {
		budget := "no budget"
		if s.MinSQNR > 0 {
			budget = fmt.Sprintf("budget %g dB", s.MinSQNR)
		}
		p.line("SQNR\t%s on output %s (%s; %s, %d held out)",
			decibels(s.SQNR), s.WorstOutput, budget, count(s.Samples, "sample"), s.HeldOut)
	}
	if a := s.Accuracy; a != nil {
		p.line("Top-1\t%+.2f points on %d held-out predictions (budget %g)", 0-a.Drop, a.Predictions, a.MaxDrop)
	}
	if s.Int8MACPercent != nil {
		p.line("In int8\t%.1f%% of weights, %.1f%% of multiply-adds", s.Int8WeightPercent, *s.Int8MACPercent)
	} else {
		p.line("In int8\t%.1f%% of weights", s.Int8WeightPercent)
	}
	if len(s.SteppedDown) > 0 {
		p.line("\nStepped down:")
	}
	for _, d := range s.SteppedDown {
		p.line("  %s\t%v\t%s", d.Node, d.Precision, d.Reason)
	}
	for _, warning := range s.Warnings {
		p.line("Warning: %s.", warning)
	}
}
