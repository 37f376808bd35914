package labels

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/qcompile/qcompile/internal/npy"
	"github.com/qcompile/qcompile/tensor"
)

var files = []string{"eval/a.jpg", "eval/b b.JPG", "eval/é.png"}

func array(t *testing.T, x *tensor.Tensor) string {
	t.Helper()
	var b bytes.Buffer
	if err := npy.Write(&b, x); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestForms(t *testing.T) {
	for _, text := range []string{
		"3\n0\n12",
		"\ufefflabel\r\n3\r\n0\r\n\r\n12\r\n",
		"\xff\xfe3\x00\n\x000\x00\n\x001\x002\x00",
		"3.000000000000000000e+00\n0.0\n1.2e1\n",
		",label\n0,3\n1,0\n2,12\n",
		"sentence\tlabel\nyes, \"so\" good\t3\nno\t0\n\t12\n",
		"file,label\né.png,12\nunused.png,1\na.jpg,3\n\"b b.JPG\", 0\n",
		"Results\n\nLabel;Path\n12,0;e\u0301.png\n;\n3,0;.\\a.jpg\n0,0;eval\\B B.jpg\n",
		"é,12\nb b,0\na,3\n",
		"é.png 12\n\"b b.jpg\" 0\na.jpg 3\n",
		"file\tlabel\ncalib/a.jpg\t9\neval/a.jpg\t3\neval/b b.jpg\t0\neval/é.png\t12\n",
		array(t, tensor.Of([]uint8{3, 0, 12}, 3, 1)),
	} {
		if got, err := parse([]byte(text), files); err != nil || !slices.Equal(got, []int{3, 0, 12}) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestFilesOfManyRows(t *testing.T) {
	got, err := parse([]byte("1.npz,7\n0.npz,5\n0.npz,6\n"), []string{"0.npz", "1.npz"})
	if err != nil || !slices.Equal(got, []int{5, 6, 7}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                      "no labels",
		"cat\ndog\n":            "no labels",
		"1\n2.5\n":              `line 2: expected a class index, such as 3, found "2.5"`,
		"label\n1.000\n":        "may be 1 or 1000",
		"0,3\n1,0\n":            "several numbers",
		"file,label\na.jpg,3\n": "no label for eval/b b.JPG",
		"file,label\na.jpg\n":   "line 2",
		array(t, tensor.New(tensor.Float32, 3, 10)): "expected a vector",
	} {
		if _, err := parse([]byte(text), files); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	if _, err := parse([]byte("1.png,0"), []string{"cat/1.png", "dog/1.png"}); err == nil {
		t.Error("one row labelled two files")
	}
}

func TestFromFolders(t *testing.T) {
	for names, want := range map[string][]int{
		"d/cat/1.png d/cat/2.png d/ant/1.png": {1, 1, 0},
		"d/2/a.png d/10/a.png":                {2, 10},
		"d/a.png d/b.png":                     nil,
		"d/a.png d/cat/b.png":                 nil,
		"a.png cat/b.png":                     nil,
	} {
		if got, err := FromFolders(strings.Fields(names)); !slices.Equal(got, want) || (err == nil) != (want != nil) {
			t.Errorf("%s: got %v, %v; want %v", names, got, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("file;label\na.jpg;3\n"))
	f.Add([]byte("1\n2\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if labels, err := parse(data, files); err == nil && (len(labels) == 0 || slices.Min(labels) < 0) {
			t.Errorf("got %v", labels)
		}
	})
}
