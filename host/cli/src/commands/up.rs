//! `up`, `preview` and `validate`.

use clap::ArgGroup;
use sinter_runtime::api::{self, OpenRun, Outcome, Report};
use sinter_runtime::service::StackName;

use super::desired::{Pace, Template};
use super::session::{Session, failed_in_preview};
use super::traversal::{self, Detach};
use crate::error::{Error, Exit};
use crate::{interrupt, program, render, terminal};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("origin").required(true).args(["template", "program"])))]
struct Source {
    #[command(flatten)]
    files: Template,
    /// A shell command that registers the resources, in place of a template
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["environment", "parameter", "replace"])]
    program: Option<String>,
    /// Replace this resource, such as `db` or `pool/0`, even if it has not changed
    #[arg(long, value_name = "RESOURCE")]
    replace: Vec<String>,
}

impl Source {
    fn bundle(&self) -> Result<api::Up, Error> {
        Ok(api::Up { replace: self.replace.clone(), ..self.files.bundle()? })
    }
}

#[derive(clap::Args)]
#[command(mut_arg("detach", |detach| detach.conflicts_with("program")))]
pub struct Up {
    /// The stack's name
    pub stack: StackName,
    #[command(flatten)]
    source: Source,
    /// After a failure, go back to the last state that was complete
    #[arg(long)]
    rollback: bool,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    detach: Detach,
}

impl Up {
    pub async fn run(self, session: &Session<'_>) -> Result<Exit, Error> {
        self.detach.check(session)?;
        let (stack, client) = (&self.stack, &session.client);
        let (rollback, parallel, timeout) = (self.rollback, self.pace.parallel, self.pace.timeout());
        let question = format!("Make these changes to {stack}?");
        let Some(command) = &self.source.program else {
            let mut up = api::Up { rollback, parallel, timeout, ..self.source.bundle()? };
            if !session.global.yes {
                let preview = interrupt::or_stop(client.preview(stack, &up)).await?;
                session.approve(&preview, question).await?;
                up.approval = Some(preview.approval);
            }
            return self.detach.follow(session, interrupt::or_hold_back(client.up(stack, up)).await?).await;
        };

        terminal::require_consent(session.global)?;
        let mut open = OpenRun { rollback, parallel, timeout, ..OpenRun::default() };
        if !session.global.yes {
            let preview = preview_program(session, stack, command).await?;
            session.approve(&preview, question).await?;
            open.approval = Some(preview.approval);
        }
        let run = interrupt::or_hold_back(client.open_run(stack, &open)).await?;
        let accepted =
            Report { stack: stack.to_string(), traversal: run.traversal.clone(), ..Report::default() };
        let (ended, over) = tokio::sync::oneshot::channel();
        let following = async {
            let report = traversal::follow(session, accepted).await;
            let _ = ended.send(());
            report
        };
        let (report, _) =
            tokio::join!(following, program::run(client, command, &run, async { _ = over.await }));
        Ok(traversal::conclude(session, &report?).await)
    }
}

async fn preview_program(session: &Session<'_>, stack: &str, command: &str) -> Result<api::Preview, Error> {
    let open = OpenRun { preview: true, ..OpenRun::default() };
    let opened = interrupt::or_stop(session.client.open_run(stack, &open)).await?;
    let over = async {
        while session.client.run(&opened.id).await.is_ok_and(|run| run.open) {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        }
    };
    let run = program::run(&session.client, command, &opened, over).await?;
    run.preview.ok_or_else(interrupt::nothing_changed)
}

#[derive(clap::Args)]
pub struct Preview {
    /// The stack's name
    pub stack: StackName,
    #[command(flatten)]
    source: Source,
    /// Exit with 4 if anything would change
    #[arg(long)]
    check: bool,
}

impl Preview {
    pub async fn run(self, session: &Session<'_>) -> Result<Exit, Error> {
        let preview = match &self.source.program {
            Some(command) => preview_program(session, &self.stack, command).await?,
            None => interrupt::or_stop(session.client.preview(&self.stack, &self.source.bundle()?)).await?,
        };
        if preview.outcome != Outcome::Complete {
            return Err(failed_in_preview(&preview));
        }
        session.warn(&preview.warnings);
        session.print(&preview, render::preview);
        Ok(if self.check && !preview.resources.is_empty() { Exit::Differences } else { Exit::Complete })
    }
}

#[derive(clap::Args)]
#[command(mut_arg("template", |template| template.required(true)))]
pub struct Validate {
    #[command(flatten)]
    files: Template,
}

impl Validate {
    pub async fn run(self, session: &Session<'_>) -> Result<Exit, Error> {
        let up = self.files.bundle()?;
        let validation = interrupt::or_stop(session.client.validate(&up)).await?;
        let name = terminal::plain(up.template_name.as_deref().unwrap_or_default());
        session.warn(&validation.warnings);
        session.print(&validation, |it| {
            format!("{name} is valid: {}.", render::count(it.resources, "resource"))
        });
        Ok(Exit::Complete)
    }
}
