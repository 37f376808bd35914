package passes

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/graph"
)

// A rewriter applies one pass's rules to one graph.
type rewriter struct {
	rules    []Rule
	patterns []*pattern
	match    Match

	fuel     int       // rewrites left before the rules are taken to loop
	refusals []refusal // of the present sweep
	// stale has the nodes whose inputs have changed in this sweep. They are retyped as it reaches them, or a chain in
	// which each rewrite shows the shape that the next needs would take a sweep for each link.
	stale map[*graph.Node]bool
}

type refusal struct {
	rule   string
	root   *graph.Node
	reason error
}

// repeats reports whether two ways to match at one node were refused alike.
func (r refusal) repeats(other refusal) bool {
	return r.rule == other.rule && r.root == other.root && r.reason.Error() == other.reason.Error()
}

// run sweeps over g until a sweep changes nothing.
func (r *rewriter) run(g *graph.Graph) error {
	r.fuel = 1000
	for range g.Walk() {
		r.fuel += 100
	}
	for {
		before := r.fuel
		r.refusals, r.stale = r.refusals[:0], map[*graph.Node]bool{}
		r.match.prover = newProver()
		for n := range g.Walk() {
			r.refresh(n)
			if err := r.visit(n); err != nil {
				return err
			}
		}
		if r.fuel == before {
			break
		}
		g.Prune()
		if err := g.Infer(); err != nil {
			return err
		}
	}
	for _, refused := range slices.CompactFunc(r.refusals, refusal.repeats) {
		r.match.Env.Declined(refused.rule, refused.root, refused.reason)
	}
	return nil
}

// refresh retypes n if it is stale. A failure is left for the end of the sweep, when n may have gone.
func (r *rewriter) refresh(n *graph.Node) {
	if !r.stale[n] {
		return
	}
	if changed, _ := n.Retype(); changed {
		for _, v := range n.Outputs() {
			r.outdate(v)
		}
	}
}

// outdate marks the users of v as stale.
func (r *rewriter) outdate(v *graph.Value) {
	for _, u := range v.Uses() {
		r.stale[cmp.Or(u.Node, u.Graph.Owner())] = true
	}
}

// visit rewrites n, and then what each rewrite builds, so that most chains of rewrites take one sweep.
func (r *rewriter) visit(n *graph.Node) error {
	for work := []*graph.Node{n}; len(work) > 0; {
		n, work = work[len(work)-1], work[:len(work)-1]
		if n.Graph() == nil || n.Unused() {
			continue
		}
		for i, rule := range r.rules {
			built, done, err := r.try(rule, r.patterns[i], n)
			if err != nil {
				return fmt.Errorf("rule %s at %v: %w", rule.Name, n, err)
			}
			if done {
				work = append(work, built...)
				break
			}
		}
	}
	return r.match.ctx.Err()
}

// try applies the rule at root, if it can, and returns the nodes that it built there, last first.
func (r *rewriter) try(rule Rule, p *pattern, root *graph.Node) (built []*graph.Node, done bool, err error) {
	if p.ops != nil && !p.optional && p.ops[0] != "*" && !root.Is(p.ops...) {
		return nil, false, nil
	}
	m := &r.match
	m.Root = root
	m.match(p, root.Output(0), false, func() bool {
		earlier := root.Prev()
		done, err = r.propose(rule)
		for n := root.Prev(); n != earlier && n != nil; n = n.Prev() {
			built = append(built, n)
		}
		if done {
			r.commit()
		}
		for _, n := range built {
			if n.Unused() {
				n.Remove()
			}
		}
		if reason, ok := errors.AsType[declined](err); ok {
			r.refusals, err = append(r.refusals, refusal{rule.Name, root, reason.error}), nil
		}
		return done || err != nil
	})
	return built, done, err
}

// propose runs the rule on the present match, and reports whether its replacements should take effect.
func (r *rewriter) propose(rule Rule) (ok bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			ok, err = false, fmt.Errorf("panic: %v", cause)
		}
	}()
	m := &r.match
	if n := m.escapee(); n != nil {
		return false, Decline("%v is %w", n, ErrShared)
	}
	if slices.ContainsFunc(m.nodes, func(inner matched) bool { return inner.node.CheckOperands() != nil }) {
		return false, nil
	}
	m.Builder, m.replaced = graph.Before(m.Root), m.replaced[:0]
	result, err := rule.Rewrite(m)
	err = cmp.Or(err, m.Err())
	if err != nil || result == nil && len(m.replaced) == 0 {
		return false, err
	}
	if result == m.Root.Output(0) {
		return false, errors.New("it returned the value that it should replace")
	}
	if result != nil {
		m.Replace(m.Root.Output(0), result)
	}
	if err := m.checkReplacements(result != nil); err != nil || !m.Env.Allow(rule.Name, m.Root) {
		return false, err
	}
	r.fuel--
	if r.fuel < 0 {
		return false, errors.New("the rules keep undoing one another, or this one matches its own result")
	}
	return true, nil
}

// checkReplacements refuses replacements of another type and, if the root is to go, outputs of it that have none.
func (m *Match) checkReplacements(rootGoes bool) error {
	for _, pair := range m.replaced {
		old, replacement := pair[0].Type(), pair[1].Type()
		if old.DType != replacement.DType {
			return fmt.Errorf("the replacement for %v is %v", old, replacement)
		}
		if !old.Unranked && !replacement.Unranked && !slices.EqualFunc(old.Dims, replacement.Dims, compatible) {
			return Decline("the replacement for %v would be %v", old, replacement)
		}
	}
	for i, v := range m.Root.Outputs() {
		replaced := slices.ContainsFunc(m.replaced, func(pair [2]*graph.Value) bool { return pair[0] == v })
		if rootGoes && !replaced && len(v.Uses()) > 0 {
			return Decline("output %d is %w", i, ErrShared)
		}
	}
	return nil
}

func compatible(a, b graph.Dim) bool {
	_, aFixed := a.Size()
	_, bFixed := b.Size()
	return a == b || !aFixed || !bFixed
}

// commit makes the replacements, and removes the nodes that they leave unused.
func (r *rewriter) commit() {
	work := []*graph.Node{r.match.Root}
	for _, pair := range r.match.replaced {
		old, replacement := pair[0], pair[1]
		if replacement.Name() == "" {
			replacement.SetName(old.Name())
		}
		r.outdate(old)
		old.ReplaceWith(replacement)
		work = append(work, old.Producer())
	}
	for _, inner := range r.match.nodes {
		work = append(work, inner.node)
	}
	for len(work) > 0 {
		n := work[len(work)-1]
		work = work[:len(work)-1]
		if n == nil || n.Graph() == nil || !n.Unused() {
			continue
		}
		for _, v := range n.Inputs() {
			work = append(work, v.Producer())
		}
		n.Remove()
	}
}
