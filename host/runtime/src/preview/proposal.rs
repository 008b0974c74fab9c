//! The calls that a preview makes, all with read-only grants. Only a permanent failure of `plan`
//! rejects a request: anything else may go better in the run, which retries.

use std::sync::Arc;

use sinter_engine::inventory::Version;
use sinter_model::provider::{Answer, Call, ChildResult, FailureKind, Method, Proposal};
use sinter_model::{Diagnostic, Value};
use sinter_template::Part;

use super::level::Foreseen;
use super::resource::Wish;
use super::walk::Walk;
use super::{Change, Resource};

/// How the names start that stand in for `unique-name` until an object is made.
const PROVISIONAL: &str = "not-named-yet-";

/// The provider has refused the properties, and that has been reported.
pub(super) struct Refused;

impl Walk {
    /// Distinct, so that two objects that are named after theirs do not seem to be one.
    pub fn provisional_name(&self) -> Arc<str> {
        format!("{PROVISIONAL}{}", self.unnamed.replace(self.unnamed.get() + 1)).into()
    }

    async fn call(&self, wish: &Wish<'_>, version: Option<&Version>, method: Method) -> Answer {
        let root = self.tree.borrow().head().name.clone();
        let call = Call {
            resource_type: wish.resource_type.clone(),
            build: None,
            stack: match wish.site.frame.path.as_str() {
                "" => root,
                path => format!("{root}/{path}").into(),
            },
            resource_name: wish.site.name.clone(),
            unique_name: version.map_or(&wish.provisional_name, |version| &version.unique_name).clone(),
            method,
        };
        let providers = self.providers.clone();
        let answer = tokio::spawn(async move { providers.ask(call).await }).await;
        answer.unwrap_or_else(|_| Answer::NotRun("the host is stopping".into()))
    }

    /// `None` if there is no plan to be had now, which the entry's notes then say.
    pub async fn plan(
        &self,
        wish: &Wish<'_>,
        old: Option<&Version>,
        properties: &Value,
        child: Option<ChildResult>,
        entry: &mut Resource,
    ) -> Result<Option<Proposal>, Refused> {
        if *properties == Value::Unknown {
            return Ok(None);
        }
        let method =
            Method::Plan { old: old.and_then(Version::existing), properties: properties.clone(), child };
        match self.call(wish, old, method).await {
            Answer::Proposal(mut proposal) => {
                if old.is_none() {
                    forget_provisional(&mut proposal.attributes);
                    proposal.child.iter_mut().for_each(|child| forget_provisional(&mut child.parameters));
                }
                Ok(Some(proposal))
            }
            Answer::Failure(failure) if failure.kind == FailureKind::Permanent => {
                let part = failure.property.as_deref().map_or(Part::Name, Part::Value);
                self.fault(&wish.site, part, Diagnostic::new(failure.message));
                Err(Refused)
            }
            other => {
                note_failure(entry, "plan", other);
                Ok(None)
            }
        }
    }

    pub async fn upgrade(&self, wish: &Wish<'_>, version: &mut Version, entry: &mut Resource) {
        let Some(old) = version.existing() else { return };
        match self
            .call(wish, Some(version), Method::Upgrade { from_version: version.state_version, old })
            .await
        {
            Answer::Upgraded(new) => (version.properties, version.state) = (new.properties, Some(new.state)),
            other => note_failure(entry, "upgrade its state", other),
        }
    }

    /// A resource with an `external_id` is only read.
    pub async fn look_up(&self, wish: &Wish<'_>, id: &Arc<str>, found: &mut Foreseen) {
        let mut state = None;
        if wish.info.reads && !wish.properties.has_unknown() {
            let method = Method::Read { id: id.clone(), properties: wish.properties.clone(), state: None };
            match self.call(wish, None, method).await {
                Answer::Read(Some(existing)) => state = Some(existing.state),
                // What it depends on may yet make it.
                Answer::Read(None) if !wish.site.definition.dependencies.is_empty() => {}
                Answer::Read(None) => {
                    let fault = Diagnostic::new(format!("no object has the external_id `{id}`"));
                    self.fault(&wish.site, Part::Name, fault);
                }
                other => note_failure(&mut found.entry, "read it", other),
            }
        }
        let is_same = |old: &Version| {
            let same_id =
                old.state.as_ref().is_some_and(|old| old.id == *state.as_ref().map_or(id, |it| &it.id));
            old.resource_type == wish.resource_type && (same_id || old.external.as_ref() == Some(id))
        };
        found.entry.change = match wish.current() {
            Some(old) if is_same(old) => Change::Kept,
            Some(_) => Change::Replaced,
            None => Change::Created,
        };
        if found.entry.change != Change::Kept {
            found.entry.notes.push("it is external: it is read, and never changed or deleted".into());
        }
        let kept =
            wish.current().filter(|_| found.entry.change == Change::Kept).and_then(|old| old.state.clone());
        state.or(kept).inspect(|state| found.settle(state, &wish.properties));
    }
}

fn note_failure(entry: &mut Resource, task: &str, answer: Answer) {
    let reason = match answer {
        Answer::Failure(failure) => failure.message,
        Answer::Lost(reason) | Answer::NotRun(reason) => reason,
        _ => "its answer does not fit the call".into(),
    };
    let note = format!("its provider could not {task}: {reason}");
    if !entry.notes.contains(&note) {
        entry.notes.push(note);
    }
}

/// Whatever was made from a provisional name is not known yet.
fn forget_provisional(value: &mut Value) {
    match value {
        Value::String(text) if text.contains(PROVISIONAL) => *value = Value::Unknown,
        Value::List(items) => Arc::make_mut(items).iter_mut().for_each(forget_provisional),
        Value::Map(entries) => Arc::make_mut(entries).values_mut().for_each(forget_provisional),
        _ => {}
    }
}
