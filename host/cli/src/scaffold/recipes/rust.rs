//! How a Rust project becomes a component.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value;

use crate::error::Error;
use crate::scaffold::tool::Tool;
use crate::scaffold::{component, files};

const GET_RUST: &str = "install Rust with rustup, then run `rustup target add wasm32-unknown-unknown`; or put \
                        conda-forge's `rust` and `rust-std-wasm32-unknown-unknown` first on PATH";

const DEFAULT_TARGET: &str = "wasm32-unknown-unknown";
/// On this one `std` has files, sockets and a clock. A project chooses it as `build.target` in Cargo's config.
const WASI_TARGET: &str = "wasm32-wasip2";
const COMPONENT_HEADER: &[u8] = b"\0asm\x0d\0\x01\0";

pub fn carries_sdk(project: &Path) -> bool {
    let manifest = read_toml(&project.join("Cargo.toml"));
    manifest.is_some_and(|manifest| manifest["dependencies"]["sinter-sdk"]["path"] == files::SDK)
}

pub fn build(project: &Path) -> Result<Vec<u8>, Error> {
    let tool = |program| Tool::new(project, program, GET_RUST);
    let configs = configs(project);
    let chosen = configs.iter().rev().find_map(|config| config["build"]["target"].as_str());
    let target = if chosen == Some(WASI_TARGET) { WASI_TARGET } else { DEFAULT_TARGET };
    let library = tool("rustc").line("--print target-libdir --target").args([target]).output()?;
    if !Path::new(library.trim_end()).is_dir() {
        return Err(Error::rejected(format!(
            "Rust has no standard library for {target}; {}",
            GET_RUST.replacen(DEFAULT_TARGET, target, 1)
        )));
    }
    let sysroot = tool("rustc").line("--print sysroot").output()?;
    let metadata =
        tool("cargo").line("metadata --format-version 1 --filter-platform").args([target]).output()?;
    let metadata = serde_json::from_str(&metadata).unwrap_or_default();
    let messages = with_flags(
        tool("cargo"),
        general_flags(&configs, target),
        remappings(project, sysroot.trim_end(), &metadata),
    )
    .line("build --release --message-format json-render-diagnostics --target")
    .args([target])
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
    let built = files::read(&module)?;
    if built.starts_with(COMPONENT_HEADER) { Ok(built) } else { component::wrap(&built) }
}

/// Flags that give every folder of sources a name that says nothing of this machine. Panic messages and debug
/// information hold those paths.
fn remappings(project: &Path, sysroot: &str, metadata: &Value) -> Vec<String> {
    let mut names = BTreeSet::from([(Path::new(sysroot), "/rust".to_owned()), (project, ".".into())]);
    for (key, name) in [("workspace_root", "."), ("target_directory", "/target")] {
        names.extend(metadata[key].as_str().map(|folder| (Path::new(folder), name.into())));
    }
    for package in metadata["packages"].as_array().into_iter().flatten() {
        let text = |key| package[key].as_str().unwrap_or_default();
        let Some(folder) = Path::new(text("manifest_path")).parent() else { continue };
        // All crates of a registry share one flag, so that adding one does not rebuild the others.
        if ["registry+", "sparse+"].iter().any(|kind| text("source").starts_with(kind)) {
            names.extend(folder.parent().map(|registry| (registry, "/crates".into())));
        } else if !folder.starts_with(project) {
            names.insert((folder, format!("/crates/{}", text("name"))));
        }
    }
    // The last flag that fits a path counts, and a folder sorts before those within it.
    names.iter().map(|(folder, name)| format!("--remap-path-prefix={}={name}", folder.display())).collect()
}

/// Cargo takes its flags from the first place that has any, so these are added to the author's own there.
fn with_flags(cargo: Tool, general: Vec<String>, added: Vec<String>) -> Tool {
    let encoded =
        env::var("CARGO_ENCODED_RUSTFLAGS").map(|flags| flags.split('\x1f').map(String::from).collect());
    if let Ok(own) = encoded.or_else(|_| env::var("RUSTFLAGS").map(|flags| words(&flags))) {
        let flags: Vec<_> = own.into_iter().filter(|flag| !flag.is_empty()).chain(added).collect();
        return cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    }
    // Flags for a target join those of other such tables, and take the place of `build.rustflags`.
    let flags = toml::Value::from([general, added].concat());
    cargo.args(["--config", &format!("target.'cfg(all())'.rustflags={flags}")])
}

/// Cargo's config files, the nearest last.
fn configs(project: &Path) -> Vec<Value> {
    let home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
    let mut folders: Vec<_> = project.ancestors().map(|folder| folder.join(".cargo")).collect();
    folders.extend(home.filter(|home| !folders.contains(home)));
    let read = |folder: &PathBuf| {
        read_toml(&folder.join("config")).or_else(|| read_toml(&folder.join("config.toml")))
    };
    folders.iter().rev().filter_map(read).collect()
}

/// The `build.rustflags` of Cargo's config, unless it has flags for the target.
fn general_flags(configs: &[Value], target: &str) -> Vec<String> {
    if configs.iter().any(|config| !config["target"][target]["rustflags"].is_null()) {
        return Vec::new();
    }
    let flags = configs.iter().flat_map(|config| match &config["build"]["rustflags"] {
        Value::String(line) => words(line),
        list => serde_json::from_value(list.clone()).unwrap_or_default(),
    });
    flags.chain(words(&env::var("CARGO_BUILD_RUSTFLAGS").unwrap_or_default())).collect()
}

fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(String::from).collect()
}

/// Cargo itself says what is wrong with a file that cannot be read.
fn read_toml(path: &Path) -> Option<Value> {
    serde_json::to_value(fs::read_to_string(path).ok()?.parse::<toml::Table>().ok()?).ok()
}
