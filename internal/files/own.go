package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// A Kind is a kind of file whose name the program chooses, and which may therefore replace only its own kind.
type Kind struct {
	// Name completes "it is not ...", as in "a result of qcompile run".
	Name string
	// Recognize reports whether the contents of a file are of this kind.
	Recognize func(contents *io.SectionReader) bool
	// Remedy completes "move it away, or ...".
	Remedy string
}

// Check returns an error if something other than a file of this kind is at path. A link is never of the kind.
func (k Kind) Check(path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || !contentsMatch(path, k.Recognize) {
		return fmt.Errorf("%s would be replaced, and is not %s: move it away, or %s", path, k.Name, k.Remedy)
	}
	return writable(path, info)
}

// Write is like the function [Write], for a file of this kind.
func (k Kind) Write(ctx context.Context, path string, write func(io.Writer) error) error {
	var s Set
	defer s.Discard()
	if err := s.AddOwn(ctx, k, path, write); err != nil {
		return err
	}
	return s.Commit(ctx)
}

// AddOwn is like [Set.Add], for a file of the given kind. Commit checks path again, since much time may have passed.
func (s *Set) AddOwn(ctx context.Context, kind Kind, path string, write func(io.Writer) error) error {
	if err := kind.Check(path); err != nil {
		return err
	}
	s.checks = append(s.checks, func() error { return kind.Check(path) })
	return s.Add(ctx, path, write)
}

// contentsMatch reports whether the regular file at path can be read, and passes the test.
func contentsMatch(path string, test func(*io.SectionReader) bool) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	return err == nil && test(io.NewSectionReader(f, 0, info.Size()))
}
