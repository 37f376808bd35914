// Package imaging decodes and resamples pictures the way Pillow does, since that is what models are trained on.
package imaging

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"image"
	"image/color"
	"io"
	"slices"
)

// An Image holds rows of pixels: RGB, grey, or 16-bit grey.
type Image struct {
	Size image.Point
	// PixelBytes is 3 for RGB, 1 for grey, and 2 for 16-bit grey, which has its high byte first.
	PixelBytes int
	Pix        []uint8
}

func newImage(size image.Point, pixelBytes int) *Image {
	return &Image{size, pixelBytes, make([]uint8, size.X*size.Y*pixelBytes)}
}

func (m *Image) is16Bit() bool { return m.PixelBytes == 2 }

// White returns the level of a full channel.
func (m *Image) White() int {
	if m.is16Bit() {
		return 1<<16 - 1
	}
	return 1<<8 - 1
}

// Level returns a channel of a pixel, which are counted row by row. The channels of a grey image are all the same.
func (m *Image) Level(pixel, channel int) int {
	switch m.PixelBytes {
	case 1:
		return int(m.Pix[pixel])
	case 2:
		return int(m.Pix[2*pixel])<<8 | int(m.Pix[2*pixel+1])
	}
	return int(m.Pix[3*pixel+channel])
}

func formatOf(file []byte) int {
	head := hex.EncodeToString(file[:min(len(file), HeadBytes)])
	return slices.IndexFunc(formats, func(f format) bool { return f.head.MatchString(head) })
}

// Recognizes reports whether a file that starts with head is in one of the [Formats].
func Recognizes(head []byte) bool { return formatOf(head) >= 0 }

// Decode returns the first picture in a file, turned upright as its EXIF data says. The result is RGB without alpha,
// unless the file has 16-bit grey, which is kept. It refuses more than maxPixels before decoding any.
func Decode(file []byte, maxPixels int) (*Image, error) {
	index := formatOf(file)
	if index < 0 {
		return nil, errors.New("not a " + Formats + " image")
	}
	f := formats[index]
	c, err := f.measure(bytes.NewReader(file))
	if err != nil {
		return nil, f.explain(err)
	}
	if c.Width <= 0 || c.Height <= 0 || c.Width > maxPixels/c.Height {
		return nil, fmt.Errorf("the image is %dx%d, but the limit is 1 to %d pixels", c.Width, c.Height, maxPixels)
	}
	m, err := f.decode(file)
	if err != nil {
		return nil, f.explain(err)
	}
	return m.orient(orientation(f.exif(file))), nil
}

// explain words a decoder's error. Decoders also call a file invalid for a feature that they lack, so only a file that
// ends early is known to be damaged.
func (f format) explain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return fmt.Errorf("the %s file is damaged: it ends early", f.name)
	}
	return fmt.Errorf("can't decode this %s file (%w): if other programs open it, save it again as PNG", f.name, err)
}

func convert(src image.Image, coding yCbCrCoding) *Image {
	size := src.Bounds().Size()
	switch src := src.(type) {
	case *image.Gray16:
		return &Image{size, 2, src.Pix}
	case *image.YCbCr:
		return fromYCbCr(src, coding)
	case *image.NYCbCrA:
		return fromYCbCr(&src.YCbCr, coding)
	}
	m := newImage(size, 3)
	pixel := straightColor(src)
	for y := range m.Size.Y {
		for x := range m.Size.X {
			p := m.Pix[3*(y*m.Size.X+x):]
			p[0], p[1], p[2] = pixel(x, y)
		}
	}
	return m
}

