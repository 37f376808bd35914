package calib

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/audio"
)

// A Dataset is samples in files. It holds no file open between reads, and is safe for concurrent use.
type Dataset struct {
	fitter  *fitter
	fsys    fs.FS
	sources []source
	count   int
	text    *textSource      // nil unless the one source is text
	images  *Preprocessing   // nil unless the sources are images
	sound   *audio.Extractor // nil unless they are clips
}

// A source is a file, or an ONNX test folder, and the number of samples in it.
type source struct {
	name   string
	format format
	count  int
}

// Open finds the samples at path for a model with the given inputs. The path is one of these:
//
//   - a .npz file, with an array named for each input;
//   - for a model with one input, a .npy file or a JPEG, PNG, BMP, WebP, TIFF or GIF image;
//   - for a model that takes sound, a WAV file, which gives a sample for each 30 seconds or so;
//   - a folder of such files, in which images and clips may have a subfolder for each class;
//   - a test_data_set_N folder of ONNX tensors, or a folder of those;
//   - for a model that takes token ids, a file of text: lines, or a CSV, TSV or JSON Lines table. A decoder
//     gets it as running text, in prompts of 128 tokens.
//
// Files go in name order, which is numeric if the names differ only in their numbers. Arrays are adapted as by [Fit].
// Open checks the names and shapes of all NumPy arrays, but reads no elements of them.
func Open(path string, inputs []*graph.Value, o Options) (*Dataset, error) {
	return OpenFS(hostFS{}, filepath.ToSlash(path), inputs, o)
}

// hostFS opens any path that the operating system does, so that errors show it as the user wrote it.
type hostFS struct{}

func (hostFS) Open(name string) (fs.File, error)     { return os.Open(name) }
func (hostFS) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

// OpenFS is [Open] for a path in fsys. It doesn't read ONNX test folders.
func OpenFS(fsys fs.FS, path string, inputs []*graph.Value, o Options) (*Dataset, error) {
	d := &Dataset{fitter: newFitter(inputs, o), fsys: fsys}
	defer func() { d.fitter.ImagesOf = nil }() // the samples must not keep the models' weights alive
	if d.isText(path, inputs) {
		if err := d.openText(path, inputs); err != nil {
			return nil, err
		}
		return d, nil
	}
	if len(o.Columns) > 0 {
		return nil, fmt.Errorf("%s: only a table of text has columns to choose from", path)
	}
	names, format, err := find(fsys, path)
	if err != nil {
		return nil, inFile(path, err)
	}
	switch format.contents {
	case holdsImage:
		d.images, err = d.fitter.preprocessing()
	case holdsSound:
		d.sound, err = d.fitter.extractor()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", names[0], err)
	}
	for i, name := range names {
		s := source{name, format, 1}
		if i == 0 || format.contents != holdsImage { // the first image shows whether the options suit the model
			count := func(b bundle) (err error) {
				s.count, err = d.measure(b)
				return err
			}
			if err := format.open(d, name, count); err != nil {
				return nil, inFile(name, err)
			}
		}
		d.sources, d.count = append(d.sources, s), d.count+s.count
	}
	return d, nil
}

// inFile names the file that err is about, once.
func inFile(name string, err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		name, err = e.Path, e.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}

// measure returns the number of samples in b, having checked their size.
func (d *Dataset) measure(b bundle) (int, error) {
	feeds, count, err := d.fitter.plan(b)
	var bytes float64 // can't overflow
	for _, fd := range feeds {
		shape := fd.part
		if fd.held {
			shape = fd.shape
		}
		bytes += float64(shape.Len()) * float64(max(fd.dtype.Size(), fd.typ.DType.Size()))
		if bytes > float64(d.fitter.maxSampleBytes()) {
			return 0, fmt.Errorf("input %q: %v%v takes a sample to %.0f bytes, but the limit is %d",
				fd.name, fd.dtype, shape, bytes, d.fitter.maxSampleBytes())
		}
	}
	return count, err
}

// Len returns the number of samples.
func (d *Dataset) Len() int { return d.count }

// Files returns the paths that the samples come from, in order. A file may hold many samples.
func (d *Dataset) Files() []string {
	names := make([]string, len(d.sources))
	for i, s := range d.sources {
		names[i] = s.name
	}
	return names
}

// Preprocessing returns how images become samples, with the defaults filled in. It is nil for other samples.
func (d *Dataset) Preprocessing() *Preprocessing { return d.images }

// All streams the samples, reading one at a time.
func (d *Dataset) All() Samples { return d.Select(func(int) bool { return true }) }

// Select streams the samples whose index keep accepts. It doesn't open a file that holds none of them.
func (d *Dataset) Select(keep func(index int) bool) Samples {
	if d.text != nil {
		return d.selectText(keep)
	}
	return func(yield func(Sample, error) bool) {
		first := 0
		for _, s := range d.sources {
			more, err := d.stream(s, func(i int) bool { return keep(first + i) }, yield)
			if err != nil {
				yield(Sample{}, err)
			}
			first += s.count
			if !more {
				return
			}
		}
	}
}

func (d *Dataset) stream(s source, keep func(int) bool, yield func(Sample, error) bool) (more bool, err error) {
	from := 0
	for from < s.count && !keep(from) {
		from++
	}
	if from == s.count {
		return true, nil
	}
	openErr := s.format.open(d, s.name, func(b bundle) error {
		wanted := func(i int) bool { return i == from || i > from && keep(i) }
		more, err = d.fitter.stream(s.name, b, wanted, func(sample Sample, err error) bool {
			sample.Preprocessing = d.images
			return yield(sample, err)
		})
		return nil
	})
	if openErr != nil {
		return false, inFile(s.name, openErr)
	}
	return more, err
}
