//! Embeds the SDKs and project templates that `sinter provider new` writes.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Folders of `providers/sdk`.
const FOLDERS: [&str; 7] = ["c", "go", "python", "rust", "scaffolds", "typescript", "wit"];
const LEFT_OUT: [&str; 5] = ["target", "Cargo.lock", "node_modules", "__pycache__", ".mypy_cache"];

fn main() -> io::Result<()> {
    let variable = |name| PathBuf::from(env::var_os(name).expect("Cargo sets it"));
    let sdks = variable("CARGO_MANIFEST_DIR").join("../../providers/sdk");
    let mut table = String::new();
    for folder in FOLDERS {
        println!("cargo::rerun-if-changed={}", sdks.join(folder).display());
        list(&sdks.join(folder), folder, &mut table)?;
    }
    fs::write(variable("OUT_DIR").join("scaffold_files.rs"), format!("&[{table}]"))
}

fn list(path: &Path, name: &str, table: &mut String) -> io::Result<()> {
    if !path.is_dir() {
        return writeln!(table, "({name:?}, include_str!({path:?})),").map_err(io::Error::other);
    }
    let mut entries = path.read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    entries
        .iter()
        .filter(|entry| !LEFT_OUT.iter().any(|left_out| entry == left_out))
        .try_for_each(|entry| list(&path.join(entry), &format!("{name}/{}", entry.display()), table))
}
