//! What each route of the API does, with no HTTP in it. Changes go through the runtime. Reads come
//! from snapshots of the store, and never hold the writer up.

mod adoption;
mod changes;
mod comparison;
mod conditions;
mod drift;
mod edits;
mod events;
mod feed;
mod filter;
mod history;
mod labels;
mod listing;
mod masking;
mod name;
mod outputs;
mod plan;
mod presentation;
mod program_preview;
mod providers;
mod readers;
mod refresh;
mod refusal;
mod repair;
mod reports;
mod resources;
mod revisions;
mod runs;
mod saved;
mod template_schema;
mod upkeep;
mod waiting;
mod watch;

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use program_preview::ProgramPreviews;
use readers::Readers;
use sinter_engine::Tree;
use sinter_model::{Time, Value};
use tokio_util::sync::CancellationToken;

use crate::api::{Object, PageQuery, Problem, ProblemKind};
use crate::planning::{Advisor, LookUps};
use crate::{Runtime, View};

pub use conditions::{Conditions, Expected};
pub(crate) use history::{History, heads};
pub use name::{RunId, StackFilter, StackName};
pub(crate) use outputs::OutputsQuery;
pub use providers::Shelf;
pub use watch::Watcher;

const DEFAULT_PAGE: u32 = 1_000;
const MAX_PAGE: u32 = 100_000;

#[derive(Clone)]
pub struct Service {
    runtime: Runtime,
    closed: CancellationToken,
    program_previews: Arc<ProgramPreviews>,
    readers: Arc<Readers>,
    /// The stacks whose names and outputs the caller may learn.
    visible: StackFilter,
}

impl Service {
    pub fn new(runtime: Runtime) -> Self {
        Self {
            runtime,
            closed: CancellationToken::new(),
            program_previews: Arc::default(),
            readers: Arc::default(),
            visible: StackFilter::All,
        }
    }

    /// The service for a caller who may read only these stacks. What it submits reads no others' outputs.
    #[must_use]
    pub fn limited_to(&self, visible: StackFilter) -> Self {
        Self { visible, ..self.clone() }
    }

    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// Ends every watch and wait, so that their clients go to the next host.
    pub fn close(&self) {
        self.closed.cancel();
    }

    /// A copy of the stack's tree, on which nothing runs. One that does not exist is empty. One that has lost its
    /// tenant is refused, so that nothing is read or planned for it with the operator's providers.
    async fn tree(&self, stack: &StackName) -> Result<Tree, Problem> {
        self.with_its_tenant(stack, self.runtime.tree(stack).await?)
    }

    fn with_its_tenant(&self, stack: &StackName, tree: Tree) -> Result<Tree, Problem> {
        let lack = self.providers(stack).lacks_tenant_of(tree.head());
        lack.map_or(Ok(tree), |why| Err(ProblemKind::Conflict.because(why)))
    }

    /// A caller who is held to a tenant never gets another's or the operator's, even while a reload takes the stack
    /// from that tenant.
    fn providers(&self, stack: &str) -> View {
        match (self.runtime.view(stack), &self.visible) {
            (view, StackFilter::Tenant(tenant)) if view.tenant().is_none_or(|it| it.name != tenant.name) => {
                view.emptied_for(tenant)
            }
            (view, _) => view,
        }
    }

    /// The caller's providers, for what concerns no one stack.
    pub fn own_providers(&self) -> View {
        self.runtime.setup().view_of(&self.visible)
    }

    fn advisor_of(&self, stack: &str) -> Advisor {
        Advisor::new(&self.runtime, self.providers(stack), LookUps::Made(self.visible.clone()))
    }

    /// It reads no other stack, since a run's registrations may come from any token that reaches this one.
    fn program_advisor(&self, stack: &str) -> Advisor {
        Advisor::new(&self.runtime, self.providers(stack), LookUps::Made(StackFilter::of_prefixes(&[])))
    }

    fn validator(&self) -> Advisor {
        Advisor::new(&self.runtime, self.own_providers(), LookUps::Skipped)
    }
}

/// How secrets appear in an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Secrecy {
    Masked,
    Revealed,
}

impl Secrecy {
    fn json(self, value: &Value) -> serde_json::Value {
        match self {
            Self::Masked => value.masked(),
            Self::Revealed => value.revealed(),
        }
    }

    /// The keys of a map are shown even if it is secret as a whole.
    fn object(self, map: &Value) -> Object {
        let Value::Map(entries) = map.exposed() else { return Object::new() };
        entries.keys().map(|key| (key.to_string(), self.json(&map.get(key).unwrap_or_default()))).collect()
    }

    fn text(self, value: &Value) -> Option<String> {
        match self.json(value) {
            serde_json::Value::Null => None,
            serde_json::Value::String(text) => Some(text),
            other => Some(other.to_string()),
        }
    }
}

impl PageQuery {
    fn size(&self) -> Result<usize, Problem> {
        page_size(self.limit)
    }
}

fn page_size(limit: Option<u32>) -> Result<usize, Problem> {
    match limit.unwrap_or(DEFAULT_PAGE) {
        0 => Err(ProblemKind::Malformed.because("`limit` is at least 1")),
        limit => Ok(limit.min(MAX_PAGE) as usize),
    }
}

fn duration(field: &str, text: &str) -> Result<Duration, Problem> {
    let seconds = text.parse().map(Duration::from_secs);
    seconds.or_else(|_| humantime::parse_duration(text)).map_err(|why| {
        ProblemKind::Malformed.because(format!("`{field}` is not a duration such as 30s or 10m: {why}"))
    })
}

fn timestamp(time: Time) -> String {
    humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(time.0)).to_string()
}
