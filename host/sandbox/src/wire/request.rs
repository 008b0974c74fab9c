//! Turns an engine's call into a call of a component's export.

use sinter_model::provider::{
    Action, Attempt, Call, Check, ChildOutcome, ChildResult, Existing, Method, State, Verb,
};
use sinter_model::{Secrets, Value};
use wasmtime::Store;
use wasmtime::component::{Component, ComponentExportIndex, ComponentNamedList, Instance, Lift, Lower};

use super::{LOOK_UPS, PACKAGE, VERSION, value, wit};
use crate::guest::Guest;

/// The functions that a component exports. A call looks up only the one that it needs.
pub struct Exports {
    create: Export,
    update: Export,
    delete: Export,
    check_complete: Export,
    act: Export,
    plan: Export,
    read: Export,
    upgrade: Export,
    look_up: Export,
}

struct Export {
    interface: &'static str,
    index: Option<ComponentExportIndex>,
}

impl Exports {
    pub fn of(component: &Component) -> Self {
        let within = |instance: &str, name: &str| {
            component.get_export_index(Some(&component.get_export_index(None, instance)?), name)
        };
        let find = |interface: &'static str, name: &str| Export {
            interface,
            index: within(&format!("{PACKAGE}/{interface}@{VERSION}"), name),
        };
        Self {
            create: find("lifecycle", "create"),
            update: find("lifecycle", "update"),
            delete: find("lifecycle", "delete"),
            check_complete: find("lifecycle", "check-complete"),
            act: find("actions", "act"),
            plan: find("planning", "plan"),
            read: find("reading", "read"),
            upgrade: find("upgrades", "upgrade"),
            look_up: Export { interface: "look-ups", index: within(LOOK_UPS, "look-up") },
        }
    }

    /// The function for a method, or else the name of the interface that is missing.
    pub fn serving(&self, method: &Method) -> Result<&ComponentExportIndex, &'static str> {
        let export = match method {
            Method::Create { .. } => &self.create,
            Method::Update { .. } => &self.update,
            Method::Delete { .. } => &self.delete,
            Method::CheckComplete { .. } => &self.check_complete,
            Method::Act { .. } => &self.act,
            Method::Plan { .. } => &self.plan,
            Method::Read { .. } => &self.read,
            Method::Upgrade { .. } => &self.upgrade,
            Method::LookUp { .. } => &self.look_up,
        };
        export.index.as_ref().ok_or(export.interface)
    }
}

/// What a function gave back, not yet checked.
pub enum Returned {
    Progress(wit::Progress),
    Proposal(wit::Proposal),
    Read(Option<wit::Existing>),
    /// Of an object that has a state already, as in a drift check.
    ReadAgain(Option<wit::Existing>),
    Upgraded(wit::Existing),
    Matches(Vec<wit::Value>),
    Failure(wit::Failure),
}

/// Notes every secret that it passes on.
pub struct Encoder<'a>(pub &'a mut Secrets);

struct Function<'a> {
    store: &'a mut Store<Guest>,
    instance: Instance,
    index: &'a ComponentExportIndex,
}

impl Function<'_> {
    async fn call<Arguments, T>(
        self,
        arguments: Arguments,
        wrap: fn(T) -> Returned,
    ) -> wasmtime::Result<Returned>
    where
        Arguments: ComponentNamedList + Lower + 'static,
        T: Lift + 'static,
    {
        let function = self
            .instance
            .get_typed_func::<Arguments, (Result<T, wit::Failure>,)>(&mut *self.store, self.index)?;
        let (result,) = function.call_async(self.store, arguments).await?;
        Ok(result.map_or_else(Returned::Failure, wrap))
    }
}

