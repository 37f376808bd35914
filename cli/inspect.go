package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/passes"
	"github.com/qcompile/qcompile/runtime"
)

type inspectCommand struct {
	*app
	data               dataFlags
	lowered, text, dot bool
}

func (a *app) inspect() *cobra.Command {
	c := &inspectCommand{app: a}
	command := &cobra.Command{
		Use:   "inspect MODEL",
		Short: "Show a model's inputs, outputs and operators",
		Example: `  qcompile inspect model.onnx
  qcompile inspect int8.onnx --lowered --data samples
  qcompile inspect int8.onnx --lowered --dot | dot -Tsvg > graph.svg`,
		RunE: a.action(c.do),
	}
	takes(command, "onnx", "a model")
	command.Flags().BoolVar(&c.lowered, "lowered", false, "describe the graph that the runtime runs")
	command.Flags().BoolVar(&c.text, "text", false, "print the graph's text form")
	command.Flags().BoolVar(&c.dot, "dot", false, "print the graph for Graphviz")
	command.MarkFlagsMutuallyExclusive("text", "dot")
	c.data.register(command, withoutState)
	return command
}

type inspectResult struct {
	Opset          int              `json:"opset"`
	Producer       string           `json:"producer"`
	Inputs         []port           `json:"inputs"`
	Outputs        []port           `json:"outputs"`
	Operators      map[string]int   `json:"operators"`
	ConstantBytes  int64            `json:"constant_bytes"`
	MACs           *int64           `json:"macs,omitempty"`
	Int8MACPercent *float64         `json:"int8_mac_percent,omitempty"`
	Nodes          []nodeInfo       `json:"nodes,omitempty"`
	Declined       []refusal        `json:"declined,omitempty"`
	Missing        []missingFeature `json:"missing,omitempty"`

	unsupported error // why the model can't run, if it can't
}

// A refusal is why a rule that matched left a node as it was.
type refusal struct {
	Rule   string `json:"rule"`
	Node   string `json:"node"`
	Reason string `json:"reason"`
}

type port struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

type nodeInfo struct {
	Name   string `json:"name"`
	Op     string `json:"op"`
	Type   string `json:"type"`
	Kernel string `json:"kernel,omitempty"`
}

func (c *inspectCommand) do(ctx context.Context, args []string) (result, error) {
	model, err := c.read(args[0])
	if errors.Is(err, errors.ErrUnsupported) && !c.lowered && !c.text && !c.dot {
		return describeRefused(args[0], err)
	}
	if err != nil {
		return nil, err
	}
	g, declined := model.Graph, []refusal(nil)
	if c.lowered {
		if g, declined, err = c.lower(ctx, model); err != nil {
			return nil, blame(args[0], err)
		}
	}
	switch {
	case c.text:
		return textResult{g.String()}, nil
	case c.dot:
		return textResult{graphviz(g)}, nil
	}
	r := describe(model, g)
	r.Declined = declined
	if c.lowered {
		err = c.count(ctx, model, g, r)
	}
	return r, err
}

// lower returns the lowered graph, and the refusals that explain something about it.
func (c *inspectCommand) lower(ctx context.Context, model *models.Model) (*graph.Graph, []refusal, error) {
	var declined []refusal
	options, seen := c.options(ctx), map[refusal]bool{}
	options.Watch.Declined = func(rule string, root *graph.Node, reason error) {
		r := refusal{rule, cmp.Or(root.Name(), root.Output(0).Name()), reason.Error()}
		// Any branch in a graph makes rules decline for a shared value, and any large constant for its size.
		noise := errors.Is(reason, passes.ErrShared) || errors.Is(reason, graph.ErrLimit)
		if !noise && !seen[r] {
			seen[r], declined = true, append(declined, r)
		}
	}
	g, err := qcompile.Lower(ctx, model, options)
	if err != nil {
		return nil, nil, err
	}
	left := map[string]bool{} // a node that is gone was dealt with by another rule
	for n := range g.Walk() {
		left[n.Name()], left[n.Output(0).Name()] = true, true
	}
	return g, slices.DeleteFunc(declined, func(r refusal) bool { return !left[r.Node] }), nil
}

