//! Calls that change nothing: `plan`, `read` and `upgrade`. They take no lock and leave no row.

use std::collections::BTreeMap;

use sinter_model::Value;
use sinter_model::catalog::TypeInfo;
use sinter_model::id::VersionId;
use sinter_model::provider::{Answer, Existing, FailureKind, Method, Proposal};

use crate::dispatch::{Caller, Subject};
use crate::event::EventKind;
use crate::graph::NodeRef;
use crate::inventory::Version;
use crate::timer::Timer;
use crate::traversal::{Flow, Halt};
use crate::tree::Engine;
use crate::{decision, limits};

const WRONG_ANSWER: &str = "the provider's answer does not fit the call";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Topic {
    /// For a change of this version, or for a create.
    Plan(Option<VersionId>),
    Read,
    Upgrade(VersionId),
}

/// A node asks one question at a time, and remembers the answers.
#[derive(Default)]
pub(crate) struct Queries {
    answers: BTreeMap<Topic, Result<Answer, String>>,
    asking: bool,
    failures: u32,
}

impl Queries {
    pub fn forget(&mut self, topic: Topic) {
        self.answers.remove(&topic);
    }

    pub fn is_asking(&self) -> bool {
        self.asking
    }
}

impl Engine<'_> {
    pub fn plan(
        &mut self,
        node: &NodeRef,
        subject: Subject,
        old: Option<&Version>,
        properties: &Value,
    ) -> Flow<Proposal> {
        let method = Method::Plan {
            old: old.and_then(Version::existing),
            properties: properties.clone(),
            child: None,
        };
        match self.ask(node, Topic::Plan(old.map(|version| version.id)), subject, method)? {
            Answer::Proposal(proposal) => Ok(proposal),
            _ => Err(WRONG_ANSWER.into()),
        }
    }

    pub fn read(&mut self, node: &NodeRef, subject: Subject, method: Method) -> Flow<Option<Existing>> {
        match self.ask(node, Topic::Read, subject, method)? {
            Answer::Read(existing) => Ok(existing),
            _ => Err(WRONG_ANSWER.into()),
        }
    }

    /// The version of an unlocked resource, in the form that the configured build understands.
    pub fn upgraded(&mut self, node: &NodeRef, id: VersionId, info: &TypeInfo) -> Flow<Version> {
        let version = self.inventory.version(id).ok_or("its record is gone")?.clone();
        if let Some(reason) = decision::mismatch(info, &version) {
            return Err(reason.into());
        }
        let Some(old) = version.existing().filter(|_| version.state_version < info.state_version) else {
            return Ok(version);
        };
        let method = Method::Upgrade { from_version: version.state_version, old };
        let Answer::Upgraded(new) = self.ask(node, Topic::Upgrade(id), self.subject(&version), method)?
        else {
            return Err(WRONG_ANSWER.into());
        };
        let note =
            format!("upgraded its state from version {} to {}", version.state_version, info.state_version);
        self.emit_for(id.resource, EventKind::Noted(note));
        let upgraded = self.inventory.edit_version(id, |version| {
            version.identity = decision::identity(&version.resource_type, info, &new.properties);
            version.state_version = info.state_version;
            version.properties = new.properties;
            version.state = Some(new.state);
            // Its checkpoint is in the old form.
            version.parked = None;
            version.clone()
        });
        Ok(upgraded.unwrap_or(version))
    }

    fn ask(&mut self, node: &NodeRef, topic: Topic, subject: Subject, method: Method) -> Flow<Answer> {
        let queries = &self.notes(node)?.queries;
        if let Some(answer) = queries.answers.get(&topic) {
            return answer.clone().map_err(Halt::from);
        }
        if !queries.asking {
            self.permit(&subject.resource_type, node)?;
            self.notes(node)?.queries.asking = true;
            let traversal = self.traversals.get(&node.stack).ok_or(Halt::Wait)?.id;
            self.send(Caller::Query { traversal, node: node.clone(), topic }, subject, None, method);
        }
        Err(Halt::Wait)
    }

    pub fn query_answered(&mut self, node: NodeRef, topic: Topic, answer: Answer) {
        let now = self.now;
        let Some(queries) = self.existing_notes(&node).map(|notes| &mut notes.queries) else { return };
        let (result, tries, pause) = match answer {
            Answer::Failure(failure) => {
                let passing = matches!(failure.kind, FailureKind::Transient | FailureKind::Interrupted);
                (
                    Err(failure.describe()),
                    if passing { limits::MAX_FAILED_CALLS } else { 0 },
                    failure.retry_after,
                )
            }
            Answer::Lost(reason) => (Err(reason), limits::MAX_LOST_CALLS, None),
            Answer::NotRun(reason) => (Err(reason), 0, None),
            answer => (Ok(answer), 0, None),
        };
        queries.failures += 1;
        if queries.failures < tries {
            let pause = pause.unwrap_or(limits::retry_pause(queries.failures));
            self.timers.set(Timer::Query(node), now + pause.min(limits::MAX_QUERY_PAUSE));
        } else {
            queries.answers.insert(topic, result);
            queries.failures = 0;
            self.retry_query(node);
        }
    }

    pub fn retry_query(&mut self, node: NodeRef) {
        if let Some(notes) = self.existing_notes(&node) {
            notes.queries.asking = false;
        }
        self.wake(node);
    }
}
