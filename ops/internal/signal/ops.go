// Package signal defines the Fourier transforms, and the windows and filter banks that go with them.
//
// A complex tensor has a last axis of 2, for the real and imaginary parts. Transforms compute in float64.
package signal

import "github.com/qcompile/qcompile/graph"

// Ops returns the family's operators.
func Ops() []*graph.Op {
	return []*graph.Op{
		dftOp, stftOp, melOp, hammingOp,
		cosineWindow("HannWindow", 0.5, 0.5, 0),
		cosineWindow("BlackmanWindow", 0.42, 0.5, 0.08),
	}
}
