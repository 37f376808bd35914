package decoding

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qcompile/qcompile/internal/files"
)

const (
	configFile     = "config.json"
	generationFile = "generation_config.json"
)

// A Task is what an encoder-decoder's folder says about the tokens that its decoder reads first, and those that it
// may make.
type Task struct {
	// Start is the first token that the decoder reads.
	Start int
	// Context is the most tokens that the decoder has positions for, or 0.
	Context int
	// Languages has the token of each language of a multilingual Whisper, by its code, such as "en".
	Languages map[string]int

	whisper      bool
	language     string // that a fine-tuned checkpoint is for, or ""
	rest         []int  // of the prompt, after any language
	never, first []int  // the tokens that are suppressed throughout, and as the first one
}

// A taskFile is what transformers keeps in generation_config.json, and kept in config.json before.
type taskFile struct {
	ModelType       string         `json:"model_type"`
	Positions       int            `json:"max_position_embeddings"`
	TargetPositions int            `json:"max_target_positions"`
	Start           *int           `json:"decoder_start_token_id"`
	Forced          *int           `json:"forced_bos_token_id"`
	Suppress        []int          `json:"suppress_tokens"`
	BeginSuppress   []int          `json:"begin_suppress_tokens"`
	BadWords        [][]int        `json:"bad_words_ids"`
	Multilingual    *bool          `json:"is_multilingual"`
	Languages       map[string]int `json:"lang_to_id"`
	Tasks           map[string]int `json:"task_to_id"`
	Language        string         `json:"language"`
	Task            string         `json:"task"`
	ForcedPrompt    [][2]int       `json:"forced_decoder_ids"` // places and tokens, which are 0 if they are free
	NoTimestamps    *int           `json:"no_timestamps_token_id"`
}

// ReadTask reads a folder's configuration.
func ReadTask(folder string) (*Task, error) {
	var f taskFile
	if err := files.ReadOptionalSettings(filepath.Join(folder, configFile), &f); err != nil {
		return nil, err
	}
	f.ForcedPrompt = nil // there it is a leftover, which says English for every checkpoint
	if err := files.ReadOptionalSettings(filepath.Join(folder, generationFile), &f); err != nil {
		return nil, err
	}
	t, lacking := f.task()
	if lacking != "" {
		return nil, fmt.Errorf("%s is missing or has no %s: copy it from the model's checkpoint",
			filepath.Join(folder, generationFile), lacking)
	}
	return t, nil
}

// task returns the task, or the name of a setting that it lacks.
func (f *taskFile) task() (_ *Task, lacking string) {
	if f.Start == nil {
		return nil, "decoder_start_token_id"
	}
	t := &Task{
		Start: *f.Start, Context: max(cmp.Or(f.TargetPositions, f.Positions), 0),
		whisper: f.ModelType == "whisper" || f.NoTimestamps != nil, never: f.Suppress, first: f.BeginSuppress,
	}
	for _, word := range f.BadWords {
		if len(word) == 1 {
			t.never = append(t.never, word[0])
		}
	}
	if !t.whisper {
		if f.Forced != nil {
			t.rest = []int{*f.Forced}
		}
		return t, ""
	}
	if f.NoTimestamps == nil {
		return nil, "no_timestamps_token_id"
	}
	t.rest = []int{*f.NoTimestamps}
	if f.Multilingual == nil && len(f.Languages) == 0 || f.Multilingual != nil && !*f.Multilingual {
		return t, ""
	}
	task, ok := f.Tasks[cmp.Or(f.Task, "transcribe")]
	if !ok || len(f.Languages) == 0 {
		return nil, "lang_to_id and task_to_id"
	}
	t.rest, t.Languages = []int{task, *f.NoTimestamps}, map[string]int{}
	for token, id := range f.Languages {
		code := strings.Trim(token, "<|>")
		t.Languages[code] = id
		if f.Language == token || f.Language == code || f.Language == "" && slices.Contains(f.ForcedPrompt, [2]int{1, id}) {
			t.language = code
		}
	}
	return t, ""
}

// English is the language of a Whisper that has no others.
const English = "en"

// Prompt returns the tokens that the decoder reads before it makes any, from Start on. If the task has Languages, it
// needs one of them: see [Task.Detect].
func (t *Task) Prompt(language string) ([]int, error) {
	id, known := t.Languages[language]
	switch {
	case known:
		return slices.Concat([]int{t.Start, id}, t.rest), nil
	case len(t.Languages) > 0:
		return nil, fmt.Errorf("the model has no language %q: give one of %s", language,
			strings.Join(slices.Sorted(maps.Keys(t.Languages)), ", "))
	case t.whisper && language != "" && language != English:
		return nil, fmt.Errorf("the model knows only English, and the language is %q: use a multilingual one", language)
	}
	return slices.Concat([]int{t.Start}, t.rest), nil
}

// Detect returns the language that the folder names or else the likeliest, given the logits for the token after Start.
func (t *Task) Detect(logits []float32) (language string) {
	if t.language != "" {
		return t.language
	}
	peak := float32(math.Inf(-1))
	for _, code := range slices.Sorted(maps.Keys(t.Languages)) {
		if id := t.Languages[code]; 0 <= id && id < len(logits) && logits[id] > peak {
			language, peak = code, logits[id]
		}
	}
	return language
}

// Suppress sets the logits of the tokens that may not come next to -Inf, given how many have been made.
func (t *Task) Suppress(logits []float32, made int) {
	ban := func(ids []int) {
		for _, id := range ids {
			if 0 <= id && id < len(logits) {
				logits[id] = float32(math.Inf(-1))
			}
		}
	}
	ban(t.never)
	if made == 0 {
		ban(t.first)
	}
}

// IsTimestamp reports whether a token is one of Whisper's times, which are no part of its text.
func (t *Task) IsTimestamp(id int) bool { return t.whisper && id > t.rest[len(t.rest)-1] }
