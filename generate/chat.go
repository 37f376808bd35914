package generate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/qcompile/qcompile/tokenizer"
)

// ErrNoChatTemplate is the error of [Model.Chat] for a model that was not made to chat.
var ErrNoChatTemplate = errors.New("the model has no chat template, in chat_template.jinja or tokenizer_config.json")

// A Message is one turn of a conversation.
type Message struct {
	Role    string // "system", "user" or "assistant"
	Content string
}

// Chat returns the prompt that has the model write the next turn of a conversation. It follows the model's own
// template. As in transformers, a special token that is spelled out in a message counts as that token.
func (m *Model) Chat(messages ...Message) ([]int, error) {
	if m.settings.ChatTemplate == "" {
		return nil, ErrNoChatTemplate
	}
	if !slices.ContainsFunc(messages, func(m Message) bool { return m.Content != "" }) {
		return nil, errEmptyPrompt
	}
	var turns []any
	for _, message := range messages {
		turns = append(turns, map[string]any{"role": message.Role, "content": message.Content})
	}
	variables := map[string]any{"messages": turns, "add_generation_prompt": true, "tools": nil, "documents": nil}
	for name, token := range m.settings.SpecialTokens {
		if token != "" {
			variables[name] = token
		}
	}
	text, err := render(m.settings.ChatTemplate, variables)
	if err != nil {
		return nil, fmt.Errorf("%s: the chat template fails: %w", m.settings.ChatFile, err)
	}
	e, err := m.tokenizer.Encode(text, tokenizer.Options{NoSpecialTokens: true}) // the template has written them
	return e.IDs, err
}
