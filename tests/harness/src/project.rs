//! A temporary folder in which the binary runs.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::process::{Finished, Running};
use crate::server::Server;

/// Variables of the person who runs the tests that would send a command elsewhere.
const FOREIGN_VARIABLES: [&str; 6] =
    ["SINTER_CONFIG", "SINTER_STATE", "SINTER_SERVER", "SINTER_TOKEN", "SINTER_KEY", "SINTER_LOG"];

/// The methods that take a `line` split it at spaces. For other arguments, use the `_args` ones.
pub struct Project {
    binary: PathBuf,
    folder: TempDir,
    variables: BTreeMap<OsString, OsString>,
}

impl Project {
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let binary = binary.into();
        // All tests share one cache, beside the binary, so that each component is compiled once.
        let cache = binary.with_file_name("test-cache");
        let folder = tempfile::Builder::new().prefix("sinter-").tempdir().expect("a temporary folder");
        let project = Self { binary, folder, variables: BTreeMap::new() };
        project.env("SINTER_CACHE", cache).env("NO_PROXY", "127.0.0.1,localhost")
    }

    /// Sets a variable for every later command.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.insert(name.into(), value.as_ref().into());
        self
    }

    pub fn binary(&self) -> &Path {
        &self.binary
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root().join(name)
    }

    /// Writes a file, and makes its folders.
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("a file has a folder")).expect("the project is writable");
        fs::write(path, content).expect("the project is writable");
        self
    }

    #[track_caller]
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        let path = self.path(name);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
    }

    pub fn exists(&self, name: impl AsRef<Path>) -> bool {
        self.path(name).symlink_metadata().is_ok()
    }

    /// Copies a folder of the repository, such as `examples/site`, to `to`, without state or build output.
    pub fn copy(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> &Self {
        let (from, to) = (crate::repository().join(from), self.path(to));
        fs::create_dir_all(&to).expect("the project is writable");
        for entry in from.read_dir().unwrap_or_else(|error| panic!("{}: {error}", from.display())) {
            let name = entry.expect("a readable folder").file_name();
            if !from.join(&name).is_dir() {
                fs::copy(from.join(&name), to.join(&name)).expect("a readable file");
            } else if ![".sinter", "target", "node_modules"].iter().any(|skipped| name == *skipped) {
                self.copy(from.join(&name), to.join(&name));
            }
        }
        self
    }

    /// The binary, ready to run in the project.
    pub fn command(&self) -> Command {
        self.program(&self.binary)
    }

    /// Any program, with the project's folder and variables.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for name in FOREIGN_VARIABLES {
            command.env_remove(name);
        }
        command.current_dir(self.root()).envs(&self.variables);
        command
    }

    #[track_caller]
    pub fn spawn(&self, line: &str) -> Running {
        self.spawn_args(line.split_whitespace())
    }

    #[track_caller]
    pub fn spawn_args(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Running {
        Running::start(self.command().args(arguments))
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Finished {
        self.spawn(line).wait()
    }

    #[track_caller]
    pub fn run_args(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Finished {
        self.spawn_args(arguments).wait()
    }

    /// Runs a command that must succeed, with `--json --yes`, and gives its result.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.run(&format!("--json --yes {line}")).succeeds().json()
    }

    /// An `up` that must complete.
    #[track_caller]
    pub fn up(&self, stack: &str, template: &str) -> Value {
        self.json(&format!("up {stack} -t {template}"))
    }

    /// A `delete` that must complete.
    #[track_caller]
    pub fn delete(&self, stack: &str) -> Value {
        self.json(&format!("delete {stack}"))
    }

    /// A stack's events, oldest first.
    #[track_caller]
    pub fn events(&self, stack: &str) -> Vec<Value> {
        self.run(&format!("events {stack} --json")).succeeds().json_lines()
    }

    /// Starts `sinter serve` on a free port, with more arguments from `line`, and waits until it is ready.
    #[track_caller]
    pub fn serve(&self, line: &str) -> Server {
        Server::start(self.command(), line)
    }
}
