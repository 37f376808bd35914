//go:build purego

package isa

const assembly = false
