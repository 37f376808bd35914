// Conv writes the x86 assembly of package conv, and the table that lists it.
package main

import (
	"fmt"
	"strings"

	"github.com/qcompile/qcompile/kernels/gen/x86"
)

func main() { x86.Main("conv", generate) }

// The kernels, by their fields in conv.routines.
var (
	depthwiseWidths = []int{1, 3, 5}
	depthwiseKinds  = []struct {
		name string
		emit func(f *x86.Function, width int)
	}{{"depthwiseBytes", depthwiseBytes}, {"depthwiseFloats", depthwiseFloats}}

	transforms = []transform{
		{"filterBytes", signedBytes, words, 3, filterRows, false},
		{"filter", words, words, 3, filterRows, false},
		{"inputBytes", bytes, words, 6, inputRows, false},
		{"input", words, words, 6, inputRows, false},
		{"output", dwords, dwords, 6, outputRows, false},
		{"outputSums", dwords, dwords, 6, outputRows, true},
	}
)

func generate() string {
	var b strings.Builder
	b.WriteString(`// assemblyRoutines has the routines of this architecture's tiers.
var assemblyRoutines = map[isa.Tier]*routines{
isa.AVX2: &routinesAVX2,
isa.AVXVNNI: &routinesAVX2,
isa.AVX512: &routinesAVX512,
isa.AVX512VNNI: &routinesAVX512,
}
`)
	for _, w := range []x86.Width{x86.AVX2, x86.AVX512} {
		fmt.Fprintf(&b, "\nvar routines%[1]s = routines{\ntier: isa.%[1]s,\nlanes: %d,\n", w.Name, w.Lanes())
		for _, kind := range depthwiseKinds {
			fmt.Fprintf(&b, "%s: depthwiseKernels{\n", kind.name)
			for _, width := range depthwiseWidths {
				name := fmt.Sprint(kind.name, width, w.Name)
				f := x86.Begin(w, name, "depthwiseArgs")
				kind.emit(f, width)
				f.End()
				fmt.Fprintf(&b, "%d: %s,\n", width, name)
			}
			b.WriteString("},\n")
		}
		for _, t := range transforms {
			t.emit(x86.Begin(w, t.name+w.Name, "transformArgs"))
			fmt.Fprintf(&b, "%s: %[1]s%s,\n", t.name, w.Name)
		}
		b.WriteString("}\n")
	}
	return b.String()
}
