package cli

import (
	"context"
	"errors"
	"fmt"
	"image"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/labels"
	"github.com/qcompile/qcompile/internal/measure"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/tensor"
)

// dataFlags say where samples are, and how to read them.
type dataFlags struct {
	path         string
	state        map[string]string
	options      calib.Options
	preset       string
	resize, crop string
}

// Whether a command has --state.
const (
	withState    = true
	withoutState = false
)

func (d *dataFlags) register(command *cobra.Command, state bool) {
	under(sampleFlags, command.Flags(), func(flags *pflag.FlagSet) {
		flags.StringVar(&d.path, "data", "",
			"read samples from `PATH`: a file or a folder of arrays, images, WAV clips or text")
		registerColumns(flags, &d.options.Columns)
		flags.IntVar(&d.options.BatchSize, "batch-size", 0, "split a dynamic batch axis into samples of `N` rows")
		if state {
			flags.StringToStringVar(&d.state, "state", nil, "run samples as a stream, and feed `OUTPUT=INPUT` to the next")
			flags.Lookup("state").DefValue = ""
		}
		flags.Int64Var(&d.options.MaxSampleBytes, "max-sample-bytes", 0,
			"allow `N` bytes in one sample (default 2 GiB)")
	})
	under(imageFlags, command.Flags(), func(flags *pflag.FlagSet) {
		images := &d.options.Images
		flags.StringVar(&d.preset, "preset", "", "start from the preprocessing of this `NAME`: imagenet")
		flags.StringVar(&d.resize, "resize", "", "resize to a `SIZE`: N for the short side, or WxH")
		flags.StringVar(&d.crop, "crop", "", "keep a `SIZE` of N or WxH from the centre (default: the input's)")
		flags.StringVar(&images.Interpolation, "interpolation", "",
			"resize by this `METHOD`: bilinear (default), bicubic, lanczos or nearest")
		flags.Float32Var(&images.White, "white", 0, "scale pixels from 0 to `VALUE`, such as 1 or 255")
		flags.Float32SliceVar(&images.Mean, "mean", nil, "subtract `R,G,B`, or one value, from the channels")
		flags.Float32SliceVar(&images.Std, "std", nil, "then divide them by `R,G,B`, or by one value")
		flags.Lookup("mean").DefValue, flags.Lookup("std").DefValue = "", ""
		flags.BoolVar(&images.BGR, "bgr", false, "order the channels blue, green, red")
		flags.StringVar(&images.Layout, "layout", "", "put the axes in this `ORDER`: nchw or nhwc (default: the input's)")
		flags.IntVar(&d.options.MaxPixels, "max-pixels", 0, "allow `N` pixels in one image (default 2^27)")
	})
	offer(command, "preset", "imagenet")
	offer(command, "interpolation", "bilinear", "bicubic", "lanczos", "nearest")
	offer(command, "layout", "nchw", "nhwc")
}

// preprocessing returns the preset, changed by the other flags.
func (d *dataFlags) preprocessing() (p calib.Preprocessing, err error) {
	p = d.options.Images
	if d.resize != "" {
		p.Resize, err = extent("resize", d.resize)
		if !strings.ContainsAny(d.resize, "xX") {
			p.ShortSide, p.Resize = p.Resize.X, image.Point{}
		}
	}
	if d.crop != "" && err == nil {
		p.Crop, err = extent("crop", d.crop)
	}
	switch strings.ToLower(d.preset) {
	case "":
		return p, err
	case "imagenet":
		return calib.ImageNet().With(p), err
	}
	return p, usagef("--preset is %q, want imagenet", d.preset)
}

// extent reads N or WxH.
func extent(flag, text string) (image.Point, error) {
	width, height, both := strings.Cut(strings.ToLower(text), "x")
	if !both {
		height = width
	}
	x, _ := strconv.Atoi(width)
	y, _ := strconv.Atoi(height)
	if x <= 0 || y <= 0 {
		return image.Point{}, usagef("--%s is %q, want a size such as 224 or 320x240", flag, text)
	}
	return image.Pt(x, y), nil
}

// reading returns the options that the flags give. The models may supply a preprocessing or a tokenizer.
func (d *dataFlags) reading(sources ...*models.Model) (o calib.Options, err error) {
	if d.path == "" || d.options.BatchSize < 0 {
		return o, usagef("--data can't be empty, nor --batch-size negative")
	}
	o = d.options
	o.Optional, o.ImagesOf = slices.Collect(maps.Values(d.state)), sources
	for _, model := range sources {
		o.Folders = append(o.Folders, model.Folder())
	}
	o.Images, err = d.preprocessing()
	return o, err
}

// open opens the samples as they are stored.
func (d *dataFlags) open(model *models.Model) (*calib.Dataset, error) {
	options, err := d.reading(model)
	if err != nil {
		return nil, err
	}
	return calib.Open(d.path, model.Graph.Inputs(), options)
}

// openRows opens samples for a command that needs many: see [qcompile.OpenSamples].
func (a *app) openRows(
	ctx context.Context, d dataFlags, model *models.Model, others ...*models.Model,
) (*calib.Dataset, error) {
	options, err := d.reading(others...)
	if err != nil {
		return nil, err
	}
	return qcompile.OpenSamples(ctx, d.path, model, options, a.options(ctx))
}

// preprocessingAdvice follows an error that wraps [calib.ErrNoPreprocessing].
const preprocessingAdvice = "give --white 1 or --white 255, with --mean and --std if the model needs them, " +
	"or --preset imagenet, or put its " + calib.ConfigName + " beside it"

// printPreprocessing says how images became samples, if they did.
func printPreprocessing(p *page, used *calib.Preprocessing) {
	if used != nil {
		p.line("Images\t%s", used)
	}
}

// first returns the inputs of the first sample or, without --data, noise with 1 for each size that isn't fixed.
func (d *dataFlags) first(model *models.Model) (map[string]*tensor.Tensor, error) {
	if d.path == "" {
		return measure.Noise(model.Graph.Inputs(), 1, 0), nil
	}
	data, err := d.open(model)
	if err != nil {
		return nil, err
	}
	return firstInputs(data)
}

func firstInputs(data *calib.Dataset) (map[string]*tensor.Tensor, error) {
	for sample, err := range data.All() {
		return sample.Inputs, err
	}
	return nil, errors.New("there are no samples")
}

const labelsUsage = "read each sample's true class from `FILE`, or from its folder with \"folders\""

func readLabels(path string, data *calib.Dataset) ([]int, error) {
	switch path {
	case "":
		return nil, nil
	case "folders":
		classes, err := labels.FromFolders(data.Files())
		if errors.Is(err, labels.ErrNoFolders) {
			return nil, usagef("--labels folders needs a folder for each class under --data")
		}
		return classes, err
	}
	classes, err := labels.Read(path, data.Files())
	if err == nil && len(classes) < data.Len() { // a batch needs more still, which shows only once it has run
		err = fmt.Errorf("%s: there are %d labels for %d samples", path, len(classes), data.Len())
	}
	return classes, err
}

// blameLabels names the file of labels in an error about them, and the other file, if any, in the rest.
func blameLabels(path, other string, err error) error {
	if _, mislabelled := errors.AsType[*measure.LabelError](err); mislabelled {
		return blame(path, err)
	} else if other != "" {
		return blame(other, err)
	}
	return err
}
