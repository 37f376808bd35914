package generate

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/qcompile/qcompile/internal/audio"
	"github.com/qcompile/qcompile/internal/decodertest"
	"github.com/qcompile/qcompile/kernels/vec"
)

const window = 16000 // of the tiny Whisper

func listen(t *testing.T, m *Model, sound []float32, o Options) (ids []int, last Token) {
	t.Helper()
	for token, err := range m.Listen(t.Context(), bytes.NewReader(decodertest.WAV(sound)), o) {
		must(t, err)
		ids, last = append(ids, token.ID), token
	}
	return ids, last
}

func TestTranscriptsFollowWhispersRules(t *testing.T) {
	const start, english, german = decodertest.Start, decodertest.English, decodertest.German
	const transcribe, noTimes = decodertest.Transcribe, decodertest.NoTimestamps
	folder := decodertest.PartsFolder(t, decodertest.Whisper)
	m, plain, sound := openFolder(t, folder), plainParts{t, folder}, decodertest.Noise(window, 1)
	features := m.encoder.extractor.Features(sound)
	check := func(m *Model, language string, prompt, never, first []int) (ids []int) {
		t.Helper()
		ids, last := listen(t, m, sound, Options{Language: language})
		for i, row := range plain.logits(features, slices.Concat(prompt, ids[:len(ids)-1]))[len(prompt)-1:] {
			for _, id := range slices.Concat(never, first) {
				row[id] = -1e9
			}
			first = nil
			if want := slices.Index(row, slices.Max(row)); ids[i] != want {
				t.Fatalf("token %d of %v in %q is not %d", i, ids, last.Language, want)
			}
		}
		return ids
	}
	never, first := []int{1, start, english, german, transcribe, noTimes}, []int{2, decodertest.End}
	check(m, "en", []int{start, english, transcribe, noTimes}, never, first)
	check(m, "de", []int{start, german, transcribe, noTimes}, never, first)
	logits, detected := plain.logits(features, []int{start})[0], english
	if logits[german] > logits[english] {
		detected = german
	}
	check(m, "", []int{start, detected, transcribe, noTimes}, never, first)

	englishOnly := func(never, first []int) []int {
		config, err := json.Marshal(map[string]any{
			"decoder_start_token_id": start, "no_timestamps_token_id": noTimes, "is_multilingual": false,
			"suppress_tokens": never, "begin_suppress_tokens": first,
		})
		must(t, err)
		decodertest.Write(t, folder, "generation_config.json", string(config))
		return check(openFolder(t, folder), "", []int{start, noTimes}, never, first)
	}
	free := englishOnly(nil, nil)
	englishOnly(nil, free[:1])
	englishOnly(free[1:3], nil)
}

func TestALongClipIsItsWindowsInTurn(t *testing.T) {
	m, o := openFolder(t, decodertest.PartsFolder(t, decodertest.Whisper)), Options{Language: "de"}
	sound := decodertest.Noise(4*window, 2)
	var want []int
	for _, part := range windowsOf(t, sound, window) {
		ids, _ := listen(t, m, part, o)
		want = append(want, ids...)
	}
	if got, last := listen(t, m, sound, o); !slices.Equal(got, want) || last.Stop == "" || last.Language != "de" {
		t.Errorf("got %v and %+v, want %v", got, last, want)
	}
	for o.MaxTokens = 1; o.MaxTokens < len(want); o.MaxTokens += 3 {
		if got, last := listen(t, m, sound, o); !slices.Equal(got, want[:o.MaxTokens]) || last.Stop != MaxTokens {
			t.Errorf("got %v and %+v, want %d of %v", got, last, o.MaxTokens, want)
		}
	}
	transcript, err := m.Transcribe(t.Context(), bytes.NewReader(decodertest.WAV(sound)), Options{IgnoreEOS: true})
	must(t, err)
	times := regexp.MustCompile(`w(2[89]|3\d)`)
	if transcript.Stop != ContextEnd || !strings.HasPrefix(transcript.Text, "w") || times.MatchString(transcript.Text) {
		t.Errorf("got %+v", transcript)
	}
}

