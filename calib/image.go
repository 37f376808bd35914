package calib

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"maps"
	"math"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/imaging"
	"github.com/qcompile/qcompile/tensor"
)

// apply returns the image in file as one sample for an input of the given type.
func (p *Preprocessing) apply(file []byte, want graph.Type, maxPixels int) (*tensor.Tensor, error) {
	filter, ok := imaging.Filters[p.Interpolation]
	if !ok {
		return nil, fmt.Errorf("unknown interpolation %q: choose from %v",
			p.Interpolation, slices.Sorted(maps.Keys(imaging.Filters)))
	}
	f, err := p.frame(want)
	if err != nil {
		return nil, err
	}
	m, err := imaging.Decode(file, maxPixels)
	if err != nil {
		return nil, err
	}
	size, window, err := p.geometry(m.Size, f.size, maxPixels)
	if err != nil {
		return nil, err
	}
	levels, err := p.levels(f.channels, m.White(), want.DType)
	if err != nil {
		return nil, err
	}
	if f.channels == 1 {
		m = m.Gray()
	}
	m = m.Resize(size, window, filter)

	t := tensor.New(tensor.Float32, 1, m.Size.Y, m.Size.X, f.channels)
	data := tensor.Data[float32](t)
	for c := range f.channels {
		source := c
		if p.BGR {
			source = f.channels - 1 - c
		}
		for pixel := range m.Size.X * m.Size.Y {
			data[pixel*f.channels+c] = levels[c][m.Level(pixel, source)]
		}
	}
	if !f.channelsLast {
		t = t.Transpose(0, 3, 1, 2)
	}
	if want.Rank() == 3 {
		t = t.Reshape(t.Shape()[1:]...)
	}
	return t, nil
}

// A frame is what an input's type says about the image that it takes.
type frame struct {
	channels     int
	channelsLast bool
	size         image.Point // 0 along a dynamic axis
}

func (p *Preprocessing) frame(want graph.Type) (frame, error) {
	size := func(axis int) int { n, _ := want.Dim(axis).Size(); return n }
	isChannels := func(axis int) bool { return size(axis) == 1 || size(axis) == 3 }
	if p.Layout != "" && p.Layout != "nchw" && p.Layout != "nhwc" {
		return frame{}, fmt.Errorf("unknown layout %q: choose nchw or nhwc", p.Layout)
	}
	f := frame{cmp.Or(size(-3), 3), false, image.Pt(size(-1), size(-2))}
	if p.Layout == "nhwc" || p.Layout == "" && !isChannels(-3) && isChannels(-1) {
		f = frame{cmp.Or(size(-1), 3), true, image.Pt(size(-2), size(-3))}
	}
	if rank := want.Rank(); !want.Unranked && rank != 3 && rank != 4 || f.channels != 1 && f.channels != 3 {
		return f, fmt.Errorf("expected %v, found an image, which has a height, a width and 1 or 3 channels", want)
	}
	if size(-4) > 1 {
		return f, fmt.Errorf("expected %v, found one image: for a fixed batch, stack images in a .npy file", want)
	}
	return f, nil
}

// levels returns, for each channel of the tensor, the value that each level from 0 to full stands for.
func (p *Preprocessing) levels(channels, full int, d tensor.DType) ([][]float32, error) {
	pick := func(values []float32, c int, otherwise float32) float32 {
		if len(values) == 0 {
			return otherwise
		}
		return values[c%len(values)]
	}
	if n := max(len(p.Mean), len(p.Std)); n > channels || len(p.Mean) == 2 || len(p.Std) == 2 {
		return nil, fmt.Errorf("mean %v and deviation %v don't suit %d channels", p.Mean, p.Std, channels)
	}
	levels := make([][]float32, channels)
	for c := range levels {
		levels[c] = make([]float32, full+1)
		for b := range levels[c] {
			value := float32(float64(b) * float64(p.White) / float64(full))
			if !d.IsFloat() && full > math.MaxUint8 {
				value = float32(math.Round(float64(value)))
			}
			levels[c][b] = (value - pick(p.Mean, c, 0)) / pick(p.Std, c, 1)
			if !finite(levels[c][b]) {
				return nil, fmt.Errorf("mean %v and deviation %v give pixels that aren't finite", p.Mean, p.Std)
			}
		}
	}
	return levels, nil
}

// geometry returns the size to which an image is resized, and the part of that to keep.
func (p *Preprocessing) geometry(from, input image.Point, maxPixels int) (image.Point, image.Rectangle, error) {
	size := image.Pt(cmp.Or(p.Resize.X, from.X), cmp.Or(p.Resize.Y, from.Y))
	switch unset := (image.Point{}); {
	case p.ShortSide != 0 && p.Resize != unset:
		return size, image.Rectangle{}, errors.New("give either a shorter side or a size to resize to, not both")
	case p.ShortSide != 0:
		scaled := func(n int) int { return int(float64(n) * float64(p.ShortSide) / float64(min(from.X, from.Y))) }
		size = image.Pt(scaled(from.X), scaled(from.Y))
	case p.Resize == unset && p.Crop == unset:
		size = image.Pt(cmp.Or(input.X, from.X), cmp.Or(input.Y, from.Y))
	}
	crop := image.Pt(cmp.Or(p.Crop.X, input.X, size.X), cmp.Or(p.Crop.Y, input.Y, size.Y))
	if min(size.X, size.Y, crop.X, crop.Y) <= 0 || max(size.X, size.Y) > maxPixels || crop.X > maxPixels/crop.Y {
		return size, image.Rectangle{}, fmt.Errorf("can't resize to %dx%d and keep %dx%d: the limit is 1 to %d pixels",
			size.X, size.Y, crop.X, crop.Y, maxPixels)
	}
	corner := image.Pt(p.margin(size.X-crop.X), p.margin(size.Y-crop.Y))
	return size, image.Rectangle{Min: corner, Max: corner.Add(crop)}, nil
}

// margin halves the pixels that a crop leaves out, or pads if they are negative. By default it rounds as torchvision
// does.
func (p *Preprocessing) margin(spare int) int {
	if p.CropRoundsDown {
		return spare >> 1
	}
	if spare < 0 {
		return spare / 2
	}
	return int(math.RoundToEven(float64(spare) / 2))
}
