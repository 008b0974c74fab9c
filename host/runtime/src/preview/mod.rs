//! Works out what a request would do, and touches nothing.
//!
//! One walk serves `validate`, `preview` and the check before every `up`. It evaluates each resource
//! with what is known of those before it, decides as the engine would (`decision`), asks providers
//! that can plan, and descends into the child stacks that they propose.

mod blame;
mod descent;
mod difference;
mod frame;
mod level;
mod program;
mod projection;
mod proposal;
mod removal;
mod resource;
mod schedule;
mod validation;
mod walk;

use std::sync::Arc;

use sinter_engine::Tree;
use sinter_engine::request::Desired;
use sinter_model::Providers;
use sinter_model::provider::ResourceType;
use sinter_model::{Diagnostic, Diagnostics, Value};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use walk::Walk;

pub use sinter_engine::report::Change;

pub use program::Program;

/// The walk recurses once for each level of child stacks. Only the pages that it touches are real.
const STACK_BYTES: usize = 32 << 20;

/// What an `up` asks for.
#[derive(Clone)]
pub struct Desire {
    pub desired: Desired,
    /// The paths of resources to replace even if they have not changed.
    pub replace: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Preview {
    /// The whole tree, kept resources too, each parent before its children.
    pub resources: Vec<Resource>,
    pub outputs: Vec<(Arc<str>, Result<Value, Diagnostic>)>,
}

/// What would happen to one resource.
#[derive(Debug)]
pub struct Resource {
    pub path: String,
    pub resource_type: ResourceType,
    pub change: Change,
    /// As desired, or null if it is deleted.
    pub properties: Value,
    pub differences: Vec<Difference>,
    /// An old object goes before this one is made.
    pub delete_first: bool,
    /// What else a person should know.
    pub notes: Vec<String>,
}

/// A property, or a part of one, that changes or may.
#[derive(Debug, PartialEq)]
pub struct Difference {
    pub pointer: String,
    pub old: Option<Value>,
    pub new: Option<Value>,
    pub forces_replacement: bool,
}

impl Resource {
    fn new(path: String, resource_type: ResourceType, change: Change) -> Self {
        let (properties, differences, delete_first, notes) = Default::default();
        Self { path, resource_type, change, properties, differences, delete_first, notes }
    }
}

/// `tree` is a snapshot, and is never written. The errors are all the reasons to reject the request.
pub async fn up(providers: &Arc<dyn Providers>, tree: Tree, desire: Desire) -> Result<Preview, Diagnostics> {
    let walk = Walk::new(providers.clone(), tree, desire.replace);
    aside(async move || walk.up(&desire.desired).await).await
}

/// Checks a template as for a new stack, and counts the resources that are known beforehand.
pub async fn validate(providers: &Arc<dyn Providers>, desire: Desire) -> Result<u64, Diagnostics> {
    let nothing =
        Tree::load("validation", [], [0; 32]).map_err(|error| Diagnostic::new(error.to_string()))?;
    let preview = up(providers, nothing, Desire { replace: Vec::new(), ..desire }).await?;
    Ok(preview.resources.len() as u64)
}

pub async fn delete(providers: &Arc<dyn Providers>, tree: Tree) -> Result<Preview, Diagnostics> {
    let walk = Walk::new(providers.clone(), tree, Vec::new());
    aside(async move || walk.delete()).await
}

/// Runs a walk on a thread of its own, since it computes for long between calls and blocks while a
/// provider loads. It is called off if nobody waits for it any more.
async fn aside<T: Send + 'static>(
    work: impl AsyncFnOnce() -> Result<T, Diagnostics> + Send + 'static,
) -> Result<T, Diagnostics> {
    let (mut sender, receiver) = oneshot::channel();
    let runtime = Handle::current();
    let run = move || {
        runtime.block_on(async {
            tokio::select! {
                result = work() => drop(sender.send(result)),
                () = sender.closed() => {}
            }
        });
    };
    let thread = std::thread::Builder::new().name("preview".into()).stack_size(STACK_BYTES).spawn(run);
    thread.map_err(|error| Diagnostic::new(format!("cannot start the preview: {error}")))?;
    receiver.await.map_err(|_| Diagnostic::new("the preview ended in a fault in sinter itself"))?
}
