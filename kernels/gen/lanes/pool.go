package lanes

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// A pool holds the constants of one assembly file.
type pool struct{ data []byte }

const poolSymbol = "constants<>"

// offset returns where the pool holds data, at a multiple of its length.
func (p *pool) offset(data []byte) int {
	for at := 0; at+len(data) <= len(p.data); at += len(data) {
		if bytes.HasPrefix(p.data[at:], data) {
			return at
		}
	}
	p.pad(len(data))
	p.data = append(p.data, data...)
	return len(p.data) - len(data)
}

func (p *pool) pad(multiple int) {
	for len(p.data)%multiple != 0 {
		p.data = append(p.data, 0)
	}
}

// tailMasks returns a place from which a vector read n lanes earlier has its first n lanes set.
func (p *pool) tailMasks(vectorSize int) int {
	return p.offset(append(bytes.Repeat([]byte{0xff}, vectorSize), make([]byte, vectorSize)...)) + vectorSize
}

func (p *pool) String() string {
	if len(p.data) == 0 {
		return ""
	}
	p.pad(8)
	var text strings.Builder
	for i, word := range slices.Collect(slices.Chunk(p.data, 8)) {
		fmt.Fprintf(&text, "\nDATA %s+%d(SB)/8, $0x%016x", poolSymbol, 8*i, binary.LittleEndian.Uint64(word))
	}
	fmt.Fprintf(&text, "\nGLOBL %s(SB), RODATA|NOPTR, $%d\n", poolSymbol, len(p.data))
	return text.String()
}
