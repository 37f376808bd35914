// Package seeds makes the seeds of many generators from one.
package seeds

// Derive returns the seed at an index of the family that parent stands for. Near indices and near parents give
// unrelated seeds.
func Derive(parent, index uint64) uint64 { return mix(mix(parent) + index) }

// mix is one step of SplitMix64: a bijection in which each bit of x flips half of the result's.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
