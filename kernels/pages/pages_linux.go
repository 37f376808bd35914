package pages

import "syscall"

// makeHuge asks for huge pages under memory, which holds zeros. If the heap has used it before, its small pages must be
// given back first. A refusal costs only speed.
func makeHuge(memory []byte) {
	if syscall.Madvise(memory, syscall.MADV_HUGEPAGE) == nil {
		_ = syscall.Madvise(memory, syscall.MADV_DONTNEED)
	}
}
