//go:build sweep

package encoder_test

import "testing"

// TestSweep varies one thing at a time, from a batch of 8 by 128 with 12 heads of 64.
func TestSweep(t *testing.T) {
	sweep(t, []point{
		{8, 128, 12, 64, 0}, {1, 128, 12, 64, 0}, {64, 128, 12, 64, 0}, {128, 128, 12, 64, 0},
		{8, 32, 12, 64, 0}, {8, 130, 12, 64, 0}, {8, 512, 12, 64, 0}, {8, 1024, 12, 64, 0},
		{8, 128, 16, 64, 0}, {8, 128, 4, 32, 0}, {8, 128, 8, 96, 0},
		{8, 256, 12, 64, 32}, {8, 256, 12, 64, 64}, {8, 256, 12, 64, 128},
	})
}
