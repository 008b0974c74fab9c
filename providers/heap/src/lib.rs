//! The allocator of the built-in providers.
//!
//! It starts in the heap that `build.sh` has the linker set aside, so a usual call never grows its memory. The standard
//! library's always does, and each instance then costs the host two changes of page protection, which stall all cores.

#[cfg(target_arch = "wasm32")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;
