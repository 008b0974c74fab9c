//! Runs the engine's planner, on a thread of its own and with real providers.

mod advisor;
mod program;

use sinter_engine::Tree;
use sinter_engine::plan::{Plan, PlanRequest};
use sinter_model::{Diagnostic, Diagnostics};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

pub use advisor::{Advisor, LookUps};
pub use program::Program;

/// The planner recurses once for each level of child stacks. Only the pages that it touches are real.
const STACK_BYTES: usize = 32 << 20;

pub struct Planned {
    pub plan: Plan,
    pub warnings: Vec<Diagnostic>,
}

/// The errors are all the reasons to reject the request.
pub async fn up(tree: Tree, advisor: Advisor, request: PlanRequest) -> Result<Planned, Diagnostics> {
    let (planner, library) = (tree.into_planner(Box::new(advisor.clone())), request.desired.library.clone());
    let plan = aside(async move || planner.up(&request).await).await?;
    Ok(Planned { plan, warnings: library.warnings().into_iter().chain(advisor.warnings()).collect() })
}

pub async fn delete(tree: Tree, advisor: Advisor) -> Result<Plan, Diagnostics> {
    let planner = tree.into_planner(Box::new(advisor));
    aside(async move || planner.delete().await).await
}

/// A planner computes for long between its calls. It is called off if nobody waits for it any more.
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
    let thread = std::thread::Builder::new().name("planner".into()).stack_size(STACK_BYTES).spawn(run);
    thread.map_err(|error| Diagnostic::new(format!("cannot start a thread for the preview, as under a low ulimit: {error}")))?;
    receiver.await.map_err(|_| Diagnostic::new("the preview ended in a fault in sinter itself"))?
}
