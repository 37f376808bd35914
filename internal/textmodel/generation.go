package textmodel

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Generation is what a model's folder says about generating text.
type Generation struct {
	Context    int   // the most tokens in a sequence, or 0
	StopTokens []int // that end a text
	// ChatTemplate is Jinja source from the file ChatFile, or "". It may name the keys of SpecialTokens.
	ChatTemplate, ChatFile string
	SpecialTokens          map[string]string
}

// Generation reads the folder's settings for generating.
func (c *Config) Generation() (*Generation, error) {
	var network, generation struct {
		Stop tokenIDs `json:"eos_token_id"`
	}
	var genai struct { // ONNX Runtime's model builder writes this in place of both
		Model struct {
			Context int      `json:"context_length"`
			Stop    tokenIDs `json:"eos_token_id"`
		}
	}
	var tokens specialTokens
	var chat struct {
		Template chatTemplate `json:"chat_template"`
	}
	const chatFile, tokenizerFile = "chat_template.jinja", "tokenizer_config.json"
	err := cmp.Or(c.read("config.json", &network), c.read("generation_config.json", &generation),
		c.read("genai_config.json", &genai), c.read("special_tokens_map.json", &tokens),
		c.read(tokenizerFile, &tokens), c.read(tokenizerFile, &chat))
	if err != nil {
		return nil, err
	}
	g := &Generation{
		Context: max(cmp.Or(c.network.usablePositions(), genai.Model.Context), 0), SpecialTokens: tokens.byName(),
		ChatTemplate: string(chat.Template), ChatFile: filepath.Join(c.Folder, tokenizerFile),
	}
	for _, ids := range []tokenIDs{generation.Stop, network.Stop, genai.Model.Stop} {
		if len(g.StopTokens) == 0 {
			g.StopTokens = ids
		}
	}
	if id, ok := c.Tokenizer.ID(string(tokens.End)); ok && len(g.StopTokens) == 0 {
		g.StopTokens = []int{id}
	}
	path := filepath.Join(c.Folder, chatFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return g, nil
	}
	g.ChatFile, g.ChatTemplate = path, strings.TrimPrefix(string(text), "\ufeff")
	return g, err
}

// tokenIDs is a list of ids, or one alone.
type tokenIDs []int

func (ids *tokenIDs) UnmarshalJSON(text []byte) error {
	if text[0] != '[' && text[0] != 'n' {
		text = []byte("[" + string(text) + "]")
	}
	return json.Unmarshal(text, (*[]int)(ids))
}

type specialTokens struct {
	Begin   tokenText `json:"bos_token"`
	End     tokenText `json:"eos_token"`
	Unknown tokenText `json:"unk_token"`
	Pad     tokenText `json:"pad_token"`
}

func (s specialTokens) byName() map[string]string {
	return map[string]string{
		"bos_token": string(s.Begin), "eos_token": string(s.End), "unk_token": string(s.Unknown), "pad_token": string(s.Pad),
	}
}

// A tokenText is a string, or an object that has it as its content.
type tokenText string

func (t *tokenText) UnmarshalJSON(text []byte) error {
	if text[0] != '{' {
		return json.Unmarshal(text, (*string)(t))
	}
	return json.Unmarshal(text, &struct{ Content *string }{(*string)(t)})
}

// A chatTemplate is a string, or the one that is named "default" in a list.
type chatTemplate string

func (t *chatTemplate) UnmarshalJSON(text []byte) error {
	if text[0] != '[' {
		return json.Unmarshal(text, (*string)(t))
	}
	var list []struct{ Name, Template string }
	err := json.Unmarshal(text, &list)
	for _, named := range list {
		if named.Name == "default" {
			*t = chatTemplate(named.Template)
		}
	}
	return err
}
