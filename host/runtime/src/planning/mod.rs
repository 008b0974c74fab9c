//! Runs the engine's planner, on a thread of its own and with real providers.

mod advisor;
pub mod ownership;
mod program;

use std::sync::Arc;

use sinter_engine::Tree;
use sinter_engine::plan::{Plan, PlanRequest, Planner, enumerate};
use sinter_model::budget::{Budget, Overrun};
use sinter_model::{Diagnostic, DiagnosticKind, Diagnostics};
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
    if matches!(advisor.look_ups, LookUps::Skipped) {
        return up_without_imports(tree, advisor, request).await;
    }
    let stack = tree.head().name.clone();
    let mut planned = plan(tree.into_planner(Box::new(advisor.clone())), &advisor, request).await?;
    planned.plan.check_policies()?;
    ownership::check(&advisor, stack, std::mem::take(&mut planned.plan.adoptions)).await?;
    Ok(planned)
}

/// For a plan that is not to be run.
pub async fn up_without_imports(
    tree: Tree,
    advisor: Advisor,
    request: PlanRequest,
) -> Result<Planned, Diagnostics> {
    plan(tree.into_planner(Box::new(advisor.clone())).without_imports(), &advisor, request).await
}

async fn plan(planner: Planner, advisor: &Advisor, request: PlanRequest) -> Result<Planned, Diagnostics> {
    let library = request.desired.library.clone();
    let _waiting = Waiting(planner.budget().clone());
    let plan = aside(async move || planner.up(&request).await).await?;
    let tell = |what: &str, paths: &[Arc<str>]| {
        let warning =
            || Diagnostic::new(format!("{what} {}", enumerate(paths))).of_kind(DiagnosticKind::Warning);
        (!paths.is_empty()).then(warning)
    };
    let needed = tell("what --only names needs more, so this run brings in", &plan.needed);
    let left_out =
        tell("the stack is only partly converged until a full run, as this one leaves out", &plan.left_out);
    let warnings =
        library.warnings().into_iter().chain(advisor.warnings()).chain(needed).chain(left_out).collect();
    Ok(Planned { plan, warnings })
}

pub async fn delete(tree: Tree, advisor: Advisor) -> Result<Plan, Diagnostics> {
    let planner = tree.into_planner(Box::new(advisor));
    aside(async move || planner.delete().await).await
}

/// Stops a planner that is computing, when it is dropped.
struct Waiting(Budget);

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.stop(Overrun::CalledOff);
    }
}

/// A planner computes for long between its calls. It is called off if nobody waits for it any more.
pub async fn aside<T: Send + 'static>(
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
    thread.map_err(|error| {
        Diagnostic::new(format!("cannot start a thread for the preview, as under a low ulimit: {error}"))
    })?;
    receiver.await.map_err(|_| Diagnostic::new("the preview ended in a fault in sinter itself"))?
}
