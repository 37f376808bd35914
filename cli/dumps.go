package cli

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/qcompile/qcompile/graph"
	"github.com/qcompile/qcompile/internal/files"
	"github.com/qcompile/qcompile/internal/printable"
)

// dumps are the files that --dump-passes writes, numbered through all the pipelines of one command.
type dumps struct {
	dir     string
	written []string
}

var dumpName = regexp.MustCompile(`^\d{3,}-.*\.txt$`)

var dumpKind = files.Kind{
	Name: "an unedited dump of qcompile's", Remedy: "choose another folder for --dump-passes",
	Recognize: func(contents *io.SectionReader) bool {
		file, err := io.ReadAll(contents)
		_, text, _ := strings.Cut(string(file), "\n")
		return err == nil && string(file) == signed(text)
	},
}

// signed puts a comment before a graph's text, by which the dump is known until someone edits it.
func signed(text string) string {
	return fmt.Sprintf("# qcompile dump %08x\n%s", crc32.ChecksumIEEE([]byte(text)), text)
}

// check refuses a folder in which a dump might replace another file. Which passes will run is not known yet.
func (d *dumps) check() error {
	if d.dir == "" {
		return nil
	}
	entries, err := os.ReadDir(d.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("--dump-passes: %w", err)
	}
	for _, entry := range entries {
		if !dumpName.MatchString(entry.Name()) {
			continue
		}
		if err := dumpKind.Check(filepath.Join(d.dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// write writes a dump at once, so that it is there if a later pass fails.
func (d *dumps) write(ctx context.Context, pass string, g *graph.Graph) error {
	if err := os.MkdirAll(d.dir, 0o777); err != nil {
		return err
	}
	path := filepath.Join(d.dir, fmt.Sprintf("%03d-%s.txt", len(d.written)+1, url.PathEscape(pass)))
	text := signed(printable.Text(g.String()))
	if err := dumpKind.Write(ctx, path, files.Pieces([][]byte{[]byte(text)})); err != nil {
		return err
	}
	d.written = append(d.written, path)
	return nil
}

// report names the dumps, whether or not the command then failed.
func (d *dumps) report(w io.Writer) {
	if n := len(d.written); n > 0 {
		line := fmt.Sprintf("Wrote %s, from %s to %s", count(n, "dump"), d.written[0], d.written[n-1])
		_, _ = fmt.Fprintln(w, printable.Text(line))
	}
}
