//! The provider in probes/, which is the same in every language. A build is slow, so each is made once.

use std::fs;
use std::sync::OnceLock;

use sinter_harness::{Project, project, skip};

use crate::toolchain::{LANGUAGES, build, project_for};

fn built(language: &str, sources: Option<String>) -> Option<Vec<u8>> {
    let project = project_for(&[language])?;
    project.run(&format!("provider new probe --lang {language}")).succeeds();
    if let Some(sources) = sources {
        // The scaffold's unit test is type-checked with the provider, which is another one here.
        let _ = fs::remove_file(project.path("probe/provider.test.ts"));
        project.copy(sources, "probe");
    }
    build(&project, "probe", language);
    Some(fs::read(project.path("probe/provider.wasm")).expect("a component"))
}

/// A project with the probe as `probe.wasm`, and an earlier release of it as `earlier.wasm`: the C scaffold.
/// `keys` go into its table.
pub fn project(language: &str, keys: &str) -> Option<Project> {
    static PROBES: [OnceLock<Option<Vec<u8>>>; 5] = [const { OnceLock::new() }; 5];
    static EARLIER: OnceLock<Option<Vec<u8>>> = OnceLock::new();
    let probe = &PROBES[LANGUAGES.iter().position(|it| *it == language).expect("a language")];
    let probe = probe.get_or_init(|| built(language, Some(format!("tests/languages/probes/{language}"))));
    let (Some(probe), Some(earlier)) = (probe, EARLIER.get_or_init(|| built("c", None))) else {
        skip(&format!("the toolchain for {language} or for C is not installed"));
        return None;
    };
    let project = project!();
    project.write("probe.wasm", probe).write("earlier.wasm", earlier);
    configure(&project, keys);
    Some(project)
}

pub fn configure(project: &Project, keys: &str) {
    project.write("sinter.toml", format!("[providers.probe]\nsource = \"./probe.wasm\"\n{keys}\n"));
}
