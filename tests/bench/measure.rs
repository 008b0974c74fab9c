//! Times whole processes.

use std::ffi::OsStr;
use std::fmt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use sinter_harness::Project;

#[derive(Clone, Copy)]
pub struct Measure {
    pub seconds: f64,
    /// The peak resident set.
    pub megabytes: f64,
    /// It was stopped, and would have taken longer.
    pub is_cut_short: bool,
}

/// The four phases of a stack's life.
#[derive(Clone, Copy)]
pub struct Life {
    pub create: Measure,
    pub no_change: Measure,
    pub one_change: Measure,
    pub delete: Measure,
}

/// The status of `timeout` when it has killed its command.
const TIMED_OUT: i32 = 128 + 9;

/// Runs a command that must succeed, under GNU time, and gives its output too.
pub fn timed(project: &Project, program: impl AsRef<OsStr>, line: &str) -> (Measure, String) {
    timed_within(None, project, program, line)
}

/// The same, but the command is killed at the limit.
pub fn timed_within(
    limit: Option<Duration>,
    project: &Project,
    program: impl AsRef<OsStr>,
    line: &str,
) -> (Measure, String) {
    let mut command = project.program("time");
    command.args(["--quiet", "--format=%M", "--output=peak"]);
    if let Some(limit) = limit {
        command.args(["timeout", "--foreground", "--signal=KILL", &limit.as_secs_f64().to_string()]);
    }
    command.arg(program).args(line.split_whitespace()).stdin(Stdio::null());
    let began = Instant::now();
    let output = command.output().expect("GNU time is installed");
    let time = began.elapsed();
    let start_of = |text: &[u8]| String::from_utf8_lossy(&text[..text.len().min(4000)]).into_owned();
    let (status, said) = (output.status, start_of(&output.stderr) + &start_of(&output.stdout));
    let is_cut_short = status.code() == Some(TIMED_OUT) && limit.is_some_and(|limit| time >= limit);
    assert!(status.success() || is_cut_short, "`{line}` ended with {status}: {said}");
    let kibibytes: f64 = project.read("peak").trim().parse().expect("GNU time gives a number");
    let measure = Measure { seconds: time.as_secs_f64(), megabytes: kibibytes * 1024.0 / 1e6, is_cut_short };
    (measure, String::from_utf8_lossy(&output.stdout).into())
}

impl Measure {
    /// The median time of several runs, with the highest peak.
    pub fn median(runs: impl IntoIterator<Item = Self>) -> Self {
        let mut runs: Vec<_> = runs.into_iter().collect();
        runs.sort_by(|left, right| left.seconds.total_cmp(&right.seconds));
        Self { megabytes: runs.iter().map(|run| run.megabytes).fold(0.0, f64::max), ..runs[runs.len() / 2] }
    }

    pub fn of(runs: usize, run: impl FnMut() -> Self) -> Self {
        Self::median(std::iter::repeat_with(run).take(runs))
    }
}

impl Life {
    pub const PHASES: [&str; 4] = ["create", "no change", "one change", "delete"];

    pub fn of(runs: usize, run: impl FnMut() -> Self) -> Self {
        let lives: Vec<_> = std::iter::repeat_with(run).take(runs).collect();
        let [create, no_change, one_change, delete] =
            [0, 1, 2, 3].map(|phase| Measure::median(lives.iter().map(|life| life.phases()[phase])));
        Self { create, no_change, one_change, delete }
    }

    pub fn phases(&self) -> [Measure; 4] {
        [self.create, self.no_change, self.one_change, self.delete]
    }

    pub fn peak(&self) -> f64 {
        Measure::median(self.phases()).megabytes
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.seconds {
            ..0.01 => write!(formatter, "{:.2} ms", self.seconds * 1e3),
            ..1.0 => write!(formatter, "{:.0} ms", self.seconds * 1e3),
            ..10.0 => write!(formatter, "{:.2} s", self.seconds),
            _ => write!(formatter, "{:.1} s", self.seconds),
        }
    }
}
