package generate

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/qcompile/qcompile"
	"github.com/qcompile/qcompile/internal/decodertest"
	"github.com/qcompile/qcompile/internal/decoding"
	"github.com/qcompile/qcompile/models"
	"github.com/qcompile/qcompile/runtime"
	"github.com/qcompile/qcompile/tensor"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open opens the tiny decoder, with more files in its folder: pairs of a name and a text.
func open(t *testing.T, form decodertest.Form, files ...string) *Model {
	folder := decodertest.Folder(t, form)
	for file := range slices.Chunk(files, 2) {
		decodertest.Write(t, folder, file[0], file[1])
	}
	m, err := Open(t.Context(), folder, qcompile.Options{})
	must(t, err)
	return m
}

type written struct {
	ids  []int
	text string
	stop Stop
	err  error
}

func write(ctx context.Context, m *Model, prompt []int, o Options) (w written) {
	for token, err := range m.Generate(ctx, prompt, o) {
		if err != nil {
			w.err = err
			continue
		}
		w.ids, w.text, w.stop = append(w.ids, token.ID), w.text+token.Text, token.Stop
	}
	return w
}

func promptOf(length int) []int {
	prompt := make([]int, length)
	for i := range prompt {
		prompt[i] = (i*i + 3) % decodertest.Vocabulary
	}
	return prompt
}

// The reference is one plain run on the whole text, which has no cache to get wrong.
func TestGreedyTokensAreThoseOfOnePlainRun(t *testing.T) {
	for form, inPlace := range map[decodertest.Form]bool{
		decodertest.Spelled: true, decodertest.Windowed: true, decodertest.Standard: true, decodertest.Capped: false,
	} {
		m := open(t, form)
		if m.CachesInPlace() != inPlace {
			t.Errorf("%s: CachesInPlace is %v", form, !inPlace)
		}
		plain, err := qcompile.Open(t.Context(), decodertest.Folder(t, form), qcompile.Options{})
		must(t, err)
		ports, err := decoding.Find(plain.Inputs(), plain.Outputs())
		must(t, err)
		for _, length := range []int{1, 9, chunk + 3} {
			prompt := promptOf(length)
			w := write(t.Context(), m, prompt, Options{MaxTokens: 12})
			must(t, w.err)
			outputs, err := plain.Run(t.Context(), ports.Inputs(append(prompt, w.ids[:11]...), nil))
			must(t, err)
			var want []int
			text, logits := "", tensor.Data[float32](outputs[decoding.Logits])
			for row := range slices.Chunk(logits[(length-1)*decodertest.Vocabulary:], decodertest.Vocabulary) {
				want = append(want, slices.Index(row, slices.Max(row)))
				text += " w" + strconv.Itoa(want[len(want)-1])
			}
			if !slices.Equal(w.ids, want) || w.text != text || w.stop != MaxTokens {
				t.Errorf("%s after %d: got %+v, want %v", form, length, w, want)
			}
		}
	}
}

func TestATokenAllocatesNothing(t *testing.T) {
	for _, form := range []decodertest.Form{decodertest.Spelled, decodertest.Standard} {
		o := Options{Temperature: 1, TopK: 5, TopP: 0.9, RepetitionPenalty: 1.2}
		s, sampler, ids := open(t, form).newSequence(100), newSampler(o), []int{1}
		allocations := testing.AllocsPerRun(50, func() {
			logits, err := s.read(t.Context(), ids)
			must(t, err)
			ids[0], err = sampler.choose(logits, ids)
			must(t, err)
		})
		if allocations > 0 {
			t.Errorf("%s: a token takes %v allocations", form, allocations)
		}
	}
}

func TestAQuantizedFileKeepsItsCachesInPlace(t *testing.T) {
	for _, form := range []decodertest.Form{decodertest.Spelled, decodertest.Standard} {
		path := filepath.Join(decodertest.Folder(t, form), models.FolderModel)
		source, err := models.Read(path, models.ReadOptions{})
		must(t, err)
		result, err := qcompile.Quantize(t.Context(), source, nil, qcompile.QuantizeOptions{})
		must(t, err)
		path = filepath.Join(filepath.Dir(path), "int8.onnx")
		must(t, result.Model.Write(t.Context(), path, models.WriteOptions{}))
		var head string
		m, err := Open(t.Context(), path, qcompile.Options{Trace: func(e runtime.Event) {
			if e.Work.Integer {
				head = e.Out[0].String()
			}
		}})
		must(t, err)
		must(t, write(t.Context(), m, promptOf(9), Options{MaxTokens: 1}).err)
		if !m.CachesInPlace() || head != "float32[1,1,32]" {
			t.Errorf("%s: CachesInPlace is %v, and the last integer product gives %s", form, m.CachesInPlace(), head)
		}
	}
}

