package files

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path with what write produces. On an error, the earlier file is untouched.
func Write(ctx context.Context, path string, write func(io.Writer) error) error {
	var s Set
	defer s.Discard()
	if err := s.Add(ctx, path, write); err != nil {
		return err
	}
	return s.Commit(ctx)
}

// A Set holds files that belong together: none replaces its target until all are on disk. The zero Set is empty.
// Defer a call to Discard before adding to it.
type Set struct {
	staged []staged
	checks []func() error // must pass just before any file is moved
}

type staged struct{ temporary, target string }

// Add stages what write produces in a hidden file beside path. The writer is buffered, and fails once ctx is done.
// A file that is replaced keeps its owner and permissions, and a symbolic link keeps pointing at it. A device or pipe,
// which can't be replaced, is written at once. A read-only file is refused, and so is one in a download cache.
func (s *Set) Add(ctx context.Context, path string, write func(io.Writer) error) error {
	earlier, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = s.stage(ctx, path, nil, write)
	case err != nil:
	case earlier.IsDir():
		err = errors.New("it is a folder")
	case !earlier.Mode().IsRegular():
		err = writeDevice(ctx, path, write)
	default:
		if err := writable(path, earlier); err != nil {
			return err
		}
		err = s.stage(ctx, path, earlier, write)
	}
	return writeError(path, err)
}

// writeError names path in an error, if there is one, in place of a temporary name that means nothing to the user.
func writeError(path string, err error) error {
	if err == nil {
		return nil
	}
	if e, ok := err.(*fs.PathError); ok {
		err = e.Err
	}
	return fmt.Errorf("writing %s: %w", path, err)
}

// writable refuses a file that its owner has protected, which a rename would replace all the same.
func writable(path string, info fs.FileInfo) error {
	if info.Mode().Perm()&0o222 == 0 {
		return writeError(path, errors.New("it is read-only: make it writable, or choose another output"))
	}
	return nil
}

func writeDevice(ctx context.Context, path string, write func(io.Writer) error) error {
	device, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(fill(ctx, device, write), device.Close())
}

// stage writes the file that will go to path. It gets the owner and permissions of like, unless that is nil.
func (s *Set) stage(ctx context.Context, path string, like fs.FileInfo, write func(io.Writer) error) error {
	if _, cached := CacheStore(path); cached {
		return errors.New("it is a link into a download cache, whose files are shared: choose another output")
	}
	target, err := Resolve(path)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o666)
	if like != nil {
		mode = 0o600 // whoever opened it before its permissions were set could read it afterwards
	}
	temporary := filepath.Join(filepath.Dir(target), ".qcompile-"+rand.Text()+".tmp")
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	s.staged = append(s.staged, staged{temporary, target})
	if like != nil {
		copyAccess(f, like)
	}
	if err := fill(ctx, f, write); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	return f.Close()
}

// Commit moves the staged files into place in the order they were added, so add last the file that refers to the
// others. It must not follow a failed Add.
func (s *Set) Commit(ctx context.Context) error {
	for _, check := range s.checks {
		if err := check(); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	for ; len(s.staged) > 0; s.staged = s.staged[1:] {
		if err := os.Rename(s.staged[0].temporary, s.staged[0].target); err != nil {
			return writeError(s.staged[0].target, errors.Unwrap(err))
		}
	}
	s.checks = nil
	return nil
}

// Discard removes the files that are staged and not committed.
func (s *Set) Discard() {
	for _, file := range s.staged {
		_ = os.Remove(file.temporary)
	}
	*s = Set{}
}

func fill(ctx context.Context, f *os.File, write func(io.Writer) error) error {
	buffer := bufio.NewWriterSize(cancellable{ctx, f}, 1<<16)
	if err := write(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}

type cancellable struct {
	ctx context.Context
	w   io.Writer
}

func (c cancellable) Write(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.w.Write(p)
}
