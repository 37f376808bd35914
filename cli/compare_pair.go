package cli

import (
	"context"
	"fmt"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/models"
)

// A pair is two models of one kind, with the reference first.
type pair struct {
	takers  [2]*models.Model // of the samples
	files   [2][]string
	compare func(context.Context, calib.Samples, qcompile.CompareOptions) (*qcompile.Comparison, error)
}

// readPair reads two models, or two encoder-decoders.
func (a *app) readPair(paths []string) (p pair, err error) {
	var wholes [2]*qcompile.EncoderDecoder
	for i, path := range paths {
		if wholes[i], err = a.readEncoderDecoder(path); err != nil {
			return p, err
		}
		if wholes[i] != nil {
			p.takers[i], p.files[i] = wholes[i].Encoder(), wholes[i].Files()
			continue
		}
		if p.takers[i], err = a.read(path); err != nil {
			return p, err
		}
		p.files[i] = p.takers[i].Files()
	}
	if (wholes[0] == nil) != (wholes[1] == nil) {
		return p, fmt.Errorf("only one of %s and %s is the folder of an encoder-decoder: give two folders, or two files",
			paths[0], paths[1])
	}
	p.compare = func(ctx context.Context, samples calib.Samples, o qcompile.CompareOptions) (*qcompile.Comparison, error) {
		if wholes[0] != nil {
			return wholes[0].Compare(ctx, wholes[1], samples, o)
		}
		return qcompile.Compare(ctx, p.takers[0], p.takers[1], samples, o)
	}
	return p, nil
}
