// Vec writes the assembly of package vec. Each formula restates the reference of the same name.
package main

import (
	"slices"

	"github.com/qcompile/qcompile/kernels/gen/lanes"
)

func main() { lanes.Main(definitions()) }

func definitions() []lanes.Definition {
	return slices.Concat(unaries, arithmetic, reductions, rowKernels, quantization, pools, transposes)
}

// Short names keep the formulas readable.
type (
	kernel = lanes.Kernel
	vec    = lanes.Vec
	at     = lanes.At
)

func define(name string, f lanes.Formula) lanes.Definition {
	return lanes.Definition{Name: name, Formula: f}
}
