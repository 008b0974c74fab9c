//! The root stack's current request: from its acceptance, through a rollback, to its report.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinter_model::id::{DesiredId, RequestId, StackId};
use sinter_model::{Time, Value};
use sinter_template::{Instance, Source};

use crate::Tree;
use crate::action::{RESUME, SUSPEND};
use crate::event::{EventKind, Life};
use crate::moves::Move;
use crate::program::Program;
use crate::reach::Reach;
use crate::report::{Fault, Outcome, Report, RequestKind};
use crate::request::{Desired, Idempotency, Options, Receipt};
use crate::timer::Timer;
use crate::traversal::{Phase, Traversal, Work};
use crate::tree::Engine;

/// What a root stack keeps between requests.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Control {
    pub stack_id: Arc<str>,
    pub run: Option<Run>,
    /// The desired state that is, or was last, being worked toward.
    pub latest: Option<DesiredId>,
    /// The last desired state that was reached, which is where a rollback goes.
    pub complete: Option<DesiredId>,
    /// The moves made since then, which a rollback undoes.
    pub moves: Vec<Move>,
    /// The last traversal failed, and had these options.
    pub retry: Option<Options>,
    pub receipts: VecDeque<(Idempotency, Receipt)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    pub report: Report,
    pub options: Options,
    pub deadline: Option<Time>,
    pub rolling_back: bool,
    pub spares_imports: bool,
    /// The outcome is known, and is reported once the last operation has ended.
    pub verdict: Option<Outcome>,
}

impl Tree {
    pub(crate) fn run(&self) -> Option<&Run> {
        self.control.get(&())?.run.as_ref()
    }

    pub(crate) fn is_rolling_back(&self) -> bool {
        self.run().is_some_and(|run| run.rolling_back)
    }

    pub(crate) fn edit_control<T>(&mut self, edit: impl FnOnce(&mut Control) -> T) -> T {
        let mut control = self.control.remove(&()).unwrap_or_default();
        let result = edit(&mut control);
        self.control.insert((), control);
        result
    }

    fn edit_run(&mut self) -> Option<&mut Run> {
        self.control.edit(&())?.run.as_mut()
    }
}

