// Package demo embeds a small classifier and labelled samples for it. Its train.py generates both.
//
// The model has convolutions, a Mul gate and a recurrent layer. It tells ten kinds of synthetic spectrogram apart.
package demo

import "embed"

// Files holds the model and its samples, under the names below.
//
//go:embed model.onnx calib.npz eval.npz labels.npy
var Files embed.FS

// The names in [Files]. Each set of samples is stacked along the model's batch axis.
const (
	Model       = "model.onnx"
	Calibration = "calib.npz"
	Evaluation  = "eval.npz"
	Labels      = "labels.npy" // of the evaluation samples
)
