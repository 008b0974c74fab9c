//! How a project in each language becomes a component.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::component::{self, World};
use super::files::{self, SDK, WIT};
use super::language::Language;
use super::tool::Tool;
use crate::error::Error;
use crate::terminal;

const GET_RUST: &str = "install Rust with rustup, then run `rustup target add wasm32-unknown-unknown`; or put \
                        conda-forge's `rust` and `rust-std-wasm32-unknown-unknown` first on PATH";
const GET_PYTHON: &str = "install Python 3.10 or later with venv, as with `apt install python3-venv`";
const GET_NODE: &str = "install Node.js 20 or later with npm, from nodejs.org or as conda-forge's `nodejs`";
const GET_GO: &str = "install Go 1.25 or later, from go.dev or as conda-forge's `go-nocgo`";
const GET_CLANG: &str = "install clang with lld and wasi-libc, as with \
                         `apt install clang lld wasi-libc libclang-rt-dev-wasm32`";

pub fn build(project: &Path, language: Language) -> Result<Vec<u8>, Error> {
    let scratch =
        tempfile::tempdir().map_err(|error| Error::failed(format!("no temporary folder: {error}")))?;
    let output = scratch.path().join("provider.wasm");
    match language {
        Language::Rust => rust(project),
        Language::Python => python(project, &output),
        Language::Typescript => typescript(project, &output),
        Language::Go => go(project, &output),
        Language::C => c(project, &output),
    }
}

fn rust(project: &Path) -> Result<Vec<u8>, Error> {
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

fn python(project: &Path, output: &Path) -> Result<Vec<u8>, Error> {
    let environment = project.join(".venv");
    let python = environment.join("bin/python");
    if !environment.join("bin/pip").is_file() {
        terminal::note("Installing componentize-py in .venv");
        let venv = Tool::new(project, "python3", GET_PYTHON).line("-m venv .venv");
        venv.probe("python3 cannot make a virtual environment")?;
    }
    Tool::new(project, &python, "delete .venv and build again")
        .line("-m pip install --quiet --disable-pip-version-check -r requirements.txt")
        .run()?;
    Tool::new(project, environment.join("bin/componentize-py"), "add it to requirements.txt")
        .line(&format!("--quiet -d {WIT} -w scripted componentize -p . -p {SDK} sinter_component -o"))
        .args([output])
        .env("VIRTUAL_ENV", &environment)
        .env("RUST_BACKTRACE", "0")
        .run()?;
    files::read(output)
}

fn typescript(project: &Path, output: &Path) -> Result<Vec<u8>, Error> {
    Tool::new(project, "node", GET_NODE).line("--version").probe("node does not run")?;
    if lacks_packages(project) {
        terminal::note("Installing the packages of package.json in node_modules");
        let install = "install --include=dev --no-audit --no-fund --loglevel=error";
        Tool::new(project, "npm", GET_NODE).line(install).run()?;
    }
    let tool =
        |name| Tool::new(project, project.join("node_modules/.bin").join(name), "add it to package.json");
    tool("tsc").run()?;
    tool("esbuild")
        .line(&format!("{SDK}/component/main.ts --bundle --format=esm --target=es2022 --external:wasi:*"))
        .line("--alias:sinter-provider=./provider.ts --outfile=build/provider.js --log-level=warning")
        .run()?;
    tool("jco")
        .line(&format!("componentize build/provider.js --wit {WIT} -n scripted --disable fetch-event -o"))
        .args([output])
        .run()?;
    files::read(output)
}

/// A package.json that cannot be read counts too, so that npm says what is wrong with it.
fn lacks_packages(project: &Path) -> bool {
    let manifest = fs::read(project.join("package.json")).ok();
    manifest.and_then(|text| serde_json::from_slice::<Value>(&text).ok()).is_none_or(|manifest| {
        ["dependencies", "devDependencies"]
            .iter()
            .filter_map(|section| manifest[section].as_object())
            .flatten()
            .any(|(name, _)| !project.join("node_modules").join(name).exists())
    })
}

fn go(project: &Path, output: &Path) -> Result<Vec<u8>, Error> {
    let world = World::load(project)?;
    world.write_go_bindings(&project.join(SDK).join("internal"))?;
    Tool::new(project, "go", GET_GO)
        .line("build -buildmode=c-shared -trimpath -buildvcs=false")
        .args(["-ldflags=-s -w -checklinkname=0", "-o"])
        .args([output])
        .env("GOOS", "wasip1")
        .env("GOARCH", "wasm")
        .run()?;
    world.wrap(files::read(output)?)
}

fn c(project: &Path, output: &Path) -> Result<Vec<u8>, Error> {
    let clang = || {
        let tool = Tool::new(project, "clang", GET_CLANG);
        tool.line("--target=wasm32-wasi -mexec-model=reactor -Os -D_GNU_SOURCE -o").args([output])
    };
    clang().line("-include stdlib.h -x c -").probe("clang cannot build for WASI")?;
    let world = World::load(project)?;
    world.write_c_bindings(&project.join("build"))?;
    let sources = [".", SDK, "build"].into_iter().flat_map(|folder| c_sources(project, folder));
    // The stack comes first in memory, so that overflowing it traps and overwrites nothing.
    clang().line("-Wall -Ibuild -Wl,--strip-all,--stack-first,-z,stack-size=1048576").args(sources).run()?;
    world.wrap(files::read(output)?)
}

fn c_sources(project: &Path, folder: &str) -> Vec<PathBuf> {
    let entries = project.join(folder).read_dir().into_iter().flatten().flatten();
    let mut sources: Vec<_> = entries
        .map(|entry| Path::new(folder).join(entry.file_name()))
        .filter(|path| path.extension().is_some_and(|extension| extension == "c"))
        .collect();
    sources.sort();
    sources
}
