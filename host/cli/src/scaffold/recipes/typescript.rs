//! How a TypeScript project becomes a component.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::error::Error;
use crate::scaffold::files::{self, SDK};
use crate::scaffold::tool::Tool;
use crate::terminal;

const GET_NODE: &str = "install Node.js 20 or later with npm, from nodejs.org or as conda-forge's `nodejs`";
const PACKAGE: &str = "sinter-sdk";
const BUNDLE: &str = "build/provider.js";

/// Whether the project keeps the SDK within itself, and does not get it as any other package.
pub fn carries_sdk(project: &Path) -> bool {
    !packages(project).unwrap_or_default().iter().any(|name| name == PACKAGE)
}

pub fn build(project: &Path, output: &Path) -> Result<Vec<u8>, Error> {
    Tool::new(project, "node", GET_NODE).line("--version").probe("node does not run")?;
    // A package.json that cannot be read counts too, so that npm says what is wrong with it.
    let is_installed = |name: &String| project.join("node_modules").join(name).exists();
    if !packages(project).is_some_and(|names| names.iter().all(is_installed)) {
        terminal::note("Installing the packages of package.json in node_modules");
        let install = "install --include=dev --no-audit --no-fund --loglevel=error";
        Tool::new(project, "npm", GET_NODE).line(install).run()?;
    }
    let sdk = if carries_sdk(project) { format!("./{SDK}") } else { format!("./node_modules/{PACKAGE}") };
    // The SDK of release 0.1.0 shares Python's world.
    let world =
        if project.join(&sdk).join("wit/typescript.wit").exists() { "typescript" } else { "scripted" };

    let tool =
        |name| Tool::new(project, project.join("node_modules/.bin").join(name), "add it to package.json");
    tool("tsc").run()?;
    tool("esbuild")
        .line(&format!("{sdk}/component/main --bundle --format=esm --target=es2022 --minify-whitespace"))
        .line("--external:wasi:* --external:sinter:* --alias:sinter-provider=./provider.ts")
        .line(&format!("--alias:{PACKAGE}={sdk}/index --alias:node:fs={sdk}/component/fs"))
        .line(&format!("--sourcemap=external --sources-content=false --outfile={BUNDLE} --log-level=warning"))
        .run()?;
    append_source_map(&project.join(BUNDLE))?;
    tool("jco")
        .line(&format!("componentize {BUNDLE} --wit {sdk}/wit -n {world} --disable fetch-event -o"))
        .args([output])
        // The path of its temporary folder stays in the component, so it must not be one of the author's own.
        .env("TMPDIR", "/tmp")
        .run()?;
    files::read(output)
}

/// Lets the SDK give a stack trace the author's files and lines. Their paths start in the project or at a package.
fn append_source_map(bundle: &Path) -> Result<(), Error> {
    let map: Value = serde_json::from_slice(&files::read(&bundle.with_added_extension("map"))?)
        .map_err(|error| Error::failed(format!("esbuild wrote no source map: {error}")))?;
    let sources = map["sources"].as_array().into_iter().flatten().map(|source| {
        let path = source.as_str().unwrap_or_default();
        path.rfind("node_modules/").map_or(path.trim_start_matches("../"), |start| &path[start..])
    });
    let map = json!({"sources": sources.collect::<Vec<_>>(), "mappings": map["mappings"]});
    let mut script = files::read(bundle)?;
    script.extend(format!("\nglobalThis.sinterSourceMap = {map};\n").bytes());
    files::write(bundle, &script)
}

/// The names that package.json depends on, if it can be read.
fn packages(project: &Path) -> Option<Vec<String>> {
    let text = fs::read_to_string(project.join("package.json")).ok()?;
    let manifest: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    let sections = ["dependencies", "devDependencies"].iter().filter_map(|name| manifest[name].as_object());
    Some(sections.flat_map(|section| section.keys().cloned()).collect())
}
