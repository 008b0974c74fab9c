//! How a Rust project becomes a component.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::Error;
use crate::scaffold::tool::Tool;
use crate::scaffold::{component, files};

const GET_RUST: &str = "install Rust with rustup, then run `rustup target add wasm32-unknown-unknown`; or put \
                        conda-forge's `rust` and `rust-std-wasm32-unknown-unknown` first on PATH";

pub fn build(project: &Path) -> Result<Vec<u8>, Error> {
    let tool = |program| Tool::new(project, program, GET_RUST);
    let library = tool("rustc").line("--print target-libdir --target wasm32-unknown-unknown").output()?;
    if !Path::new(library.trim_end()).is_dir() {
        return Err(Error::rejected(format!("Rust has no standard library for WebAssembly; {GET_RUST}")));
    }
    let messages = tool("cargo")
        .line("build --release --target wasm32-unknown-unknown --message-format json-render-diagnostics")
        .output()?;
    let manifest = project.join("Cargo.toml");
    let module = messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|message| message["manifest_path"].as_str().is_some_and(|path| manifest == Path::new(path)))
        .filter_map(|message| message["filenames"].as_array().cloned())
        .flatten()
        .find_map(|name| name.as_str().filter(|name| name.ends_with(".wasm")).map(PathBuf::from))
        .ok_or_else(|| Error::rejected("Cargo.toml must have `crate-type = [\"cdylib\"]` under `[lib]`"))?;
    component::wrap(&files::read(&module)?)
}
