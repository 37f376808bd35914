package imaging

import (
	"bytes"
	"encoding/binary"
	"image"
)

const jpegMagic, pngMagic = "\xff\xd8", "\x89PNG\r\n\x1a\n"

func noExif([]byte) []byte { return nil }

// tiffExif returns the whole file, whose first directory has the tags.
func tiffExif(file []byte) []byte { return file }

// webpExif returns the contents of the EXIF chunk, if any.
func webpExif(file []byte) []byte {
	const header, framing = 12, 8 // RIFF, length and WEBP; type and length
	for rest := file[header:]; len(rest) >= framing; {
		length := min(int64(binary.LittleEndian.Uint32(rest[4:])), int64(len(rest)-framing))
		if string(rest[:4]) == "EXIF" {
			return bytes.TrimPrefix(rest[framing:][:length], []byte("Exif\x00\x00"))
		}
		rest = rest[min(framing+length+length&1, int64(len(rest))):]
	}
	return nil
}

// jpegExif returns the EXIF data among the segments before the first scan, if any.
func jpegExif(file []byte) []byte {
	const app1, startOfScan = 0xe1, 0xda
	for rest := file[len(jpegMagic):]; len(rest) >= 4 && rest[0] == 0xff && rest[1] != startOfScan; {
		end := min(2+int(binary.BigEndian.Uint16(rest[2:])), len(rest))
		if exif, ok := bytes.CutPrefix(rest[4:max(end, 4)], []byte("Exif\x00\x00")); ok && rest[1] == app1 {
			return exif
		}
		rest = rest[end:]
	}
	return nil
}

// pngExif returns the contents of the eXIf chunk, if any.
func pngExif(file []byte) []byte {
	const framing = 12 // length, type and checksum
	for rest := file[len(pngMagic):]; len(rest) >= framing; {
		length := min(int64(binary.BigEndian.Uint32(rest)), int64(len(rest)-framing))
		if string(rest[4:8]) == "eXIf" {
			return rest[8:][:length]
		}
		rest = rest[framing+length:]
	}
	return nil
}

// orientation returns the Orientation tag of EXIF data, which is laid out as a TIFF file, or 0.
func orientation(exif []byte) int {
	if len(exif) < 8 {
		return 0
	}
	var order binary.ByteOrder = binary.BigEndian
	if exif[0] == 'I' {
		order = binary.LittleEndian
	}
	const tag, entrySize = 0x112, 12
	directory := exif[min(int64(order.Uint32(exif[4:])), int64(len(exif)-2)):]
	entries := directory[2:]
	for i := range min(int(order.Uint16(directory)), len(entries)/entrySize) {
		if entry := entries[i*entrySize:]; order.Uint16(entry) == tag {
			return int(order.Uint16(entry[8:]))
		}
	}
	return 0
}

// orient undoes an EXIF orientation.
func (m *Image) orient(orientation int) *Image {
	if orientation < 2 || orientation > 8 {
		return m
	}
	// Where the upright image starts in m, and how far m's columns and rows are apart in that direction.
	start, across, down, size := 0, 1, m.Size.X, m.Size
	if o := orientation; o == 2 || o == 3 || o == 7 || o == 8 {
		start, across = m.Size.X-1, -across
	}
	if o := orientation; o == 3 || o == 4 || o == 6 || o == 7 {
		start, down = start+(m.Size.Y-1)*m.Size.X, -down
	}
	if orientation >= 5 {
		across, down, size = down, across, image.Pt(size.Y, size.X)
	}
	upright, n := newImage(size, m.PixelBytes), m.PixelBytes
	for y := range size.Y {
		for x := range size.X {
			copy(upright.Pix[(y*size.X+x)*n:][:n], m.Pix[(start+y*down+x*across)*n:])
		}
	}
	return upright
}
