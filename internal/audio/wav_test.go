package audio

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
)

// A wavFormat is the fields of a WAV file's "fmt " chunk that vary.
type wavFormat struct {
	tag, channels, rate, bits int
	extensible                bool
}

const integers, floats, adpcm = 1, 3, 2

func chunk(id string, fields ...any) []byte {
	var body []byte
	for _, field := range fields {
		body, _ = binary.Append(body, binary.LittleEndian, field)
	}
	head := binary.LittleEndian.AppendUint32([]byte(id), uint32(len(body)))
	return slices.Concat(head, body, make([]byte, len(body)%2))
}

// file returns a WAV file whose channels have the sound as their mean, with other chunks around it.
func (f wavFormat) file(sound []float32) []byte {
	var data []byte
	for _, mean := range sound {
		for c := range f.channels {
			x := float64(mean) + float64(2*c-(f.channels-1))/64
			switch {
			case f.tag == floats && f.bits == 64:
				data = binary.LittleEndian.AppendUint64(data, math.Float64bits(x))
			case f.tag == floats:
				data = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(x)))
			case f.bits == 8:
				data = append(data, byte(128+x*128))
			default:
				data = append(data, binary.LittleEndian.AppendUint32(nil, uint32(int32(x*(1<<31))))[4-f.bits/8:]...)
			}
		}
	}
	frame := f.channels * f.bits / 8
	fields := []any{
		uint16(f.tag), uint16(f.channels), uint32(f.rate), uint32(f.rate * frame), uint16(frame), uint16(f.bits),
	}
	if f.extensible {
		fields[0] = uint16(0xfffe)
		fields = append(fields, uint16(22), uint16(f.bits), uint32(0), uint32(f.tag),
			[]byte("\x00\x00\x10\x00\x80\x00\x00\xaa\x00\x38\x9b\x71"))
	}
	return chunk("RIFF", []byte("WAVE"), chunk("JUNK", []byte("odd")), chunk("fmt ", fields...), chunk("data", data),
		chunk("LIST", []byte("INFO")))
}

func readAll(file []byte) ([]float32, error) {
	r, err := NewReader("a.wav", bytes.NewReader(file), 16000)
	var sound []float32
	for part := make([]float32, 1000); err == nil; {
		var n int
		n, err = r.Read(part)
		sound = append(sound, part[:n]...)
	}
	if err == io.EOF {
		err = nil
	}
	return sound, err
}

// tone returns two seconds of a sine.
func tone(hertz float64, rate int) []float32 {
	sound := make([]float32, 2*rate)
	for i := range sound {
		sound[i] = float32(math.Sin(2*math.Pi*hertz*float64(i)/float64(rate))) / 2
	}
	return sound
}

func distance(a, b []float32) (most float64) {
	for i := range a {
		most = max(most, math.Abs(float64(a[i]-b[i])))
	}
	return most
}

func TestEncodings(t *testing.T) {
	want := tone(440, 16000)
	for _, f := range []wavFormat{
		{integers, 1, 16000, 8, false}, {integers, 1, 16000, 16, false}, {integers, 2, 16000, 24, false},
		{integers, 6, 16000, 24, true}, {integers, 3, 16000, 32, true}, {floats, 1, 16000, 32, false},
		{floats, 2, 16000, 32, true}, {floats, 2, 16000, 64, false},
	} {
		got, err := readAll(f.file(want))
		if err != nil || len(got) != len(want) {
			t.Fatalf("%+v: got %d samples and %v, want %d", f, len(got), err, len(want))
		}
		if d := distance(got, want); d > math.Ldexp(1, 1-min(f.bits, 22)) {
			t.Errorf("%+v: a sample is off by %g", f, d)
		}
	}
}

func TestResampling(t *testing.T) {
	for _, rate := range []int{8000, 11025, 22050, 44100, 44101, 48000, 96000} {
		nyquist := float64(min(rate, 16000)) / 2
		for _, hertz := range []float64{100, 0.88 * nyquist, 1.02 * nyquist} {
			want, tolerance := tone(hertz, 16000), 5e-5
			switch {
			case hertz > nyquist && rate < 16000:
				continue
			case hertz > nyquist:
				clear(want) // it must not come back as a lower tone
			}
			if rate == 44101 {
				tolerance = 1e-3
			}
			got, err := readAll(wavFormat{floats, 1, rate, 32, false}.file(tone(hertz, rate)))
			if err != nil || len(got) != len(want) {
				t.Fatalf("%d Hz: got %d samples and %v, want %d", rate, len(got), err, len(want))
			}
			if d := distance(got[200:len(got)-200], want[200:]); d > tolerance {
				t.Errorf("a tone of %v Hz, from %d Hz: a sample is off by %g", hertz, rate, d)
			}
		}
	}
}

func TestAFileFromAPipeIsNotTruncated(t *testing.T) {
	file := wavFormat{integers, 1, 16000, 16, false}.file(tone(440, 16000))
	file = file[:bytes.LastIndex(file, []byte("LIST"))]
	for _, size := range []uint32{0x7ffff000, 0x7fffffff, 0x80000000, 0xffffffff} {
		binary.LittleEndian.PutUint32(file[bytes.Index(file, []byte("data"))+4:], size)
		if got, err := readAll(file); err != nil || len(got) != 32000 {
			t.Errorf("a size of %#x: got %d samples and %v", size, len(got), err)
		}
	}
}

func TestBadFiles(t *testing.T) {
	plain, sound := wavFormat{integers, 1, 22050, 16, false}, tone(440, 22050)
	for _, c := range []struct {
		file []byte
		want string
	}{
		{nil, "no WAV header"},
		{[]byte("ID3 and then an MP3 file"), "no WAV header"},
		{plain.file(sound)[:30], "truncated"},
		{plain.file(sound)[:80_000], "truncated: it has 39972 of the 44100 samples"},
		{plain.file(nil), "the clip is empty"},
		{wavFormat{adpcm, 1, 16000, 16, false}.file(sound), "compressed"},
		{wavFormat{integers, 1, 5, 16, false}.file(sound), "sample rate is 5 Hz"},
		{wavFormat{floats, 1, 16000, 32, false}.file([]float32{float32(math.NaN())}), "NaN"},
	} {
		_, err := readAll(c.file)
		if err == nil || !strings.HasPrefix(err.Error(), "read a.wav: ") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestMemoryDoesNotGrowWithTheClip(t *testing.T) {
	allocations := func(repeats int) float64 {
		file := wavFormat{integers, 1, 48000, 16, false}.file(slices.Repeat(tone(440, 48000), repeats))
		part := make([]float32, 4000)
		return testing.AllocsPerRun(1, func() {
			r, err := NewReader("a.wav", bytes.NewReader(file), 16000)
			for err == nil {
				_, err = r.Read(part)
			}
		})
	}
	if short, long := allocations(1), allocations(10); long > short+1 {
		t.Errorf("2 seconds take %v allocations, and 20 take %v", short, long)
	}
}
