package calib

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/internal/npy"
	"github.com/qcompile/qcompile/internal/textfile"
	"github.com/qcompile/qcompile/internal/textmodel"
	"github.com/qcompile/qcompile/tokenizer"
)

// ErrColumns is wrapped by the error for a table of text that needs [Options.Columns], or other ones.
var ErrColumns = textfile.ErrColumns

// A TextSummary says how a file of text was read.
type TextSummary struct {
	// Texts counts lines or rows. A pair is one.
	Texts int `json:"texts"`
	// Columns has the name or number of a table's column, or two for pairs.
	Columns []string `json:"columns,omitempty"`
	// Truncated counts the texts that had more than MaxTokens.
	Truncated int `json:"truncated"`
	MaxTokens int `json:"max_tokens,omitempty"`
}

// Text returns how text became samples. It is nil for other samples.
func (d *Dataset) Text() *TextSummary {
	if d.text == nil {
		return nil
	}
	return new(d.text.summary)
}

// A textSource is the samples in one file of text.
type textSource struct {
	sampler
	summary TextSummary
}

type sampler interface {
	count() int
	sample(index int) (Sample, error)
}

// textSamples are an encoder's samples. They are tokenized as they are needed, since tokens take ten times the space.
type textSamples struct {
	name    string
	records []textfile.Record
	feeder  *textmodel.Feeder
	rows    int // in a sample
}

// isText reports whether a path is a file of text: by its name or, for a model that takes text, by being no NumPy file.
func (d *Dataset) isText(name string, inputs []*graph.Value) bool {
	info, err := fs.Stat(d.fsys, name)
	switch {
	case err != nil || info.IsDir() || hasExtension(name, ".npy", ".npz"):
		return false
	case textfile.IsText(name):
		return true
	case !textmodel.TakesText(inputs):
		return false
	case !info.Mode().IsRegular(): // a pipe can be read only once
		return true
	}
	file, err := d.fsys.Open(name)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	head := make([]byte, len(npy.Magic))
	_, _ = file.Read(head)
	return string(head) != npy.Magic && !bytes.HasPrefix(head, []byte("PK\x03\x04"))
}

func (d *Dataset) openText(name string, inputs []*graph.Value) error {
	ports, notDecoder := decoding.FindInputs(inputs)
	if err := textmodel.CheckInputs(inputs); err != nil && notDecoder != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	config, err := d.textConfig()
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	data, err := d.readFile(name)
	if err != nil {
		return inFile(name, err)
	}
	file, err := textfile.Parse(name, data, d.fitter.Columns)
	if err != nil {
		return inFile(name, err)
	}
	d.text = &textSource{summary: TextSummary{Texts: len(file.Records), Columns: file.Columns}}
	if notDecoder == nil {
		d.text.sampler, err = newPassages(name, file.Records, config, ports)
	} else {
		d.text.sampler, err = d.newTextSamples(name, file.Records, config, inputs)
	}
	if err != nil {
		return err
	}
	d.count = d.text.count()
	d.sources = []source{{name: name, count: d.count}}
	return nil
}

// textConfig reads the tokenizer of the first model that has one.
func (d *Dataset) textConfig() (*textmodel.Config, error) {
	folders := d.fitter.Folders
	if len(folders) == 0 {
		return nil, errors.New("text needs a tokenizer: set Folders, or call qcompile.OpenSamples")
	}
	return textmodel.ReadConfig(folders[max(slices.IndexFunc(folders, textmodel.HasTokenizer), 0)])
}

// newTextSamples also notes in the summary what is truncated.
func (d *Dataset) newTextSamples(
	name string, records []textfile.Record, config *textmodel.Config, inputs []*graph.Value,
) (*textSamples, error) {
	feeder, err := textmodel.NewFeeder(config, inputs)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	t := &textSamples{name: name, records: records, feeder: feeder}
	t.rows = cmp.Or(feeder.Rows, max(d.fitter.BatchSize, 1))
	if t.rows > 1 && !feeder.CanPad && feeder.Length == 0 {
		return nil, fmt.Errorf("%s: the model has no attention_mask, so its texts can't be padded into batches", name)
	}
	d.text.summary.MaxTokens = feeder.MaxTokens()
	for _, record := range t.records {
		e, err := t.encode(record)
		if err != nil {
			return nil, err
		}
		if e.Truncated > 0 {
			d.text.summary.Truncated++
		}
	}
	return t, nil
}

func (t *textSamples) count() int { return (len(t.records)-1)/t.rows + 1 }

func (t *textSamples) place(r textfile.Record) string { return fmt.Sprintf("%s:%d", t.name, r.Line) }

func (t *textSamples) encode(r textfile.Record) (tokenizer.Encoding, error) {
	e, err := t.feeder.Encode(r.Texts...)
	if err != nil {
		return e, fmt.Errorf("%s: %w", t.place(r), err)
	}
	return e, nil
}

// sample returns a sample, which is named for the line of its first text.
func (t *textSamples) sample(index int) (s Sample, err error) {
	records := t.records[index*t.rows:]
	batch := make([]tokenizer.Encoding, min(len(records), t.rows))
	for i := range batch {
		if batch[i], err = t.encode(records[i]); err != nil {
			return s, err
		}
	}
	return Sample{Name: t.place(records[0]), Inputs: t.feeder.Inputs(batch)}, nil
}

func (d *Dataset) selectText(keep func(index int) bool) Samples {
	return func(yield func(Sample, error) bool) {
		for i := range d.count {
			if !keep(i) {
				continue
			}
			if s, err := d.text.sample(i); !yield(s, err) || err != nil {
				return
			}
		}
	}
}
