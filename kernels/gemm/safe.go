package gemm

import (
	"slices"
	"unsafe"
)

// SafeSum bounds a safe group of weights: its positive members sum to at most SafeSum, and its negative ones to at
// least -SafeSum. No uint8 activations can then overflow the 16-bit lane that the group shares.
const SafeSum = 128

// GroupOf returns the number of the group that index k of a weight row belongs to, for groups of 2, 4 or 8.
//
// Groups of 2 are adjacent pairs. Each aligned run of 2*size weights holds two larger groups, which take its pairs in
// turn: {0,1,4,5} and {2,3,6,7} for a size of 4. The end of the row may cut groups short. A safe group of one size is
// made of safe groups of the smaller sizes. For a convolution, a row is ordered (kernel position, input channel).
func GroupOf(k, size int) int { return k/(2*size)*2 + k/2%2 }

// Safe reports whether all the groups of the given size in a row of weights are safe.
func Safe(row []int8, size int) bool { return size <= Best().Survey(row, 1, len(row))[0].Group }

// A Profile sums up a row of int8 weights.
type Profile struct {
	Group              int   // the largest size for which all groups are safe, or 1
	Positive, Negative int64 // the sums of the weights of each sign
}

// Total returns the sum of the weights, wrapped as the sums of a product are.
func (p Profile) Total() int32 { return int32(p.Positive + p.Negative) }

const surveyUnit = 32

// Survey returns the profiles of n rows of k weights.
func (ks *Kernels) Survey(w []int8, n, k int) []Profile {
	profiles, whole := make([]Profile, n), k-k%surveyUnit
	var found findings
	var tail [surveyUnit]int8
	for i := range profiles {
		row := w[i*k : (i+1)*k]
		found = findings{}
		if whole > 0 {
			ks.survey(surveyArgs{unsafe.Pointer(&row[0]), whole, &found})
		}
		if copy(tail[:], row[whole:]) > 0 {
			ks.survey(surveyArgs{unsafe.Pointer(&tail), surveyUnit, &found})
		}
		profiles[i] = Profile{8, found.positive, -found.negative}
		if first := slices.IndexFunc(found.unsafe[:], func(flag uint32) bool { return flag != 0 }); first >= 0 {
			profiles[i].Group = 1 << first
		}
	}
	return profiles
}

// surveyGo is the reference of the survey kernels.
func surveyGo(s surveyArgs) {
	var pairs, fours, eights int32 // the largest sums of one sign
	f := s.findings
	// Sixteen weights are [half][cell][group][weight]. A group of 4 spans a half, and one of 8 both halves.
	for _, w := range rowAt[[2][2][2][2]int8](s.weights, 0, 0, s.count/16) {
		for group := range 2 {
			var positive8, negative8 int32
			for half := range 2 {
				var positive4, negative4 int32
				for cell := range 2 {
					a, b := int32(w[half][cell][group][0]), int32(w[half][cell][group][1])
					positive := a&^(a>>31) + b&^(b>>31)
					negative := positive - a - b
					pairs, positive4, negative4 = max(pairs, positive, negative), positive4+positive, negative4+negative
				}
				fours, positive8, negative8 = max(fours, positive4, negative4), positive8+positive4, negative8+negative4
			}
			eights = max(eights, positive8, negative8)
			f.positive, f.negative = f.positive+int64(positive8), f.negative+int64(negative8)
		}
	}
	for i, largest := range [...]int32{pairs, fours, eights} {
		if largest > SafeSum {
			f.unsafe[i] = 1
		}
	}
}
