package calib

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/qcompile/qcompile/internal/audio"
	"github.com/qcompile/qcompile/tensor"
)

var (
	wavExtensions = []string{".wav", ".wave"}
	// compressedExtensions are those of sound that has no decoder here. To pass over it would lose samples.
	compressedExtensions = []string{
		".mp3", ".flac", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".wma", ".aif", ".aiff", ".amr",
	}
)

// isClip goes by a file's extension. Sound in another format counts too, so that it is refused.
func isClip(name string) bool {
	return hasExtension(name, wavExtensions...) || hasExtension(name, compressedExtensions...)
}

const (
	// longestWaveform bounds, in seconds, the samples of a model that takes any length.
	longestWaveform = 30
	// soundMask is the input that marks a waveform's samples, or a spectrogram's frames, that are no padding.
	soundMask = "attention_mask"
)

// extractor returns that of the first model that has one.
func (f *fitter) extractor() (*audio.Extractor, error) {
	if len(f.Folders) == 0 {
		return nil, errors.New("sound needs the model's folder: set Folders, or call qcompile.OpenSamples")
	}
	var missing error
	for _, folder := range f.Folders {
		e, err := audio.ReadExtractor(folder)
		if !errors.Is(err, fs.ErrNotExist) {
			return e, err
		}
		missing = cmp.Or(missing, err)
	}
	return nil, missing
}

// soundInput returns the input that takes the features.
func (f *fitter) soundInput() (input, error) {
	others := slices.DeleteFunc(slices.Clone(f.required), func(in input) bool { return in.name == soundMask })
	if len(others) != 1 || !others[0].typ.DType.IsFloat() {
		return input{}, fmt.Errorf("sound needs a model with one input of floats, and at most an %s beside it: "+
			"give this one arrays", soundMask)
	}
	return others[0], nil
}

// openClip cuts a clip into as few pieces of one length as the model allows. Each is a sample.
func (d *Dataset) openClip(name string, use func(bundle) error) error {
	in, err := d.fitter.soundInput()
	if err != nil {
		return err
	}
	var length int64
	err = d.readClip(name, func(r *audio.Reader) (err error) {
		length, err = r.Skip()
		return err
	})
	if err != nil {
		return err
	}
	longest := cmp.Or(d.sound.Window, longestWaveform*d.sound.Rate)
	fixed, isFixed := in.typ.Dim(-1).Size()
	isFixed = isFixed && fixed > 0 && fixed <= longest && d.sound.Window == 0
	if isFixed {
		longest = fixed
	}
	count := int((length-1)/int64(longest) + 1)
	c := &clip{extractor: d.sound, piece: int((length-1)/int64(count) + 1)}
	if isFixed {
		c.piece = fixed
	}
	return d.readClip(name, func(r *audio.Reader) error {
		c.reader = r
		return use(bundle{[]string{in.name, soundMask}, func(key string) (array, error) {
			if key == soundMask {
				return c.mask(), nil
			}
			return c.features(count), nil
		}})
	})
}

func (d *Dataset) readClip(name string, use func(*audio.Reader) error) error {
	file, err := d.fsys.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	r, err := audio.NewReader(name, file, d.sound.Rate)
	if err != nil {
		return err
	}
	return use(r)
}

// A clip is sound that is read one piece at a time.
type clip struct {
	reader    *audio.Reader
	extractor *audio.Extractor
	piece     int // its length
	read      int // pieces so far
}

// features returns the features of so many pieces, stacked. Silence fills up the last.
func (c *clip) features(count int) array {
	shape := c.extractor.Shape(c.piece)
	if count > 1 {
		shape = slices.Insert(shape, 0, count)
	}
	return array{dtype: tensor.Float32, shape: shape, elements: func(start, n int) (*tensor.Tensor, error) {
		sound := make([]float32, c.piece)
		for ; c.read <= start/n; c.read++ {
			clear(sound)
			if _, err := c.reader.Read(sound); err != nil && err != io.EOF {
				return nil, err
			}
		}
		return c.extractor.Features(sound), nil
	}}
}

// mask returns one that leaves nothing out, for all the pieces to share.
func (c *clip) mask() array {
	shape := c.extractor.Shape(c.piece)
	return array{dtype: tensor.Int64, shape: tensor.Shape{1, shape[len(shape)-1]},
		elements: func(_, n int) (*tensor.Tensor, error) { return tensor.Of(slices.Repeat([]int64{1}, n)), nil },
	}
}
