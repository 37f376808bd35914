//go:build shared

package calib

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/tensor"
)

// pillow saves pictures in each format, and beside each what Pillow makes of it at 24x24 with a filter.
const pillow = `
import sys
import numpy as np
from PIL import Image
noise = Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 80, 3), dtype=np.uint8))
smooth = noise.resize((4, 4)).resize((80, 64), Image.Resampling.BICUBIC)
for name, image, options in [
    ("a.png", noise, {}), ("a.bmp", noise, {}), ("a.gif", noise, {}), ("a.tif", noise, {"compression": "tiff_lzw"}),
    ("a.webp", noise, {"lossless": True}), ("lossy.webp", smooth, {}), ("lossy.jpg", smooth, {"progressive": True}),
    ("lossy-restarts.jpg", smooth, {"progressive": True, "restart_marker_rows": 1}),
]:
    path = f"{sys.argv[1]}/{name}"
    image.save(path, **options)
    for method in "nearest", "bilinear":
        resized = Image.open(path).convert("RGB").resize((24, 24), Image.Resampling[method.upper()])
        open(f"{path}.{method}", "wb").write(resized.tobytes())
`

func TestFormatsAgainstPillow(t *testing.T) {
	dir := t.TempDir()
	if out, err := exec.CommandContext(t.Context(), "python", "-c", pillow, dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	results, _ := filepath.Glob(filepath.Join(dir, "*.*.*"))
	if len(results) != 16 {
		t.Fatalf("Pillow wrote %v", results)
	}
	for _, result := range results {
		name := strings.TrimSuffix(result, filepath.Ext(result))
		file, err := os.ReadFile(name)
		must(t, err)
		want, err := os.ReadFile(result)
		must(t, err)
		p := Preprocessing{White: 255, Interpolation: filepath.Ext(result)[1:]}
		got, err := p.apply(file, typed(tensor.Uint8, 1, 24, 24, 3), 1<<20)
		if err != nil {
			if !strings.Contains(name, "restarts") || !strings.Contains(err.Error(), "save it again") {
				t.Errorf("%s: %v", name, err)
			}
			continue
		}
		allowed := float32(4 * strings.Count(filepath.Base(name), "lossy"))
		for i, v := range tensor.Data[float32](got) {
			if off := v - float32(want[i]); max(off, -off) > allowed {
				t.Errorf("%s: element %d is %v, want %d", filepath.Base(result), i, v, want[i])
				break
			}
		}
	}
}
