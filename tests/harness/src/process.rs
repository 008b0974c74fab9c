//! A process under test, while it runs and after it has ended.

use std::fmt;
use std::fs;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::wait::poll;

/// A process that is killed when dropped. Its output goes to files, so it never waits on a pipe.
pub struct Running {
    child: Child,
    command: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().expect("a temporary file"));
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let child = command
            .stdin(Stdio::null())
            .stdout(stdout.reopen().expect("a file for stdout"))
            .stderr(stderr.reopen().expect("a file for stderr"))
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start `{line}`: {error}"));
        Self { child, command: line, stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        text(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        text(&self.stderr)
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().expect("the process is a child").is_none()
    }

    /// Ctrl-C.
    pub fn interrupt(&mut self) {
        self.signal(Signal::INT);
    }

    pub fn terminate(&mut self) {
        self.signal(Signal::TERM);
    }

    /// Returns once it has stopped. On a busy machine its threads run on for a while after the signal.
    pub fn pause(&mut self) {
        self.signal(Signal::STOP);
        let options = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        waitid(WaitId::Pid(Pid::from_child(&self.child)), options).expect("the process is still there");
    }

    pub fn unpause(&mut self) {
        self.signal(Signal::CONT);
    }

    fn signal(&mut self, signal: Signal) {
        // Once it has been reaped, its id may be another process's.
        if self.is_running() {
            kill_process(Pid::from_child(&self.child), signal).expect("the process is a child");
        }
    }

    /// `kill -9`. The result has a status only if the process had already ended.
    pub fn kill(&mut self) -> Finished {
        self.signal(Signal::KILL);
        self.wait()
    }

    #[track_caller]
    pub fn wait(&mut self) -> Finished {
        let status = poll(|| self.child.try_wait().expect("the process is a child"));
        let finished = Finished {
            status: status.and_then(|status| status.code()),
            stdout: self.stdout(),
            stderr: self.stderr(),
            command: self.command.clone(),
        };
        assert!(status.is_some(), "it never ended: {finished}");
        finished
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("stderr of `{}`:\n{}", self.command, tail(&self.stderr()));
        }
    }
}

fn text(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file.path()).expect("the output file")).into_owned()
}

fn tail(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(6000))..]
}

/// How a process ended.
pub struct Finished {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl Finished {
    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert!(self.status == Some(status), "expected status {status}: {self}");
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Asserts that stdout or stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "expected {text:?}: {self}");
        self
    }

    /// Asserts that neither stdout nor stderr holds `text`.
    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text) && !self.stderr.contains(text), "unexpected {text:?}: {self}");
        self
    }

    /// Stdout, which must be one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("not JSON ({error}): {self}"))
    }

    /// Stdout, which must be JSON Lines.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        let lines: Result<_, _> = self.stdout.lines().map(serde_json::from_str).collect();
        lines.unwrap_or_else(|error| panic!("not JSON Lines ({error}): {self}"))
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { status, stdout, stderr, command } = self;
        write!(formatter, "`{command}` gave {status:?}\nstdout:\n{}\nstderr:\n{}", tail(stdout), tail(stderr))
    }
}