func windowsOf(t *testing.T, sound []float32, length int) (parts [][]float32) {
	reader, err := audio.NewReader("clip", bytes.NewReader(decodertest.WAV(sound)), 16000)
	must(t, err)
	for w := newWindows(reader, length); ; {
		part, err := w.next()
		if errors.Is(err, io.EOF) {
			return parts
		}
		must(t, err)
		parts = append(parts, slices.Clone(part))
	}
}

func TestWindowsEndBetweenWords(t *testing.T) {
	var sound []float32
	for seed := range uint64(60) { // words of a fifth of a window or less, each with a short stop inside
		word := decodertest.Noise(1000+37*int(seed), seed)
		clear(word[500:540])
		sound = slices.Concat(sound, word, make([]float32, 150))
	}
	parts := windowsOf(t, sound, window)
	if !slices.Equal(slices.Concat(parts...), sound) {
		t.Error("the windows are not the clip")
	}
	for i, part := range parts {
		if len(part) > window || vec.MaxAbs(part[len(part)-50:]) > 0 {
			t.Errorf("window %d has %d samples, and ends in %v", i, len(part), part[len(part)-50:])
		}
	}
	quiet, loud := make([]float32, 3*window), decodertest.Noise(window/2, 0)
	for i, c := range []struct {
		sound []float32
		want  int
	}{
		{decodertest.Noise(window, 0), 1}, {decodertest.Noise(window+1, 0), 2}, {quiet[:1], 1}, {quiet, 1},
		{slices.Concat(quiet, loud, quiet), 1}, {slices.Concat(loud, quiet[window/4:], loud), 2},
	} {
		if got := len(windowsOf(t, c.sound, window)); got != c.want {
			t.Errorf("clip %d has %d windows, want %d", i, got, c.want)
		}
	}
}

func TestMemoryDoesNotGrowWithTheClip(t *testing.T) {
	m := openFolder(t, decodertest.PartsFolder(t, decodertest.Whisper))
	var live []uint64
	clip, count := bytes.NewReader(decodertest.WAV(decodertest.Noise(60*window, 3))), 0
	for _, err := range m.Listen(t.Context(), clip, Options{IgnoreEOS: true}) {
		must(t, err)
		count++
		if count == 100 || count == 1100 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			live = append(live, stats.HeapAlloc)
		}
	}
	if len(live) != 2 || live[1] > live[0]+200_000 {
		t.Errorf("%v bytes are live", live)
	}
}

func TestConcurrentTranscriptsKeepApart(t *testing.T) {
	m := openFolder(t, decodertest.PartsFolder(t, decodertest.Whisper))
	var group sync.WaitGroup
	for seed := range uint64(4) {
		clip := decodertest.WAV(decodertest.Noise(2*window, seed))
		want, err := m.Transcribe(t.Context(), bytes.NewReader(clip), Options{})
		must(t, err)
		group.Go(func() {
			for range 3 {
				if got, err := m.Transcribe(t.Context(), bytes.NewReader(clip), Options{}); got != want || err != nil {
					t.Errorf("got %+v and %v, want %+v", got, err, want)
				}
			}
		})
	}
	group.Wait()
}

func TestBadRequestsForSpeech(t *testing.T) {
	whisper := openFolder(t, decodertest.PartsFolder(t, decodertest.Whisper))
	clip := decodertest.WAV(decodertest.Noise(3*window, 0))
	for _, c := range []struct {
		model          *Model
		clip           []byte
		language, want string
	}{
		{whisper, clip, "xx", `no language "xx": give one of de, en`},
		{whisper, clip[:len(clip)-1000], "", "the clip: .*truncated"},
		{whisper, decodertest.WAV(nil), "", "the clip: .*empty"},
		{whisper, []byte("words"), "", "the clip: "},
		{openFolder(t, decodertest.PartsFolder(t, decodertest.T5)), clip, "", "takes text"},
	} {
		_, err := c.model.Transcribe(t.Context(), bytes.NewReader(c.clip), Options{Language: c.language})
		if err == nil || !regexp.MustCompile(c.want).MatchString(err.Error()) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	if _, err := whisper.Complete(t.Context(), "w1", Options{}); err == nil || !strings.Contains(err.Error(), "speech") {
		t.Errorf("got %v for text", err)
	}
}
