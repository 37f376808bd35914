//go:build !purego

package isa

const assembly = true
