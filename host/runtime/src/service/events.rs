//! Pages of a stack's events.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use sinter_engine::Head;
use sinter_engine::event::{self, EventKind, OperationResult};
use sinter_engine::report::{Outcome, Report, RequestKind};
use sinter_model::id::RequestId;

use super::history::History;
use super::refusal::no_such_stack;
use super::waiting::deadline;
use super::{Service, StackName, page_size, timestamp};
use crate::api::{Event, EventPage, EventStatus, EventsQuery, Problem, ProblemKind};

impl Service {
    pub async fn events(&self, stack: &StackName, query: EventsQuery) -> Result<EventPage, Problem> {
        let (size, deadline) = (page_size(query.limit)?, deadline(query.wait.as_deref())?);
        let after = number("after", query.after.as_deref())?;
        let traversal = number("traversal", query.traversal.as_deref())?.map(RequestId);
        let (name, audit) = (stack.clone(), query.audit);
        self.until(stack, Some(deadline), move |history, late| {
            let head = history.head()?.ok_or_else(|| no_such_stack(&name))?;
            let after = match (after, traversal) {
                (None, Some(traversal)) => start_of(history, &head, traversal)?,
                (None | Some(0), _) => head.dropped_events,
                (Some(after), _) if (head.dropped_events..=head.last_event).contains(&after) => after,
                (Some(after), _) => {
                    return Err(ProblemKind::Expired.because(format!("stack {name} keeps no event {after}")));
                }
            };
            let page = page(history, after, size, audit)?;
            Ok((late || !page.events.is_empty()).then_some(page))
        })
        .await
    }
}

fn number(field: &str, text: Option<&str>) -> Result<Option<u64>, Problem> {
    let number = text.filter(|text| !text.is_empty()).map(str::parse).transpose();
    number.map_err(|_| ProblemKind::Malformed.because(format!("`{field}` is not a number")))
}

/// The cursor before a traversal's first event that is kept. Events are in the order of their traversals.
fn start_of(history: &History, head: &Head, traversal: RequestId) -> Result<u64, Problem> {
    let (mut low, mut high) = (head.dropped_events, head.last_event);
    while low < high {
        let middle = low.midpoint(high);
        match history.event_after(middle)? {
            Some(event) if event.request < traversal => low = middle + 1,
            _ => high = middle,
        }
    }
    Ok(low)
}

/// What providers logged in the calls that a request failed by, as far as its events are kept.
pub fn logs(
    history: &History,
    head: &Head,
    report: &Report,
) -> Result<BTreeMap<String, Vec<String>>, Problem> {
    let mut logs = BTreeMap::new();
    if report.faults.iter().all(|fault| fault.path.is_empty()) {
        return Ok(logs);
    }
    history.events_after(start_of(history, head, report.request)?, |event| {
        if event.request != report.request || logs.len() == report.faults.len() {
            return ControlFlow::Break(());
        }
        if !event.log.is_empty() && !matches!(event.kind, EventKind::Retrying { .. }) {
            logs.insert(event.path.to_string(), event.log);
        }
        ControlFlow::Continue(())
    })?;
    Ok(logs)
}

fn page(history: &History, mut cursor: u64, size: usize, audit: bool) -> Result<EventPage, Problem> {
    let (mut events, mut more) = (Vec::new(), false);
    history.events_after(cursor, |event| {
        let sequence = event.sequence;
        let shown = describe(event).filter(|event| audit || event.status != EventStatus::Audit);
        more = shown.is_some() && events.len() == size;
        if more {
            return ControlFlow::Break(());
        }
        events.extend(shown);
        cursor = sequence;
        ControlFlow::Continue(())
    })?;
    Ok(EventPage {
        events,
        next: more.then(|| cursor.to_string()),
        cursor: cursor.to_string(),
        warnings: Vec::new(),
    })
}

/// Changes of life are left to watches.
fn describe(event: event::Event) -> Option<Event> {
    let (mut resource_type, mut count) = (None, None);
    let visit = matches!(
        event.kind,
        EventKind::Started { visit: true, .. } | EventKind::Finished { visit: true, .. }
    );
    let warning = matches!(event.kind, EventKind::Warned(_));
    let (status, operation, message) = match event.kind {
        EventKind::Life { .. } => return None,
        EventKind::Accepted(kind) => (EventStatus::Started, Some(request_name(&kind).to_owned()), None),
        EventKind::RollingBack { reason } => {
            (EventStatus::Started, Some("rollback".to_owned()), Some(reason))
        }
        EventKind::Ended { outcome, reason } => (outcome.into(), None, reason),
        EventKind::Planned(planned) => {
            count = Some(planned);
            (EventStatus::Planned, None, None)
        }
        EventKind::Kept(kept) => {
            count = Some(kept);
            (EventStatus::Kept, None, None)
        }
        EventKind::Started { resource_type: started, verb, .. } => {
            resource_type = Some(started.to_string());
            (EventStatus::Started, Some(verb.to_string()), None)
        }
        EventKind::Pending { note } => (EventStatus::Pending, None, Some(note)),
        EventKind::Retrying { reason } => (EventStatus::Retrying, None, Some(reason)),
        EventKind::Finished { verb, result, .. } => {
            let (status, reason) = match result {
                OperationResult::Done => (EventStatus::Complete, None),
                OperationResult::Failed(reason) => (EventStatus::Failed, Some(reason)),
                OperationResult::NeedsReplacement => (EventStatus::NeedsReplacement, None),
                OperationResult::Abandoned => (EventStatus::Abandoned, None),
                OperationResult::Undecided(reason) => (EventStatus::Undecided, Some(reason)),
            };
            (status, Some(verb.to_string()), reason)
        }
        EventKind::Failed { reason } => (EventStatus::Failed, None, Some(reason)),
        EventKind::Audit { method, entries } => {
            (EventStatus::Audit, Some(method.to_string()), Some(entries.join("\n")))
        }
        EventKind::Noted(note) | EventKind::Warned(note) => (EventStatus::Noted, None, Some(note)),
    };
    Some(Event {
        id: event.sequence.to_string(),
        time: timestamp(event.time),
        traversal: event.request.to_string(),
        resource: (!event.path.is_empty()).then(|| event.path.to_string()),
        resource_type,
        operation,
        status,
        message,
        count,
        visit,
        warning,
        log: event.log,
    })
}

pub fn request_name(kind: &RequestKind) -> &str {
    match kind {
        RequestKind::Up => "up",
        RequestKind::Program => "program",
        RequestKind::Repair => "repair",
        RequestKind::Delete => "delete",
        RequestKind::Cancel => "cancel",
        RequestKind::Rollback => "rollback",
        RequestKind::Act(action) => action,
        RequestKind::Import => "import",
        RequestKind::Resolve => "resolve",
        RequestKind::Retry => "retry",
    }
}

impl From<Outcome> for EventStatus {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Complete => Self::Complete,
            Outcome::Failed => Self::Failed,
            Outcome::RolledBack => Self::RolledBack,
            Outcome::Cancelled => Self::Cancelled,
            Outcome::Superseded => Self::Superseded,
        }
    }
}
