//! Finds each language's toolchain, and builds projects with it.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use sinter_harness::{Finished, Project, Running, require, skip, tool_path};

pub const LANGUAGES: [&str; 5] = ["rust", "python", "typescript", "go", "c"];
const LONGEST_BUILD: Duration = Duration::from_secs(20 * 60);

/// What `.ci/install` put at `path`.
pub fn installed(path: &str) -> Option<PathBuf> {
    let default = || env::home_dir().unwrap_or_default().join(".cache/sinter/tools");
    let path = env::var_os("SINTER_TOOLS").map_or_else(default, PathBuf::from).join(path);
    if !path.exists() {
        skip(&format!("{} is not installed", path.display()));
    }
    path.exists().then_some(path)
}

/// An empty project in which providers in all of `languages` can be built.
pub fn project_for(languages: &[&str]) -> Option<Project> {
    let mut path: Vec<_> = env::split_paths(&tool_path()).collect();
    for language in languages {
        match *language {
            "rust" => path.insert(0, installed("guest/rust-1.96.0/bin")?),
            "wasip2" => path.insert(0, installed("guest/wasip2/bin")?),
            "python" => drop(installed("python/bin/componentize-py")?),
            "typescript" => drop(require("npm").and(installed("node/node_modules"))?),
            "go" => drop(require("go")?),
            _ => drop(require("clang").and(require("wasm-ld"))?),
        }
    }
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rust-providers");
    let path = env::join_paths(path).expect("it was a PATH before");
    Some(sinter_harness::project!().env("PATH", path).env("CARGO_TARGET_DIR", target))
}

/// Runs the binary in a folder of the project.
#[track_caller]
pub fn run_in(project: &Project, folder: &str, line: &str) -> Finished {
    finish(project.command().current_dir(project.path(folder)).args(line.split_whitespace()))
}

/// A first build can outlast the harness's patience.
#[track_caller]
pub fn finish(command: &mut Command) -> Finished {
    let mut running = Running::start(command);
    let began = Instant::now();
    while running.is_running() && began.elapsed() < LONGEST_BUILD {
        thread::sleep(Duration::from_millis(10));
    }
    running.wait()
}

/// Builds with the packages that are installed already. Fetching them is left to the scaffolds' tests.
#[track_caller]
pub fn build(project: &Project, folder: &str, language: &str) {
    let packages = match language {
        "python" => installed("python").zip(Some(".venv")),
        "typescript" => installed("node/node_modules").zip(Some("node_modules")),
        _ => None,
    };
    if let Some((packages, name)) = packages {
        symlink(packages, project.path(folder).join(name)).expect("the project is writable");
    }
    run_in(project, folder, "provider build").succeeds();
    assert_no_path_of_this_machine(project, folder);
}

#[track_caller]
pub fn assert_no_path_of_this_machine(project: &Project, folder: &str) {
    let component = fs::read(project.path(folder).join("provider.wasm")).expect("a component");
    let text = String::from_utf8_lossy(&component);
    let home = env::home_dir().expect("a home");
    let named = [project.root(), sinter_harness::repository(), Path::new(env!("CARGO_TARGET_TMPDIR"))];
    // A short home such as /root is in many a word, so it is looked for as the folder of tools and caches.
    let paths =
        named.map(|path| path.display().to_string()).into_iter().chain([format!("{}/.", home.display())]);
    // The runtime that componentize-py brings was compiled by its makers, as root.
    let is_python = project.path(folder).join("provider.py").exists();
    let is_ours = |found: &String| !(is_python && found.starts_with("/root/.cargo/"));
    for path in paths {
        let found =
            text.match_indices(&path).map(|(at, _)| text[at..].chars().take(120).collect()).find(is_ours);
        assert_eq!(found, None, "in the component of {folder}");
    }
}
