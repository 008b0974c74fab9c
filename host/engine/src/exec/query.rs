//! Calls that change nothing: `plan`, `read`, `look-up` and `upgrade`. They take no lock and leave no row.

use sinter_model::Value;
use sinter_model::catalog::TypeInfo;
use sinter_model::id::{StackId, VersionId};
use sinter_model::provider::{Answer, Existing, FailureKind};

use crate::exec::notebook::Query;
use crate::exec::operation;
use crate::exec::turn::{Cause, Flow, Halt, Turn, broken, emit_for};
use crate::limits;
use crate::plan::decide::{self, Facts, Need, Reading, Step};
use crate::plan::guard::{Blocked, Mismatch};
use crate::plan::properties;
use crate::plan::resolve::ResolvedResource;
use crate::record::event::EventKind;
use crate::record::node::NodeRef;
use crate::record::operation::Purpose;
use crate::record::resource::Version;
use crate::state::answers::{Question, Subject};
use crate::state::calls::Caller;
use crate::state::operations::Pace;
use crate::state::timer::Timer;

pub const WRONG_ANSWER: &str = "the provider's answer does not fit the call";

/// Decides the step of a resource of `stack`, once its provider has told `node` all that is needed.
pub fn decide(
    turn: &mut Turn,
    node: &NodeRef,
    stack: StackId,
    wanted: &ResolvedResource,
    facts: &mut Facts,
) -> Flow<Step> {
    loop {
        match decide::decide(wanted, turn.inventory.named(stack, &wanted.name), facts) {
            Ok(Step::Update { version, .. })
                if !facts.ahead && read_ignored(turn, node, wanted, version)? =>
            {
                facts.proposals.clear();
            }
            Ok(step) => return Ok(step),
            Err(Need::Plan { old, properties }) => {
                let version = old.and_then(|id| turn.inventory.version(id));
                let question = Question::Plan { old: version.and_then(Version::existing), properties };
                let subject = version.map(|version| operation::subject(turn.inventory, version));
                let subject = subject.map(|subject| Subject { ignored: wanted.ignored.clone(), ..subject });
                let subject = subject.unwrap_or_else(|| new_subject(turn, stack, wanted));
                let Answer::Proposal(proposal) = ask(turn, node, subject, question)? else {
                    return Err(misfit());
                };
                facts.proposals.push((old, Some(proposal)));
            }
            Err(Need::Read) => {
                let (id, properties) =
                    (wanted.external_id.clone().unwrap_or_default(), wanted.properties.clone());
                let subject = new_subject(turn, stack, wanted);
                let Answer::Read(found) = ask(turn, node, subject, Question::Read { id, properties })? else {
                    return Err(misfit());
                };
                facts.reading =
                    Some(found.map_or(Reading::Missing, |existing| Reading::Found(existing.state)));
            }
            Err(Need::LookUp) => {
                let (subject, properties) = (new_subject(turn, stack, wanted), wanted.properties.clone());
                let Answer::Found(attributes) = ask(turn, node, subject, Question::LookUp { properties })?
                else {
                    return Err(misfit());
                };
                facts.reading = Some(Reading::looked_up(attributes));
            }
            Err(Need::Upgrade(version)) => upgrade(turn, node, version, &wanted.info)?,
            Err(Need::Settle(version)) => return Err(settle_create(turn, node, version)),
        }
    }
}

/// Before an update, records what the object has where `ignore_changes` applies, so that the update leaves that as
/// it is. True if it was not what the record had.
fn read_ignored(turn: &mut Turn, node: &NodeRef, wanted: &ResolvedResource, id: VersionId) -> Flow<bool> {
    let ResolvedResource { resource_type, info, ignored, .. } = wanted;
    let is_due = !ignored.is_empty()
        && info.reads
        && !info.heeds_ignored
        && turn.notebook.of(node).refreshed != Some(id);
    let version = turn.inventory.version(id).filter(|version| is_due && version.child.is_none());
    let Some((version, Existing { properties: recorded, state, .. })) =
        version.and_then(|it| Some((it, it.existing()?)))
    else {
        return Ok(false);
    };
    let subject = Subject { ignored: ignored.clone(), ..operation::subject(turn.inventory, version) };
    let question = Question::ReadAgain { properties: recorded.clone(), state };
    let found = match ask(turn, node, subject, question) {
        Ok(Answer::Read(found)) => found,
        Ok(_) => return Err(misfit()),
        Err(Halt::Fail(cause)) => {
            return Err(
                format!("cannot read the values that `ignore_changes` keeps: {}", cause.text()).into()
            );
        }
        Err(Halt::Wait) => return Err(Halt::Wait),
    };
    turn.notebook.of(node).refreshed = Some(id);
    let Some(Existing { properties: live, .. }) = found.filter(|it| it.properties != Value::Unknown) else {
        return Ok(false);
    };
    // With defaults filled in, as they are in the record.
    let live = turn.catalog.check(resource_type, live.clone(), false).unwrap_or(live);
    let merged = properties::with_live(info, &recorded, &live, ignored);
    if merged.same_data(&recorded) {
        return Ok(false);
    }
    let written = properties::ignoring(&wanted.properties, &merged, ignored);
    if let Some(error) = turn.catalog.check(resource_type, written, false).err().into_iter().flatten().next()
    {
        return Err(format!("a value that `ignore_changes` keeps cannot be written back: {error}").into());
    }
    turn.inventory.record_ignored(id, merged);
    Ok(true)
}

