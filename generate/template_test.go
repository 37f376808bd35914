package generate

import (
	"strings"
	"testing"
)

func TestWhiteSpaceIsTrimmedAsInJinja(t *testing.T) {
	for source, want := range map[string]string{
		"{{ x }} {% if x %}b{% endif %}":                       "a b",
		"{% if x %}{{ x }}\n{% endif %}b":                      "a\nb",
		"b {{ x }}{%- if x -%}{{ x }} c{% endif %}":            "b aa c",
		"  {% if x %}\n  b\n  {# it's #}\n  {% endif %}\nc\n":  "  b\nc",
		"b \r\n {{- '}} {%' -}} \n c }}":                       "b}} {%c }}",
		"{{ range(2) + range(5, 1, -2) + range(3, 3) }}":       "[0, 1, 5, 3]",
		"{% macro m() %}[{{ x }}]{% endmacro %}{{ m() }}\n\n":  "[a]\n",
		"{% for i in [1, 2] %}{{ i }} {% endfor %}{{ x }}\n b": "1 2 a\n b",
	} {
		if got, err := render(source, map[string]any{"x": "a"}); got != want || err != nil {
			t.Errorf("%q gives %q, %v; want %q", source, got, err, want)
		}
	}
}

func TestATemplateThatRunsAwayIsStopped(t *testing.T) {
	for source, want := range map[string]string{
		"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}":                                    "calls of macros",
		"{% set r = range(9999) %}{% for i in r %}{%- for j in r %}{% endfor %}{% endfor %}": "turns of loops",
		"{{ range(1000000000000) }}":                                                         "a range has over",
	} {
		if _, err := render(source, map[string]any{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", source, err, want)
		}
	}
}
