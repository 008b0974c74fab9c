//! Embeds the built-in providers with their digests, so that no start of the binary hashes them.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs, io};

use sha2::{Digest, Sha256};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("../../providers/dist");
    println!("cargo::rerun-if-changed={}", folder.display());

    let entries = fs::read_dir(&folder).into_iter().flatten();
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "wasm"));
    paths.sort();

    let mut table = String::from("&[");
    for path in paths {
        let name = path.file_stem().unwrap_or_default();
        let digest: [u8; 32] = Sha256::digest(fs::read(&path)?).into();
        write!(
            table,
            "Builtin {{ name: {name:?}, build: Build({digest:?}), bytes: include_bytes!({path:?}) }},"
        )?;
    }
    table.push(']');
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("builtins.rs"), table)?)
}
