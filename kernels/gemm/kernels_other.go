//go:build (!amd64 && !arm64) || purego

package gemm

// assemblyKernels lists this architecture's tiers, slowest first.
var assemblyKernels []*Kernels
