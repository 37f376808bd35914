//go:build !unix

package files

import (
	"io/fs"
	"os"
)

// copyAccess gives f the other file's permissions.
func copyAccess(f *os.File, other fs.FileInfo) {
	_ = f.Chmod(other.Mode().Perm()) // some file systems have none
}
