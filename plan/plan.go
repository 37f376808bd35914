// Package plan describes quantization as data: what a target accepts, and what is done to each node.
package plan

import (
	"fmt"
	"slices"
	"strings"
)

// A Precision is the name of a [Candidate], as plans and flags spell it.
type Precision uint8

// The precisions. Only a layer with weights can be Dynamic or Weights, and only a dense one can have blocks.
const (
	Static  Precision = iota // int8 weights, and 8-bit activations whose range was calibrated
	Dynamic                  // int8 weights, and 8-bit activations whose range is found for each row at run time
	Weights                  // int8 weights and float activations: a smaller file, but no faster
	Float
	Blocks4 // int4 weights with a scale for each block of inputs; the runtime rounds activations by block
	Blocks8 // the same with int8 weights
)

var precisions = []string{"static", "dynamic", "weights", "float", "blocks4", "blocks8"}

func (p Precision) String() string {
	if int(p) >= len(precisions) {
		return fmt.Sprintf("precision(%d)", uint8(p))
	}
	return precisions[p]
}

// MarshalText returns p's name.
func (p Precision) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads a name, in any letter case.
func (p *Precision) UnmarshalText(text []byte) error {
	i := slices.Index(precisions, strings.ToLower(strings.TrimSpace(string(text))))
	if i < 0 {
		return fmt.Errorf("%q is not a precision: choose from %v", text, precisions)
	}
	*p = Precision(i)
	return nil
}

// A Decision is how one node is to run.
type Decision struct {
	// Node is the node's name in the source model.
	Node string `json:"node"`
	// Op is its operator after canonicalization. It is only for the reader.
	Op        string    `json:"op,omitempty"`
	Precision Precision `json:"precision"`
	// Group is how many of an integer layer's weights may be summed in 16 bits without overflow: 2, 4 or 8. Wider
	// groups run faster on CPUs without VNNI, and round more coarsely. It is brought within the target's bounds.
	Group int `json:"group,omitempty"`
	// Reason says why a node is not at its fastest precision.
	Reason string `json:"reason,omitempty"`
}

// A Plan lists decisions for the nodes of one model. The planner decides for any node that is not listed.
type Plan struct {
	// Model is the hash of the source model.
	Model string     `json:"model"`
	Nodes []Decision `json:"nodes"`
}

// Has reports whether p, which may be nil, gives any node that precision.
func (p *Plan) Has(precision Precision) bool {
	return p != nil && slices.ContainsFunc(p.Nodes, func(d Decision) bool { return d.Precision == precision })
}
