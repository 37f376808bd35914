// Package audio turns WAV files into the inputs of speech models: it reads them as one channel at the model's rate,
// and extracts the features that the model's folder asks for.
package audio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"

	wav "github.com/tphakala/go-wav"
	"github.com/tphakala/go-wav/pcm"

	"github.com/qcompile/qcompile/kernels/vec"
)

// The rates that a file or a model may have, in Hz. They bound the resampler's filters.
const minRate, maxRate = 1000, 768_000

// chunkBytes is about how much of a file is decoded at once.
const chunkBytes = 64 << 10

// A Reader streams a clip as the mean of its channels, with a full scale of 1. Its memory doesn't grow with the clip.
type Reader struct {
	name      string
	decoder   *pcm.Decoder
	info      wav.StreamInfo
	decode    func([]byte) float32
	resampler *resampler // nil if the file has the wanted rate

	bytes   []byte
	mono    []float32
	pending []float32 // decoded, and not yet read
	frames  uint64    // decoded so far
	err     error     // that follows pending
}

// NewReader reads the header of a WAV file, whose sound it will resample to rate. Errors give the name.
func NewReader(name string, file io.Reader, rate int) (*Reader, error) {
	decoder, err := pcm.NewDecoder(file)
	if err != nil {
		return nil, fileError(name, explain(err))
	}
	r := &Reader{name: name, decoder: decoder, info: decoder.Info()}
	if own := r.info.SampleRate; own < minRate || own > maxRate {
		return nil, fileError(name, fmt.Errorf("its sample rate is %d Hz, want %d to %d", own, minRate, maxRate))
	}
	if r.info.SampleRate != rate {
		r.resampler = newResampler(r.info.SampleRate, rate)
	}
	r.decode = decoderOf(r.info)
	frames := max(chunkBytes/r.info.BytesPerFrame(), 1)
	r.bytes = make([]byte, frames*r.info.BytesPerFrame())
	r.mono = make([]float32, frames)
	return r, nil
}

func fileError(name string, err error) error { return &fs.PathError{Op: "read", Path: name, Err: err} }

func explain(err error) error {
	const advice = "convert it, as with `ffmpeg -i FILE clip.wav`"
	switch {
	case errors.Is(err, wav.ErrNotRIFF):
		return errors.New("expected a WAV file, found no WAV header: " + advice)
	case errors.Is(err, wav.ErrUnsupported):
		return fmt.Errorf("the sound is compressed, or in an unusual encoding (%w): %s", err, advice)
	case errors.Is(err, wav.ErrCorruptStream):
		return fmt.Errorf("the file is truncated or damaged (%w)", err)
	}
	return err
}

// Read fills dst, or as much of it as the clip has left. It returns io.EOF once nothing is left, and only then. A clip
// that is empty, or shorter than its header says, ends in another error.
func (r *Reader) Read(dst []float32) (int, error) {
	n := 0
	for n < len(dst) && (len(r.pending) > 0 || r.err == nil) {
		if len(r.pending) == 0 {
			r.advance()
		}
		copied := copy(dst[n:], r.pending)
		r.pending = r.pending[copied:]
		n += copied
	}
	if r.err == io.EOF && (n > 0 || len(r.pending) > 0) {
		return n, nil
	}
	return n, r.err
}

// Skip goes through the whole clip in place of any Read, and returns the number of samples that those would give.
func (r *Reader) Skip() (int64, error) {
	from, to := int64(1), int64(1)
	if r.resampler != nil {
		from, to = r.resampler.from, r.resampler.to
		r.resampler = nil
	}
	for r.err == nil {
		r.advance()
	}
	r.pending = nil
	if r.err != io.EOF {
		return 0, r.err
	}
	return (int64(r.frames)*to + from - 1) / from, nil
}

// advance decodes the next chunk into pending.
func (r *Reader) advance() {
	n, err := io.ReadFull(r.decoder, r.bytes)
	if r.frames == 0 && !r.info.DataSizeKnown && isChunk(r.bytes[:n]) {
		n = 0 // a size of 0 was taken for an unknown one, and the tags that follow for sound
	}
	r.pending = r.mono[:n/r.info.BytesPerFrame()]
	r.mix(r.pending)
	r.frames += uint64(len(r.pending))
	switch {
	case !vec.Finite(r.pending):
		err = errors.New("the sound has a NaN or an infinity")
	case err == io.EOF || err == io.ErrUnexpectedEOF:
		err = r.checkEnd()
	}
	if err != nil && err != io.EOF {
		r.pending, r.err = nil, fileError(r.name, err)
		return
	}
	r.err = err
	if r.resampler != nil {
		r.pending = r.resampler.convert(r.pending, err == io.EOF)
	}
}

// isChunk reports whether some bytes are exactly one RIFF chunk.
func isChunk(b []byte) bool {
	return len(b) >= 8 && (binary.LittleEndian.Uint32(b[4:])+1)/2 == uint32(len(b)-7)/2
}

// checkEnd returns io.EOF if the file has all the sound that it should.
func (r *Reader) checkEnd() error {
	// A program that writes to a pipe can't go back to the header, so it declares about 2 GiB.
	declared := r.info.TotalFrames * uint64(r.info.Channels*r.info.SourceBitDepth/8)
	piped := declared >= 1<<31-1<<17 && declared <= 1<<31
	switch {
	case r.frames < r.info.TotalFrames && !piped:
		return fmt.Errorf("the file is truncated: it has %d of the %d samples that its header declares",
			r.frames, r.info.TotalFrames)
	case r.frames == 0:
		return errors.New("the clip is empty")
	}
	return io.EOF
}

// mix sets dst to the mean of the channels in each of the first frames of r.bytes.
func (r *Reader) mix(dst []float32) {
	width, data := r.info.BytesPerSample(), r.bytes
	for i := range dst {
		var sum float32
		for range r.info.Channels {
			sum += r.decode(data)
			data = data[width:]
		}
		dst[i] = sum / float32(r.info.Channels)
	}
}

// decoderOf returns the function that gives the value of the sample at the start of some bytes.
func decoderOf(info wav.StreamInfo) func([]byte) float32 {
	order, isFloat := binary.LittleEndian, info.Format == wav.SampleFormatFloat
	switch {
	case isFloat && info.BitDepth == 64:
		return func(b []byte) float32 { return float32(math.Float64frombits(order.Uint64(b))) }
	case isFloat:
		return func(b []byte) float32 { return math.Float32frombits(order.Uint32(b)) }
	case info.BitDepth == 8:
		return func(b []byte) float32 { return (float32(b[0]) - 128) / (1 << 7) }
	case info.BitDepth == 16:
		return func(b []byte) float32 { return float32(int16(order.Uint16(b))) / (1 << 15) }
	case info.BitDepth == 24:
		return func(b []byte) float32 { return float32(int32(int8(b[2]))<<16|int32(order.Uint16(b))) / (1 << 23) }
	}
	return func(b []byte) float32 { return float32(int32(order.Uint32(b))) / (1 << 31) }
}
