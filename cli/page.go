package cli

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"text/tabwriter"

	"github.com/qcompile/qcompile/internal/files"
	"github.com/qcompile/qcompile/internal/printable"
)

// A page is the text of a result. Whatever is formatted into it stays text: see [printable.Text].
type page struct{ table *tabwriter.Writer }

// line adds a line. Tabs in the format separate columns, which adjacent lines share.
func (p *page) line(format string, args ...any) {
	for i, arg := range args {
		switch arg.(type) {
		case string, []string, error, fmt.Stringer:
			args[i] = strings.ReplaceAll(printable.Text(fmt.Sprint(arg)), "\n", `\n`)
		}
	}
	_, _ = fmt.Fprintf(p.table, format+"\n", args...) // into a buffer
}

func (a *app) print(r result) error {
	if a.json {
		return files.WriteJSON(a.stdout, r)
	}
	var text bytes.Buffer
	p := &page{tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)}
	r.print(p)
	_ = p.table.Flush() // into a buffer
	_, err := text.WriteTo(a.stdout)
	return err
}

// size formats a number of bytes.
func size(bytes int64) string {
	if bytes < 1e6 {
		return fmt.Sprintf("%.1f kB", float64(bytes)/1e3)
	}
	return fmt.Sprintf("%.2f MB", float64(bytes)/1e6)
}

// count formats a number of things.
func count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// positive formats a figure, or leaves its cell empty if it does not apply.
func positive(format string, v float64) string {
	if !(v > 0) || math.IsInf(v, 0) {
		return ""
	}
	return fmt.Sprintf(format, v)
}

// shortOp returns an operator's name for a table.
func shortOp(name string) string { return strings.TrimPrefix(name, "qcompile.") }
