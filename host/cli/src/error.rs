//! How a command ends.

use std::fmt::Display;
use std::process::ExitCode;

use sinter_model::{Diagnostic, Diagnostics};
use sinter_runtime::api::{Outcome, Problem, ProblemKind};

use crate::terminal;

/// The exit statuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Complete = 0,
    /// Failed or rolled back.
    Failed = 1,
    /// Nothing was touched.
    Rejected = 2,
    /// Cancelled or superseded.
    Cancelled = 3,
    /// `--check` found differences.
    Differences = 4,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Complete | Outcome::Accepted => Self::Complete,
            Outcome::Failed | Outcome::RolledBack => Self::Failed,
            Outcome::Rejected => Self::Rejected,
            Outcome::Cancelled | Outcome::Superseded => Self::Cancelled,
        }
    }
}

/// Why a command has no result of its own to print.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Error {
    pub outcome: Outcome,
    /// The whole message.
    pub reason: String,
    /// The same, fault by fault, if the faults are in files.
    pub faults: Diagnostics,
    /// What kind of refusal it is, if it came from the API.
    pub problem: Option<ProblemKind>,
}

impl Error {
    fn new(outcome: Outcome, reason: impl Display) -> Self {
        Self { outcome, reason: reason.to_string(), faults: Diagnostics::default(), problem: None }
    }

    /// Nothing was touched.
    pub fn rejected(reason: impl Display) -> Self {
        Self::new(Outcome::Rejected, reason)
    }

    pub fn failed(reason: impl Display) -> Self {
        Self::new(Outcome::Failed, reason)
    }

    pub fn cancelled(reason: impl Display) -> Self {
        Self::new(Outcome::Cancelled, reason)
    }

    /// Tells a person, on stderr.
    pub fn show(&self) {
        if self.faults.is_empty() {
            return terminal::note(&format!(
                "{} {}",
                terminal::error_label(),
                terminal::plain_after(7, &self.reason)
            ));
        }
        let faults: Vec<_> = self.faults.iter().map(colour).collect();
        terminal::note(&faults.join("\n\n"));
        if faults.len() > 1 {
            terminal::note(&format!("\n{} errors; nothing was changed", faults.len()));
        }
    }

    /// Tells a script, in the shape of a report, unless stdout already has a result.
    pub fn print_json(&self, stack: Option<&str>) {
        if !terminal::has_printed() {
            let Self { outcome, reason, .. } = self;
            terminal::print_json(&serde_json::json!({
                "stack": stack, "traversal": null, "outcome": outcome, "reason": reason,
                "outputs": {}, "changes": {},
            }));
        }
    }
}

fn colour(fault: &Diagnostic) -> String {
    let styled = |text: &str| console::style(text.to_owned()).for_stderr();
    let rendered = terminal::plain_lines(&fault.render()).into_owned();
    let lines = rendered.lines().map(|line| {
        if let Some(message) = line.strip_prefix("error: ") {
            return format!("{} {}", terminal::error_label(), styled(message).bold());
        }
        let (gutter, rest) = line.split_at(line.find(['|', '>', '=']).map_or(0, |edge| edge + 1));
        let rest = if rest.trim() == "^" { styled(rest).red().bold() } else { styled(rest) };
        format!("{}{rest}", styled(gutter).blue().bold())
    });
    lines.collect::<Vec<_>>().join("\n")
}

impl From<Diagnostics> for Error {
    fn from(faults: Diagnostics) -> Self {
        Self { faults: faults.clone(), ..Self::rejected(faults) }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self {
            outcome: if problem.status < 500 { Outcome::Rejected } else { Outcome::Failed },
            reason: problem.detail,
            faults: Diagnostics(problem.errors.into_iter().map(Diagnostic::from).collect()),
            problem: Some(problem.kind),
        }
    }
}
