package lanes

import (
	"fmt"
	"slices"
)

// A Formula describes a kernel by calling the methods of k. It is run several times, and must do the same each time.
type Formula func(k *Kernel)

// A Kernel records the steps of a formula, so that registers can be chosen before any is written out.
type Kernel struct {
	m         machine
	reference *reference
	unroll    int
	steps     []step
	registers []*register
	labels    int
}

// A register is a variable, which lives from one step to another.
type register struct {
	vector      bool
	first, last int
	number      int // set by allocate
}

type step struct {
	emit    func()
	defines []*register
	uses    []*register
}

// do records a step. A nil among the registers that it uses is ignored.
func (k *Kernel) do(emit func(), uses ...*register) {
	uses = slices.DeleteFunc(slices.Clone(uses), func(r *register) bool { return r == nil })
	for _, r := range uses {
		r.last = len(k.steps)
	}
	k.steps = append(k.steps, step{emit: emit, uses: uses})
}

// define returns a new register, which the latest step sets.
func (k *Kernel) define(vector bool) *register {
	at := len(k.steps) - 1
	r := &register{vector: vector, first: at, last: at}
	k.steps[at].defines = append(k.steps[at].defines, r)
	k.registers = append(k.registers, r)
	return r
}

// compute records a step that sets one new register.
func (k *Kernel) compute(vector bool, emit func(dst int), uses ...*register) *register {
	var r *register
	k.do(func() { emit(r.number) }, uses...)
	r = k.define(vector)
	return r
}

// allocate numbers the registers in one scan, and reports whether there are enough. A result takes the place of the
// first operand that dies with it, which spares a copy where instructions overwrite an operand.
func (k *Kernel) allocate() bool {
	integers, vectors := k.m.registers()
	all := map[bool][]int{false: integers, true: vectors}
	var live []*register
	for at, s := range k.steps {
		live = slices.DeleteFunc(live, func(r *register) bool { return r.last <= at })
		for _, r := range s.defines {
			var choices []int
			for _, u := range s.uses {
				if u.vector == r.vector {
					choices = append(choices, u.number)
				}
			}
			choices = append(choices, all[r.vector]...)
			for _, l := range live {
				choices = slices.DeleteFunc(choices, func(n int) bool { return l.vector == r.vector && l.number == n })
			}
			if len(choices) == 0 {
				return false
			}
			r.number, live = choices[0], append(live, r)
		}
	}
	return true
}

// compile writes a kernel, unrolled as far as the machine's registers allow.
func compile(m machine, name string, t *reference, f Formula) error {
	for _, unroll := range []int{4, 2, 1} {
		k := &Kernel{m: m, reference: t, unroll: unroll}
		f(k)
		if !k.allocate() {
			continue
		}
		m.begin(name, t)
		for _, s := range k.steps {
			s.emit()
		}
		m.end()
		return nil
	}
	return fmt.Errorf("kernel %s needs more registers than there are", name)
}

func numbers(registers []*register) []int {
	out := make([]int, len(registers))
	for i, r := range registers {
		out[i] = none
		if r != nil {
			out[i] = r.number
		}
	}
	return out
}
