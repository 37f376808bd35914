package generate

import (
	"errors"
	"io"
	"math"

	"github.com/qcompile/qcompile/kernels/vec"
)

// A soundReader is like an [io.Reader] that fills dst unless the sound ends.
type soundReader interface {
	Read(dst []float32) (int, error)
}

// windows cuts a clip into parts that a model can hear at once. Each ends where its last third is quietest, which is a
// pause between words if there is any.
type windows struct {
	sound    soundReader
	held     []float32 // has room for a window and one sample more, which shows that the clip goes on
	returned int       // how many of held were in the last window
}

func newWindows(sound soundReader, length int) *windows {
	return &windows{sound: sound, held: make([]float32, 0, length+1)}
}

// silence is a level that no speech stays under: 80 dB below full scale.
const silence = 1e-4

// next returns the next window, which lasts until the next call, or io.EOF. Since models make up words for silence, it
// skips silent windows, unless the clip has nothing else.
func (w *windows) next() ([]float32, error) {
	first := w.returned == 0
	for {
		window, err := w.cut()
		last := len(window) == len(w.held)
		if err != nil || vec.MaxAbs(window) > silence || first && last {
			return window, err
		}
	}
}

func (w *windows) cut() ([]float32, error) {
	kept := copy(w.held, w.held[w.returned:])
	n, err := w.sound.Read(w.held[kept:cap(w.held)])
	w.held, w.returned = w.held[:kept+n], kept+n
	if err != nil && (!errors.Is(err, io.EOF) || len(w.held) == 0) {
		return nil, err
	}
	if length := cap(w.held) - 1; len(w.held) > length {
		start := length * 2 / 3
		w.returned = start + quietest(w.held[start:length], length/pausesInWindow)
	}
	return w.held[:w.returned], nil
}

// pausesInWindow makes a pause 0.2 s of Whisper's 30: longer than the silence inside a word, before a p or a t.
const pausesInWindow = 150

// quietest returns the middle of the stretch of so many samples that has the least energy. Of equals it takes the last.
func quietest(sound []float32, stretch int) (middle int) {
	least := float32(math.Inf(1))
	for start := 0; start+stretch <= len(sound); start += stretch/16 + 1 {
		part := sound[start:][:stretch]
		if energy := vec.Dot(part, part); energy <= least {
			least, middle = energy, start+stretch/2
		}
	}
	return middle
}
