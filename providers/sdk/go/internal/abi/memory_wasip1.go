package abi

import (
	"runtime"
	"unsafe"
)

// What passes between host and guest lives outside Go's heap, and is freed with the instance when the
// call ends. The host also allocates before the runtime has started, and at moments when a garbage
// collection must not run.
var free, end uintptr

const page = 64 << 10

//go:linkname sbrk runtime.sbrk
func sbrk(size uintptr) unsafe.Pointer

//go:nosplit
func Allocate(_ *runtime.Pinner, size, align uintptr) unsafe.Pointer {
	start := (free + align - 1) &^ (align - 1)
	if end == 0 || start+size > end {
		length := (size/page + 1) * page
		if start = uintptr(sbrk(length)); start == 0 {
			panic("out of memory")
		}
		end = start + length
	}
	free = start + size
	return unsafe.Pointer(start)
}

// Unpin has nothing to do, as nothing that Allocate gives is pinned.
func Unpin() {}

//go:wasmexport cabi_realloc
func reallocate(old unsafe.Pointer, oldSize, align, size uintptr) unsafe.Pointer {
	moved := Allocate(nil, size, align)
	if old != nil {
		copy(unsafe.Slice((*byte)(moved), size), unsafe.Slice((*byte)(old), oldSize))
	}
	return moved
}
