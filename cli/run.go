package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/files"
	"github.com/qcompile/qcompile/internal/npy"
)

type runCommand struct {
	*app
	data   dataFlags
	output string
}

func (a *app) run() *cobra.Command {
	c := &runCommand{app: a}
	command := &cobra.Command{
		Use:   "run MODEL --data DATA -o DIR",
		Short: "Run a model, and write each sample's outputs as a .npz file",
		Example: `  qcompile run int8.onnx --data samples -o results
  qcompile run vad.onnx --data frames.npz --state stateN=state -o results`,
		RunE: a.action(c.do),
	}
	takes(command, "onnx", "a model")
	command.Flags().StringVarP(&c.output, "output", "o", "", "the `DIR` to write into")
	c.data.register(command, withState)
	require(command, "data", "output")
	return command
}

func (c *runCommand) do(ctx context.Context, args []string) (result, error) {
	model, err := c.read(args[0])
	if err != nil {
		return nil, err
	}
	samples, err := c.data.open(model)
	if err != nil {
		return nil, err
	}
	r := &runResult{Output: c.output, Files: resultFiles(c.output, samples.Len())}
	r.Preprocessing, r.Text = samples.Preprocessing(), samples.Text()
	if protect([]string{c.data.path}, c.output) != nil {
		return nil, fmt.Errorf("%s holds the samples, and results would pass for more: choose another output", c.output)
	}
	if err := protect(c.inputs(model, samples), r.Files...); err != nil {
		return nil, err
	}
	for _, path := range r.Files {
		if err := resultKind.Check(path); err != nil {
			return nil, err
		}
	}
	if _, err := os.Stat(c.output); err != nil {
		if err := os.MkdirAll(c.output, 0o777); err != nil {
			return nil, err
		}
		defer func() { _ = os.Remove(c.output) }() // succeeds only if nothing came of the run
	}
	if err := claim(ctx, nil, r.Files[:min(1, len(r.Files))]...); err != nil { // one shows that the folder is writable
		return nil, err
	}
	session, err := qcompile.Compile(ctx, model, c.options(ctx))
	if err != nil {
		return nil, blame(args[0], err)
	}
	stream, err := qcompile.NewStream(session, c.data.state)
	if err != nil {
		return nil, blame(args[0], err)
	}
	if err := c.runAll(ctx, stream, samples, r); err != nil {
		return nil, err
	}
	return r, r.findOthers()
}

var resultKind = files.Kind{
	Name: "a result of qcompile run", Recognize: npy.IsResult, Remedy: "choose another folder with -o",
}

// resultFiles returns paths that sort in the order of the samples.
func resultFiles(dir string, count int) []string {
	paths := make([]string, count)
	for i := range paths {
		paths[i] = filepath.Join(dir, fmt.Sprintf("%0*d.npz", max(3, len(strconv.Itoa(count-1))), i))
	}
	return paths
}

// runAll writes the results of all the samples, or of none.
func (a *app) runAll(ctx context.Context, stream *qcompile.Stream, samples *calib.Dataset, r *runResult) error {
	var set files.Set
	defer set.Discard()
	for sample, err := range samples.All() {
		if err != nil {
			return err
		}
		if sample.Start {
			stream.Reset()
		}
		outputs, err := stream.Run(ctx, sample.Inputs)
		if err != nil {
			return blame(sample.Name, err)
		}
		write := func(w io.Writer) error { return npy.WriteResult(w, outputs) }
		if err := set.AddOwn(ctx, resultKind, r.Files[len(r.Samples)], write); err != nil {
			return err
		}
		r.Samples = append(r.Samples, sample.Name)
		a.advance("running", len(r.Samples), samples.Len())
	}
	return set.Commit(ctx)
}

type runResult struct {
	Output  string   `json:"output"`
	Samples []string `json:"samples"`
	Files   []string `json:"files"` // one for each sample
	Others  []string `json:"others,omitempty"`

	Preprocessing *calib.Preprocessing `json:"preprocessing,omitempty"`
	Text          *calib.TextSummary   `json:"text,omitempty"`
}

var numbered = regexp.MustCompile(`^\d+\.npz$`)

// findOthers notes the files in the folder that could pass for results of this run, such as those of an earlier one.
func (r *runResult) findOthers() error {
	entries, err := os.ReadDir(r.Output)
	for _, entry := range entries {
		path := filepath.Join(r.Output, entry.Name())
		if _, fresh := slices.BinarySearch(r.Files, path); !fresh && numbered.MatchString(entry.Name()) {
			r.Others = append(r.Others, path)
		}
	}
	return err
}

func (r *runResult) print(p *page) {
	var names string
	if n := len(r.Files); n == 1 {
		names = ": " + filepath.Base(r.Files[0])
	} else if n > 1 {
		names = ": " + filepath.Base(r.Files[0]) + " to " + filepath.Base(r.Files[n-1])
	}
	p.line("Wrote %s to %s%s", count(len(r.Files), "file"), r.Output, names)
	printPreprocessing(p, r.Preprocessing)
	printText(p, r.Text)
	if len(r.Others) > 0 {
		p.line("Warning: the folder also has %s that this run did not write, such as %s.",
			count(len(r.Others), "numbered file"), r.Others[0])
	}
}
