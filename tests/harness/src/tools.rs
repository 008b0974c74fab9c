//! Finds the toolchains and servers that some tests need.

use std::env;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the harness is in tests/harness")
}

/// A value for `PATH`: the present one, then each `$SINTER_TOOLS/*/bin`.
pub fn tool_path() -> OsString {
    let installed = env::var_os("SINTER_TOOLS")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache/sinter/tools")));
    let mut folders: Vec<_> = installed
        .and_then(|folder| folder.read_dir().ok())
        .into_iter()
        .flatten()
        .filter_map(|entry| Some(entry.ok()?.path().join("bin")))
        .collect();
    folders.sort();
    let path = env::var_os("PATH").unwrap_or_default();
    env::join_paths(env::split_paths(&path).chain(folders)).expect("no folder's name holds a separator")
}

/// Finds a program on [`tool_path`]. If it is missing, the test is skipped as [`skip`] describes.
///
/// ```ignore
/// let Some(psql) = require("psql") else { return };
/// ```
#[track_caller]
pub fn require(program: &str) -> Option<PathBuf> {
    let found = env::split_paths(&tool_path()).map(|folder| folder.join(program)).find(|path| path.is_file());
    if found.is_none() {
        skip(&format!("`{program}` is not installed"));
    }
    found
}

/// Says why the calling test is about to return early. With `CI` set, fails it.
#[track_caller]
pub fn skip(reason: &str) {
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    assert!(env::var_os("CI").is_none(), "{test} cannot run: {reason}; see .ci/install");
    // `eprintln!` would be captured, and never shown for a test that passes.
    let _ = writeln!(std::io::stderr(), "skipped {test}: {reason}");
}
