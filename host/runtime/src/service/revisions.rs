//! A stack's history: its requests, who made them, and the desired states that they brought.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use sinter_engine::event::Life;
use sinter_engine::record::revision::{Author, Held, Shift};
use sinter_engine::record::{self, Occasion};
use sinter_engine::report::{self, RequestKind};
use sinter_engine::request::DesiredState;
use sinter_engine::{Head, limits};
use sinter_model::id::RequestId;

use super::events::request_name;
use super::history::History;
use super::refusal::no_such_stack;
use super::{Service, StackName, page_size, timestamp};
use crate::api::{Change, Detail, Problem, ProblemKind, Revision, Revisions, RevisionsQuery};

impl Service {
    /// A deleted stack has them until it is purged.
    pub async fn revisions(&self, stack: &StackName, query: RevisionsQuery) -> Result<Revisions, Problem> {
        let (size, name) = (page_size(query.limit)?, stack.clone());
        self.history(stack, move |history| {
            let head = history.head()?.ok_or_else(|| no_such_stack(&name))?;
            let kept = history.newest_first(&head, size)?.into_iter().rev();
            let revisions = kept.map(|(report, has_template)| revision(history, report, has_template));
            Ok(Revisions { revisions: revisions.collect::<Result<_, _>>()?, warnings: Vec::new() })
        })
        .await
    }

    /// What a revision brought. With none, what the stack holds now.
    pub(super) async fn recall(
        &self,
        stack: &StackName,
        number: Option<u64>,
    ) -> Result<DesiredState, Problem> {
        let name = stack.clone();
        self.history(stack, move |history| {
            let head = history.head()?.filter(|head| number.is_some() || head.life != Life::Dead);
            let head = head.ok_or_else(|| no_such_stack(&name))?;
            let mut held = history.held()?;
            if let Some(number) = number {
                require_template(&name, number, &history.newest_first(&head, usize::MAX)?)?;
                let later = record::shifts_from(RequestId(number), Occasion::RolledBack);
                let shifts: Vec<Shift> = history.messages(later)?;
                shifts.into_iter().rev().try_for_each(|shift| held.undo(shift))?;
            }
            let none = || ProblemKind::NotFound.because(format!("stack {name} has been given no template"));
            held.into_desired().ok_or_else(none)
        })
        .await
    }
}

fn require_template(stack: &str, number: u64, kept: &[(report::Report, bool)]) -> Result<(), Problem> {
    let fault = match kept.iter().find(|(report, _)| report.request.0 == number) {
        Some((_, true)) => return Ok(()),
        Some((report, false)) if matches!(report.kind, RequestKind::Up | RequestKind::Program) => {
            format!("the template of revision {number} of {stack} is not kept")
        }
        Some((report, false)) => {
            format!("revision {number} of {stack} ({}) brought no template", request_name(&report.kind))
        }
        None => format!("stack {stack} has no revision {number} among its last {}", limits::KEPT_REQUESTS),
    };
    let nearest = kept.iter().filter(|(_, has_template)| *has_template).map(|(report, _)| report.request.0);
    let hint = nearest
        .min_by_key(|other| other.abs_diff(number))
        .map(|it| format!("; the nearest with one is {it}"));
    Err(ProblemKind::NotFound.because(fault + &hint.unwrap_or_default()))
}

impl History {
    fn held(&self) -> Result<Held, Problem> {
        let id = self.bytes(record::CONTROL)?.map(|control| Held::id_in(&control)).transpose()?.flatten();
        let desired = id.map(|id| self.row::<DesiredState>(&record::desired_key(id))).transpose()?.flatten();
        Ok(Held::new(id.zip(desired.as_ref())))
    }

    /// Each report that is kept, and whether the shifts after it lead back to its template.
    ///
    /// Release 0.1.0 wrote no shifts. Of its requests, only the last that changed the desired state can be reached.
    fn newest_first(&self, head: &Head, most: usize) -> Result<Vec<(report::Report, bool)>, Problem> {
        let (mut found, mut is_reachable) = (Vec::new(), true);
        for request in head.upkeep.repeats.kept(head.latest.0).take(most).map(RequestId) {
            let Some(report) = self.report(request)? else { continue };
            let [first, next] =
                [request, RequestId(request.0 + 1)].map(|it| record::shift_key(it, Occasion::Unaimed));
            let shifts = self.keys(first..next)?;
            let has_template = match &report.kind {
                kind if !shifts.is_empty() => {
                    let has_aimed = shifts.contains(&record::shift_key(request, Occasion::Aimed));
                    // One that has only rolled back may have been begun by that release.
                    is_reachable = has_aimed || !matches!(kind, RequestKind::Up | RequestKind::Program);
                    has_aimed
                }
                RequestKind::Up | RequestKind::Program => {
                    std::mem::take(&mut is_reachable) && report.outcome == Some(report::Outcome::Complete)
                }
                RequestKind::Delete | RequestKind::Rollback => {
                    is_reachable = false;
                    false
                }
                _ => false,
            };
            found.push((report, has_template));
        }
        Ok(found)
    }
}

fn revision(history: &History, report: report::Report, has_template: bool) -> Result<Revision, Problem> {
    let author = history.bytes(&record::author_key(report.request))?;
    let Author { actor, message } =
        author.map(|row| record::decode_message(&row)).transpose()?.unwrap_or_default();
    Ok(Revision {
        revision: report.request.0,
        kind: request_name(&report.kind).into(),
        time: timestamp(report.accepted),
        ended: report.ended.map(timestamp),
        actor: actor.as_deref().map(String::from),
        message: message.as_deref().map(String::from),
        outcome: report.outcome.map(Into::into),
        reason: report.reason,
        counts: counts(history.entries(report.request)?),
        has_template,
    })
}

fn counts(entries: Vec<report::Entry>) -> IndexMap<String, u64> {
    let mut changes =
        [Change::Created, Change::Updated, Change::Replaced, Change::Deleted, Change::Kept].map(|it| (it, 0));
    let (details, mut others) = (report::details(&entries), BTreeMap::<Detail, u64>::new());
    for (path, change) in report::changes(entries) {
        match details.get(&path) {
            Some(detail) => *others.entry((*detail).into()).or_default() += 1,
            None => changes[Change::from(change) as usize].1 += 1,
        }
    }
    let changes = changes.into_iter().map(|(change, count)| (serde_json::json!(change), count));
    let others = others.into_iter().map(|(detail, count)| (serde_json::json!(detail), count));
    changes.chain(others).filter_map(|(word, count)| Some((word.as_str()?.into(), count))).collect()
}
