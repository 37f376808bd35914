package cli

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/plan"
)

type quantizeResult struct {
	Output      string             `json:"output"`
	Report      string             `json:"report,omitempty"`
	Bytes       int64              `json:"bytes"`
	SourceBytes int64              `json:"source_bytes"`
	Seconds     float64            `json:"seconds"`
	Text        *calib.TextSummary `json:"text,omitempty"`
	qcompile.Summary
}

func (r *quantizeResult) print(p *page) {
	p.line("Wrote\t%s, %s (from %s), in %.1f s", r.Output, size(r.Bytes), size(r.SourceBytes), r.Seconds)
	if r.Report != "" {
		p.line("Report\t%s", r.Report)
	}
	printText(p, r.Text)
	printSummary(p, r.Summary)
}

func printSummary(p *page, s qcompile.Summary) {
	printPreprocessing(p, s.Preprocessing)
	if s.SQNR != nil {
		budget := "no budget"
		if s.MinSQNR > 0 {
			budget = fmt.Sprintf("budget %g dB", s.MinSQNR)
		}
		place := "node"
		if slices.ContainsFunc(s.Outputs, func(o qcompile.OutputError) bool { return o.Name == s.WorstOutput }) {
			place = "output"
		}
		p.line("SQNR\t%s on %s %s (%s; %s, %d held out)",
			decibels(s.SQNR), place, s.WorstOutput, budget, count(s.Samples, "sample"), s.HeldOut)
	}
	if s.WorstPart != "" {
		p.line("Worst part\t%s", s.WorstPart)
	}
	described := slices.DeleteFunc(slices.Clone(s.Outputs), func(o qcompile.OutputError) bool { return ownTerms(o) == "" })
	for _, o := range described[:min(len(described), listed)] {
		p.line("Output\t%s: %s", o.Name, ownTerms(o))
	}
	printFindings(p, s.Findings)
	if a := s.Accuracy; a != nil {
		p.line("Top-1\t%+.2f points on %d held-out predictions (budget %g)", 0-a.Drop, a.Predictions, a.MaxDrop)
	}
	if s.Int8MACPercent != nil {
		p.line("In int8\t%.1f%% of weights, %.1f%% of multiply-adds", s.Int8WeightPercent, *s.Int8MACPercent)
	} else {
		p.line("In int8\t%.1f%% of weights", s.Int8WeightPercent)
	}
	if s.Int4WeightPercent > 0 {
		p.line("Of those in int4\t%.1f%%", 100*s.Int4WeightPercent/s.Int8WeightPercent)
	}
	printSteppedDown(p, s.SteppedDown)
	for _, warning := range s.Warnings {
		p.line("Warning: %s.", warning)
	}
}

// listed is the length from which a list is cut or grouped.
const listed = 12

// printSteppedDown lists the nodes. Of many, it counts those whose names differ only in their numbers together.
func printSteppedDown(p *page, decisions []plan.Decision) {
	if len(decisions) == 0 {
		return
	}
	p.line("\nStepped down to a slower, more exact precision:")
	if len(decisions) <= listed {
		for _, d := range decisions {
			p.line("  %s\t%v\t%s", d.Node, d.Precision, d.Reason)
		}
		return
	}
	groups := groupDecisions(decisions, func(d plan.Decision) string {
		return regexp.MustCompile(`[0-9]+`).ReplaceAllString(d.Node, "*")
	})
	if len(groups) > listed {
		groups = groupDecisions(decisions, func(d plan.Decision) string { return shortOp(d.Op) })
	}
	for _, g := range groups {
		p.line("  %s\t%v\t%s", g.name, g.precision, count(g.nodes, "node"))
	}
	p.line("--json and --save-plan give each node and its reason.")
}

type decisionGroup struct {
	name      string
	precision plan.Precision
	nodes     int
}

func groupDecisions(decisions []plan.Decision, nameOf func(plan.Decision) string) (groups []decisionGroup) {
	places := map[decisionGroup]int{}
	for _, d := range decisions {
		key := decisionGroup{name: nameOf(d), precision: d.Precision}
		if _, ok := places[key]; !ok {
			places[key], groups = len(groups), append(groups, key)
		}
		groups[places[key]].nodes++
	}
	return groups
}
