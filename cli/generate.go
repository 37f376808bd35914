package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qcompile/qcompile/generate"
	"github.com/qcompile/qcompile/internal/printable"
)

type generateCommand struct {
	*app
	generate.Options
	prompt, system, audio string
	chat                  bool
	clip                  io.Reader // the file of --audio, once it is open
}

func (a *app) generate() *cobra.Command {
	c := &generateCommand{app: a}
	command := &cobra.Command{
		Use:   "generate MODEL --prompt TEXT | --audio CLIP.wav",
		Short: "Continue or answer a text, or transcribe speech",
		Example: `  qcompile generate smollm2 --chat --prompt "Why is the sky blue?"
  qcompile generate gpt2 --prompt "Once upon a time" --temperature 0.8 --top-p 0.9 --seed 7
  qcompile generate whisper-tiny --audio clip.wav --language en`,
		RunE: a.action(c.do),
	}
	takes(command, "onnx", "a model")
	flags := command.Flags()
	flags.StringVar(&c.prompt, "prompt", "", "start from this `TEXT`")
	flags.StringVar(&c.audio, "audio", "", "transcribe this WAV `FILE`")
	flags.StringVar(&c.Language, "language", "", "with --audio, the language's `CODE`, such as en (default: detect it)")
	flags.BoolVar(&c.chat, "chat", false, "answer the prompt, through the model's chat template")
	flags.StringVar(&c.system, "system", "", "with --chat, put a system message of this `TEXT` first")
	flags.IntVar(&c.MaxTokens, "max-tokens", 256, "stop after `N` tokens; 0 sets no limit, as --audio does")
	flags.BoolVar(&c.IgnoreEOS, "ignore-eos", false, "go on past the model's stop tokens")
	flags.Float64Var(&c.Temperature, "temperature", 0, "draw tokens at temperature `T` (default: take the likeliest)")
	flags.IntVar(&c.TopK, "top-k", 0, "draw from the `K` likeliest tokens")
	flags.Float64Var(&c.TopP, "top-p", 0, "draw from the likeliest tokens that hold probability `P`")
	flags.Float64Var(&c.RepetitionPenalty, "repetition-penalty", 0, "discourage repeats by a `FACTOR` above 1")
	flags.Uint64Var(&a.engine.seed, "seed", 0, "seed the draws with `N`")
	command.PreRun = func(*cobra.Command, []string) {
		if c.audio != "" && !flags.Changed("max-tokens") {
			c.MaxTokens = 0
		}
	}
	return command
}

func (c *generateCommand) check() error {
	switch err := c.Check(); {
	case err != nil:
		return usageError{err}
	case c.audio != "" && (c.prompt != "" || c.chat):
		return usagef("--audio takes the place of --prompt and --chat: give one or the other")
	case c.prompt == "" && c.audio == "":
		return usagef("--prompt is empty or missing: give some text to go on from, or a clip with --audio")
	case c.Language != "" && c.audio == "":
		return usagef("--language needs --audio")
	case c.system != "" && !c.chat:
		return usagef("--system needs --chat")
	case c.Temperature == 0 && (c.TopK != 0 || c.TopP != 0):
		return usagef("--top-k and --top-p limit a draw, and need a --temperature above 0, such as 1")
	}
	return nil
}

func (c *generateCommand) do(ctx context.Context, args []string) (result, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	if c.audio != "" {
		clip, err := os.Open(c.audio)
		if err != nil {
			return nil, err
		}
		defer func() { _ = clip.Close() }()
		c.clip = clip
	}
	model, err := generate.Open(ctx, args[0], c.options(ctx))
	if err != nil {
		return nil, err
	}
	c.Seed = c.engine.seed
	shown := c.stdout
	if c.json {
		shown = io.Discard
	}
	r, err := c.write(ctx, model, shown)
	if len(r.Tokens) > 0 {
		_, _ = fmt.Fprintln(shown) // a failure has shown at the text before it
	}
	if err == nil && !c.json {
		r.report(c.stderr, model)
	}
	return r, err
}

