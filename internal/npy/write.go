package npy

import (
	"archive/zip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/qcompile/qcompile/tensor"
)

// Write writes t as a .npy file. An element type that NumPy lacks is widened to one that it has.
func Write(w io.Writer, t *tensor.Tensor) error {
	if _, ok := codes[t.DType()]; !ok {
		t = t.Cast(t.DType().Widened())
	}
	var shape strings.Builder
	for _, size := range t.Shape() {
		fmt.Fprintf(&shape, "%d,", size)
	}
	header := fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': (%s), }", codes[t.DType()], &shape)
	const preamble, alignment = len(Magic) + 4, 64
	header += strings.Repeat(" ", alignment-1-(preamble+len(header))%alignment) + "\n"
	start := binary.LittleEndian.AppendUint16([]byte(Magic+"\x01\x00"), uint16(len(header)))
	if _, err := w.Write(append(start, header...)); err != nil {
		return err
	}
	_, err := w.Write(t.Bytes())
	return err
}

// WriteArchive writes arrays as an uncompressed .npz file. Equal arrays give equal bytes.
//
// A name is its array's key, unless it could climb out of a folder or drive a terminal when the archive is unpacked or
// listed: then it is percent-encoded. A leading slash stays, since exporters use it and unpackers drop it.
func WriteArchive(w io.Writer, arrays map[string]*tensor.Tensor) error {
	return writeArchive(w, arrays, "")
}

// WriteResult is like [WriteArchive], and adds a zip comment that [IsResult] knows and NumPy ignores.
func WriteResult(w io.Writer, arrays map[string]*tensor.Tensor) error {
	return writeArchive(w, arrays, resultComment(len(arrays)))
}

// IsResult reports whether a file is one that [WriteResult] wrote. One that NumPy has saved since is not.
func IsResult(file *io.SectionReader) bool {
	z, err := zip.NewReader(file, file.Size())
	return (err == nil || errors.Is(err, zip.ErrInsecurePath)) && z.Comment == resultComment(len(z.File))
}

// resultComment counts the arrays, since a zip tool keeps the comment when it adds one.
func resultComment(arrays int) string { return fmt.Sprintf("qcompile result, arrays: %d", arrays) }

func writeArchive(w io.Writer, arrays map[string]*tensor.Tensor, comment string) error {
	z, encoded := zip.NewWriter(w), map[string]bool{}
	if err := z.SetComment(comment); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(arrays)) {
		key := name
		if !harmless(name) {
			for key = url.QueryEscape(name); arrays[key] != nil || encoded[key]; {
				key += "_"
			}
			encoded[key] = true
		}
		entry, err := z.CreateHeader(&zip.FileHeader{
			Name: key + ".npy", Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC),
		})
		if err == nil {
			err = Write(entry, arrays[name])
		}
		if err != nil {
			return fmt.Errorf("array %.200q: %w", name, err)
		}
	}
	return z.Close()
}

func harmless(name string) bool {
	return utf8.ValidString(name) && !strings.Contains(name, "../") &&
		!strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || !unicode.IsGraphic(r) })
}
