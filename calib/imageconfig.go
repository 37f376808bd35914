package calib

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

// ConfigName is the file in which Hugging Face saves an image processor.
const ConfigName = "preprocessor_config.json"

// ReadPreprocessing reads a [ConfigName] file. It refuses a processor, or a setting, that it can't reproduce.
func ReadPreprocessing(path string) (Preprocessing, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Preprocessing{}, err
	}
	p, err := parseConfig(bytes.TrimPrefix(text, []byte("\ufeff")))
	if err != nil {
		return Preprocessing{}, fmt.Errorf("%s: %w", path, err)
	}
	p.Source = "from " + path
	return p, nil
}

// An imageConfig is the settings of an image processor, under the names that it saves them by.
type imageConfig struct {
	DoResize     bool       `json:"do_resize"`
	Size         configSize `json:"size"`
	CropFraction float64    `json:"crop_pct"`
	Resample     int        `json:"resample"`
	DoCrop       bool       `json:"do_center_crop"`
	CropSize     configSize `json:"crop_size"`
	DoRescale    bool       `json:"do_rescale"`
	Factor       float64    `json:"rescale_factor"`
	DoNormalize  bool       `json:"do_normalize"`
	Mean         byChannel  `json:"image_mean"`
	Std          byChannel  `json:"image_std"`
	DoFlip       bool       `json:"do_flip_channel_order"`
	DoOffset     bool       `json:"rescale_offset"`
	IncludeTop   bool       `json:"include_top"`
}

// A configSize is a bare number, whose meaning depends on the processor, or a shortest edge, or an extent.
type configSize struct {
	number, shortestEdge int
	extent               image.Point
}

func (s *configSize) UnmarshalJSON(text []byte) error {
	var (
		number int
		pair   []int
		named  map[string]int
	)
	switch {
	case string(text) == "null":
	case json.Unmarshal(text, &number) == nil && number > 0:
		*s = configSize{number: number}
	case json.Unmarshal(text, &pair) == nil && len(pair) == 2 && min(pair[0], pair[1]) > 0:
		*s = configSize{extent: image.Pt(pair[1], pair[0])}
	default:
		err := json.Unmarshal(text, &named)
		maps.DeleteFunc(named, func(_ string, n int) bool { return n == 0 }) // saved as null
		*s = configSize{shortestEdge: named["shortest_edge"], extent: image.Pt(named["width"], named["height"])}
		valid := len(named) == 1 && s.shortestEdge > 0 || len(named) == 2 && min(s.extent.X, s.extent.Y) > 0
		if err != nil || !valid {
			return fmt.Errorf("can't reproduce the size %.80s", bytes.Join(bytes.Fields(text), nil))
		}
	}
	return nil
}

// A byChannel is a list with a value for each channel, or one number for all.
type byChannel []float32

func (b *byChannel) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	if text[0] != '[' {
		text = fmt.Appendf(nil, "[%s]", text)
	}
	*b = nil // the default is shared, and must not be written over
	return json.Unmarshal(text, (*[]float32)(b))
}

// Pillow's numbers for its filters.
const (
	nearest = iota
	lanczos
	bilinear
	bicubic
)

var filterNames = map[int]string{nearest: "nearest", lanczos: "lanczos", bilinear: "bilinear", bicubic: "bicubic"}

var processorSuffix = regexp.MustCompile(`(ImageProcessor|FeatureExtractor)(Fast|Pil)?$`)

func parseConfig(text []byte) (Preprocessing, error) {
	var settings map[string]any
	if err := json.Unmarshal(text, &settings); err != nil {
		return Preprocessing{}, err
	}
	name, err := processorName(settings)
	if err != nil {
		return Preprocessing{}, err
	}
	kind, ok := processors[processorSuffix.ReplaceAllString(name, "")]
	if !ok {
		return Preprocessing{}, fmt.Errorf("can't reproduce the processor %q", name)
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if isUnknownStep(key, settings[key]) {
			return Preprocessing{}, fmt.Errorf("can't reproduce %q: %v", key, settings[key])
		}
	}
	c := kind.defaults()
	if err := json.Unmarshal(text, &c); err != nil {
		return Preprocessing{}, err
	}
	// A processor ignores the steps that it doesn't have, whatever its file says.
	c.DoCrop = c.DoCrop && kind.crop > 0
	c.DoNormalize = c.DoNormalize && kind.normalization != nil
	c.DoFlip = c.DoFlip && kind.flips
	c.DoOffset, c.IncludeTop = c.DoOffset && kind.keras, c.IncludeTop && kind.keras

	p := Preprocessing{Interpolation: filterNames[c.Resample], BGR: c.DoFlip, CropRoundsDown: true}
	if p.Interpolation == "" {
		return p, fmt.Errorf(`can't reproduce "resample": %d`, c.Resample)
	}
	if err := c.setGeometry(&p, kind); err != nil {
		return p, err
	}
	return p, c.setScale(&p)
}

