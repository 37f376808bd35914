package imaging

import (
	"bytes"
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"regexp"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
	"golang.org/x/image/webp"
)

// Formats names the formats that [Decode] reads.
const Formats = "JPEG, PNG, BMP, WebP, TIFF or GIF"

// HeadBytes is how much of a file [Recognizes] needs.
const HeadBytes = 16

type format struct {
	name    string
	head    *regexp.Regexp // matches the file's first bytes, in hexadecimal
	measure func(io.Reader) (image.Config, error)
	decode  func(file []byte) (*Image, error)
	exif    func(file []byte) []byte
}

var formats = []format{
	{"JPEG", regexp.MustCompile(`^ffd8`), jpeg.DecodeConfig, decodeJPEG, jpegExif},
	{"PNG", regexp.MustCompile(`^89504e470d0a1a0a`), png.DecodeConfig, decodeWith(png.Decode), pngExif},
	{"BMP", regexp.MustCompile(`^424d.{24}..00`), bmp.DecodeConfig, decodeWith(bmp.Decode), noExif},
	{"WebP", regexp.MustCompile(`^52494646.{8}57454250`), webp.DecodeConfig, decodeWebP, webpExif},
	{"TIFF", regexp.MustCompile(`^(49492a00|4d4d002a)`), tiff.DecodeConfig, decodeWith(tiff.Decode), tiffExif},
	{"GIF", regexp.MustCompile(`^474946383[79]61`), gif.DecodeConfig, decodeGIF, noExif},
}

func decodeWith(decode func(io.Reader) (image.Image, error)) func([]byte) (*Image, error) {
	return func(file []byte) (*Image, error) {
		m, err := decode(bytes.NewReader(file))
		if err != nil {
			return nil, err
		}
		return convert(m, fullRange), nil
	}
}

// decodeWebP reads a lossy file's YCbCr in the range of video, which image.YCbCr would take for that of JPEG.
func decodeWebP(file []byte) (*Image, error) {
	m, err := webp.Decode(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	return convert(m, videoRange), nil
}

// decodeGIF returns the first frame, in its place on the canvas. A transparent pixel keeps its colour from the file's
// global palette, which the decoder blanks.
func decodeGIF(file []byte) (*Image, error) {
	config, err := gif.DecodeConfig(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	decoded, err := gif.Decode(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	frame := decoded.(*image.Paletted)
	global, _ := config.ColorModel.(color.Palette)
	canvas := image.NewPaletted(image.Rect(0, 0, config.Width, config.Height), frame.Palette)
	for i, c := range frame.Palette {
		if _, _, _, alpha := c.RGBA(); alpha == 0 && i < len(global) {
			canvas.Palette[i] = global[i]
			canvas.Pix = bytes.Repeat([]byte{byte(i)}, len(canvas.Pix))
			break
		}
	}
	for y := frame.Rect.Min.Y; y < frame.Rect.Max.Y; y++ {
		left := frame.Rect.Min.X
		copy(canvas.Pix[canvas.PixOffset(left, y):], frame.Pix[frame.PixOffset(left, y):][:frame.Rect.Dx()])
	}
	return convert(canvas, fullRange), nil
}
