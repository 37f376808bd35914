package generate

import "testing"

func TestWhiteSpaceIsTrimmedAsInJinja(t *testing.T) {
	for source, want := range map[string]string{
		"{{ x }} {% if x %}b{% endif %}":                       "a b",
		"{% if x %}{{ x }}\n{% endif %}b":                      "a\nb",
		"b {{ x }}{%- if x -%}{{ x }} c{% endif %}":            "b aa c",
		"  {% if x %}\n  b\n  {# it's #}\n  {% endif %}\nc\n":  "  b\nc",
		"b \r\n {{- '}} {%' -}} \n c }}":                       "b}} {%c }}",
		"{% macro m() %}[{{ x }}]{% endmacro %}{{ m() }}\n\n":  "[a]\n",
		"{% for i in [1, 2] %}{{ i }} {% endfor %}{{ x }}\n b": "1 2 a\n b",
	} {
		if got, err := render(source, map[string]any{"x": "a"}); got != want || err != nil {
			t.Errorf("%q gives %q, %v; want %q", source, got, err, want)
		}
	}
}
