package graph

import "fmt"

// A NodeError is a failure to check, prepare or run a node.
type NodeError struct {
	Node *Node
	Err  error
}

func (e *NodeError) Error() string { return fmt.Sprintf("%v: %v", e.Node, e.Err) }

// Unwrap returns the cause.
func (e *NodeError) Unwrap() error { return e.Err }

// An ElementError is how a step refuses an element of one of its inputs, such as an index that is out of range. The
// runtime traces it back to an input of the model.
type ElementError struct {
	Input int
	Err   error
}

func (e *ElementError) Error() string { return e.Err.Error() }

// Unwrap returns the cause.
func (e *ElementError) Unwrap() error { return e.Err }
