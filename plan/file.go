package plan

import (
	"fmt"
	"io"
	"slices"

	"github.com/qcompile/qcompile/internal/files"
)

// Version 2 added the precisions with blocks.
var header = files.Header{Format: "qcompile plan", Version: 2}

type file struct {
	files.Header
	Plan
}

// Write writes p as JSON, made to be edited. It takes the oldest version that can say it, which more releases read.
func (p *Plan) Write(w io.Writer) error {
	f := file{header, *p}
	if !p.Has(Blocks4) && !p.Has(Blocks8) {
		f.Version = 1
	}
	return files.WriteJSON(w, f)
}

// Read reads what [Plan.Write] wrote, as an editor may have saved it since.
func Read(r io.Reader) (*Plan, error) {
	var f struct {
		file
		Nodes []struct {
			Decision
			Precision *Precision `json:"precision"` // so that one left out is not taken for static
		} `json:"nodes"`
	}
	if err := files.ReadJSON(r, header, &f); err != nil {
		return nil, err
	}
	p, seen := &f.Plan, map[string]bool{}
	for _, d := range f.Nodes {
		switch {
		case seen[d.Node]:
			return nil, fmt.Errorf("node %q is in the plan twice", d.Node)
		case d.Precision == nil:
			return nil, fmt.Errorf("node %q has no precision: choose from %v", d.Node, precisions)
		case !slices.Contains([]int{0, 2, 4, 8}, d.Group):
			return nil, fmt.Errorf("node %q has group %d, want 2, 4 or 8", d.Node, d.Group)
		}
		d.Decision.Precision, seen[d.Node] = *d.Precision, true
		p.Nodes = append(p.Nodes, d.Decision)
	}
	return p, nil
}