impl Engine<'_> {
    pub fn resume_run(&mut self) {
        if let Some(deadline) = self.run().and_then(|run| run.deadline) {
            self.timers.set(Timer::Run, deadline);
        }
    }

    /// Makes a new request the current one. That which was running starts nothing new from here on.
    pub fn start_run(&mut self, kind: RequestKind, options: Options) -> Receipt {
        let cancelling = matches!(kind, RequestKind::Cancel | RequestKind::Rollback);
        let request = RequestId(self.head().latest.0 + 1);
        self.timers.cancel(&Timer::Silence);
        self.drop_all_traversals();
        if let Some(Run { mut report, .. }) = self.edit_control(|control| control.run.take()) {
            let (outcome, word) = if cancelling {
                (Outcome::Cancelled, "cancelled")
            } else {
                (Outcome::Superseded, "superseded")
            };
            report.reason = Some(format!("{word} by traversal {request}"));
            self.publish_end(report, outcome);
        }
        let outputs =
            self.inventory.stack(StackId::ROOT).map(|root| root.outputs.clone()).unwrap_or_default();
        let report = Report {
            request,
            kind: kind.clone(),
            accepted: self.now,
            ended: None,
            outcome: None,
            reason: None,
            faults: Vec::new(),
            outputs,
        };
        self.journal.publish(&report);
        let spares_imports = kind == RequestKind::Repair;
        self.emit(Arc::default(), EventKind::Accepted(kind));
        let run = Run { report, options, deadline: None, rolling_back: false, spares_imports, verdict: None };
        self.edit_control(|control| control.run = Some(run));
        self.start_run_clock();
        Receipt { request, idle: false }
    }

    fn start_run_clock(&mut self) {
        let now = self.now;
        self.timers.cancel(&Timer::Run);
        if let Some(run) = self.edit_run() {
            run.deadline = run.options.timeout.map(|timeout| now + timeout);
        }
        self.resume_run();
    }

    /// Replaces the latest desired state, and drops any that nothing needs now.
    pub fn set_latest(&mut self, desired: Option<Desired>) {
        let latest = desired.map(|desired| {
            let id = DesiredId(self.journal.next_id());
            self.desired.insert(id, desired);
            id
        });
        self.edit_control(|control| control.latest = latest);
        self.drop_unused_desired();
    }

    fn drop_unused_desired(&mut self) {
        let used =
            self.control.get(&()).map(|control| [control.latest, control.complete]).unwrap_or_default();
        for id in self.desired.keys().into_iter().filter(|id| !used.contains(&Some(*id))) {
            self.desired.remove(&id);
        }
    }

    pub fn converge_to_latest(&mut self) {
        let work = self.latest_desired().map_or(Work::Empty, |desired| {
            let instance = Instance {
                source: Source::Root,
                parameters: desired.parameters.clone(),
                stack_name: self.head().name.clone(),
                stack_id: Value::String(self.stack_id(StackId::ROOT)),
                path: Vec::new(),
                facade: Value::Null,
                isolated: false,
            };
            Work::Converge { instance: Box::new(instance), reach: Reach::All, keep: BTreeSet::new() }
        });
        self.start_traversal(StackId::ROOT, work);
    }

    /// Turns the current request toward the last complete desired state.
    pub fn roll_back(&mut self, reason: String) {
        self.drop_all_traversals();
        if let Some(run) = self.edit_run() {
            (run.rolling_back, run.spares_imports, run.options.approved) = (true, true, None);
        }
        self.start_run_clock();
        self.emit(Arc::default(), EventKind::RollingBack { reason });
        self.edit_control(|control| control.latest = control.complete);
        self.drop_unused_desired();
        self.undo_moves();

        self.converge_to_latest();
    }

    /// The root's traversal has done all that it can.
    pub fn root_ended(&mut self, faults: Vec<Fault>) {
        let Some(Traversal { work, phase, .. }) = self.traversals.get(&StackId::ROOT) else { return };
        let cleaning = matches!(phase, Phase::CleaningUp | Phase::CleanedUp(_));
        let program_failed = matches!(work, Work::Program(Program::Open { .. } | Program::Failed(_)));
        let reversible =
            !cleaning && !program_failed && matches!(work, Work::Converge { .. } | Work::Program(_));
        if faults.is_empty() {
            self.record_achievement(work.clone());
            return self.conclude(if self.is_rolling_back() {
                Outcome::RolledBack
            } else {
                Outcome::Complete
            });
        }
        let roll_back = reversible && self.run().is_some_and(|run| run.options.rollback && !run.rolling_back);
        let reason = Fault::join(&faults);
        self.blame(faults);
        if roll_back { self.roll_back(reason) } else { self.conclude(Outcome::Failed) }
    }

    fn record_achievement(&mut self, work: Work) {
        match work {
            Work::Act { action, target: None } if [SUSPEND, RESUME].contains(&&*action.name) => {
                self.journal.head.suspended = &*action.name == SUSPEND;
            }
            Work::Act { .. } => {}
            Work::Converge { .. } | Work::Program(_) | Work::Empty | Work::Delete => {
                self.edit_control(|control| (control.complete, control.moves) = (control.latest, Vec::new()));
                self.drop_unused_desired();
                if let (Work::Empty, Some(root)) = (&work, self.inventory.stacks.edit(&StackId::ROOT)) {
                    *root = crate::inventory::Stack::default();
                }
                if matches!(work, Work::Delete) {
                    self.inventory.stacks.remove(&StackId::ROOT);
                    self.journal.head.suspended = false;
                    self.journal.set_life(Life::Dead);
                }
            }
        }
    }

    fn blame(&mut self, faults: Vec<Fault>) {
        let Some(run) = self.edit_run() else { return };
        let reason = Fault::join(&faults);
        run.report.reason = Some(match run.report.reason.take() {
            Some(earlier) if run.rolling_back => format!("{earlier}\nThe rollback failed too:\n{reason}"),
            Some(earlier) => format!("{earlier}\n{reason}"),
            None => reason,
        });
        run.report.faults.extend(faults);
    }

    pub fn run_timed_out(&mut self) {
        if let Some(timeout) =
            self.run().filter(|run| run.verdict.is_none()).and_then(|run| run.options.timeout)
        {
            let holders = self.locks.operations.iter().filter(|(_, operation)| !operation.is_delegating());
            let paths: Vec<_> =
                holders.take(10).map(|(resource, _)| self.inventory.path(*resource)).collect();
            let waiting =
                if paths.is_empty() { String::new() } else { format!(", waiting for {}", paths.join(", ")) };
            self.root_ended(vec![Fault::new(
                "",
                format!("timed out after {}{waiting}", humantime::format_duration(timeout)),
            )]);
        }
    }

    pub fn give_up(&mut self, reason: String) {
        if self.run().is_some_and(|run| run.verdict.is_none()) {
            self.blame(vec![Fault::new("", reason)]);
            self.conclude(Outcome::Failed);
        }
    }

    /// Settles the outcome, and calls off whatever is still under way.
    pub fn conclude(&mut self, outcome: Outcome) {
        self.timers.cancel(&Timer::Run);
        self.timers.cancel(&Timer::Silence);
        if let Some(run) = self.edit_run() {
            (run.verdict, run.deadline) = (Some(outcome), None);
        }
        self.drop_all_traversals();
        for resource in self.locks.operations.keys() {
            self.abandon_unless_claimed(resource);
        }
    }

    /// A request is reported only when no operation is left, so an idle stack holds no lock.
    pub fn report_if_quiet(&mut self) {
        let Some(outcome) =
            self.run().and_then(|run| run.verdict).filter(|_| self.locks.operations.is_empty())
        else {
            return;
        };
        let Some(Run { mut report, options, .. }) = self.edit_control(|control| control.run.take()) else {
            return;
        };
        self.timers.clear();
        // A create that was dropped before its first call has left a resource with nothing in it.
        let blank = self.inventory.resources().filter(|row| row.versions.is_empty() && row.failure.is_none());
        for resource in blank.map(|row| row.id).collect::<Vec<_>>() {
            self.remove_resource(resource);
        }
        let versions = self.inventory.resources().flat_map(|resource| &resource.versions);
        let builds: BTreeSet<_> =
            versions.filter_map(|version| Some(version.parked.as_ref()?.build)).collect();
        self.journal.head.builds = builds.into_iter().collect();
        if !matches!(report.kind, RequestKind::Act(_) | RequestKind::Import | RequestKind::Resolve) {
            self.edit_control(|control| control.retry = (outcome == Outcome::Failed).then_some(options));
        }
        report.outputs =
            self.inventory.stack(StackId::ROOT).map(|root| root.outputs.clone()).unwrap_or_default();
        self.publish_end(report, outcome);
    }

    fn publish_end(&mut self, report: Report, outcome: Outcome) {
        let report = Report { outcome: Some(outcome), ended: Some(self.now), ..report };
        self.journal.publish(&report);
        self.emit(Arc::default(), EventKind::Ended { outcome, reason: report.reason });
    }
}
