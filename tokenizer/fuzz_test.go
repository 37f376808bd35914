package tokenizer_test

import (
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/qcompile/qcompile/tokenizer"
)

var families = []string{"bert", "roberta", "llama2", "llama3", "t5", "unigram-bytes", "suffixed", "words"}

const awkward = " The cafe\u0301's <mask> ﬁ\t東京 👍 kitten <sep> 12\r\n"

func FuzzEncode(f *testing.F) {
	tokenizers := map[string]*tokenizer.Tokenizer{}
	for _, name := range families {
		tokenizers[name] = read(f, name+".json")
	}
	f.Add(awkward)
	f.Add("caf\xe9")
	f.Fuzz(func(t *testing.T, text string) {
		for name, tok := range tokenizers {
			e, err := tok.Encode(text, tokenizer.Options{})
			if (err == nil) != utf8.ValidString(text) {
				t.Fatalf("%s: the error is %v", name, err)
			}
			checkOffsets(t, text, e)
			decoded, err := tok.Decode(e.IDs, tokenizer.DecodeOptions{})
			check(t, err)
			if streamed := strings.Join(stream(t, tok, e.IDs), ""); streamed != decoded {
				t.Errorf("%s: by token the text is %+q, and as a whole %+q", name, streamed, decoded)
			}
			lossless := name == "llama3" && utf8.ValidString(text) && !strings.Contains(text, "<")
			if lossless && norm.NFC.IsNormalString(text) && decoded != text {
				t.Errorf("%s: the text came back as %+q", name, decoded)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, name := range families {
		file, err := os.ReadFile("testdata/" + name + ".json")
		check(f, err)
		f.Add(file, awkward)
	}
	f.Fuzz(func(t *testing.T, file []byte, text string) {
		tok, err := tokenizer.Parse(file)
		if err != nil {
			return
		}
		e, _ := tok.Encode(text, tokenizer.Options{Truncation: tok.Truncation()})
		checkOffsets(t, text, e)
		decoded, _ := tok.Decode(append(e.IDs, -1, tok.Size()), tokenizer.DecodeOptions{})
		if !utf8.ValidString(decoded) {
			t.Errorf("the decoded text %+q is not UTF-8", decoded)
		}
	})
}

// checkOffsets checks that each token stands for whole characters of the text.
func checkOffsets(t *testing.T, text string, e tokenizer.Encoding) {
	inside := func(at int) bool { return at < len(text) && !utf8.RuneStart(text[at]) }
	for i, s := range e.Offsets {
		if s.Start < 0 || s.Start > s.End || s.End > len(text) || inside(s.Start) || inside(s.End) {
			t.Fatalf("token %d has offsets %v in %+.80q", i, s, text)
		}
	}
}
