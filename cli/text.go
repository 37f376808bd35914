package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/qcompile/qcompile/calib"
	"github.com/qcompile/qcompile/internal/textfile"
)

// textFlags say where text is, for the commands that take no other samples.
type textFlags struct {
	path    string
	columns []string
}

func (t *textFlags) register(command *cobra.Command) {
	under(sampleFlags, command.Flags(), func(flags *pflag.FlagSet) {
		flags.StringVar(&t.path, "data", "", "read text from `FILE`: lines, or a .csv, .tsv or .jsonl table")
		registerColumns(flags, &t.columns)
	})
	require(command, "data")
}

func registerColumns(flags *pflag.FlagSet, columns *[]string) {
	flags.StringSliceVar(columns, "column", nil, "take text from the column with this `NAME` or number; two make pairs")
}

// columnAdvice follows an error that wraps [calib.ErrColumns].
const columnAdvice = "give --column NAME or --column NUMBER, or two of them for pairs"

func (t *textFlags) read() (*textfile.File, error) {
	if t.path == "" {
		return nil, usagef("--data can't be empty")
	}
	data, err := os.ReadFile(t.path)
	if err != nil {
		return nil, err
	}
	file, err := textfile.Parse(t.path, data, t.columns)
	return file, blame(t.path, err)
}

// blameLine names the line of a record in an error about it.
func (t *textFlags) blameLine(r textfile.Record, err error) error {
	return fmt.Errorf("%s:%d: %w", t.path, r.Line, err)
}

// printText says how text became samples, if it did.
func printText(p *page, s *calib.TextSummary) {
	if s == nil {
		return
	}
	var source string
	switch len(s.Columns) {
	case 0:
		source = count(s.Texts, "line")
	case 1:
		source = count(s.Texts, "row") + " of column " + s.Columns[0]
	default:
		source = count(s.Texts, "pair") + " from columns " + strings.Join(s.Columns, " and ")
	}
	if s.MaxTokens > 0 {
		source += fmt.Sprintf(", %d truncated to %d tokens", s.Truncated, s.MaxTokens)
	}
	p.line("Text\t%s", source)
}
