//go:build (!amd64 && !arm64) || purego

package conv

import "github.com/qcompile/qcompile/kernels/isa"

// assemblyRoutines has the routines of this architecture's tiers.
var assemblyRoutines map[isa.Tier]*routines
