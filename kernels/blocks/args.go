package blocks

import "unsafe"

// tileArgs asks for the products of one panel with a kernel's rows. Strides are in bytes.
type tileArgs struct {
	dst       unsafe.Pointer // a panel's columns of float32, for each row
	dstStride int
	x         unsafe.Pointer // the Blocks of each row
	xStride   int
	w         unsafe.Pointer // the panel
	bias      unsafe.Pointer // a float32 for each of its columns
	blocks    int            // at least 1
}

// quantizeArgs asks for at least one whole Block.
type quantizeArgs struct {
	dst, src unsafe.Pointer
	blocks   int
}
