package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// maxLinks is the longest chain of symbolic links that is followed.
const maxLinks = 255

// Resolve returns the absolute path, free of links, that writing to path reaches. Only its folder has to exist.
func Resolve(path string) (string, error) {
	for range maxLinks {
		folder, name := filepath.Split(path) // Dir would cancel a link against a ".." that follows it
		folder, err := realFolder(folder)
		if err != nil {
			return "", err
		}
		path = filepath.Join(folder, name)
		if info, err := os.Lstat(path); err != nil || info.Mode()&fs.ModeSymlink == 0 {
			return path, nil
		}
		if path, err = os.Readlink(path); err != nil {
			return "", err
		}
		if !filepath.IsAbs(path) {
			path = folder + string(filepath.Separator) + path
		}
	}
	return "", errors.New("too many links")
}

// realFolder resolves a folder as [filepath.Split] returns it.
func realFolder(folder string) (string, error) {
	folder, err := filepath.EvalSymlinks(folder + ".")
	if err != nil || filepath.IsAbs(folder) {
		return folder, err
	}
	working, err := os.Getwd()
	if err != nil {
		return "", err
	}
	working, err = filepath.EvalSymlinks(working)
	return filepath.Join(working, folder), err
}

// CacheStore returns the store of the download cache that path is a link into, if it is one. Hugging Face's cache keeps
// each file once, as REPOSITORY/blobs/HASH, and links to it from under REPOSITORY/snapshots for each revision.
func CacheStore(path string) (store string, ok bool) {
	folder, name := filepath.Split(path)
	folder, err := realFolder(folder)
	if err != nil {
		return "", false
	}
	target, err := os.Readlink(filepath.Join(folder, name))
	if err != nil {
		return "", false
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(folder, target)
	}
	store, err = filepath.EvalSymlinks(filepath.Dir(target))
	if err != nil || filepath.Base(store) != "blobs" {
		return "", false
	}
	inside, err := filepath.Rel(filepath.Dir(store), folder)
	if err != nil || !strings.HasPrefix(filepath.ToSlash(inside), "snapshots/") {
		return "", false
	}
	return store, true
}
