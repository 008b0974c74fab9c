//! How a Python project becomes a component.

use std::fs;
use std::path::Path;

use crate::error::Error;
use crate::scaffold::files::{self, SDK, WIT};
use crate::scaffold::language::Language;
use crate::scaffold::tool::Tool;
use crate::terminal;

const GET_PYTHON: &str = "install Python 3.10 or later with venv, as with `apt install python3-venv`";
const ENVIRONMENT: &str = ".venv";
/// The project's own SDK comes before an installed one.
const BUILD: &str = "import sys; sys.path.insert(0, 'sdk'); import sinter_build; sinter_build.main()";

pub fn build(project: &Path, output: &Path) -> Result<Vec<u8>, Error> {
    install(project)?;
    let sdk = project.join(SDK);
    if sdk.join("sinter_component").is_dir() && !sdk.join("sinter_build").is_dir() {
        build_with_first_sdk(project, output)?;
        return files::read(output);
    }
    let mut wit = project.join(WIT);
    if !wit.is_dir() {
        wit = output.with_file_name("wit");
        files::write_wit(&wit, Language::Python)?;
    }
    python(project).args(["-I", "-c", BUILD]).args([&wit, output]).run()?;
    files::read(output)
}

fn python(project: &Path) -> Tool {
    Tool::new(project, project.join(ENVIRONMENT).join("bin/python"), "delete .venv and build again")
}

/// Runs pip, unless the environment was last brought up to these very requirements.
fn install(project: &Path) -> Result<(), Error> {
    let environment = project.join(ENVIRONMENT);
    if !environment.join("bin/pip").is_file() {
        terminal::note("Installing componentize-py in .venv");
        let venv = Tool::new(project, "python3", GET_PYTHON).args(["-m", "venv", ENVIRONMENT]);
        venv.probe("python3 cannot make a virtual environment")?;
    }
    let record = environment.join("sinter-requirements.txt");
    let wanted = fs::read_to_string(project.join("requirements.txt")).ok().filter(|it| names_no_file(it));
    if wanted.is_some() && wanted == fs::read_to_string(&record).ok() {
        return Ok(());
    }
    // The record only saves time, so an environment that cannot be written to does without it.
    let _ = fs::remove_file(&record);
    python(project).line("-m pip install --quiet --disable-pip-version-check -r requirements.txt").run()?;
    let _ = wanted.map(|wanted| fs::write(record, wanted));
    Ok(())
}

/// What an option, a path or an address stands for can change while its line stays the same.
fn names_no_file(requirements: &str) -> bool {
    let mut lines = requirements.lines().filter_map(|line| line.split('#').next()).map(str::trim);
    lines.all(|line| !line.starts_with(['-', '.']) && !line.contains('/') && !line.ends_with(".whl"))
}

/// The SDK of release 0.1.0 has no part that builds.
fn build_with_first_sdk(project: &Path, output: &Path) -> Result<(), Error> {
    let environment = project.join(ENVIRONMENT);
    Tool::new(project, environment.join("bin/componentize-py"), "add it to requirements.txt")
        .line(&format!("--quiet -d {WIT} -w scripted componentize -p . -p {SDK} sinter_component -o"))
        .args([output])
        .env("VIRTUAL_ENV", &environment)
        .env("RUST_BACKTRACE", "0")
        .run()
}
