package calib

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/qcompile/qcompile/internal/imaging"
	"github.com/qcompile/qcompile/internal/npy"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/tensor"
)

// A format is a way of storing samples.
type format struct {
	// open calls use with the arrays at name, which can be read until use returns.
	open     func(d *Dataset, name string, use func(bundle) error) error
	contents contents
}

// contents is what a source has. An image is one sample.
type contents int

const (
	holdsArrays contents = iota
	holdsImage
	holdsSound
)

var (
	numpyFormat = format{(*Dataset).openNumPy, holdsArrays}
	onnxFormat  = format{(*Dataset).openONNX, holdsArrays}
	imageFormat = format{(*Dataset).openImage, holdsImage}
	clipFormat  = format{(*Dataset).openClip, holdsSound}
)

func (d *Dataset) openNumPy(name string, use func(bundle) error) error {
	f, err := d.fsys.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	r, ok := f.(io.ReaderAt)
	if !ok {
		data, err := d.readFile(name)
		if err != nil {
			return err
		}
		r = bytes.NewReader(data)
	}

	head := make([]byte, 32)
	n, err := r.ReadAt(head, 0)
	switch head := string(head[:n]); {
	case err != nil && err != io.EOF:
		return err
	case strings.HasPrefix(head, npy.Magic):
		return use(bundle{[]string{unnamed}, func(string) (array, error) {
			return arrayOf(npy.NewReader(io.NewSectionReader(r, 0, info.Size()), info.Size()))
		}})
	case strings.HasPrefix(head, "PK"):
		archive, err := npy.OpenArchive(r, info.Size())
		if err != nil {
			return err
		}
		return use(bundle{archive.Keys(), func(key string) (array, error) { return arrayOf(archive.Open(key)) }})
	case strings.HasPrefix(head, "version https://git-lfs"):
		return errors.New("expected a NumPy file, found a Git LFS pointer: run `git lfs pull`")
	case head == "":
		return errors.New("expected a NumPy file, found an empty one")
	default:
		return fmt.Errorf("expected a .npz, .npy or .wav file or a %s image, found a file that starts with %.16q",
			imaging.Formats, head)
	}
}

func arrayOf(r *npy.Reader, err error) (array, error) {
	if err != nil {
		return array{}, err
	}
	return array{r.DType, r.Shape, r.Elements, r.Fortran}, nil
}

// checkSize refuses a file that is too large to be read whole.
func (d *Dataset) checkSize(name string) error {
	info, err := fs.Stat(d.fsys, name)
	if limit := d.fitter.maxSampleBytes(); err == nil && info.Size() > limit {
		return fmt.Errorf("the file has %d bytes, but the limit for a sample is %d", info.Size(), limit)
	}
	return err
}

func (d *Dataset) readFile(name string) ([]byte, error) {
	if err := d.checkSize(name); err != nil {
		return nil, err
	}
	return fs.ReadFile(d.fsys, name)
}

func (d *Dataset) openImage(name string, use func(bundle) error) error {
	file, err := d.readFile(name)
	if err != nil {
		return err
	}
	in := d.fitter.required[0]
	t, err := d.images.apply(file, in.typ, d.fitter.maxPixels())
	if err != nil {
		return fmt.Errorf("input %q: %w", in.name, err)
	}
	return use(inMemory(map[string]*tensor.Tensor{in.name: t}))
}

// openONNX reads input_0.pb, input_1.pb and so on. A tensor that isn't named for an input goes to the one in its place.
func (d *Dataset) openONNX(folder string, use func(bundle) error) error {
	if _, onDisk := d.fsys.(hostFS); !onDisk {
		return errors.New("ONNX test folders can only be read from disk")
	}
	inputs, tensors := d.fitter.inputs, map[string]*tensor.Tensor{}
	for i := 0; ; i++ {
		file := path.Join(folder, fmt.Sprintf("input_%d.pb", i))
		if err := d.checkSize(file); errors.Is(err, fs.ErrNotExist) {
			return use(inMemory(tensors))
		} else if err != nil {
			return err
		}
		name, t, err := models.ReadTensor(file)
		if err != nil {
			return err
		}
		if i < len(inputs) && !slices.ContainsFunc(inputs, func(in input) bool { return in.name == name }) {
			name = inputs[i].name
		}
		if tensors[name] == nil {
			tensors[name] = t
		}
	}
}
