//go:build !linux

package pages

func makeHuge([]byte) {}