// processorName returns the class that saved the settings. The oldest files name none: one that has only the plain
// settings of ViT's processor is read as that.
func processorName(settings map[string]any) (string, error) {
	current, _ := settings["image_processor_type"].(string)
	former, _ := settings["feature_extractor_type"].(string)
	if name := cmp.Or(current, former); name != "" {
		return name, nil
	}
	known := []string{
		"do_normalize", "do_rescale", "do_resize", "image_mean", "image_std", "resample", "rescale_factor", "size",
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if !slices.Contains(known, key) {
			return "", fmt.Errorf(`"image_processor_type" is missing, and the meaning of %q depends on it`, key)
		}
	}
	if settings["image_mean"] == nil || settings["image_std"] == nil {
		return "", errors.New(`"image_processor_type" is missing, and so is "image_mean" or "image_std"`)
	}
	return "ViTImageProcessor", nil
}

// knownSteps are the switches that are reproduced, or that don't change an RGB image.
var knownSteps = []string{
	"do_resize", "do_center_crop", "do_rescale", "do_normalize", "do_flip_channel_order", "do_flip_channels",
	"do_convert_rgb", "do_reduce_labels",
}

// isUnknownStep reports whether a setting turns on a step that Preprocessing lacks.
func isUnknownStep(key string, value any) bool {
	switch {
	case value == nil:
		return false
	case key == "ensure_multiple_of":
		return value != 1.0
	case key == "keep_aspect_ratio", strings.HasPrefix(key, "do_") && !slices.Contains(knownSteps, key):
		return value != false
	}
	return false
}

func (c *imageConfig) setGeometry(p *Preprocessing, kind processor) error {
	if c.DoCrop {
		if c.CropSize.shortestEdge != 0 {
			return errors.New(`can't reproduce a "crop_size" with a shortest edge`)
		}
		p.Crop = cmp.Or(c.CropSize.extent, image.Pt(c.CropSize.number, c.CropSize.number))
	}
	if !c.DoResize {
		return nil
	}
	p.ShortSide, p.Resize = c.Size.shortestEdge, c.Size.extent
	if n := c.Size.number; n != 0 && kind.byShortSide {
		p.ShortSide = n
	} else if n != 0 {
		p.Resize = image.Pt(n, n)
	}
	if kind.adjust != nil {
		if !(c.CropFraction > 0) {
			return fmt.Errorf(`"crop_pct" is %g, want more than 0`, c.CropFraction)
		}
		kind.adjust(p, c.CropFraction)
	}
	p.Crop = cmp.Or(p.Crop, p.Resize) // so that an input of another size is an error
	return nil
}

func (c *imageConfig) setScale(p *Preprocessing) error {
	p.White = 255
	if c.DoRescale {
		p.White = float32(255 * c.Factor)
	}
	if !(p.White > 0) {
		return fmt.Errorf(`"rescale_factor" is %g, want more than 0`, c.Factor)
	}
	if c.DoNormalize {
		p.Mean, p.Std = slices.Clone(c.Mean), slices.Clone(c.Std)
	}
	if c.DoOffset && c.DoRescale { // subtracts 1 before normalizing
		if len(p.Mean) == 0 {
			p.Mean = []float32{0}
		}
		for i := range p.Mean {
			p.Mean[i]++
		}
	}
	if c.IncludeTop { // divides by the deviation once more
		p.Std = slices.Clone(c.Std)
		if c.DoNormalize {
			for i := range p.Std {
				p.Std[i] *= p.Std[i]
			}
		}
	}
	return nil
}
