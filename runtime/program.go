package runtime

import (
	"context"
	"errors"
	"fmt"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/tensor"
)

// A program is a graph with its values numbered and its kernels prepared. It is what concurrent runs share.
type program struct {
	// values has the inputs first, then the captured values, then the rest.
	values   []*graph.Value
	inputs   int
	captures int
	outputs  []int
	code     []*instruction
}

// An instruction is a node whose values are given by number. An omitted input is -1.
type instruction struct {
	node    *graph.Node
	kernel  graph.Kernel
	in, out []int
	bodies  []body
}

// A body is a nested program, and the numbers that its captured values have in the program around it.
type body struct {
	graph    *graph.Graph
	program  *program
	captures []int
}

func compile(g *graph.Graph) *program {
	p := &program{}
	numbers := map[*graph.Value]int{nil: -1}
	number := func(values ...*graph.Value) []int {
		list := make([]int, len(values))
		for i, v := range values {
			if _, ok := numbers[v]; !ok {
				numbers[v], p.values = len(p.values), append(p.values, v)
			}
			list[i] = numbers[v]
		}
		return list
	}
	p.inputs, p.captures = len(number(g.Inputs()...)), len(number(g.Captures()...))
	for n := range g.Nodes() {
		ins := &instruction{node: n, in: number(n.Inputs()...), out: number(n.Outputs()...)}
		for _, nested := range n.Bodies() {
			ins.bodies = append(ins.bodies, body{nested, compile(nested), number(nested.Captures()...)})
		}
		p.code = append(p.code, ins)
	}
	for _, o := range g.Outputs() {
		p.outputs = append(p.outputs, number(o.Value)...)
	}
	return p
}

// reads yields every value that ins reads, itself or through its bodies.
func (ins *instruction) reads(yield func(int) bool) {
	for _, v := range ins.in {
		if v >= 0 && !yield(v) {
			return
		}
	}
	for _, b := range ins.bodies {
		for _, v := range b.captures {
			if !yield(v) {
				return
			}
		}
	}
}

// tensors returns the tensors of the numbered values, padded as the arity says.
func tensors(all []*tensor.Tensor, numbers []int, arity graph.Arity) []*tensor.Tensor {
	list := make([]*tensor.Tensor, arity.Slots(len(numbers)))
	for i, v := range numbers {
		if v >= 0 {
			list[i] = all[v]
		}
	}
	return list
}

// blame names n in an error or a recovered panic, unless that is about a node already or about the context.
func blame(n *graph.Node, err error, cause any) error {
	if failure, ok := cause.(error); ok {
		err = failure
	} else if cause != nil {
		err = fmt.Errorf("panic: %v", cause)
	}
	if err == nil || n == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if _, named := errors.AsType[*graph.NodeError](err); named {
		return err
	}
	return &graph.NodeError{Node: n, Err: err}
}
