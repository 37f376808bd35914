package imaging

import (
	"bytes"
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
)

func encodePNG(t testing.TB, m image.Image) []byte {
	t.Helper()
	var b bytes.Buffer
	if err := png.Encode(&b, m); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

// turnedJPEG returns a 16x8 JPEG file whose EXIF data says that it lies on its side.
func turnedJPEG(t testing.TB) []byte {
	t.Helper()
	var b bytes.Buffer
	if err := jpeg.Encode(&b, image.NewRGBA(image.Rect(0, 0, 16, 8)), nil); err != nil {
		t.Fatal(err)
	}
	exif := "Exif\x00\x00" + "II*\x00\x08\x00\x00\x00" + "\x01\x00" + "\x12\x01\x03\x00\x01\x00\x00\x00\x06\x00\x00\x00"
	return slices.Concat([]byte(jpegMagic), []byte{0xff, 0xe1, 0, byte(2 + len(exif))}, []byte(exif), b.Bytes()[2:])
}

func TestDecodeDropsAlpha(t *testing.T) {
	one := image.Rect(0, 0, 1, 1)
	for _, c := range []struct {
		m    image.Image
		want []uint8
	}{
		{&image.Gray{Pix: []uint8{7}, Stride: 1, Rect: one}, []uint8{7, 7, 7}},
		{&image.Gray16{Pix: []uint8{7, 200}, Stride: 2, Rect: one}, []uint8{7, 200}},
		{&image.NRGBA{Pix: []uint8{1, 2, 3, 0}, Stride: 4, Rect: one}, []uint8{1, 2, 3}},
		{&image.NRGBA64{Pix: []uint8{1, 9, 2, 9, 3, 9, 0, 9}, Stride: 8, Rect: one}, []uint8{1, 2, 3}},
		{image.NewPaletted(one, color.Palette{color.NRGBA{R: 1, G: 2, B: 3}}), []uint8{1, 2, 3}},
	} {
		if got, err := Decode(encodePNG(t, c.m), 1); err != nil || !slices.Equal(got.Pix, c.want) {
			t.Errorf("%T: got %v, %v; want %v", c.m, got, err, c.want)
		}
	}
}

func TestDecodeRefuses(t *testing.T) {
	file := turnedJPEG(t)
	for want, bad := range map[string][]byte{"limit": file, "damaged": file[:40], "not a JPEG": []byte("P6 1 1")} {
		if _, err := Decode(bad, 127); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOrientation(t *testing.T) {
	if m, err := Decode(turnedJPEG(t), 128); err != nil || m.Size != image.Pt(8, 16) {
		t.Errorf("got %v, %v; want an upright 8x16", m, err)
	}
	m := &Image{image.Pt(3, 2), 1, []uint8("abcdef")}
	for o, want := range []string{
		"abcdef", "abcdef", "cbafed", "fedcba", "defabc", "adbecf", "daebfc", "fcebda", "cfbead",
	} {
		if got := string(m.orient(o).Pix); got != want {
			t.Errorf("orientation %d gives %s, want %s", o, got, want)
		}
	}
}

func TestResize(t *testing.T) {
	m := &Image{image.Pt(4, 1), 1, []uint8{0, 70, 140, 210}}
	for _, c := range []struct {
		filter             string
		width, left, right int
		want               []uint8
	}{
		{"bilinear", 2, 0, 2, []uint8{50, 160}}, // weights 3/7, 3/7 and 1/7
		{"bilinear", 8, 3, 5, []uint8{88, 123}},
		{"nearest", 2, 0, 2, []uint8{70, 210}},
		{"lanczos", 4, 2, 6, []uint8{140, 210, 0, 0}},
	} {
		got := m.Resize(image.Pt(c.width, 1), image.Rect(c.left, 0, c.right, 1), Filters[c.filter])
		down := m.orient(5).Resize(image.Pt(1, c.width), image.Rect(0, c.left, 1, c.right), Filters[c.filter])
		if !slices.Equal(got.Pix, c.want) || !slices.Equal(down.Pix, c.want) {
			t.Errorf("%+v: got %v across and %v down", c, got.Pix, down.Pix)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(turnedJPEG(f))
	f.Add(encodePNG(f, image.NewPaletted(image.Rect(0, 0, 3, 2), color.Palette{color.Transparent, color.White})))
	f.Fuzz(func(t *testing.T, file []byte) {
		if m, err := Decode(file, 1<<12); err == nil {
			if got := m.Resize(image.Pt(5, 7), image.Rect(-1, 1, 4, 9), Filters["bicubic"]); len(got.Pix) != 5*8*3 {
				t.Errorf("resized to %v", got.Size)
			}
		}
	})
}

func TestEachFormatGivesThePixels(t *testing.T) {
	picture := image.NewPaletted(image.Rect(0, 0, 2, 1), color.Palette{color.RGBA{1, 2, 3, 255}, color.RGBA{9, 8, 7, 255}})
	picture.Pix[1] = 1
	for name, encode := range map[string]func(io.Writer, image.Image) error{
		"BMP":  bmp.Encode,
		"GIF":  func(w io.Writer, m image.Image) error { return gif.Encode(w, m, nil) },
		"TIFF": func(w io.Writer, m image.Image) error { return tiff.Encode(w, m, nil) },
	} {
		var file bytes.Buffer
		if err := encode(&file, picture); err != nil {
			t.Fatal(err)
		}
		if got, err := Decode(file.Bytes(), 2); err != nil || !slices.Equal(got.Pix, []uint8{1, 2, 3, 9, 8, 7}) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}