func (c *generateCommand) encode(model *generate.Model) ([]int, error) {
	if !c.chat {
		return model.Prompt(c.prompt)
	}
	var messages []generate.Message
	if c.system != "" {
		messages = append(messages, generate.Message{Role: "system", Content: c.system})
	}
	prompt, err := model.Chat(append(messages, generate.Message{Role: "user", Content: c.prompt})...)
	if errors.Is(err, generate.ErrNoChatTemplate) {
		err = fmt.Errorf("%w: leave out --chat", err)
	}
	return prompt, err
}

// start returns the tokens to come, and the length of the prompt.
func (c *generateCommand) start(
	ctx context.Context, model *generate.Model,
) (iter.Seq2[generate.Token, error], int, error) {
	if c.clip != nil {
		return model.Listen(ctx, c.clip, c.Options), 0, nil
	}
	prompt, err := c.encode(model)
	return model.Generate(ctx, prompt, c.Options), len(prompt), err
}

// write shows the text as it is made. Its result is never nil.
func (c *generateCommand) write(ctx context.Context, model *generate.Model, shown io.Writer) (*generateResult, error) {
	start, r := time.Now(), &generateResult{CachesInPlace: model.CachesInPlace()}
	tokens, prompt, err := c.start(ctx, model)
	if err != nil {
		return r, err
	}
	var text strings.Builder
	var first time.Duration
	for token, err := range tokens {
		if err != nil {
			return r, err
		}
		if len(r.Tokens) == 0 {
			first = time.Since(start)
		}
		r.Tokens, r.Stop, r.Language = append(r.Tokens, token.ID), token.Stop, token.Language
		text.WriteString(token.Text)
		if _, err := io.WriteString(shown, printable.Prose(token.Text)); err != nil {
			return r, err
		}
	}
	total := time.Since(start)
	r.Text, r.PromptTokens, r.TotalMS = text.String(), prompt, total.Seconds()*1e3
	r.PromptRate, r.Rate = perSecond(prompt, first), perSecond(len(r.Tokens)-1, total-first)
	return r, nil
}

func perSecond(count int, elapsed time.Duration) float64 {
	return float64(count) / max(elapsed, time.Nanosecond).Seconds()
}

type generateResult struct {
	Text          string        `json:"text"`
	Tokens        []int         `json:"tokens"`
	Stop          generate.Stop `json:"stop"`
	Language      string        `json:"language,omitempty"` // of a transcript
	PromptTokens  int           `json:"prompt_tokens"`
	PromptRate    float64       `json:"prompt_tokens_per_s"` // up to the first new token
	Rate          float64       `json:"tokens_per_s"`        // of the rest
	TotalMS       float64       `json:"total_ms"`            // without opening the model
	CachesInPlace bool          `json:"caches_in_place"`
}

// print adds nothing to the text, which was shown as it was made.
func (*generateResult) print(*page) {}

// report says how the text ended, and how fast it came.
func (r *generateResult) report(w io.Writer, model *generate.Model) {
	ending := map[generate.Stop]string{
		generate.MaxTokens:  "; stopped at --max-tokens",
		generate.ContextEnd: fmt.Sprintf("; stopped at the end of the model's context of %d tokens", model.Context()),
	}
	if r.Language != "" {
		ending[generate.ContextEnd] = fmt.Sprintf("; a window filled the model's context of %d tokens, so its text is "+
			"cut short", model.Context())
		_, _ = fmt.Fprintf(w, "Wrote %s in %.1f s, in the language %q%s\n", count(len(r.Tokens), "token"), r.TotalMS/1e3,
			r.Language, ending[r.Stop])
		return
	}
	_, _ = fmt.Fprintf(w, "Read %s at %.0f/s, and wrote %d%s%s\n", count(r.PromptTokens, "token"), r.PromptRate,
		len(r.Tokens), positive(" at %.1f/s", r.Rate), ending[r.Stop])
}
