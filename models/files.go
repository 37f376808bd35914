package models

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/qcompile/qcompile/internal/files"
	"github.com/qcompile/qcompile/models/internal/reader"
)

// disk opens files by the operating system's paths.
type disk struct{}

func (disk) Open(name string) (fs.File, error)     { return os.Open(name) }
func (disk) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

// openRegular opens a file whose size can be trusted. It looks before opening, since opening a pipe can block.
func openRegular(fsys fs.FS, name string) (fs.File, fs.FileInfo, error) {
	info, err := fs.Stat(fsys, name)
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("not a regular file")
	}
	if err != nil {
		return nil, nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	f, err := fsys.Open(name)
	return f, info, err
}

// folderOnDisk returns the files inside the folder of the model at path, links that stay inside included. If the model
// is a link into a download cache's store, links into that store are followed too.
func folderOnDisk(path string) *reader.Folder {
	dir, _ := filepath.Split(path)
	return &reader.Folder{Open: func(name string) (fs.File, fs.FileInfo, error) {
		if store, cached := files.CacheStore(path); cached {
			if other, _ := files.CacheStore(dir + name); other == store {
				return openStored(store, dir+name)
			}
		}
		return openInside(dir+".", name)
	}}
}

// openStored opens the file in a cache's store that a link leads to.
func openStored(store, link string) (fs.File, fs.FileInfo, error) {
	target, err := os.Readlink(link)
	if err != nil {
		return nil, nil, err
	}
	return openInside(store, filepath.Base(target))
}

// openInside opens a file by a path that must not lead out of dir.
func openInside(dir, name string) (fs.File, fs.FileInfo, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = root.Close() }()
	return openRegular(root.FS(), name)
}

// folderIn returns the files inside dir. It refuses every link, since fsys may follow one anywhere.
func folderIn(fsys fs.FS, dir string) *reader.Folder {
	return &reader.Folder{Open: func(name string) (fs.File, fs.FileInfo, error) {
		for part := name; part != "."; part = path.Dir(part) {
			if info, err := fs.Lstat(fsys, path.Join(dir, part)); err == nil && info.Mode()&fs.ModeSymlink != 0 {
				return nil, nil, errors.New("it is behind a symbolic link")
			}
		}
		return openRegular(fsys, path.Join(dir, name))
	}}
}
