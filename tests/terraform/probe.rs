//! The tests' own provider, whose source is in `probe/`, and the processes that run it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde_json::{Map, Value, json};
use sinter_harness::{Finished, Project, Running, repository, require, wait_until};

/// A project whose provider `probe` has these further lines in its table.
pub fn project(lines: &str) -> Option<Project> {
    static BINARY: OnceLock<PathBuf> = OnceLock::new();
    let (go, _) = (require("go")?, require("bwrap")?);
    let binary = BINARY.get_or_init(|| {
        let binary = Path::new(env!("CARGO_TARGET_TMPDIR")).join("terraform-provider-probe");
        let mut build = Command::new(go);
        build
            .args(["build", "-buildvcs=false", "-o"])
            .arg(&binary)
            .env("CGO_ENABLED", "0")
            .env("GOPROXY", "off");
        let built = build.current_dir(repository().join("tests/terraform/probe")).output().unwrap();
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
        binary
    });
    let project = sinter_harness::project!();
    std::os::unix::fs::symlink(binary, project.path("terraform-provider-probe")).unwrap();
    configure(&project, lines);
    Some(project)
}

pub fn configure(project: &Project, lines: &str) {
    project.write("sinter.toml", format!("{}{lines}", table("probe")));
}

pub fn table(name: &str) -> String {
    format!("[providers.{name}]\nsource = \"terraform:./terraform-provider-probe\"\n")
}

pub fn deed(deed: &str, target: impl ToString) -> Value {
    json!({"deed": deed, "target": target.to_string()})
}

/// Writes `stack.yaml`, with a resource for each deed. Its result is the output of the same name.
pub fn write(project: &Project, deeds: impl IntoIterator<Item = (impl ToString, Value)>) {
    let (mut resources, mut outputs) = (Map::new(), Map::new());
    for (name, deed) in deeds {
        let name = name.to_string();
        outputs.insert(name.clone(), json!({"value": format!("${{{name}.result}}")}));
        resources.insert(name, json!({"type": "probe::deed", "properties": deed}));
    }
    project.write("stack.yaml", json!({"resources": resources, "outputs": outputs}).to_string());
}

pub fn up(project: &Project, stack: &str) -> Running {
    project.spawn(&format!("up {stack} -t stack.yaml --yes --json"))
}

/// Does one deed in a stack of its own.
pub fn attempt(project: &Project, deed: Value) -> Finished {
    write(project, [("it", deed)]);
    up(project, &format!("s{}", fastrand::u64(..))).wait()
}

#[track_caller]
pub fn result(project: &Project, deed: Value) -> String {
    attempt(project, deed).succeeds().json()["outputs"]["it"].as_str().unwrap().into()
}

/// A process, told by its start from a later one with the same id.
#[derive(Clone, Debug, PartialEq)]
pub struct Process {
    id: u32,
    parent: u32,
    start: String,
    pub name: String,
}

impl Process {
    /// `None` once it has exited.
    fn read(id: u32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<_> = rest.split(' ').collect();
        let process =
            Self { id, parent: fields[1].parse().ok()?, start: fields[19].into(), name: name.into() };
        (fields[0] != "Z").then_some(process)
    }

    /// All that a running process has started, at any depth, each before its children.
    pub fn below(ancestor: &Running) -> Vec<Self> {
        let ids =
            fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let all: Vec<Self> = ids.filter_map(Self::read).collect();
        let (mut found, mut parents) = (Vec::new(), vec![ancestor.id()]);
        while let Some(parent) = parents.pop() {
            for child in all.iter().filter(|process| process.parent == parent) {
                parents.push(child.id);
                found.push(child.clone());
            }
        }
        found
    }

    pub fn is_child_of(&self, parent: &Running) -> bool {
        self.parent == parent.id()
    }

    pub fn is_alive(&self) -> bool {
        Self::read(self.id).is_some_and(|now| now.start == self.start)
    }

    pub fn kill(&self) {
        if let Some(id) = rustix::process::Pid::from_raw(self.id as i32).filter(|_| self.is_alive()) {
            let _ = rustix::process::kill_process(id, rustix::process::Signal::KILL);
        }
    }
}

/// Gives what it had started.
pub fn kill_host(host: &mut Running) -> Vec<Process> {
    assert!(host.is_running(), "it ended before it was killed");
    host.pause();
    let processes = Process::below(host);
    host.kill();
    processes
}

pub fn wait_until_gone(processes: &[Process]) {
    wait_until("no process is left", || !processes.iter().any(Process::is_alive));
}
