package quantize

import (
	"context"
	"errors"
	"fmt"

	"github.com/qcompile/qcompile/calib"
)

// Data is samples that have been counted and checked, some of which may be held out.
type Data struct {
	samples calib.Samples
	count   int
	bytes   int
	holding int            // how many are held out
	fitting int            // the most that weights are fitted to
	sizes   map[string]int // the elements of each input, in all the samples
	// Preprocessing is how the samples were made from images, or nil.
	Preprocessing *calib.Preprocessing
}

// Count goes through the samples once. It fails if there are none, or if one is unfit for calibration.
func Count(ctx context.Context, samples calib.Samples) (*Data, error) {
	d, fed := &Data{samples: samples, fitting: maxFitted, sizes: map[string]int{}}, ""
	err := d.visit(ctx, func(_ int, sample calib.Sample) error {
		d.count++
		d.Preprocessing = sample.Preprocessing
		if p := sample.Preprocessing; p != nil && p.Assumed {
			return fmt.Errorf("%w: the model may take 0 to 1, 0 to 255 or normalized values", calib.ErrNoPreprocessing)
		}
		for name, t := range sample.Inputs {
			d.sizes[name] += t.Len()
			d.bytes, fed = d.bytes+len(t.Bytes()), sample.Name
		}
		return sample.CheckFinite()
	})
	if err == nil && d.count == 0 {
		err = errors.New("there are no samples")
	} else if err == nil && d.bytes == 0 && fed != "" {
		err = fmt.Errorf("%s: expected samples, found only empty arrays", fed)
	}
	return d, err
}

// Len returns the number of samples.
func (d *Data) Len() int { return d.count }

// Holding returns the number of samples that are held out.
func (d *Data) Holding() int { return d.holding }

// HoldOut sets a quarter of the samples aside, or as many as are checked if that is fewer.
func (d *Data) HoldOut() { d.holding = min(d.count/4, checkable(d.bytes/d.count)) }

// HoldOutHalf sets half of the samples aside, since accuracy on labels needs many to be measured at all.
func (d *Data) HoldOutHalf() { d.holding = d.count / 2 }

// FitTo has weights fitted to no more samples than give an input about so many elements.
func (d *Data) FitTo(input string, elements int) {
	mean := max(d.sizes[input]/d.count, 1)
	d.fitting = min(d.fitting, (elements+mean-1)/mean)
}

func (d *Data) held(i int) bool { return spread(i, d.holding, d.count) }

// spread reports whether index i is among some that are evenly spread over all, so that order doesn't bias them.
func spread(i, some, all int) bool { return (i+1)*some/all > i*some/all }

func (d *Data) visit(ctx context.Context, f func(i int, sample calib.Sample) error) error {
	i := 0
	for sample, err := range d.samples {
		if err == nil {
			err = ctx.Err()
		}
		if err == nil {
			err = f(i, sample)
		}
		if err != nil {
			return err
		}
		i++
	}
	return nil
}

// each goes through the samples again.
func (d *Data) each(ctx context.Context, f func(i int, sample calib.Sample) error) error {
	count := 0
	err := d.visit(ctx, func(i int, sample calib.Sample) error {
		count++
		return f(i, sample)
	})
	if err == nil && count != d.count {
		err = fmt.Errorf("there were %d samples, and now are %d: they must be the same each time", d.count, count)
	}
	return err
}
