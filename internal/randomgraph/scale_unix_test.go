//go:build unix

package randomgraph_test

import (
	"fmt"
	"maps"
	goruntime "runtime"
	"slices"
	"syscall"
	"testing"
)

// cpuSeconds returns the time that the process has used, which other jobs on the machine hardly change.
func cpuSeconds() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func BenchmarkLargeGraphs(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(links)) {
		for _, nodes := range []int{5_000, 50_000} {
			b.Run(fmt.Sprint(name, "/", nodes), func(b *testing.B) {
				file := chain(b, links[name], nodes)
				for b.Loop() {
					stages(b, file, func(stage string, work func() error) {
						goruntime.GC()
						start := cpuSeconds()
						b.ReportMetric(float64(allocated(b, work))/1e6, stage+"-MB")
						b.ReportMetric(cpuSeconds()-start, stage+"-s")
					})
				}
			})
		}
	}
}
