package files

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func text(s string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return err
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	got := map[string]string{}
	for _, e := range entries {
		data, err := os.ReadFile(filepath.Join(dir, e.Name()))
		must(t, err)
		got[e.Name()] = string(data)
	}
	if !maps.Equal(got, want) {
		t.Errorf("folder holds %v, want %v", got, want)
	}
}

func TestFailureKeepsTheEarlierFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a")
	must(t, Write(t.Context(), path, text("old")))

	full := errors.New("disk full")
	err := Write(t.Context(), path, func(w io.Writer) error { return errors.Join(text("new")(w), full) })
	if !errors.Is(err, full) {
		t.Errorf("got %v, want %v", err, full)
	}
	ctx, cancel := context.WithCancel(t.Context())
	err = Write(ctx, path, func(w io.Writer) error { cancel(); return text("new")(w) })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want cancellation", err)
	}
	expect(t, dir, map[string]string{"a": "old"})
}

func TestSetIsAllOrNothing(t *testing.T) {
	dir := t.TempDir()
	var s Set
	must(t, s.Add(t.Context(), filepath.Join(dir, "a"), text("1")))
	err := s.Add(t.Context(), filepath.Join(dir, "missing", "b"), text("2"))
	if !errors.Is(err, os.ErrNotExist) || strings.Contains(err.Error(), ".tmp") {
		t.Errorf("got %v, want an error about the target's folder", err)
	}
	s.Discard()
	expect(t, dir, nil)

	must(t, s.Add(t.Context(), filepath.Join(dir, "a"), text("1")))
	must(t, s.Add(t.Context(), filepath.Join(dir, "b"), text("2")))
	must(t, s.Commit(t.Context()))
	s.Discard()
	expect(t, dir, map[string]string{"a": "1", "b": "2"})

	if err := Write(t.Context(), dir, text("3")); err == nil {
		t.Error("a folder was replaced")
	}
}

func TestLinksAndPermissionsSurvive(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs symbolic links and Unix permissions")
	}
	dir := t.TempDir()
	file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	must(t, os.WriteFile(file, nil, 0o600))
	must(t, os.Symlink("file", link))
	must(t, Write(t.Context(), link, text("new")))
	expect(t, dir, map[string]string{"file": "new", "link": "new"})
	info, err := os.Stat(file)
	must(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("permissions became %v", info.Mode())
	}
}
