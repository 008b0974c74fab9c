//! How a Python project becomes a component.

use std::path::Path;

use crate::error::Error;
use crate::scaffold::files::{self, SDK, WIT};
use crate::scaffold::tool::Tool;
use crate::terminal;

const GET_PYTHON: &str = "install Python 3.10 or later with venv, as with `apt install python3-venv`";

pub fn build(project: &Path, output: &Path) -> Result<Vec<u8>, Error> {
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
