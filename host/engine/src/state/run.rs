//! The root stack's current request, its desired states and its receipts.

use std::sync::Arc;

use sinter_model::Time;
use sinter_model::commit::Write;
use sinter_model::id::{DesiredId, ResourceId, StackId};

use crate::limits;
use crate::record::RecordError;
use crate::record::key::Kind;
use crate::record::report::{Fault, Outcome, Report, RequestKind};
use crate::record::run::{Control, DesiredState, Idempotency, Limit, Move, Options, Receipt, Run, Stage};
use crate::record::selection::{Extent, Selection};
use crate::state::table::Table;

#[derive(Clone)]
pub(crate) struct RunState {
    control: Table<(), Control>,
    desired: Table<DesiredId, DesiredState>,
}

/// The id that the templates of a stack see.
pub(crate) fn stack_id(root_id: &Arc<str>, stack: StackId) -> Arc<str> {
    match stack {
        StackId::ROOT => root_id.clone(),
        child => format!("{root_id}-{child}").into(),
    }
}

impl RunState {
    pub fn new() -> Self {
        Self { control: Table::new(Kind::Control), desired: Table::new(Kind::Desired) }
    }

    pub fn load_control(&mut self, key: &[u8], value: &[u8]) -> Result<(), RecordError> {
        self.control.load(key, value)
    }

    pub fn load_desired(&mut self, key: &[u8], value: &[u8]) -> Result<(), RecordError> {
        self.desired.load(key, value)
    }

    pub fn flush(&mut self, writes: &mut Vec<Write>) {
        self.control.flush(writes);
        self.desired.flush(writes);
    }

    pub fn current(&self) -> Option<&Run> {
        self.control()?.run.as_ref()
    }

    /// The request runs, and its outcome is still open.
    pub fn is_active(&self) -> bool {
        self.current().is_some_and(|run| !matches!(run.stage, Stage::Concluded { .. }))
    }

    pub fn is_rolling_back(&self) -> bool {
        let stage = self.current().map(|run| run.stage);
        matches!(stage, Some(Stage::RollingBack | Stage::Concluded { rolled_back: true, .. }))
    }

    /// A rollback or a repair cannot put an imported object back as it was, so it leaves it alone.
    pub fn spares_imports(&self) -> bool {
        self.restores()
    }

    /// It is a rollback, a repair or a retry, of which nobody has seen a preview.
    pub fn restores(&self) -> bool {
        let kind = self.current().map(|run| &run.report.kind);
        self.is_rolling_back() || matches!(kind, Some(RequestKind::Repair | RequestKind::Retry))
    }

    pub fn limit(&self) -> Option<&Limit> {
        self.current()?.options.limit.as_ref()
    }

    /// Whether `--no-destroy` holds for the resource.
    pub fn forbids_destroying(&self, resource: ResourceId) -> bool {
        let is_own =
            self.control().and_then(|control| control.last_older).is_some_and(|last| resource > last);
        self.current().is_some_and(|run| run.options.no_destroy) && !(is_own && self.is_rolling_back())
    }

    /// `None` unless the request is limited to a part of the tree.
    pub fn selection(&self) -> Option<&Selection> {
        Some(&self.latest_desired()?.selection).filter(|selection| !selection.is_whole())
    }

    /// The path is worked out only if the request is limited.
    pub fn extent(&self, path: impl FnOnce() -> Arc<str>) -> Extent {
        self.selection().map_or(Extent::Whole, |selection| selection.extent(&path()))
    }

    /// The latest desired state, for as long as its moves and imports may still have to be made.
    pub fn unreached(&self) -> Option<&DesiredState> {
        self.latest_desired().filter(|_| self.latest() != self.complete())
    }

    /// Whether a resource has been moved to this path since a desired state was last reached.
    pub fn has_moved_to(&self, path: &str) -> bool {
        self.control().is_some_and(|control| control.moves.iter().any(|made| *made.to == *path))
    }

    /// The most calls at once.
    pub fn parallel(&self) -> usize {
        self.current().and_then(|run| run.options.parallel).map_or(usize::MAX, |limit| limit.max(1) as usize)
    }

    /// The options of the last traversal, if it failed.
    pub fn failed_with(&self) -> Option<&Options> {
        self.control()?.retry.as_ref()
    }

    /// The stack may differ from its last complete desired state.
    pub fn is_astray(&self) -> bool {
        self.control().is_some_and(|control| control.latest != control.complete || control.retry.is_some())
    }

    pub fn latest(&self) -> Option<DesiredId> {
        self.control()?.latest
    }

    pub fn complete(&self) -> Option<DesiredId> {
        self.control()?.complete
    }

    pub fn latest_desired(&self) -> Option<&DesiredState> {
        self.desired.get(&self.latest()?)
    }

