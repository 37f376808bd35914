package textfile_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/qcompile/qcompile/internal/textfile"
)

// parse reads a file that is given as "NAME [COLUMNS]:CONTENTS", and joins each pair with a bar.
func parse(file string) (texts []string, err error) {
	head, contents, _ := strings.Cut(file, ":")
	words := strings.Fields(head)
	f, err := textfile.Parse(words[0], []byte(contents), words[1:])
	if err != nil {
		return nil, err
	}
	for _, r := range f.Records {
		texts = append(texts, strings.Join(r.Texts, "|"))
	}
	return texts, nil
}

func wantTexts(t *testing.T, want []string, files ...string) {
	t.Helper()
	for _, file := range files {
		if got, err := parse(file); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %q and error %v, want %q", file, got, err, want)
		}
	}
}

func TestFormsOfOneColumn(t *testing.T) {
	wantTexts(t, []string{"a cat, asleep", "two cafés"},
		"a.txt:a cat, asleep\ntwo cafés",
		"a:\ufeffa cat, asleep\r\n\r\n \r\ntwo cafés\r\n",
		"a.txt:a cat, asleep\rtwo cafés\r",
		"a.csv:\"a cat, asleep\"\ntwo cafés\n",
		"a.csv:Text\n\"a cat, asleep\"\ntwo cafés\n",
		"a.CSV:id,text,label\n1,\"a cat, asleep\",yes\n,,\n2,two cafés,no\n",
		"a.csv:1,\"a cat, asleep\",yes\n2,two cafés,no\n",
		"a.csv:Nr;Satz\n1,5;a cat, asleep\n2,5;two cafés\n",
		"a.csv:sep=|\nid|text\n1|a cat, asleep\n2|two cafés\n",
		"a.csv:Our pets\n\nid, text\n1, \"a cat, asleep\"\nid,text\n2, two cafés,\n",
		"a.csv:a cat, asleep\t1\ntwo cafés\t0\n",
		"a.csv:text\na cat, asleep\ntwo cafés\n",
		"a.csv text:Our pets\ntext\n\"a cat, asleep\"\ntwo cafés\n",
		"a.tsv:sentence\na cat, asleep\ntwo cafés\n",
		"a.tsv note:title\tNote\nsome words\ta cat, asleep\nmore words\ttwo cafés\n",
		"a.tsv 2:some words\ta cat, asleep\nmore words\ttwo cafés\n",
		`a.jsonl:{"id": 1, "text": "a cat, asleep"}`+"\n\n"+`{"text": "two caf\u00e9s", "by": "some one"}`,
		`a.jsonl:"a cat, asleep"`+"\n"+`"two cafés"`,
		`a.json:[{"t": "a cat, asleep", "n": 1e999},`+"\n"+`{"t": "two cafés"}]`,
	)
	wantTexts(t, []string{"hé"}, "a.txt:\xff\xfeh\x00\xe9\x00\n\x00")
	wantTexts(t, []string{"  spaced "}, "a.txt:  spaced \n")
	wantTexts(t, []string{"one, two", "three, four"}, "a.tsv:one, two\nthree, four\n")
	wantTexts(t, []string{"a b", "", "c d"}, "a.csv text:id,text\n1,a b\n2,\n3,c d\n")
}

func TestPairs(t *testing.T) {
	wantTexts(t, []string{"who is|he is", "what is|it is"},
		"a.tsv:who is\the is\t1.5\nwhat is\tit is\t2\n",
		"a.csv:passage,score,query\nhe is,1,who is\nit is,2,what is\n",
		"a.csv b a:a,b\nhe is,who is\nit is,what is\n",
		`a.jsonl:["who is", "he is"]`+"\n"+`["what is", "it is"]`,
	)
}

func TestQuotes(t *testing.T) {
	wantTexts(t, []string{`"no" she said`, `a 5" disk`},
		"a.tsv:\"no\" she said\t1\na 5\" disk\t2\n",
		"a.tsv:\"\"\"no\"\" she said\"\t1\n\"a 5\"\" disk\"\t2\n",
	)
	wantTexts(t, []string{`"it opens`, `it ends"`}, "a.tsv:\"it opens\t1\nit ends\"\t2\n")
	wantTexts(t, []string{"two\nlines here", "a b"}, "a.csv:text,id\r\n\"two\r\nlines here\",1\r\na b,2\r\n")
}

func TestBadFiles(t *testing.T) {
	for file, want := range map[string]string{
		"a.txt:fine\n\ncaf\xe9\n":                     "line 3 is not UTF-8",
		"a.txt:h\x00i\x00":                            "line 1 is not UTF-8",
		"a.txt: \n":                                   "no text",
		"a.csv:id,text\n":                             "no text",
		"a.txt text:a\n":                              "no columns",
		"a.csv:Our pets\ntext\na cat\n":               `line 2, ["text"], may be a header`,
		"a.csv:id,text\n1,a b\nTotal,\n":              `line 3 has nothing in column "text"`,
		"a.csv:id,text\n1,a cat\n2,well, no\n":        "line 3 has 3 columns",
		"a.csv:id,text\n1,\"open\n2,b\n":              "line 2",
		"a.csv:Satz\neine Katze\nein Hund\n":          "may be a header",
		"a.csv txt:id,text\n1,a b\n":                  `no column is "txt", of ["id" "text"]`,
		"a.csv:a b,c d,e f\n":                         "choose the text's column",
		"a.jsonl:{\"text\": \"a\"}\n\n{\"text\": 1}":  `line 3 has no string for "text"`,
		"a.jsonl:{\"text\": \"a\"}\n{\"text\": \"b\n": "line 2: not valid JSON",
		"a.jsonl:{\"text\": \"a\"}\n}\n":              "line 2: expected the end",
	} {
		if _, err := parse(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives error %v, want %q", file, err, want)
		}
	}
	if _, err := parse("a.csv:a b,c d,e f\n"); !errors.Is(err, textfile.ErrColumns) {
		t.Errorf("three columns of prose give error %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("title\nid;text\n1;\"a b\"\n")
	f.Add(`[{"text": "a"}, {"text": "b"}]`)
	f.Fuzz(func(t *testing.T, contents string) {
		for _, name := range []string{"a.txt", "a.csv", "a.tsv 2", "a.jsonl"} {
			texts, err := parse(name + ":" + contents)
			if err == nil && (len(texts) == 0 || !utf8.ValidString(strings.Join(texts, ""))) {
				t.Errorf("as %s, the texts are %q", name, texts)
			}
		}
	})
}
