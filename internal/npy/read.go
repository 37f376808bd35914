// Package npy reads and writes NumPy's .npy arrays and .npz archives.
package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/qcompile/qcompile/tensor"
)

// Magic begins every .npy file.
const Magic = "\x93NUMPY"

// codes holds NumPy's type strings, without their byte order.
var codes = map[tensor.DType]string{
	tensor.Bool: "b1", tensor.Float16: "f2", tensor.Float32: "f4", tensor.Float64: "f8",
	tensor.Int8: "i1", tensor.Int16: "i2", tensor.Int32: "i4", tensor.Int64: "i8",
	tensor.Uint8: "u1", tensor.Uint16: "u2", tensor.Uint32: "u4", tensor.Uint64: "u8",
}

// The header is a Python dictionary with these entries.
var (
	descrEntry   = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:['"]([<>|=]?)([^'"]*)['"]|\[)`)
	fortranEntry = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeEntry   = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
)

const maxHeader, maxRank = 1 << 16, 64

// A Reader reads one array a part at a time.
type Reader struct {
	DType tensor.DType
	Shape tensor.Shape
	// Fortran is set for a column-major array, all of which is held in memory once any of it is read.
	Fortran bool

	bigEndian bool
	r         io.Reader
	position  int            // in elements
	whole     *tensor.Tensor // of a Fortran array, row-major and flat
}

// NewReader reads the header of the array in r, which holds at most size bytes.
func NewReader(r io.Reader, size int64) (*Reader, error) {
	header, err := readHeader(r)
	if err != nil {
		return nil, err
	}
	a := &Reader{r: r}
	if err := a.parse(header); err != nil {
		return nil, err
	}
	need, err := a.Shape.Bytes(a.DType)
	if err != nil {
		return nil, err
	}
	if int64(need) > size-int64(len(header)) {
		return nil, fmt.Errorf("truncated: %v%v needs %d bytes, but there are %d with the header",
			a.DType, a.Shape, need, size)
	}
	return a, nil
}

func readHeader(r io.Reader) (string, error) {
	var start [len(Magic) + 2]byte
	if _, err := io.ReadFull(r, start[:]); err != nil || string(start[:len(Magic)]) != Magic {
		return "", errors.New("not a NumPy array")
	}
	var length [4]byte
	field := length[:]
	switch version := start[len(Magic)]; version {
	case 1:
		field = length[:2]
	case 2, 3:
	default:
		return "", fmt.Errorf("unknown .npy version %d", version)
	}
	if _, err := io.ReadFull(r, field); err != nil {
		return "", damaged(err)
	}
	n := binary.LittleEndian.Uint32(length[:])
	if n > maxHeader {
		return "", fmt.Errorf("damaged: the header claims %d bytes", n)
	}
	header := make([]byte, n)
	_, err := io.ReadFull(r, header)
	return string(header), damaged(err)
}

func (a *Reader) parse(header string) error {
	descr, order := descrEntry.FindStringSubmatch(header), fortranEntry.FindStringSubmatch(header)
	shape := shapeEntry.FindStringSubmatch(header)
	if descr == nil || order == nil || shape == nil {
		return fmt.Errorf("damaged header %.100q", header)
	}
	for d, code := range codes {
		if code == descr[2] {
			a.DType = d
		}
	}
	switch {
	case strings.HasPrefix(descr[2], "O"):
		return errors.New("expected numbers, found pickled Python objects: " +
			"save a numeric array, and samples of different shapes in a file each")
	case descr[2] == "":
		return errors.New("expected numbers, found a structured array")
	case !a.DType.Valid():
		return fmt.Errorf("expected booleans, integers or floats of up to 64 bits, found NumPy type %.20q", descr[2])
	}
	for _, field := range strings.Fields(strings.ReplaceAll(shape[1], ",", " ")) {
		size, err := strconv.Atoi(strings.TrimSuffix(field, "L"))
		if err != nil || len(a.Shape) == maxRank {
			return fmt.Errorf("damaged shape %.100q", shape[1])
		}
		a.Shape = append(a.Shape, size)
	}
	a.bigEndian, a.Fortran = descr[1] == ">", order[1] == "True" && len(a.Shape) > 1
	return nil
}

// Elements returns, as a vector, n elements in row-major order from start on. Calls must not go backwards.
func (a *Reader) Elements(start, n int) (*tensor.Tensor, error) {
	if !a.Fortran {
		return a.stored(start, n)
	}
	if a.whole == nil {
		t, err := a.stored(0, a.Shape.Len())
		if err != nil {
			return nil, err
		}
		var stored, perm []int
		for axis, size := range slices.Backward(a.Shape) {
			stored, perm = append(stored, size), append(perm, axis)
		}
		a.whole = t
		if t.Len() > 0 {
			a.whole = t.Reshape(stored...).Transpose(perm...).Reshape(t.Len())
		}
	}
	return a.whole.Rows(start, start+n), nil
}

// stored returns elements in the file's order.
func (a *Reader) stored(start, n int) (*tensor.Tensor, error) {
	size := a.DType.Size()
	if err := skip(a.r, int64(start-a.position)*int64(size)); err != nil {
		return nil, damaged(err)
	}
	t := tensor.New(a.DType, n)
	data := t.Bytes()
	if _, err := io.ReadFull(a.r, data); err != nil {
		return nil, damaged(err)
	}
	a.position = start + n
	if a.position == a.Shape.Len() {
		// An archive verifies its checksum when a read meets the end.
		if _, err := a.r.Read(make([]byte, 1)); err != nil && err != io.EOF {
			return nil, damaged(err)
		}
	}
	switch {
	case a.DType == tensor.Bool:
		for i, b := range data {
			data[i] = min(b, 1)
		}
	case a.bigEndian:
		for element := range slices.Chunk(data, size) {
			slices.Reverse(element)
		}
	}
	return t, nil
}

func skip(r io.Reader, n int64) (err error) {
	if seeker, ok := r.(io.Seeker); ok {
		_, err = seeker.Seek(n, io.SeekCurrent)
	} else {
		_, err = io.CopyN(io.Discard, r, n)
	}
	return err
}

func damaged(err error) error {
	switch err {
	case nil:
		return nil
	case io.EOF, io.ErrUnexpectedEOF:
		return errors.New("truncated: the data ends early")
	}
	return fmt.Errorf("damaged: %w", err)
}
