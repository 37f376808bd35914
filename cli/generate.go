package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qcompile/qcompile/generate"
	"github.com/qcompile/qcompile/internal/printable"
)

type generateCommand struct {
	*app
	generate.Options
	prompt, system string
	chat           bool
}

func (a *app) generate() *cobra.Command {
	c := &generateCommand{app: a}
	command := &cobra.Command{
		Use:   "generate MODEL --prompt TEXT",
		Short: "Continue a text, or answer it, with a language model",
		Example: `  qcompile generate smollm2 --chat --prompt "Why is the sky blue?"
  qcompile generate gpt2 --prompt "Once upon a time" --temperature 0.8 --top-p 0.9 --seed 7`,
		RunE: a.action(c.do),
	}
	takes(command, "onnx", "a model")
	flags := command.Flags()
	flags.StringVar(&c.prompt, "prompt", "", "start from this `TEXT`")
	flags.BoolVar(&c.chat, "chat", false, "answer the prompt, through the model's chat template")
	flags.StringVar(&c.system, "system", "", "with --chat, put a system message of this `TEXT` first")
	flags.IntVar(&c.MaxTokens, "max-tokens", 256, "stop after `N` tokens; 0 sets no limit")
	flags.BoolVar(&c.IgnoreEOS, "ignore-eos", false, "go on past the model's stop tokens")
	flags.Float64Var(&c.Temperature, "temperature", 0, "draw tokens at temperature `T` (default: take the likeliest)")
	flags.IntVar(&c.TopK, "top-k", 0, "draw from the `K` likeliest tokens")
	flags.Float64Var(&c.TopP, "top-p", 0, "draw from the likeliest tokens that hold probability `P`")
	flags.Float64Var(&c.RepetitionPenalty, "repetition-penalty", 0, "discourage repeats by a `FACTOR` above 1")
	flags.Uint64Var(&a.engine.seed, "seed", 0, "seed the draws with `N`")
	require(command, "prompt")
	return command
}

func (c *generateCommand) check() error {
	switch err := c.Check(); {
	case err != nil:
		return usageError{err}
	case c.prompt == "":
		return usagef("--prompt is empty: give some text to go on from")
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
	source, err := c.read(args[0])
	if err != nil {
		return nil, err
	}
	model, err := generate.Compile(ctx, source, c.options(ctx))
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

// write shows the text as it is made. Its result is never nil.
func (c *generateCommand) write(ctx context.Context, model *generate.Model, shown io.Writer) (*generateResult, error) {
	start, r := time.Now(), &generateResult{CachesInPlace: model.CachesInPlace()}
	prompt, err := c.encode(model)
	if err != nil {
		return r, err
	}
	var text strings.Builder
	var first time.Duration
	for token, err := range model.Generate(ctx, prompt, c.Options) {
		if err != nil {
			return r, err
		}
		if len(r.Tokens) == 0 {
			first = time.Since(start)
		}
		r.Tokens, r.Stop = append(r.Tokens, token.ID), token.Stop
		text.WriteString(token.Text)
		if _, err := io.WriteString(shown, printable.Prose(token.Text)); err != nil {
			return r, err
		}
	}
	total := time.Since(start)
	r.Text, r.PromptTokens, r.TotalMS = text.String(), len(prompt), total.Seconds()*1e3
	r.PromptRate, r.Rate = perSecond(len(prompt), first), perSecond(len(r.Tokens)-1, total-first)
	return r, nil
}

func perSecond(count int, elapsed time.Duration) float64 {
	return float64(count) / max(elapsed, time.Nanosecond).Seconds()
}

type generateResult struct {
	Text          string        `json:"text"`
	Tokens        []int         `json:"tokens"`
	Stop          generate.Stop `json:"stop"`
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
	_, _ = fmt.Fprintf(w, "Read %s at %.0f/s, and wrote %d%s%s\n", count(r.PromptTokens, "token"), r.PromptRate,
		len(r.Tokens), positive(" at %.1f/s", r.Rate), ending[r.Stop])
}
