//! Puts the planner's questions to the providers, and keeps what they warn of.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::future::LocalBoxFuture;
use indexmap::IndexMap;
use sinter_engine::plan;
use sinter_model::catalog::Catalog;
use sinter_model::provider::{Answer, Call, Method};
use sinter_model::{Answered, Diagnostic, DiagnosticKind, limits};
use tokio_util::task::AbortOnDropHandle;

use crate::service::StackFilter;
use crate::{Runtime, View};

/// Whether a plan makes the look-ups of `data`.
#[derive(Clone)]
pub enum LookUps {
    /// What they would find is not known.
    Skipped,
    /// They may read the outputs of these stacks.
    Made(StackFilter),
}

/// Its clones share their warnings.
#[derive(Clone)]
pub struct Advisor {
    pub(super) runtime: Runtime,
    pub(super) view: View,
    pub(super) look_ups: LookUps,
    warnings: Arc<Mutex<Warnings>>,
}

/// For each text, the first path that it was said of, and whether there were others.
type Warnings = IndexMap<String, (String, bool)>;

impl Advisor {
    pub fn new(runtime: &Runtime, view: View, look_ups: LookUps) -> Self {
        Self { runtime: runtime.clone(), view, look_ups, warnings: Arc::default() }
    }

    pub fn warnings(&self) -> Vec<Diagnostic> {
        let warning = |(text, (path, others)): (&String, &(String, bool))| {
            let subject = format!("resource `{path}`{}", if *others { " and others" } else { "" });
            Diagnostic::new(text).about(subject).of_kind(DiagnosticKind::Warning)
        };
        self.heard().iter().map(warning).collect()
    }

    fn heard(&self) -> MutexGuard<'_, Warnings> {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn answer(self, call: Call) -> Answered {
        match self.look_ups {
            LookUps::Made(readable) => self.view.answer(call, readable, Box::pin(async {})).await,
            LookUps::Skipped if matches!(call.method, Method::LookUp { .. }) => {
                Answer::NotRun("a validation looks nothing up".into()).into()
            }
            LookUps::Skipped => self.view.ask(call).await,
        }
    }

    fn hear(&self, stack: &str, name: &str, text: String) {
        let path =
            stack.split_once('/').map_or_else(|| name.into(), |(_, parent)| format!("{parent}/{name}"));
        let mut heard = self.heard();
        if let Some((first, others)) = heard.get_mut(&text) {
            *others |= *first != path;
        } else if heard.len() < limits::DIAGNOSTICS {
            heard.insert(text, (path, false));
        }
    }
}

impl plan::Advisor for Advisor {
    fn catalog(&self) -> &dyn Catalog {
        &*self.view
    }

    fn load(&self, provider: Arc<str>) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move { self.view.load(&provider).await })
    }

    fn ask(&self, call: Call) -> LocalBoxFuture<'_, Answer> {
        let (stack, name, method) = (call.stack.clone(), call.resource_name.clone(), call.method.name());
        // A task, so that calls run on all cores while the planner's thread goes on. It ends with the plan.
        let asking = AbortOnDropHandle::new(tokio::spawn(self.clone().answer(call)));
        Box::pin(async move {
            let lost = |_| Answer::Lost("a fault in sinter itself".into()).into();
            let mut answered: Answered = asking.await.unwrap_or_else(lost);
            tracing::debug!(stack = &*stack, resource = &*name, method, "the call has ended");
            answered.warnings.drain(..).for_each(|text| self.hear(&stack, &name, text));
            answered.explained()
        })
    }
}
