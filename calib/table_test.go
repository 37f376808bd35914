package calib

import (
	"strings"
	"testing"

	"github.com/qcompile/qcompile/tensor"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func tableText(t *testing.T, table *Table) string {
	t.Helper()
	var text strings.Builder
	must(t, table.Write(&text))
	return text.String()
}

func readTable(t *testing.T, text string) *Table {
	t.Helper()
	table, err := ReadTable(strings.NewReader(text))
	must(t, err)
	return table
}

const versionOne = `{
  "format": "qcompile table",
  "version": 1,
  "model": "abc",
  "samples": 1,
  "values": {
    "x": {
      "range": [-1,4],
      "min": 0,
      "max": 0.3,
      "count": 2,
      "non_finite": 1,
      "zeros": 1,
      "positive": {
        "octaves": [
          [-2,0,0,0,0,0,0,1,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]
        ]
      },
      "channels": [
        [0,0],
        [0.3,0.3],
        []
      ]
    }
  }
}
`

func TestTableFormat(t *testing.T) {
	table := &Table{Model: "abc", Samples: 1, Overrides: map[string]Range{"x": {-1, 4}}}
	table.Stats("x").ObserveChannels(tensor.Of([]float32{0, 0.3, nan}), 0)
	windows := "\ufeff" + strings.ReplaceAll(versionOne, "\n", "\r\n")
	for _, table := range []*Table{table, readTable(t, versionOne), readTable(t, windows)} {
		if got := tableText(t, table); got != versionOne {
			t.Errorf("got\n%s", got)
		}
	}
}

func TestTableRange(t *testing.T) {
	table := readTable(t, `{"format": "qcompile table", "version": 1,
		"values": {"set": {"range": [-1, 4]}, "unreached": {}}}`)
	table.Stats("seen").Observe(tensor.Scalar[float32](2))
	for name, want := range map[string]Range{"set": {-1, 4}, "seen": {0, 4}, "unreached": {}, "unknown": {}} {
		if got, ok := table.Range(name, Observer{}); got != want || ok != (want != Range{}) {
			t.Errorf("%s: got %v, %v; want %v", name, got, ok, want)
		}
	}
}

func TestBadTables(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`"version": 1`, `"version": 2, "new": 0`, "version 2"},
		{`"version": 1,`, ``, "version 0"},
		{`"samples"`, `"smaples"`, `unknown field "smaples"`},
		{`"range"`, `"rnage"`, `value "x": unknown field "rnage"`},
		{`[-1,4]`, `[4,-1]`, `value "x": "range": min 4 is above max -1`},
		{`[-1,4]`, `[null,4]`, "found null"},
		{`[-1,4]`, `[4]`, "expected [min, max]"},
		{`[-1,4]`, `[-1,4e99]`, `"range" can't hold this number 4e99`},
		{`[-1,4]`, `[-1,4,]`, "line 8"},
		{`"min": 0`, `"min": null`, "found null"},
		{`"min": 0`, `"min": 1`, "min 1 is above max 0.3"},
		{`"count": 2`, `"count": 3`, "holds 2 elements"},
		{`[-2,0,`, `[-2,`, "32 counts"},
		{`[-2,0,`, `[200,0,`, "exponent 200"},
		{`[-2,0,`, `[-2,-1,`, "-1 is not a possible count"},
		{versionOne, `[]`, "expected a JSON object"},
		{versionOne, ``, "not a valid qcompile table"},
	} {
		_, err := ReadTable(strings.NewReader(strings.Replace(versionOne, c.old, c.new, 1)))
		wantError(t, err, c.want)
	}
}

func TestMergeRefusesConflicts(t *testing.T) {
	table := readTable(t, versionOne)
	wantError(t, table.Merge(&Table{Model: "def"}), "different models")
	edited := &Table{Model: "abc", Samples: 1, Overrides: map[string]Range{"x": {}}}
	wantError(t, table.Merge(edited), "different ranges")
	if tableText(t, table) != versionOne {
		t.Error("a refused merge changed the table")
	}
	must(t, table.Merge(readTable(t, versionOne)))
	if table.Samples != 2 || table.Values["x"].Count() != 4 {
		t.Errorf("merged into\n%s", tableText(t, table))
	}
}

func FuzzReadTable(f *testing.F) {
	f.Add(versionOne)
	f.Add(`{"format": "qcompile table", "version": 1, "values": {"x": {"range": [0, 1]}, "y": null}}`)
	f.Fuzz(func(t *testing.T, text string) {
		table, err := ReadTable(strings.NewReader(text))
		if err != nil {
			return
		}
		for _, stats := range table.Values {
			checkObservers(t, stats)
		}
		if once := tableText(t, table); tableText(t, readTable(t, once)) != once {
			t.Errorf("writing and reading changes\n%s", once)
		}
	})
}
