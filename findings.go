package qcompile

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/evaluate"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/internal/tokens"
	"github.com/qcompile/qcompile/metric"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/passes/canonical"
	"github.com/qcompile/qcompile/passes/lower"
	"github.com/qcompile/qcompile/runtime"
)

// Findings are how closely a model's outputs follow those of its source. A [Summary] and a [Comparison] both have them.
type Findings struct {
	// WorstOutput is the output with the least SQNR, or the node of a discrete decision whose input has that. WorstPart
	// says which part or aspect of it, unless it is all of a plain output.
	WorstOutput string `json:"worst_output,omitempty"`
	WorstPart   string `json:"worst_part,omitempty"`
	// WorstSample is the sample with the most error there, and WorstSampleSQNR its own figure.
	WorstSample     string   `json:"worst_sample,omitempty"`
	WorstSampleSQNR *float64 `json:"worst_sample_db,omitempty"`
	// Decisions counts the discrete decisions, such as an ArgMax, that were taken from the source to measure SQNRs.
	Decisions int           `json:"replayed_decisions,omitempty"`
	Outputs   []OutputError `json:"outputs,omitempty"`
	// Words is nil unless the model is an [EncoderDecoder].
	Words *Words `json:"words,omitempty"`
	// Speed is nil if it was not measured.
	Speed *Speed `json:"speed,omitempty"`
}

// An OutputError is the difference in one output. All but its SQNR is from runs that take their own decisions.
type OutputError struct {
	Name string `json:"name"`
	// SQNR is the variance of the source's result over the mean squared error, in dB, for the output's worst part. Under
	// another metric it is that one's noise, in dB.
	SQNR float64 `json:"sqnr_db"`
	// Figures state the error in the output's own terms, such as the cosine for embeddings.
	Figures []metric.Figure `json:"figures,omitempty"`
	// MaxError is the greatest absolute difference.
	MaxError float64 `json:"max_error"`
	// Reshaped counts the samples in which the output had another shape than the source's.
	Reshaped int `json:"reshaped,omitempty"`
	// Drift is the SQNR of consecutive, equal parts of a stream. Only [Compare] gives it, and only with state.
	Drift []float64 `json:"drift_db,omitempty"`
}

// Speed is the time of one run on one sample, in milliseconds, on this machine. It is the best of a few runs.
type Speed struct {
	SourceMS float64 `json:"source_ms"`
	MS       float64 `json:"ms"`
}

// newFindings returns the findings for the noise in each of a judge's terms, and the worst term's SQNR. times may be nil.
func newFindings(
	judge *evaluate.Judge, noise []float64, tally *evaluate.Tally, d *evaluate.Description, times []time.Duration,
) (Findings, float64) {
	worst := slices.Index(noise, slices.Max(noise))
	f := Findings{
		WorstOutput: judge.Terms()[worst].Output, WorstPart: judge.Terms()[worst].Part, Decisions: judge.Decisions(),
	}
	if name, noise := tally.WorstSample(worst); name != "" {
		f.WorstSample, f.WorstSampleSQNR = name, new(measure.Decibels(noise))
	}
	for _, o := range d.Outputs {
		f.Outputs = append(f.Outputs, OutputError{
			Name: o.Name, SQNR: measure.Decibels(noiseIn(o, judge.Terms(), noise)), Figures: o.Figures(),
			MaxError: o.Error.Total.Worst(), Reshaped: o.Reshaped,
		})
	}
	if times != nil {
		f.Speed = &Speed{milliseconds(times[0]), milliseconds(times[1])}
	}
	return f, measure.Decibels(noise[worst])
}

// noiseIn returns the noise of an output's worst term. One that the replay makes exact, such as a class, has that of what
// its decisions read.
func noiseIn(o *evaluate.OutputDescription, terms []evaluate.Term, noise []float64) float64 {
	var own, read float64
	judged := false
	for i, term := range terms {
		if term.Of(o.Name) {
			own, judged = max(own, noise[i]), true
		} else if term.Decides(o.Name) {
			read = max(read, noise[i])
		}
	}
	if !judged { // it is state, or does not matter
		return o.Error.Total.Ratio()
	}
	return cmp.Or(own, read)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// Worst names the worst output, and its part if it has one.
func (f Findings) Worst() string {
	return evaluate.Term{Output: f.WorstOutput, Part: f.WorstPart}.String()
}

// openSource returns the judge of graphs like other, which is canonical, and a session of the model as it was given.
func (o Options) openSource(
	ctx context.Context, model *models.Model, other *graph.Graph, c evaluate.Config,
) (*evaluate.Judge, *runtime.Session, error) {
	compile := slices.Concat(pipeline(o.Canonical, canonical.Pipeline), pipeline(o.Lower, lower.Pipeline))
	source, err := evaluate.Source(ctx, model.Graph, compile, o.Limits)
	if err != nil {
		return nil, nil, err
	}
	judge, err := evaluate.NewJudge(source, other, c)
	if err != nil {
		return nil, nil, err
	}
	session, err := runtime.NewSession(ctx, source, o.measuring(source))
	return judge, session, err
}

// ignorablePadding returns the finder of a canonical graph's padded positions, if the user has said that they don't
// matter, or if lowering proves that no output reads them. Otherwise they may be the model's answer, and it returns nil.
func (o Options) ignorablePadding(ctx context.Context, g *graph.Graph) (*tokens.Finder, error) {
	finder, err := tokens.NewFinder(ctx, g, o.runtime())
	if err != nil || finder == nil || o.ZeroPadding {
		return finder, err
	}
	lowering, g := lower.Pipeline(), g.Clone()
	proof := lowering[:1+slices.IndexFunc(lowering, func(p passes.Pass) bool { return p.Name == "remove-padding" })]
	if err := proof.Run(ctx, g, &passes.Env{Limits: o.Limits}); err != nil {
		return nil, err
	}
	for n := range g.Nodes() {
		if n.Is(dialect.Pack) {
			return finder, nil
		}
	}
	return nil, nil
}