func TestStops(t *testing.T) {
	prompt := promptOf(4)
	free := write(t.Context(), open(t, decodertest.Spelled), prompt, Options{})
	if len(prompt)+len(free.ids) != decodertest.Context || free.stop != ContextEnd {
		t.Errorf("%d tokens, and then %q, %v", len(free.ids), free.stop, free.err)
	}
	stop := strconv.Itoa(free.ids[3])
	want := free.ids[:slices.Index(free.ids, free.ids[3])+1]
	for _, files := range [][]string{
		{"config.json", `{"eos_token_id": ` + stop + `}`},
		{"config.json", `{"eos_token_id": 99}`, "generation_config.json", `{"eos_token_id": [98, ` + stop + `]}`},
		{"config.json", `{}`, "genai_config.json", `{"model": {"context_length": 20, "eos_token_id": ` + stop + `}}`},
		{"config.json", `{"eos_token_id": null}`, "tokenizer_config.json", `{"eos_token": {"content": "w` + stop + `"}}`},
	} {
		m := open(t, decodertest.Spelled, files...)
		w := write(t.Context(), m, prompt, Options{MaxTokens: 9})
		if !slices.Equal(w.ids, want) || w.stop != EndOfText || len(strings.Fields(w.text)) != len(want)-1 {
			t.Errorf("%s: got %+v, want %v", files, w, want)
		}
		if w := write(t.Context(), m, prompt, Options{MaxTokens: 9, IgnoreEOS: true}); !slices.Equal(w.ids, free.ids[:9]) {
			t.Errorf("%s: ignoring them gives %+v", files, w)
		}
	}
}

func TestConcurrentGenerationsKeepApart(t *testing.T) {
	m := open(t, decodertest.Spelled)
	run := func(seed int) written {
		return write(t.Context(), m, promptOf(1+seed%2), Options{MaxTokens: 60, Temperature: 4, Seed: uint64(seed)})
	}
	together := make([]written, 6)
	var group sync.WaitGroup
	for seed := range together {
		group.Go(func() { together[seed] = run(seed) })
	}
	group.Wait()
	for seed, got := range together {
		if want := run(seed); got.err != nil || got.text != want.text || got.text == together[(seed+2)%6].text {
			t.Errorf("seed %d gives %+v, and alone %+v", seed, got, want)
		}
	}
}

func TestCancelling(t *testing.T) {
	m := open(t, decodertest.Spelled)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var errs []error
	for _, err := range m.Generate(ctx, promptOf(3), Options{}) {
		errs = append(errs, err)
		cancel()
	}
	if len(errs) != 2 || errs[0] != nil || !errors.Is(errs[1], context.Canceled) {
		t.Errorf("got %v, want one token and then the cancellation", errs)
	}
	must(t, write(t.Context(), m, promptOf(3), Options{MaxTokens: 2}).err)
}

func TestBadInput(t *testing.T) {
	m := open(t, decodertest.Spelled)
	for _, c := range []struct {
		prompt []int
		o      Options
		want   string
	}{
		{nil, Options{}, "the prompt is empty"},
		{promptOf(decodertest.Context), Options{}, "has 600 tokens, and the model's context of 600"},
		{[]int{-1}, Options{}, "negative"},
		{[]int{decodertest.Vocabulary}, Options{}, `input "input_ids"`},
		{[]int{1}, Options{Temperature: math.NaN()}, "the temperature is NaN"},
		{[]int{1}, Options{TopP: 2}, "top-p is 2"},
	} {
		w := write(t.Context(), m, c.prompt, c.o)
		if w.err == nil || w.ids != nil || !strings.Contains(w.err.Error(), c.want) {
			t.Errorf("got %+v, want %q", w, c.want)
		}
	}
	folder := decodertest.Folder(t, decodertest.Spelled)
	decodertest.Write(t, folder, "generation_config.json", `{"eos_token_id": "end"}`)
	_, err := Open(t.Context(), folder, qcompile.Options{})
	if err == nil || !strings.Contains(err.Error(), "generation_config.json") {
		t.Errorf("a damaged configuration: %v", err)
	}
	path := filepath.Join(t.TempDir(), "encoder.onnx")
	encoder := decodertest.Parse(t, `graph(input_ids: int64[b,t]) { logits = Cast(input_ids) {to: 1}  return logits }`)
	must(t, (&models.Model{Graph: encoder}).Write(t.Context(), path, models.WriteOptions{}))
	if _, err := Open(t.Context(), path, qcompile.Options{}); !errors.Is(err, ErrNotDecoder) {
		t.Errorf("an encoder: %v", err)
	}
}

func TestChat(t *testing.T) {
	const template = "{{ bos_token }} {% for m in messages %}{{ 'w2' if m.role == 'user' else 'w3' }} " +
		"{{ m['content'] }} {% endfor %}{% if add_generation_prompt %}w4{% endif %}" +
		"{% if tools is not none or documents is not none or tools %} w5{% endif %}"
	messages := []Message{{"system", "w10"}, {"user", "w11 w12"}}
	for _, files := range [][]string{
		{"tokenizer_config.json", `{"bos_token": "w1", "chat_template": "` + template + `"}`},
		{"tokenizer_config.json", `{"bos_token": "w1",
			"chat_template": [{"name": "default", "template": "` + template + `"}]}`},
		{"special_tokens_map.json", `{"bos_token": "w1"}`, "chat_template.jinja", "\ufeff" + template + "\r\n"},
	} {
		got, err := open(t, decodertest.Spelled, files...).Chat(messages...)
		if want := []int{1, 3, 10, 2, 11, 12, 4}; err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v", files, got, err)
		}
	}
	for template, want := range map[string]string{
		"":                                   "no chat template",
		"{% if %}":                           "chat_template.jinja: the chat template fails",
		"{{ raise_exception('no system') }}": "no system",
	} {
		_, err := open(t, decodertest.Spelled, "chat_template.jinja", template).Chat(messages...)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", template, err, want)
		}
	}
}