// straightColor returns a reader of src's colours that doesn't multiply them by alpha, as image.Image's does.
func straightColor(src image.Image) func(x, y int) (r, g, b uint8) {
	switch src := src.(type) {
	case *image.NRGBA:
		return func(x, y int) (r, g, b uint8) { c := src.NRGBAAt(x, y); return c.R, c.G, c.B }
	case *image.NRGBA64:
		return func(x, y int) (r, g, b uint8) { c := src.NRGBA64At(x, y); return highBytes(c.R, c.G, c.B) }
	case *image.Paletted:
		return func(x, y int) (r, g, b uint8) {
			c := color.NRGBAModel.Convert(src.At(x, y)).(color.NRGBA)
			return c.R, c.G, c.B
		}
	}
	opaque := src.(image.RGBA64Image) // as is every image from the decoders
	return func(x, y int) (r, g, b uint8) { c := opaque.RGBA64At(x, y); return highBytes(c.R, c.G, c.B) }
}

func highBytes(r, g, b uint16) (_, _, _ uint8) { return uint8(r >> 8), uint8(g >> 8), uint8(b >> 8) }

// A yCbCrCoding gives RGB from luma and chroma. Its factors are those of ITU-R BT.601, in units of 2^-16.
type yCbCrCoding struct {
	black, luma                     int
	redCr, greenCb, greenCr, blueCb int
}

var (
	fullRange  = yCbCrCoding{0, 1 << 16, 91881, 22554, 46802, 116130} // 0 to 255, as in JPEG
	videoRange = yCbCrCoding{16, 76309, 104597, 25675, 53279, 132201} // luma from 16 to 235, as in WebP
)

// fromYCbCr interpolates halved chroma, 3/4 from the nearest sample and 1/4 from the next, as libjpeg and libwebp do.
// Repeating the nearest, as image.YCbCr does, is off by tens of levels at coloured edges.
func fromYCbCr(src *image.YCbCr, coding yCbCrCoding) *Image {
	m := newImage(src.Rect.Size(), 3)
	ratio := src.SubsampleRatio
	halvedX := ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio422
	halvedY := ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio440
	near, far := make([]int, m.Size.X), make([]int, m.Size.X)
	for x := range near {
		near[x], far[x] = src.COffset(x, 0), src.COffset(neighbour(x, m.Size.X, halvedX), 0)
	}
	for y := range m.Size.Y {
		nearRow, farRow := src.COffset(0, y), src.COffset(0, neighbour(y, m.Size.Y, halvedY))
		for x, luma := range src.Y[y*src.YStride:][:m.Size.X] {
			a, b, c, d := nearRow+near[x], nearRow+far[x], farRow+near[x], farRow+far[x]
			half := 8 - x&1 // ties go up and down in turn, so that they add no bias
			if !halvedY {
				half = 7 + x&1
			} else if !halvedX {
				half = 7 + y&1
			}
			blend := func(plane []uint8) int {
				return (9*int(plane[a]) + 3*(int(plane[b])+int(plane[c])) + int(plane[d]) + half) >> 4
			}
			cb, cr := blend(src.Cb)-128, blend(src.Cr)-128
			base, p := (int(luma)-coding.black)*coding.luma+1<<15, m.Pix[3*(y*m.Size.X+x):][:3]
			p[0] = saturate((base + coding.redCr*cr) >> 16)
			p[1] = saturate((base - coding.greenCb*cb - coding.greenCr*cr) >> 16)
			p[2] = saturate((base + coding.blueCb*cb) >> 16)
		}
	}
	return m
}

// neighbour returns a position whose chroma sample is the second nearest to position i of n.
func neighbour(i, n int, halved bool) int {
	if !halved {
		return i
	}
	return min(max(i-1+2*(i&1), 0), n-1)
}

func saturate(v int) uint8 { return uint8(min(max(v, 0), 255)) }

// Gray returns the luma of an RGB image, or a grey one as it is.
func (m *Image) Gray() *Image {
	if m.PixelBytes != 3 {
		return m
	}
	gray := newImage(m.Size, 1)
	for i := range gray.Pix {
		p := m.Pix[3*i:]
		gray.Pix[i] = uint8((19595*int(p[0]) + 38470*int(p[1]) + 7471*int(p[2]) + 1<<15) >> 16) // ITU-R BT.601
	}
	return gray
}