func describe(model *models.Model, g *graph.Graph) *inspectResult {
	r := &inspectResult{Opset: model.Opset, Producer: model.Producer, Operators: map[string]int{}}
	for _, v := range g.Inputs() {
		r.Inputs = append(r.Inputs, port{v.Name(), v.Type().String()})
	}
	for _, o := range g.Outputs() {
		if o.Type.DType == 0 || o.Type.Unranked {
			o.Type = o.Value.Type()
		}
		r.Outputs = append(r.Outputs, port{o.Name, o.Type.String()})
	}
	for n := range g.Walk() {
		r.Operators[n.Op().Name]++
	}
	for _, v := range g.Constants() {
		r.ConstantBytes += int64(len(v.Const().Bytes()))
	}
	return r
}

// count runs the lowered graph once, to see which kernels do its work.
func (c *inspectCommand) count(ctx context.Context, model *models.Model, g *graph.Graph, r *inspectResult) error {
	inputs, err := c.data.first(model)
	if err != nil {
		return err
	}
	var profile measure.Profile
	options := c.engine.runtime()
	options.Trace = profile.Add
	session, err := runtime.NewSession(ctx, g, options)
	if err != nil {
		return err
	}
	if _, err := session.Run(ctx, inputs); err == nil {
		_, all := profile.MACs()
		r.MACs, r.Int8MACPercent = &all, new(profile.IntegerPercent())
	} else if c.data.path != "" { // made-up inputs may not suit the model, and then there is only less to say
		return err
	}
	kernels := map[*graph.Node]string{}
	for _, n := range profile.Nodes {
		kernels[n.Node] = n.Work.Kernel
	}
	for n := range g.Walk() {
		r.Nodes = append(r.Nodes, nodeInfo{n.Name(), n.Op().Name, n.Output(0).Type().String(), kernels[n]})
	}
	return nil
}

func (r *inspectResult) print(p *page) {
	if r.Nodes != nil {
		p.line("Operator\tResult\tKernel\tNode")
		for _, n := range r.Nodes {
			p.line("%s\t%s\t%s\t%s", shortOp(n.Op), n.Type, n.Kernel, n.Name)
		}
		p.line("")
	}
	r.printDeclined(p)
	p.line("Producer\t%s, opset %d", cmp.Or(r.Producer, "unknown"), r.Opset)
	for _, in := range r.Inputs {
		p.line("Input\t%s: %s", in.Name, in.Type)
	}
	for _, out := range r.Outputs {
		p.line("Output\t%s: %s", out.Name, out.Type)
	}
	p.line("Constants\t%s", size(r.ConstantBytes))
	if r.MACs != nil {
		p.line("Multiply-adds\t%.4g million, %.1f%% in int8", float64(*r.MACs)/1e6, *r.Int8MACPercent)
	}
	p.line("")
	for _, op := range slices.Sorted(maps.Keys(r.Operators)) {
		p.line("%d\t%s", r.Operators[op], op)
	}
}

// printDeclined gives each reason once.
func (r *inspectResult) printDeclined(p *page) {
	var reasons []refusal
	nodes := map[refusal][]string{}
	for _, d := range r.Declined {
		reason := refusal{Rule: d.Rule, Reason: d.Reason}
		nodes[reason] = append(nodes[reason], d.Node)
		if len(nodes[reason]) == 1 {
			reasons = append(reasons, reason)
		}
	}
	for _, reason := range reasons {
		where := nodes[reason][0]
		if more := len(nodes[reason]) - 1; more > 0 {
			where += " and " + count(more, "more node")
		}
		p.line("Rule %s declined at %s: %s.", reason.Rule, where, reason.Reason)
	}
	if len(reasons) > 0 {
		p.line("")
	}
}

type textResult struct {
	Text string `json:"text"`
}

func (r textResult) print(p *page) {
	for line := range strings.Lines(r.Text) {
		p.line("%s", strings.TrimSuffix(line, "\n"))
	}
}
