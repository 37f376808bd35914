package qcompile

import (
	"fmt"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/quantize"
	"github.com/qcompile/qcompile/plan"
)

// A Summary says what quantization reached. What could not be measured without samples is nil.
type Summary struct {
	Target string `json:"target"`
	// Samples counts those given, and HeldOut those among them that no range or weight was fitted to.
	Samples int `json:"samples"`
	HeldOut int `json:"held_out"`

	// Preprocessing is how the samples were made from images, or nil.
	Preprocessing *calib.Preprocessing `json:"preprocessing,omitempty"`
	// SQNR is what to expect of the file's worst output on other data, in dB. It is the lower of the figures on the
	// held-out samples and on the others, less a reserve for the luck of the samples.
	SQNR *float64 `json:"sqnr_db"`
	Findings
	// MinSQNR is the budget, or 0 if there was none.
	MinSQNR float64 `json:"min_sqnr_db"`
	// Accuracy is nil without labels.
	Accuracy *Accuracy `json:"accuracy,omitempty"`

	// Int8WeightPercent is the share of the layers' weights that is stored in 8 bits or fewer.
	Int8WeightPercent float64 `json:"int8_weight_percent"`
	// Int4WeightPercent is the share that is stored in 4.
	Int4WeightPercent float64 `json:"int4_weight_percent,omitempty"`
	// Int8MACPercent is the share of the multiply-adds that integer kernels did during the check.
	Int8MACPercent *float64 `json:"int8_mac_percent"`
	// SteppedDown lists the nodes that are not at their fastest precision, each with the reason.
	SteppedDown []plan.Decision `json:"stepped_down"`
	Warnings    []string        `json:"warnings"`
}

// Accuracy is the change in top-1 accuracy on held-out samples, in points.
type Accuracy struct {
	Predictions int     `json:"predictions"`
	Drop        float64 `json:"drop"`
	MaxDrop     float64 `json:"max_drop"`
}

// Below these, the summary warns.
const (
	fewSamples     = quantize.EnoughSamples
	fewPredictions = 100
	smallGain      = 50 // percent
)

// summarize completes the summary of a choice.
func (q *quantizer) summarize(choice quantize.Choice) {
	s := &q.result.Summary
	s.Target, s.Int8WeightPercent = q.Target.Name, q.net.WeightPercent(choice, 8)
	s.Int4WeightPercent = q.net.WeightPercent(choice, 4)
	s.SteppedDown, s.Warnings = quantize.SteppedDown(q.result.Plan.Nodes), []string{}
	if names, count := q.ranges.NonFinite(); count > 0 {
		s.warn("the model produced %d NaNs or infinities, the first in %q; they were left out of every range",
			count, names[0])
	}
	if q.KeepFloat != nil && !q.net.Matches(q.KeepFloat) {
		s.warn("%q matches no node that could be quantized, so it kept none in float", q.KeepFloat)
	}
	if q.Target.BlockBits == 4 && s.Int4WeightPercent < smallGain/2 {
		s.warn("only %.0f%% of the weights have 4 bits: only dense layers can, and only within the budget",
			s.Int4WeightPercent)
	}
	if q.data == nil {
		if s.Int8WeightPercent < smallGain {
			s.warn("only %.0f%% of the weights are in int8, so the gain will be small", s.Int8WeightPercent)
		}
		s.warn("accuracy was not checked, since there were no samples")
		return
	}
	s.Samples, s.HeldOut, s.Preprocessing = q.data.Len(), q.data.Holding(), q.data.Preprocessing
}

// verdict returns an error if a budget was missed.
func (s *Summary) verdict(measuredSQNR float64) error {
	if s.MinSQNR > 0 && measuredSQNR < s.MinSQNR {
		return fmt.Errorf("%w: output %s reaches %.1f dB, want %g", ErrBudget, s.Worst(), measuredSQNR, s.MinSQNR)
	}
	if a := s.Accuracy; a != nil && a.Drop > a.MaxDrop {
		return fmt.Errorf("%w: top-1 drops by %.2f points, want at most %g", ErrBudget, a.Drop, a.MaxDrop)
	}
	return nil
}

// qualify warns of what makes the measurements less certain, or the result less useful.
func (q *quantizer) qualify(hurried bool) {
	s, advice := &q.result.Summary, ", or set a batch size to split a stacked array"
	if q.decoder != nil || q.splitter != nil { // which take text or sound
		advice = ""
	}
	if s.MinSQNR > 0 && *s.SQNR < s.MinSQNR {
		s.warn("the samples meet the budget with too little to spare, so other data may miss it")
	}
	if hurried {
		s.warn("the search was cut short, so the model may be slower and larger than it needs to be")
	}
	if a := s.Accuracy; a != nil && a.Predictions < fewPredictions {
		s.warn("the drop was measured on only %d predictions, so one of them is %.1f points",
			a.Predictions, 100/float64(a.Predictions))
	}
	switch {
	case s.HeldOut == 0:
		s.warn("too few samples (%d) to hold any out, so the check used those that the model was fitted to, and "+
			"up to 10 dB are kept in reserve; give %d or more%s", s.Samples, fewSamples, advice)
	case s.Samples < fewSamples:
		s.warn("few samples (%d), so more accuracy is kept in reserve, and other data may still fare worse; "+
			"give %d or more", s.Samples, fewSamples)
	}
	if *s.Int8MACPercent < smallGain {
		s.warn("only %.0f%% of the multiply-adds are in int8, so the gain in speed will be small", *s.Int8MACPercent)
	}
}

func (s *Summary) warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}
