// Package recurrent has the passes for LSTM, GRU and RNN layers.
package recurrent

import (
	"github.com/qcompile/qcompile/ops/dialect"
	"github.com/qcompile/qcompile/passes"
)

// Recognize is this package's part of the canonical pipeline. It expects constant products to be Linear nodes.
var Recognize = passes.Pipeline{recognizeCells, explicitStates}

// Lower is its part of the lowering pipeline. It must come before 8-bit weights are folded into float ones.
var Lower = passes.Pipeline{swapRecurrent, handOverCodes}

// floatLayer is the pattern of any layer before lowering.
const floatLayer = "LSTM|GRU|RNN|" + dialect.LSTMP + "(x, ...)"
