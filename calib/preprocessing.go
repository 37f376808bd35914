package calib

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"slices"
	"strings"
)

// Preprocessing says how an image becomes a tensor, in the steps of torchvision's Resize, CenterCrop, ToTensor and
// Normalize. It must match the model's training. To calibrate a float input, one of White, Mean and Std must be set.
// With no sizes, an image is stretched to the input's size, if that is fixed. An input with one channel gets grey.
type Preprocessing struct {
	// ShortSide resizes an image so that its shorter side has this length, keeping its proportions.
	ShortSide int
	// Resize resizes an image to this width and height instead.
	Resize image.Point
	// Interpolation is "bilinear" (the default), "bicubic", "lanczos" or "nearest".
	Interpolation string
	// Crop keeps this width and height from the centre. The default is the input's size, if that is fixed.
	Crop image.Point
	// CropRoundsDown rounds an odd margin down, as Hugging Face does, and not to even, as torchvision does.
	CropRoundsDown bool
	// White is the value of a full channel before Mean and Std apply. It is 255 by default for an integer input, and 1
	// if Mean and Std suit that scale.
	White float32
	// Mean is subtracted, and the result divided by Std. Each has one value, or one a channel in the tensor's order.
	Mean, Std []float32
	// BGR puts blue first.
	BGR bool
	// Layout is "nchw" or "nhwc". By default, the channels go where the input has an axis of size 1 or 3.
	Layout string
	// Source says where the settings came from, for summaries. It has no effect.
	Source string
	// Assumed is set in a [Sample] whose scale nothing gave, and which was taken to be 0 to 1. Such a sample can be run,
	// but is refused for calibration: ranges from the wrong scale wreck a model, and the check would not show it.
	Assumed bool
}

// ErrNoPreprocessing is wrapped by the error for images whose scale is needed, and which nothing gives.
var ErrNoPreprocessing = errors.New("the images' preprocessing is unknown")

// ImageNet returns the preprocessing of most ImageNet classifiers.
func ImageNet() Preprocessing {
	return Preprocessing{
		ShortSide: 256, Crop: image.Pt(224, 224),
		Mean: []float32{0.485, 0.456, 0.406}, Std: []float32{0.229, 0.224, 0.225},
		Source: "the imagenet preset",
	}
}

// With returns p with the fields that are set in changes. If that puts blue first, p's Mean and Std follow their
// channels.
func (p Preprocessing) With(changes Preprocessing) Preprocessing {
	before := p.String()
	if changes.ShortSide != 0 || changes.Resize != (image.Point{}) {
		p.ShortSide, p.Resize = changes.ShortSide, changes.Resize
	}
	if changes.BGR && !p.BGR {
		p.BGR, p.Mean, p.Std = true, reversed(p.Mean), reversed(p.Std)
	}
	if len(changes.Mean) > 0 {
		p.Mean = changes.Mean
	}
	if len(changes.Std) > 0 {
		p.Std = changes.Std
	}
	p.Interpolation = cmp.Or(changes.Interpolation, p.Interpolation)
	p.Crop = cmp.Or(changes.Crop, p.Crop)
	p.CropRoundsDown = p.CropRoundsDown || changes.CropRoundsDown
	p.White = cmp.Or(changes.White, p.White)
	p.Layout = cmp.Or(changes.Layout, p.Layout)
	if p.Source != "" && p.String() != before {
		p.Source += ", with changes"
	}
	return p
}

func reversed(values []float32) []float32 {
	values = slices.Clone(values)
	slices.Reverse(values)
	return values
}

func (p Preprocessing) hasScale() bool { return p.White != 0 || len(p.Mean) > 0 || len(p.Std) > 0 }

