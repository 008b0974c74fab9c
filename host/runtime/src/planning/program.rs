//! A plan of a program, which registers its resources one at a time.

use std::sync::Arc;

use sinter_engine::Tree;
use sinter_engine::plan::ProgramPlanner;
use sinter_model::{Diagnostic, Diagnostics};
use sinter_template::Resolved;
use tokio::sync::Mutex;

use super::{Advisor, Planned, Waiting, aside};

pub struct Program {
    planner: Arc<Mutex<ProgramPlanner>>,
    advisor: Advisor,
    _waiting: Waiting,
}

impl Program {
    pub async fn open(tree: Tree, advisor: Advisor) -> Result<Self, Diagnostics> {
        let planner = tree.into_planner(Box::new(advisor.clone()));
        let waiting = Waiting(planner.budget().clone());
        let planner = aside(async move || Ok(planner.program().await)).await?;
        Ok(Self { planner: Arc::new(planner.into()), advisor, _waiting: waiting })
    }

    /// `json` is a template's resource. To register the same again gives the same answer.
    pub async fn register(&mut self, name: &str, json: &str) -> Result<Resolved, Diagnostics> {
        let (name, json) = (name.to_owned(), json.to_owned());
        let mut planner = self.planner.clone().lock_owned().await;
        // A task of its own, since a registration that is cut short would leave the plan half done.
        let registering = tokio::spawn(aside(async move || planner.register(&name, &json).await));
        registering.await.map_err(|_| Diagnostic::new("the host is stopping"))?
    }

    /// `json` is a template's `outputs` section.
    pub fn set_outputs(&mut self, json: &str) -> Result<(), Diagnostics> {
        let planner = self.planner.try_lock();
        planner.map_err(|_| Diagnostic::new("a registration is still under way"))?.set_outputs(json)
    }

    /// A program that is not `complete` deletes nothing.
    pub async fn finish(self, complete: bool) -> Result<Planned, Diagnostics> {
        let mut planner = self.planner.lock_owned().await;
        let plan = aside(async move || planner.finish(complete)).await?;
        Ok(Planned { plan, warnings: self.advisor.warnings() })
    }
}
