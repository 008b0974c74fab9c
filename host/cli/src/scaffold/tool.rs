//! Runs the programs of a toolchain.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::error::Error;

pub struct Tool {
    command: Command,
    /// What to tell somebody who lacks the program.
    advice: &'static str,
}

impl Tool {
    pub fn new(project: &Path, program: impl AsRef<OsStr>, advice: &'static str) -> Self {
        let mut command = Command::new(program);
        command.current_dir(project).stdin(Stdio::null());
        Self { command, advice }
    }

    /// Adds the words of `line` as arguments.
    pub fn line(self, line: &str) -> Self {
        self.args(line.split_whitespace())
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// All that the program prints goes to stderr, which keeps stdout for the result.
    pub fn run(mut self) -> Result<(), Error> {
        self.command.stdout(io::stderr());
        self.output().map(drop)
    }

    /// Gives what the program prints to stdout.
    pub fn output(mut self) -> Result<String, Error> {
        let output =
            self.command.stderr(Stdio::inherit()).output().map_err(|error| self.not_started(&error))?;
        if !output.status.success() {
            return Err(Error::failed(format!("`{}` failed ({})", self.name(), output.status)));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Runs the program silently, to see whether the toolchain is whole. `lack` is what a failure means.
    pub fn probe(mut self, lack: &str) -> Result<(), Error> {
        match self.command.output() {
            Ok(output) if output.status.success() => Ok(()),
            Ok(_) => Err(Error::rejected(format!("{lack}; {}", self.advice))),
            Err(error) => Err(self.not_started(&error)),
        }
    }

    fn not_started(&self, error: &io::Error) -> Error {
        match error.kind() {
            io::ErrorKind::NotFound => {
                Error::rejected(format!("`{}` is not installed; {}", self.name(), self.advice))
            }
            _ => Error::failed(format!("cannot run `{}`: {error}", self.name())),
        }
    }

    fn name(&self) -> impl std::fmt::Display {
        Path::new(self.command.get_program()).file_name().unwrap_or_default().display()
    }
}