impl Encoder<'_> {
    pub async fn invoke(
        mut self,
        store: &mut Store<Guest>,
        instance: Instance,
        index: &ComponentExportIndex,
        call: &Call,
        config: String,
    ) -> wasmtime::Result<Returned> {
        let function = Function { store, instance, index };
        let context = wit::Context {
            type_name: call.resource_type.name.to_string(),
            stack: call.stack.to_string(),
            resource_name: call.resource_name.to_string(),
            unique_name: call.unique_name.to_string(),
            config,
        };
        match &call.method {
            Method::Create { attempt, properties } => {
                function.call((context, operation(attempt), self.value(properties)), Returned::Progress).await
            }
            Method::Update { attempt, old, properties } => {
                let arguments = (context, operation(attempt), self.existing(old), self.value(properties));
                function.call(arguments, Returned::Progress).await
            }
            Method::Delete { attempt, old } => {
                function.call((context, operation(attempt), self.existing(old)), Returned::Progress).await
            }
            Method::CheckComplete { attempt, check } => {
                function.call((context, operation(attempt), self.check(check)), Returned::Progress).await
            }
            Method::Act { attempt, action, old } => {
                function
                    .call(
                        (context, operation(attempt), self.action(action), self.existing(old)),
                        Returned::Progress,
                    )
                    .await
            }
            Method::Plan { old, properties, child } => {
                let old = old.as_ref().map(|old| self.existing(old));
                let child = child.as_ref().map(|child| self.child_result(child));
                function.call((context, old, self.value(properties), child), Returned::Proposal).await
            }
            Method::Read { id, properties, state } => {
                let state = state.as_ref().map(|state| self.state(state));
                let returned = if state.is_some() { Returned::ReadAgain } else { Returned::Read };
                function.call((context, id.to_string(), self.value(properties), state), returned).await
            }
            Method::Upgrade { from_version, old } => {
                function.call((context, *from_version, self.existing(old)), Returned::Upgraded).await
            }
            Method::LookUp { properties } => {
                function.call((context, self.value(properties)), Returned::Matches).await
            }
        }
    }

    fn value(&mut self, value: &Value) -> wit::Value {
        let encoded = value::encode(value);
        if !encoded.secret.is_empty() {
            self.0.extend(value);
        }
        encoded
    }

    fn state(&mut self, state: &State) -> wit::State {
        if state.secret_id {
            self.0.extend(&Value::list([state.id_value(), state.reference_value()]));
        }
        wit::State {
            id: state.id.to_string(),
            reference: state.reference.as_deref().map(String::from),
            attributes: self.value(&state.attributes),
            private: state.private.0.to_vec(),
        }
    }

    fn existing(&mut self, existing: &Existing) -> wit::Existing {
        wit::Existing {
            properties: self.value(&existing.properties),
            state: self.state(&existing.state),
            unfinished: existing.unfinished.as_ref().map(verb),
        }
    }

    fn action(&mut self, action: &Action) -> wit::Action {
        wit::Action { name: action.name.to_string(), arguments: self.value(&action.arguments).data }
    }

    fn child_result(&mut self, result: &ChildResult) -> wit::ChildResult {
        wit::ChildResult { outputs: self.value(&result.outputs), resources: self.value(&result.resources) }
    }

    fn check(&mut self, check: &Check) -> wit::Check {
        wit::Check {
            verb: verb(&check.verb),
            old: check.old.as_ref().map(|old| self.existing(old)),
            properties: self.value(&check.properties),
            state: check.state.as_ref().map(|state| self.state(state)),
            checkpoint: check.checkpoint.0.to_vec(),
            child: check.child.as_ref().map(|outcome| match outcome {
                ChildOutcome::Complete(result) => wit::ChildOutcome::Complete(self.child_result(result)),
                ChildOutcome::Failed(reason) => wit::ChildOutcome::Failed(reason.clone()),
                ChildOutcome::Cancelled => wit::ChildOutcome::Cancelled,
                ChildOutcome::Missing => wit::ChildOutcome::Missing,
            }),
        }
    }
}

fn operation(attempt: &Attempt) -> wit::Operation {
    wit::Operation {
        key: attempt.key.to_string(),
        uncertain: attempt.uncertain,
        abandoned: attempt.abandoned,
    }
}

fn verb(verb: &Verb) -> wit::Verb {
    match verb {
        Verb::Create => wit::Verb::Create,
        Verb::Update => wit::Verb::Update,
        Verb::Delete => wit::Verb::Delete,
        Verb::Act(name) => wit::Verb::Act(name.to_string()),
    }
}
