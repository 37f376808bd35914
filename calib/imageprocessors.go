package calib

import (
	"cmp"
	"image"
)

// A processor is one of Hugging Face's image processors: the steps that it has, and its values for the settings that a
// file leaves out.
type processor struct {
	size        int
	byShortSide bool // a bare size is the shorter side, not both
	filter      int
	crop        int // 0 if it never crops
	// normalization is nil if it never normalizes.
	normalization *normalization
	flips         bool // it can put blue first, and does by default
	keras         bool // it has EfficientNet's offset and second division, and crops only if asked
	cropFraction  float64
	// adjust, if not nil, turns the size in the file into the one that is resized to.
	adjust func(p *Preprocessing, cropFraction float64)
}

type normalization struct{ mean, std byChannel }

var (
	centred       = &normalization{byChannel{0.5}, byChannel{0.5}}
	imageNetStats = &normalization{ImageNet().Mean, ImageNet().Std}
	clipStats     = &normalization{
		byChannel{0.48145466, 0.4578275, 0.40821073}, byChannel{0.26862954, 0.26130258, 0.27577711},
	}
)

// processors is keyed by a class's name, without "ImageProcessor".
var processors = map[string]processor{
	"Beit":         {size: 256, filter: bicubic, crop: 224, normalization: centred},
	"Bit":          {size: 224, byShortSide: true, filter: bicubic, crop: 224, normalization: clipStats},
	"Blip":         {size: 384, filter: bicubic, normalization: clipStats},
	"CLIP":         {size: 224, byShortSide: true, filter: bicubic, crop: 224, normalization: clipStats},
	"DeiT":         {size: 256, filter: bicubic, crop: 224, normalization: centred},
	"DPT":          {size: 384, filter: bicubic, normalization: centred},
	"EfficientNet": {size: 346, filter: nearest, crop: 289, normalization: centred, keras: true},
	"MobileNetV1":  {size: 256, byShortSide: true, filter: bilinear, crop: 224, normalization: centred},
	"MobileNetV2":  {size: 256, byShortSide: true, filter: bilinear, crop: 224, normalization: centred},
	"MobileViT":    {size: 224, byShortSide: true, filter: bilinear, crop: 256, flips: true},
	"Segformer":    {size: 512, filter: bilinear, normalization: imageNetStats},
	"Siglip":       {size: 224, filter: bicubic, normalization: centred},
	"ViT":          {size: 224, filter: bilinear, normalization: centred},
	"ConvNext": {
		size: 384, byShortSide: true, filter: bilinear, normalization: centred,
		cropFraction: 0.875, adjust: adjustConvNext,
	},
	"Levit": {
		size: 224, byShortSide: true, filter: bicubic, crop: 224, normalization: imageNetStats, adjust: adjustLevit,
	},
	"PoolFormer": {
		size: 224, byShortSide: true, filter: bicubic, crop: 224, normalization: imageNetStats,
		cropFraction: 0.9, adjust: adjustPoolFormer,
	},
}

func (kind processor) defaults() imageConfig {
	c := imageConfig{
		DoResize: true, Size: configSize{number: kind.size}, Resample: kind.filter,
		DoCrop: !kind.keras, CropSize: configSize{number: kind.crop}, CropFraction: cmp.Or(kind.cropFraction, 1),
		DoRescale: true, Factor: 1. / 255, DoNormalize: true, DoFlip: true, IncludeTop: true,
	}
	if n := kind.normalization; n != nil {
		c.Mean, c.Std = n.mean, n.std
	}
	return c
}

// adjustConvNext crops a size under 384 out of a larger image, and stretches to any other.
func adjustConvNext(p *Preprocessing, cropFraction float64) {
	switch side := p.ShortSide; {
	case side >= 384:
		p.ShortSide, p.Resize = 0, image.Pt(side, side)
	case side > 0:
		p.ShortSide, p.Crop = int(float64(side)/cropFraction), image.Pt(side, side)
	}
}

func adjustLevit(p *Preprocessing, _ float64) { p.ShortSide = int(256. / 224 * float64(p.ShortSide)) }

// adjustPoolFormer enlarges the size by the fraction that is cropped. It takes a square for a shorter side.
func adjustPoolFormer(p *Preprocessing, cropFraction float64) {
	if p.ShortSide == 0 && p.Resize.X == p.Resize.Y {
		p.ShortSide, p.Resize = p.Resize.X, image.Point{}
	}
	enlarged := func(n int) int { return int(float64(n) / cropFraction) }
	p.ShortSide, p.Resize = enlarged(p.ShortSide), image.Pt(enlarged(p.Resize.X), enlarged(p.Resize.Y))
}
