package plan

import (
	"slices"

	"github.com/qcompile/qcompile/quant"
	"github.com/qcompile/qcompile/tensor"
)

// A Candidate is one way to run a node. Its schemes have no scales yet, and one without a type stands for float.
type Candidate struct {
	Precision            Precision
	Weights, Activations quant.Scheme
	Cost                 Cost
}

// QuantizesWeights reports whether the weights are stored as integers.
func (c Candidate) QuantizesWeights() bool { return c.Weights.Type != 0 }

// BlockSize is the number of inputs whose weights share a scale in [Blocks4] and [Blocks8].
const BlockSize = 32

// InBlocks reports whether the weights have a scale for each block. The file then leaves the activations in float.
func (c Candidate) InBlocks() bool { return c.Weights.Granularity == quant.PerBlock }

// Integer reports whether the file quantizes the activations, so that the multiply-adds are done on integers.
func (c Candidate) Integer() bool { return c.Activations.Type != 0 }

// Calibrated reports whether the activations are quantized over a range that is fixed before any run.
func (c Candidate) Calibrated() bool { return c.Integer() && c.Activations.Granularity != quant.PerRow }

// A Cost is what a candidate gives up against [Static].
type Cost struct {
	// Node is charged once. It stands for conversions at the node's edges, and makes few changes better than many.
	Node float64
	// Time and Size are charged on the node's share of the model's multiply-adds, and of its weights.
	Time, Size float64
}

// Of returns the cost for a node that has these shares of the model's multiply-adds and weights.
func (c Cost) Of(macs, weights float64) float64 { return c.Node + c.Time*macs + c.Size*weights }

// Candidates returns the ways in which t can run a layer, cheapest first. The last is always float.
func (t Target) Candidates() []Candidate {
	return slices.DeleteFunc(t.allCandidates(), func(c Candidate) bool {
		if c.InBlocks() {
			return t.BlockBits == 0 || c.Weights.Bits() < t.BlockBits
		}
		return t.NoDynamic && c.Integer() && !c.Calibrated()
	})
}

// Candidate returns what p means for t, whether or not t allows it.
func (t Target) Candidate(p Precision) (Candidate, bool) {
	for _, c := range t.allCandidates() {
		if c.Precision == p {
			return c, true
		}
	}
	return Candidate{}, false
}

func (t Target) allCandidates() []Candidate {
	const conversion = 0.002
	byChannel := quant.Scheme{Type: tensor.Int8, Granularity: quant.PerChannel}
	byRow := quant.Scheme{Type: tensor.Uint8, Granularity: quant.PerRow}
	byTensor := quant.Scheme{Type: tensor.Uint8}
	if t.Symmetric {
		byTensor.Type = tensor.Int8
	}
	byBlock := func(d tensor.DType) quant.Scheme {
		return quant.Scheme{Type: d, Granularity: quant.PerBlock, Block: BlockSize}
	}
	return []Candidate{
		{Precision: Blocks4, Weights: byBlock(tensor.Int4), Cost: Cost{Size: -1}},
		{Precision: Static, Weights: byChannel, Activations: byTensor},
		{Precision: Dynamic, Weights: byChannel, Activations: byRow, Cost: Cost{Node: conversion, Time: 1. / 8}},
		{Precision: Blocks8, Weights: byBlock(tensor.Int8), Cost: Cost{Node: conversion, Time: 1. / 4}},
		{Precision: Weights, Weights: byChannel, Cost: Cost{Node: 2 * conversion, Time: 1}},
		{Precision: Float, Cost: Cost{Node: 2 * conversion, Time: 1, Size: 2}},
	}
}

// GroupTime returns the time that an integer product takes with safe groups of a size, against that with pairs.
func (Target) GroupTime(group int) float64 {
	switch {
	case group >= 8:
		return 0.78
	case group >= 4:
		return 0.84
	}
	return 1
}