    /// The latest desired state, or with none the last that was reached.
    pub fn held(&self) -> Option<(DesiredId, &DesiredState)> {
        let id = self.latest().or(self.complete())?;
        Some((id, self.desired.get(&id)?))
    }

    /// The last desired state that was reached left resources out, so that no template describes the stack.
    pub fn is_partial(&self) -> bool {
        self.complete().and_then(|id| self.desired.get(&id)).is_some_and(|it| !it.selection.is_whole())
    }

    pub fn stack_id(&self, stack: StackId) -> Arc<str> {
        stack_id(&self.control().map(|control| control.stack_id.clone()).unwrap_or_default(), stack)
    }

    /// What was sent under this key, and the receipt that it got.
    pub fn receipt(&self, key: &str) -> Option<&(Idempotency, Receipt)> {
        self.control()?.receipts.iter().find(|(seen, _)| &*seen.key == key)
    }

    pub fn keep_receipt(&mut self, sent: Idempotency, receipt: Receipt) {
        let receipts = &mut self.edit().receipts;
        receipts.push_front((sent, receipt));
        receipts.truncate(limits::KEPT_REQUESTS as usize);
    }

    pub fn name_root(&mut self, id: Arc<str>) {
        self.edit().stack_id = id;
    }

    pub fn start(&mut self, report: Report, options: Options, now: Time) {
        let deadline = options.timeout.map(|timeout| now + timeout);
        self.edit().run = Some(Run { report, options, deadline, stage: Stage::Forward });
    }

    pub fn set_last_older(&mut self, resource: Option<ResourceId>) {
        self.edit().last_older = resource;
    }

    /// Turns toward the last complete desired state, with the full time again and no limit. Gives the moves
    /// to undo.
    pub fn roll_back(&mut self, now: Time) -> Vec<Move> {
        let control = self.edit();
        if let Some(run) = &mut control.run {
            (run.stage, run.options.limit) = (Stage::RollingBack, None);
            run.deadline = run.options.timeout.map(|timeout| now + timeout);
        }
        control.latest = control.complete;
        let moves = std::mem::take(&mut control.moves);
        self.drop_unused_desired();
        moves
    }

    pub fn add_faults(&mut self, faults: Vec<Fault>) {
        let Some(Run { report, stage, .. }) = &mut self.edit().run else { return };
        let reason = Fault::join(&faults);
        report.reason = Some(match report.reason.take() {
            Some(earlier) if *stage == Stage::RollingBack => {
                format!("{earlier}\nThe rollback failed too:\n{reason}")
            }
            Some(earlier) => format!("{earlier}\n{reason}"),
            None => reason,
        });
        report.faults.extend(faults);
    }

    pub fn conclude(&mut self, outcome: Outcome) {
        let rolled_back = self.is_rolling_back();
        if let Some(run) = &mut self.edit().run {
            (run.stage, run.deadline) = (Stage::Concluded { outcome, rolled_back }, None);
        }
    }

    /// A newer request takes the place of the one that runs. Gives that one's report.
    pub fn displace(&mut self) -> Option<Report> {
        self.edit().run.take().map(|run| run.report)
    }

    /// Ends a request that has concluded, and gives its report.
    pub fn finish(&mut self) -> Option<(Report, Outcome)> {
        let Stage::Concluded { outcome, .. } = self.current()?.stage else { return None };
        let control = self.edit();
        let Run { report, options, .. } = control.run.take()?;
        if !matches!(
            report.kind,
            RequestKind::Act(_) | RequestKind::Import | RequestKind::Resolve | RequestKind::Cancel
        ) {
            control.retry = (outcome == Outcome::Failed).then_some(options);
        }
        Some((report, outcome))
    }

    pub fn aim_at(&mut self, desired: Option<(DesiredId, DesiredState)>) {
        let control = self.edit();
        (control.latest, control.retry) = (desired.as_ref().map(|(id, _)| *id), None);
        if let Some((id, desired)) = desired {
            self.desired.insert(id, desired);
        }
        self.drop_unused_desired();
    }

    /// The latest desired state has been reached, and is where a rollback goes from now on.
    pub fn reach_latest(&mut self) {
        let control = self.edit();
        (control.complete, control.moves) = (control.latest, Vec::new());
        self.drop_unused_desired();
    }

    pub fn record_moves(&mut self, moves: Vec<Move>) {
        self.edit().moves.extend(moves);
    }

    pub fn purge(&mut self) {
        self.control.remove(&());
    }

    fn drop_unused_desired(&mut self) {
        let used = self.control().map(|control| [control.latest, control.complete]).unwrap_or_default();
        for id in self.desired.keys().into_iter().filter(|id| !used.contains(&Some(*id))) {
            self.desired.remove(&id);
        }
    }

    fn control(&self) -> Option<&Control> {
        self.control.get(&())
    }

    fn edit(&mut self) -> &mut Control {
        self.control.edit_or_default(())
    }
}
