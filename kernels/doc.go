// Package kernels is the root of qcompile's arithmetic on slices. It is no stable API: tiles, packed layouts and
// signatures change whenever that makes a model faster.
//
// Each routine has a reference in plain Go, which specifies it and runs where there is no assembly. The assembly is
// generated, and is tested against that reference.
//
//	isa     the tiers of instructions, and the one choice among them
//	gemm    matrix products: packing, micro-kernels and output stages
//	blocks  matrix products with weights of 4 or 8 bits that are scaled by block
//	conv    convolutions
//	vec     element-wise functions, reductions, pooling and transposes
//	attend  attention
//	cell    recurrent cells
//	pages   memory on huge pages, for weights
//	guard   memory between guard pages, for tests
//	gen     the generators, in a module of their own
package kernels
