package tokenizer

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// A decoder turns tokens into parts of a text. It may overwrite them.
type decoder func(tokens []string) ([]string, error)

// A decoderFile has the settings of all types of decoder.
type decoderFile struct {
	Type     string
	Decoders []*decoderFile

	Prefix, Suffix *string
	Cleanup        *bool
	Pattern        patternFile
	Content        string
	Start, Stop    int
	PadToken       string `json:"pad_token"`
	WordDelimiter  string `json:"word_delimiter_token"`
	metaspaceFile
}

func (f *decoderFile) build() (decoder, error) {
	if f == nil {
		return joining(" "), nil
	}
	switch f.Type {
	case "Sequence":
		stages, err := buildAll(f.Decoders, (*decoderFile).build)
		return decodingInTurn(stages), err
	case "ByteLevel":
		return decodeBytes, nil
	case "ByteFallback":
		return decodeByteTokens, nil
	case "Fuse":
		return joining(""), nil
	case "WordPiece":
		return eachToken(f.wordPiece), nil
	case "BPEDecoder":
		return eachToken(f.endOfWord), nil
	case "Strip":
		return eachToken(f.strip), nil
	case "CTC":
		return f.ctc, nil
	case "Metaspace":
		return f.spaces()
	case "Replace":
		return f.replace()
	}
	return nil, unsupportedError{"decoder", f.Type}
}

func decodingInTurn(stages []decoder) decoder {
	return func(tokens []string) (_ []string, err error) {
		for _, stage := range stages {
			if tokens, err = stage(tokens); err != nil {
				return nil, err
			}
		}
		return tokens, nil
	}
}

func joining(separator string) decoder {
	return func(tokens []string) ([]string, error) { return []string{strings.Join(tokens, separator)}, nil }
}

func eachToken(rewrite func(token string, first, last bool) string) decoder {
	return func(tokens []string) ([]string, error) {
		for i, token := range tokens {
			tokens[i] = rewrite(token, i == 0, i == len(tokens)-1)
		}
		return tokens, nil
	}
}

func decodeBytes(tokens []string) ([]string, error) {
	var text []byte
	for _, token := range tokens {
		text = appendBytes(text, token)
	}
	text, err := unicode.UTF8.NewDecoder().Bytes(text) // one U+FFFD for each broken character
	return []string{string(text)}, err
}

// decodeByteTokens joins each run of tokens such as <0xE2>. If a run is not UTF-8, all its bytes are lost.
func decodeByteTokens(tokens []string) (parts []string, _ error) {
	var run []byte
	endRun := func() {
		if !utf8.Valid(run) {
			parts = append(parts, slices.Repeat([]string{string(utf8.RuneError)}, len(run))...)
		} else if len(run) > 0 {
			parts = append(parts, string(run))
		}
		run = run[:0]
	}
	for _, token := range tokens {
		if c, ok := byteOfToken(token); ok {
			run = append(run, c)
			continue
		}
		endRun()
		parts = append(parts, token)
	}
	endRun()
	return parts, nil
}

func byteOfToken(token string) (byte, bool) {
	if len(token) != len("<0x00>") || !strings.HasPrefix(token, "<0x") || !strings.HasSuffix(token, ">") {
		return 0, false
	}
	c, err := strconv.ParseUint(token[3:5], 16, 8)
	return byte(c), err == nil
}

func (f *decoderFile) wordPiece(token string, first, _ bool) string {
	if first {
		return f.cleanUp(token)
	}
	if rest, goesOn := strings.CutPrefix(token, or(f.Prefix, "##")); goesOn {
		return f.cleanUp(rest)
	}
	return f.cleanUp(" " + token)
}

// cleanups close up English punctuation and contractions, in this order.
var cleanups = [][2]string{
	{" .", "."}, {" ?", "?"}, {" !", "!"}, {" ,", ","}, {" ' ", "'"}, {" n't", "n't"}, {" 'm", "'m"},
	{" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"},
}

func (f *decoderFile) cleanUp(token string) string {
	if or(f.Cleanup, true) {
		for _, c := range cleanups {
			token = strings.ReplaceAll(token, c[0], c[1])
		}
	}
	return token
}

func (f *decoderFile) endOfWord(token string, _, last bool) string {
	if last {
		return strings.ReplaceAll(token, or(f.Suffix, "</w>"), "")
	}
	return strings.ReplaceAll(token, or(f.Suffix, "</w>"), " ")
}

// strip removes Content from a token, at most Start times from its start and Stop times from its end.
func (f *decoderFile) strip(token string, _, _ bool) string {
	for range min(f.Start, len(token)) {
		token = strings.TrimPrefix(token, f.Content)
	}
	for range min(f.Stop, len(token)) {
		token = strings.TrimSuffix(token, f.Content)
	}
	return token
}

// ctc decodes a token for each frame of speech: repeats count once, and padding parts them.
func (f *decoderFile) ctc(tokens []string) (parts []string, _ error) {
	for _, token := range slices.Compact(tokens) {
		token = strings.ReplaceAll(token, f.PadToken, "")
		if or(f.Cleanup, true) {
			token = strings.ReplaceAll(f.cleanUp(token), f.WordDelimiter, " ")
		}
		if token != "" {
			parts = append(parts, token)
		}
	}
	return parts, nil
}

func (f *decoderFile) spaces() (decoder, error) {
	scheme, err := f.scheme()
	return eachToken(func(token string, first, _ bool) string {
		if first && scheme != prependNever {
			return strings.ReplaceAll(token, f.Replacement, "")
		}
		return strings.ReplaceAll(token, f.Replacement, " ")
	}), err
}

func (f *decoderFile) replace() (decoder, error) {
	find, err := f.Pattern.build()
	replace := replacing(find, f.Content)
	return func(tokens []string) ([]string, error) {
		var w workspace
		for i, token := range tokens {
			tokens[i] = string(replace(&w, w.begin(token)).bytes)
			if w.err != nil {
				return nil, w.err
			}
		}
		return tokens, nil
	}, err
}
