//go:build unix

package guard

import (
	"testing"

	"golang.org/x/sys/unix"
)

// fenced returns room bytes between two inaccessible pages, which the slice includes.
func fenced(t testing.TB, room, page int) []byte {
	t.Helper()
	memory, err := unix.Mmap(-1, 0, room+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := unix.Munmap(memory); err != nil {
			t.Error(err)
		}
	})
	if err := unix.Mprotect(memory[page:page+room], unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	return memory
}