// preprocessing returns how images become the model's input, with the defaults filled in.
func (f *fitter) preprocessing() (*Preprocessing, error) {
	if n := len(f.required); n != 1 {
		return nil, fmt.Errorf("an image feeds one input, but the model has %d: use .npz files", n)
	}
	in, p := f.required[0], f.Images
	if _, err := p.frame(in.typ); err != nil {
		return nil, fmt.Errorf("input %q: %w", in.name, err)
	}
	if !p.hasScale() {
		own, err := preprocessingOf(f.ImagesOf, in.typ.DType.IsFloat())
		if err != nil {
			return nil, err
		}
		p = own.With(p)
	}
	aboveOne := func(v float32) bool { return v > 1 }
	switch {
	case p.White != 0:
	case !in.typ.DType.IsFloat():
		p.White = 255
	case slices.ContainsFunc(slices.Concat(p.Mean, p.Std), aboveOne):
		return nil, fmt.Errorf("%w: mean %v and deviation %v don't suit pixels from 0 to 1, and White is not set",
			ErrNoPreprocessing, p.Mean, p.Std)
	case p.hasScale():
		p.White = 1
	default:
		p.White, p.Assumed, p.Source = 1, true, "assumed, as nothing gives the scale"
	}
	p.Interpolation = cmp.Or(p.Interpolation, "bilinear")
	return &p, nil
}

// String describes the steps in words, and then their source.
func (p Preprocessing) String() string {
	var steps []string
	step := func(format string, args ...any) { steps = append(steps, fmt.Sprintf(format, args...)) }
	filter := cmp.Or(p.Interpolation, "bilinear")
	switch unset := (image.Point{}); {
	case p.ShortSide != 0:
		step("short side to %d (%s)", p.ShortSide, filter)
	case p.Resize != unset:
		step("resized to %dx%d (%s)", p.Resize.X, p.Resize.Y, filter)
	case p.Crop == unset:
		step("resized to fit the input (%s)", filter)
	}
	if p.Crop != (image.Point{}) && p.Crop != p.Resize {
		step("cropped to %dx%d", p.Crop.X, p.Crop.Y)
	}
	if p.BGR {
		step("BGR")
	}
	if p.White != 0 {
		step("0 to %g", p.White)
	}
	if len(p.Mean) > 0 {
		step("mean %.4g", p.Mean)
	}
	if len(p.Std) > 0 {
		step("std %.4g", p.Std)
	}
	if p.Source == "" {
		return strings.Join(steps, ", ")
	}
	return strings.Join(steps, ", ") + " (" + p.Source + ")"
}

// preprocessingJSON is a Preprocessing in a summary or in a model's metadata. Sizes have the width first.
type preprocessingJSON struct {
	ShortSide      int       `json:"short_side,omitzero"`
	Resize         [2]int    `json:"resize,omitzero"`
	Interpolation  string    `json:"interpolation,omitzero"`
	Crop           [2]int    `json:"crop,omitzero"`
	CropRoundsDown bool      `json:"crop_rounds_down,omitzero"`
	White          float32   `json:"white,omitzero"`
	Mean           []float32 `json:"mean,omitempty"`
	Std            []float32 `json:"std,omitempty"`
	BGR            bool      `json:"bgr,omitzero"`
	Layout         string    `json:"layout,omitzero"`
	Source         string    `json:"source,omitzero"`
	Assumed        bool      `json:"assumed,omitzero"`
}

// MarshalJSON writes the fields that are set, with each size as [width, height].
func (p Preprocessing) MarshalJSON() ([]byte, error) {
	return json.Marshal(preprocessingJSON{
		p.ShortSide, [2]int{p.Resize.X, p.Resize.Y}, p.Interpolation, [2]int{p.Crop.X, p.Crop.Y}, p.CropRoundsDown,
		p.White, p.Mean, p.Std, p.BGR, p.Layout, p.Source, p.Assumed,
	})
}

// UnmarshalJSON reads what MarshalJSON writes.
func (p *Preprocessing) UnmarshalJSON(text []byte) error {
	var j preprocessingJSON
	err := json.Unmarshal(text, &j)
	*p = Preprocessing{
		j.ShortSide, image.Pt(j.Resize[0], j.Resize[1]), j.Interpolation, image.Pt(j.Crop[0], j.Crop[1]),
		j.CropRoundsDown, j.White, j.Mean, j.Std, j.BGR, j.Layout, j.Source, j.Assumed,
	}
	return err
}
