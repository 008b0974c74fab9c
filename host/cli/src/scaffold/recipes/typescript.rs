//! How a TypeScript project becomes a component.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::error::Error;
use crate::scaffold::files::{self, SDK, WIT};
use crate::scaffold::tool::Tool;
use crate::terminal;

const GET_NODE: &str = "install Node.js 20 or later with npm, from nodejs.org or as conda-forge's `nodejs`";

pub fn build(project: &Path, output: &Path) -> Result<Vec<u8>, Error> {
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