/// Goes on once the version of an unlocked resource is in the form that the configured build understands.
pub fn upgrade(turn: &mut Turn, node: &NodeRef, id: VersionId, info: &TypeInfo) -> Flow<()> {
    let version = turn.inventory.version(id).ok_or_else(|| broken("a version to be used is gone"))?;
    if let Some(mismatch) = Mismatch::of(info, version) {
        return Err(Blocked::Mismatch(mismatch).into());
    }
    let from_version = version.state_version;
    let Some(old) = (from_version < info.state_version).then(|| version.existing()).flatten() else {
        return Ok(());
    };
    let subject = operation::subject(turn.inventory, version);
    let Answer::Upgraded(new) = ask(turn, node, subject, Question::Upgrade { from_version, old })? else {
        return Err(misfit());
    };
    let note = format!("upgraded its state from version {from_version} to {}", info.state_version);
    emit_for(turn, id.resource, EventKind::Noted(note));
    turn.inventory.upgrade(id, info, new);
    Ok(())
}

/// Repeats an undecided create under its own key, to learn whether there is an object.
pub fn settle_create(turn: &mut Turn, node: &NodeRef, id: VersionId) -> Halt {
    if turn.inventory.version(id).is_some_and(Version::needs_person) {
        return Halt::Fail(Cause::Undecided("an earlier create lost its answer".into()));
    }
    match turn.inventory.unpark(id) {
        Some(parked) => operation::begin(turn, node, Purpose::Settle, parked, Pace::default()),
        None => broken("an undecided create is not parked").into(),
    }
}

pub fn misfit() -> Halt {
    WRONG_ANSWER.to_owned().into()
}

pub fn new_subject(turn: &mut Turn, stack: StackId, wanted: &ResolvedResource) -> Subject {
    let (path, unique_name) =
        (turn.inventory.path_in(stack, &wanted.name), turn.tokens.unique_name(&wanted.name));
    Subject {
        resource_type: wanted.resource_type.clone(),
        path,
        unique_name,
        ignored: wanted.ignored.clone(),
    }
}

pub fn ask(turn: &mut Turn, node: &NodeRef, subject: Subject, question: Question) -> Flow<Answer> {
    if let Some(answer) = turn.cache.answer(&subject, &question) {
        return Ok(answer.clone());
    }
    let failures = match &turn.notebook.of(node).query {
        Query::None => 0,
        Query::Due { failures } => *failures,
        Query::Out { .. } | Query::Pausing { .. } => return Err(Halt::Wait),
        Query::Failed(reason) => return Err(reason.clone().into()),
    };
    operation::permit(turn, &subject.resource_type, node)?;
    let traversal = turn.traversals.get(node.stack).ok_or_else(|| broken("a node has no traversal"))?.id;
    turn.notebook.of(node).query = Query::Out { failures };
    let caller = Caller::Query { traversal, node: node.clone(), question: Box::new(question.clone()) };
    operation::send(turn, caller, subject, None, question.into());
    Err(Halt::Wait)
}

pub fn answered(turn: &mut Turn, node: NodeRef, subject: Subject, question: Question, answer: Answer) {
    let Some(query) = turn.notebook.get_mut(&node).map(|notes| &mut notes.query) else { return };
    let Query::Out { failures } = *query else { return };
    let (reason, tries, pause) = match answer {
        Answer::Failure(failure) => {
            let passing = matches!(failure.kind, FailureKind::Transient | FailureKind::Interrupted);
            let tries = limits::failed_calls(turn.catalog.outage(&subject.resource_type.provider));
            (failure.describe(), if passing { tries } else { 0 }, failure.retry_after)
        }
        Answer::Lost(reason) => (reason, limits::MAX_LOST_CALLS, None),
        Answer::NotRun(reason) => (reason, 0, None),
        answer => {
            *query = Query::None;
            turn.cache.remember(subject, question, answer);
            return turn.traversals.wake(node);
        }
    };
    let failures = failures + 1;
    if failures < tries {
        *query = Query::Pausing { failures, reason };
        let pause = limits::asked_pause(pause).unwrap_or(limits::retry_pause(failures));
        turn.timers.set(Timer::Query(node), turn.now + pause.min(limits::MAX_QUERY_PAUSE));
    } else {
        *query = Query::Failed(reason);
        turn.traversals.wake(node);
    }
}

pub fn end_pause(turn: &mut Turn, node: NodeRef) {
    if let Some(query) = turn.notebook.get_mut(&node).map(|notes| &mut notes.query)
        && let Query::Pausing { failures, .. } = *query
    {
        *query = Query::Due { failures };
        turn.traversals.wake(node);
    }
}
