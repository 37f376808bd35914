package graph_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/ops"
)

func TestAttributeOutsideTheSchemaPanics(t *testing.T) {
	b := graph.New(ops.Standard()).Append()
	n := b.Node("LeakyRelu", 1, b.Float(1))
	if got := n.Float("alpha"); got != 0.01 {
		t.Errorf("alpha is %v, want its default", got)
	}
	for want, ask := range map[string]func(){
		`no attribute "axis" of type int`:  func() { n.Int("axis") },
		`no attribute "alpha" of type int`: func() { n.Int("alpha") },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("the panic is %q, want %q", got, want)
				}
			}()
			ask()
		}()
	}
}
