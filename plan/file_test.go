package plan

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func TestPlanSurvivesEditors(t *testing.T) {
	want := &Plan{Model: "abc", Nodes: []Decision{
		{Node: "stem <1>", Op: "Conv", Group: 4},
		{Node: "tête", Precision: Weights, Reason: "asked"},
	}}
	var file bytes.Buffer
	if err := want.Write(&file); err != nil {
		t.Fatal(err)
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(file.String())
	for name, text := range map[string]string{
		"as written":  file.String(),
		"Notepad":     "\ufeff" + strings.ReplaceAll(file.String(), "\n", "\r\n"),
		"PowerShell":  wide,
		"letter case": strings.Replace(file.String(), `"weights"`, `" Weights"`, 1),
	} {
		got, err := Read(strings.NewReader(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestBadPlansNameTheirFault(t *testing.T) {
	const head = `{"format": "qcompile plan", "version": 1, "nodes": [`
	for text, want := range map[string]string{
		``:                             "not a valid qcompile plan",
		`{"format": "qcompile table"}`: "not a qcompile plan",
		`{"format": "qcompile plan", "version": 3, "new": 1}`:       "version 3",
		head + `{"node": "a", "precision": "int4"}]}`:               `"int4" is not a precision`,
		head + `{"node": "a", "group": 4}]}`:                        `"a" has no precision`,
		head + `{"node": "a", "precison": "float"}]}`:               `"precison"`,
		head + `{"node": "a", "precision": "static", "group": 3}]}`: "group 3",

		head + `{"node": "a", "precision": "float"}, {"node": "a", "precision": "static"}]}`: "twice",

		head + `]} {}`: "line 1: invalid character '{' after",
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestOnlyAPlanWithBlocksNeedsVersionTwo(t *testing.T) {
	for precision, want := range map[Precision]string{Dynamic: "1", Blocks4: "2", Blocks8: "2"} {
		var text strings.Builder
		if err := (&Plan{Nodes: []Decision{{Node: "a", Precision: precision}}}).Write(&text); err != nil {
			t.Fatal(err)
		}
		p, err := Read(strings.NewReader(text.String()))
		if err != nil || !p.Has(precision) || !strings.Contains(text.String(), `"version": `+want) {
			t.Errorf("want version %s, got %s: %v", want, &text, err)
		}
	}
}
