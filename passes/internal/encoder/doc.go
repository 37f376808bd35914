// Package encoder has the passes for transformers: those that recognize norms, GELU and attention, and those that
// remove and fuse work when they are lowered.
package encoder
