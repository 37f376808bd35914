//go:build shared

package randomgraph_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/randomgraph"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/tensor"
)

// A peer is ONNX Runtime, in a Python process that answers one request at a time.
type peer struct {
	folder   string
	requests io.WriteCloser
	answers  *bufio.Scanner
}

func startPeer(t *testing.T) *peer {
	p := &peer{folder: t.TempDir()}
	cmd := exec.Command("python", "testdata/peer.py", p.folder)
	cmd.Stderr = os.Stderr
	answers, err := cmd.StdoutPipe()
	if err == nil {
		p.requests, err = cmd.StdinPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := p.requests.Close(); err != nil || cmd.Wait() != nil {
			t.Errorf("the peer ended with %v", cmd.ProcessState)
		}
	})
	p.answers = bufio.NewScanner(answers)
	return p
}

// run returns the peer's results for g, with its optimizations "on" or "off".
func (p *peer) run(t trial, g *graph.Graph, sample tensors, optimizations string) (tensors, error) {
	t.must(os.WriteFile(p.model(), t.encode(g), 0o666))
	return p.ask(t, g, sample, optimizations)
}

func (p *peer) model() string { return filepath.Join(p.folder, "model.onnx") }

// ask has the peer run the model that is in its folder, which has the outputs of g.
func (p *peer) ask(t trial, g *graph.Graph, sample tensors, optimizations string) (tensors, error) {
	t.must(os.WriteFile(filepath.Join(p.folder, "x"), sample["x"].Bytes(), 0o666))
	_, err := fmt.Fprintln(p.requests, optimizations, sample["x"].Shape())
	t.must(err)
	if !p.answers.Scan() || p.answers.Text() != "done" {
		return nil, fmt.Errorf("the peer failed: %s", p.answers.Text())
	}
	results := tensors{}
	for _, o := range g.Outputs() {
		var result *tensor.Tensor
		_, result, err = models.ReadTensor(filepath.Join(p.folder, o.Name+".pb"))
		t.must(err)
		results[o.Name] = result
	}
	return results, nil
}

func (p *peer) compare(t trial, g *graph.Graph, kind randomgraph.Kind, optimizations string) {
	lowered, err := qcompile.Lower(t.Context(), &models.Model{Graph: g}, qcompile.Options{})
	t.must(err)
	sample := t.sample(0)
	for mode := range strings.FieldsSeq(optimizations) {
		want, err := p.run(t, g, sample, mode)
		if err == nil {
			err = near(want, t.run(lowered, 0, sample)[0], kind)
		}
		if err != nil {
			t.Fatalf("with optimizations %s: %v, in\n%v", mode, err, g)
		}
	}
}

func TestPeerAgrees(t *testing.T) {
	p := startPeer(t)
	forEach(t, allKinds, func(t trial) {
		if t.kind == randomgraph.Narrow {
			p.compare(t, t.graph, t.kind, "off on")
		} else { // on x86 without VNNI, the peer's integer kernels clip full-range weights
			p.compare(t, t.graph, t.kind, "off")
		}
	})
}

func TestPeerRunsWhatQuantizeWrites(t *testing.T) {
	p := startPeer(t)
	forEach(t, allKinds[:1], func(t trial) {
		quantized, _ := t.quantize()
		p.compare(t, quantized, randomgraph.Quantized, "off on")
	})
}
