//! Runs that only preview. They write nothing, so they live in the memory of the host that opened them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sinter_engine::limits::PROGRAM_SILENCE;
use sinter_engine::plan::Plan;
use sinter_model::Diagnostics;
use sinter_template::Resolved;
use tokio::time::Instant;

use super::plan::present;
use super::{RunId, Secrecy, Service, StackName};
use crate::api::{Outcome, Preview, Problem, ProblemKind, Run};
use crate::planning::{Planned, Program};

const MAX_OPEN: usize = 64;

type Shared = Arc<tokio::sync::Mutex<ProgramPreview>>;

#[derive(Default)]
pub struct ProgramPreviews(Mutex<HashMap<RunId, Shared>>);

pub struct ProgramPreview {
    heard: Instant,
    /// `None` once the run has ended.
    program: Option<Program>,
    found: Planned,
    failures: Vec<String>,
    no_destroy: bool,
}

impl ProgramPreviews {
    /// Forgets those that nobody has come back for.
    fn current(&self) -> MutexGuard<'_, HashMap<RunId, Shared>> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, run| !run.try_lock().is_ok_and(|run| run.heard.elapsed() > 2 * PROGRAM_SILENCE));
        all
    }
}

impl Service {
    pub(super) async fn open_program_preview(
        &self,
        stack: &StackName,
        no_destroy: bool,
    ) -> Result<RunId, Problem> {
        let mark = getrandom::u64().map_err(|why| ProblemKind::Internal.because(why))?;
        let tree = self.tree(stack).await?;
        let mut plan = Plan::default();
        plan.basis = tree.head().latest;
        // As in its run, where the registrations may come from any token that reaches this stack.
        let advisor = self.program_advisor(stack);
        let program_preview = ProgramPreview {
            heard: Instant::now(),
            program: Some(Program::open(tree, advisor).await?),
            found: Planned { plan, warnings: Vec::new() },
            failures: Vec::new(),
            no_destroy,
        };
        let mut all = self.program_previews.current();
        let ended = |run: &&Shared| run.try_lock().is_ok_and(|run| run.program.is_none());
        if all.len() - all.values().filter(ended).count() >= MAX_OPEN {
            return Err(ProblemKind::Overloaded.because(format!("{MAX_OPEN} programs are being previewed")));
        }
        if let Some(tenant) = self.providers(stack).tenant() {
            let open = all.iter().filter(|(run, shared)| tenant.owns(&run.stack) && !ended(shared));
            if open.count() >= MAX_OPEN / 2 {
                let detail = format!("{} programs of this tenant are being previewed", MAX_OPEN / 2);
                return Err(ProblemKind::Overloaded.because(detail));
            }
        }
        let run = RunId { stack: stack.clone(), request: None, mark };
        all.insert(run.clone(), Arc::new(program_preview.into()));
        Ok(run)
    }

    pub(super) fn program_preview(&self, run: &RunId) -> Result<Shared, Problem> {
        self.program_previews.current().get(run).cloned().ok_or_else(|| run.unknown())
    }
}

impl ProgramPreview {
    /// Takes a sign of life, unless the run is over.
    pub fn hear(&mut self) -> Result<&mut Program, Problem> {
        self.notice_silence();
        let program =
            self.program.as_mut().ok_or_else(|| ProblemKind::Conflict.because("the run is over"))?;
        self.heard = Instant::now();
        Ok(program)
    }

    fn notice_silence(&mut self) {
        if self.heard.elapsed() > PROGRAM_SILENCE && self.program.take().is_some() {
            self.failures.push(format!("the program was silent for {} seconds", PROGRAM_SILENCE.as_secs()));
        }
    }

    pub async fn register(&mut self, name: &str, json: &str) -> Result<Resolved, Problem> {
        let resolved = self.hear()?.register(name, json).await;
        self.heard = Instant::now();
        Ok(resolved?)
    }

    pub fn set_outputs(&mut self, json: &str) -> Result<(), Problem> {
        Ok(self.hear()?.set_outputs(json)?)
    }

    /// It is safe to repeat.
    pub async fn finish(&mut self, error: Option<String>) -> Result<(), Problem> {
        self.notice_silence();
        let Some(program) = self.program.take() else { return Ok(()) };
        self.failures.extend(error.map(|error| format!("the program failed: {error}")));
        // It stands if the client hangs up before the end.
        self.failures.push("the preview was interrupted".into());
        let found: Result<_, Diagnostics> = program.finish(self.failures.len() == 1).await;
        self.failures.pop();
        match found {
            Ok(found) => {
                let forbidden = self.no_destroy.then(|| found.plan.check_harmless().err()).flatten();
                let refusal = found.plan.check_policies().err().or(forbidden);
                self.failures.extend(refusal.map(|faults| faults.to_string()));
                self.found = found;
            }
            Err(faults) => self.failures.push(faults.to_string()),
        }
        self.heard = Instant::now();
        Ok(())
    }

    pub fn status(&mut self, run: &RunId, secrecy: Secrecy) -> Run {
        self.notice_silence();
        let preview = self.program.is_none().then(|| match present(&run.stack, &self.found, secrecy) {
            preview if self.failures.is_empty() => preview,
            preview => {
                Preview { outcome: Outcome::Failed, reason: Some(self.failures.join("\n")), ..preview }
            }
        });
        Run { preview, ..run.status(self.program.is_some()) }
    }
}
