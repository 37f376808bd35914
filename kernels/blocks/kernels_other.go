//go:build (!amd64 && !arm64) || purego

package blocks

// assemblyRoutines lists this architecture's tiers.
var assemblyRoutines []*routines
