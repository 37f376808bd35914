package seq2seq

import "testing"

func TestChangedWords(t *testing.T) {
	for _, c := range []struct {
		want, got      string
		words, changed int
	}{
		{"It doesn't, really.", " it doesn't really", 3, 0},
		{"It doesn't work", "It doesnnt work", 3, 1},
		{"a b c d", "b c x d e", 4, 3},
		{"one two", "no no no no no no", 2, 2},
		{"今日は晴れ ok", "今日は雨 ok", 6, 2},
		{"", "", 0, 0},
		{"", "thank you", 0, 1},
	} {
		if words, changed := ChangedWords(c.want, c.got); words != c.words || changed != c.changed {
			t.Errorf("%q to %q: %d of %d words changed, want %d of %d", c.want, c.got, changed, words, c.changed, c.words)
		}
	}
}
