//! Converges infrastructure to a declared state through sandboxed WebAssembly providers.
fn main() {}
