//go:build unix

package files

import (
	"io/fs"
	"os"
	"syscall"
)

// copyAccess lets those use f who may use the other file, as far as the system allows, and no one else.
func copyAccess(f *os.File, other fs.FileInfo) {
	mode, owner := other.Mode().Perm(), other.Sys().(*syscall.Stat_t)
	if f.Chown(-1, int(owner.Gid)) != nil {
		mode &= 0o707 | mode<<3&0o070 // f stays in another group, which gets no more than everyone
	}
	_ = f.Chmod(mode)               // some file systems have no permissions
	_ = f.Chown(int(owner.Uid), -1) // only the superuser can give a file away
}
