// Package isa names the instruction-set tiers that kernels are written for, and finds those that this CPU has.
package isa

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/cpu"
)

// A Tier is a family of kernels. Within an architecture, a later tier is faster.
type Tier uint8

// The tiers.
const (
	Go         Tier = iota // plain Go
	AVX2                   // with FMA
	AVXVNNI                // AVX2 with the VEX form of VPDPBUSD
	AVX512                 // F, BW, DQ and VL
	AVX512VNNI             // AVX512 with VPDPBUSD
	NEON                   // with the dot-product extension
)

var names = [...]string{"go", "avx2", "avxvnni", "avx512", "avx512vnni", "neon"}

func (t Tier) String() string { return names[t] }

// variable is the environment variable that forces a tier by name.
const variable = "QCOMPILE_TIER"

// Supported returns the tiers that this CPU and this build can run, slowest first.
func Supported() []Tier {
	avx2 := assembly && cpu.X86.HasAVX2 && cpu.X86.HasFMA
	avx512 := avx2 && cpu.X86.HasAVX512F && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL
	var tiers []Tier
	for tier, ok := range [...]bool{
		Go:         true,
		AVX2:       avx2,
		AVXVNNI:    avx2 && cpu.X86.HasAVXVNNI,
		AVX512:     avx512,
		AVX512VNNI: avx512 && cpu.X86.HasAVX512VNNI,
		NEON:       assembly && cpu.ARM64.HasASIMDDP,
	} {
		if ok {
			tiers = append(tiers, Tier(tier))
		}
	}
	return tiers
}

// Allowed returns the supported tiers up to the one that QCOMPILE_TIER forces, slowest first. If that names no
// supported tier, it returns all of them and an error for the user.
var Allowed = sync.OnceValues(func() ([]Tier, error) { return allow(Supported(), os.Getenv(variable)) })

func allow(supported []Tier, forced string) ([]Tier, error) {
	if forced == "" {
		return supported, nil
	}
	i := slices.IndexFunc(supported, func(t Tier) bool { return strings.EqualFold(t.String(), forced) })
	if i < 0 {
		return supported, fmt.Errorf("%s=%q is not a tier that this CPU and build can run: choose from %v",
			variable, forced, supported)
	}
	return supported[:i+1], nil
}
