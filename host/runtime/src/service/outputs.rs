//! One stack's outputs as another looks them up. No provider can reach the state, so the host answers for it.

use std::ops::ControlFlow;
use std::sync::Arc;

use sinter_engine::event::Life;
use sinter_model::catalog::{Catalog, ChildGrant};
use sinter_model::provider::{Answer, Call, Failure, FailureKind, Method};
use sinter_model::{Diagnostic, Value};
use sinter_store::Store;

use super::history::{History, heads};
use super::{Service, StackName};
use crate::api::{Fault, Problem, ProblemKind};

/// How many readers a warning names.
const NAMED: usize = 10;

/// A look-up of a stack's outputs.
pub struct OutputsQuery {
    reader: String,
    stack: Value,
}

impl OutputsQuery {
    /// `None` for any other call. Only the built-in provider of child stacks has this look-up.
    pub fn of(catalog: &dyn Catalog, call: &Call) -> Option<Self> {
        let Method::LookUp { properties } = &call.method else { return None };
        let info = catalog.describe_look_up(&call.resource_type).ok()?;
        let reader = call.stack.split('/').next()?.into();
        (info.provider.child_stacks == ChildGrant::Inherited)
            .then(|| Self { reader, stack: properties.get("stack").unwrap_or_default() })
    }

    /// `readable` holds the prefixes of the stacks that the author of the template may read. This blocks.
    pub fn answer(&self, store: &Store, readable: &[Arc<str>]) -> Answer {
        self.read(store, readable).map_or_else(
            |Problem { kind, detail: message, .. }| {
                let passes = kind == ProblemKind::Unavailable;
                let kind = if passes { FailureKind::Transient } else { FailureKind::Permanent };
                let property = Some("/stack".into());
                Answer::Failure(Failure { kind, message, property, state: None, retry_after: None })
            },
            |outputs| Answer::Found(Value::map([("stack", self.stack.clone()), ("outputs", outputs)])),
        )
    }

    fn read(&self, store: &Store, readable: &[Arc<str>]) -> Result<Value, Problem> {
        let refuse = |why: String| Err(ProblemKind::Rejected.because(why));
        let Value::String(name) = &self.stack else {
            return refuse("a stack's name cannot be a secret".into());
        };
        let name: StackName = name.parse()?;
        if *name == self.reader {
            return refuse("a stack cannot look up its own outputs".into());
        }
        // This comes first, so that the answer does not tell whether the stack exists.
        if !readable.iter().any(|prefix| name.starts_with(&**prefix)) {
            return refuse(format!("the token that sent this template does not reach stack `{name}`"));
        }
        let history = History::of(store, &name)?;
        let Some(head) = history.head()?.filter(|head| head.life == Life::Alive) else {
            return refuse(format!("there is no stack named `{name}`, or it is being deleted"));
        };
        Ok(history.report(head.latest)?.map(|report| report.outputs).unwrap_or_default().values)
    }
}

impl Service {
    /// A warning, if other stacks look up the outputs of this one.
    pub(super) async fn readers_of(&self, stack: &StackName) -> Result<Vec<Fault>, Problem> {
        let (stack, visible) = (stack.clone(), self.visible.clone());
        let find = move |store: &Store| {
            let (mut named, mut others) = (Vec::new(), false);
            heads(store, None, |head| {
                if head.life != Life::Dead && head.reads.iter().any(|read| **read == *stack) {
                    match visible.covers(&head.name) && named.len() < NAMED {
                        true => named.push(format!("`{}`", head.name)),
                        false => others = true,
                    }
                }
                ControlFlow::Continue(())
            })?;
            named.extend(others.then(|| "other stacks".into()));
            let warning = || {
                let message = format!("the outputs of `{stack}` are read by {}", named.join(", "));
                Diagnostic::new(message).with_hint("once it is deleted, their next `up` fails").into()
            };
            Ok((!named.is_empty()).then(warning).into_iter().collect())
        };
        self.runtime.read(find).await
    }
}
