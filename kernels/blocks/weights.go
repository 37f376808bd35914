package blocks

import "fmt"

// A format is the layout of a panel's blocks.
type format int

// The formats are the sums of these.
const (
	narrow   format = 1 << iota // 4 bits
	fullHead                    // float32 scales and zero points, where a short head has float16 scales
	formats                     // how many there are
)

const (
	cellInputs = 4
	lineBytes  = cellInputs * PanelColumns
	// narrowOffset is added to codes of 4 bits, which makes them unsigned.
	narrowOffset = 8
)

func (f format) headBytes() int {
	if f&fullHead != 0 {
		return (4 + 2) * PanelColumns
	}
	return 2 * PanelColumns
}

func (f format) bits() int {
	if f&narrow != 0 {
		return 4
	}
	return 8
}

// offset returns what is added to codes and zero points as they are packed.
func (f format) offset() int {
	if f&narrow != 0 {
		return narrowOffset
	}
	return 0
}

func (f format) blockBytes() int { return f.headBytes() + Size*PanelColumns*f.bits()/8 }

// Weights are packed, and may be shared by any number of goroutines.
type Weights struct {
	format          format
	outputs, blocks int
	data            []byte
}

// Panels returns the number of panels.
func (w *Weights) Panels() int { return (w.outputs + PanelColumns - 1) / PanelColumns }

// Name describes the kernel, as in "blocks4".
func (w *Weights) Name() string { return fmt.Sprint("blocks", w.format.bits()) }

func (w *Weights) panel(i int) []byte {
	size := w.blocks * w.format.blockBytes()
	return w.data[i*size : (i+1)*size]
}

func (w *Weights) block(panel, block int) []byte {
	size := w.format.blockBytes()
	return w.data[(panel*w.blocks+block)*size:][:size]
}

// Part returns the weights of some panels, which share their storage with w.
func (w *Weights) Part(panels Range) Weights {
	part, size := *w, w.blocks*w.format.blockBytes()
	part.outputs = min(panels.End*PanelColumns, w.outputs) - panels.Start*PanelColumns
	part.data = w.data[panels.Start*size : panels.End*size]
	return part
}
