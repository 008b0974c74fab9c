//! `up`, `preview` and `validate`.

use std::path::PathBuf;

use clap::ArgGroup;
use sinter_runtime::api::{self, OpenRun, Outcome, Report};
use sinter_runtime::service::StackName;

use super::desired::{Full, Pace, Template, Why};
use super::plan_file;
use super::session::{Session, failed_in_preview};
use super::traversal::{self, Detach};
use crate::error::{Error, Exit};
use crate::options::quoted;
use crate::{interrupt, program, render, terminal};

/// What a program or a saved plan has no use for.
const CHOICES: [&str; 6] = ["environment", "parameter", "replace", "only", "exclude", "refresh"];

#[derive(clap::Args)]
#[command(group(ArgGroup::new("origin").args(["template", "program", "revision", "plan"])))]
struct Source {
    #[command(flatten)]
    files: Template,
    /// A shell command that registers the resources, in place of a template
    #[arg(long, value_name = "COMMAND", conflicts_with_all = CHOICES)]
    program: Option<String>,
    /// Go back to the template and parameters of this revision, as `history` lists them
    #[arg(long, value_name = "N", conflicts_with_all = ["environment", "parameter"])]
    revision: Option<u64>,
    /// What `preview --out` has saved. It needs no template, and no yes
    #[arg(long, value_name = "FILE", conflicts_with_all = CHOICES)]
    plan: Option<String>,
    /// Replace this resource, such as `db` or `pool/0`, even if it has not changed
    #[arg(long, value_name = "RESOURCE")]
    replace: Vec<String>,
    /// Converge only this resource, what is in it, and what it needs
    #[arg(long, value_name = "PATH")]
    only: Vec<String>,
    /// Leave out this resource, what is in it, and what depends on it
    #[arg(long, value_name = "PATH")]
    exclude: Vec<String>,
    /// Refuse to delete or replace anything
    #[arg(long)]
    no_destroy: bool,
    /// Read the objects first, and start from what is found
    #[arg(long)]
    refresh: bool,
    #[command(flatten)]
    full: Full,
}

impl Source {
    fn request(&self, session: &Session<'_>, stack: &str) -> Result<api::Up, Error> {
        let sources = match (&self.plan, self.revision) {
            (Some(file), _) => api::Up { plan: Some(plan_file::read(file)?), ..api::Up::default() },
            (None, revision @ Some(_)) => api::Up { revision, ..api::Up::default() },
            (None, None) => self.files.bundle(session.global, Some(stack))?,
        };
        let (replace, only, exclude) = (self.replace.clone(), self.only.clone(), self.exclude.clone());
        Ok(api::Up { replace, only, exclude, no_destroy: self.no_destroy, refresh: self.refresh, ..sources })
    }

    async fn preview_program(
        &self,
        session: &Session<'_>,
        stack: &str,
        command: &str,
    ) -> Result<api::Preview, Error> {
        let open = OpenRun { preview: true, no_destroy: self.no_destroy, ..OpenRun::default() };
        let opened = interrupt::or_stop(session.client.open_run(stack, &open)).await?;
        let over = async {
            while session.client.run(&opened.id).await.is_ok_and(|run| run.open) {
                tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            }
        };
        let run = program::run(&session.client, command, &opened, over).await?;
        run.preview.ok_or_else(interrupt::nothing_changed)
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
    /// Give the stack these labels, in place of those that it has
    #[arg(long, short, value_name = "KEY=VALUE", value_parser = super::label::assignment)]
    #[arg(conflicts_with = "program")]
    label: Vec<(String, String)>,
    #[command(flatten)]
    why: Why,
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
        let (message, extent) = (self.why.message.clone(), self.source.full.extent());
        let Some(command) = &self.source.program else {
            let labels = (!self.label.is_empty()).then(|| self.label.iter().cloned().collect());
            let mut up = api::Up {
                rollback,
                parallel,
                timeout,
                message,
                labels,
                ..self.source.request(session, stack)?
            };
            if !session.global.yes && up.plan.is_none() {
                let preview = interrupt::or_stop(client.preview(stack, &up)).await?;
                session.approve(&preview, &extent, question).await?;
                up.approval = Some(preview.approval);
            }
            return self.detach.follow(session, interrupt::or_hold_back(client.up(stack, up)).await?).await;
        };

        terminal::require_consent(session.global)?;
        let mut open = OpenRun {
            rollback,
            parallel,
            timeout,
            message,
            no_destroy: self.source.no_destroy,
            ..OpenRun::default()
        };
        if !session.global.yes {
            let preview = self.source.preview_program(session, stack, command).await?;
            session.approve(&preview, &extent, question).await?;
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

#[derive(clap::Args)]
pub struct Preview {
    /// The stack's name
    pub stack: StackName,
    #[command(flatten)]
    source: Source,
    /// Exit with 4 if anything would change
    #[arg(long)]
    check: bool,
    /// Print it for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Save it, encrypted and with its sources, for `up --plan`
    #[arg(long, value_name = "FILE", conflicts_with = "program")]
    pub out: Option<PathBuf>,
}

impl Preview {
    pub async fn run(self, session: &Session<'_>) -> Result<Exit, Error> {
        let (stack, extent) = (&self.stack, self.source.full.extent());
        let mut preview = match &self.source.program {
            Some(command) => self.source.preview_program(session, stack, command).await?,
            None => {
                let up = api::Up { save: self.out.is_some(), ..self.source.request(session, stack)? };
                interrupt::or_stop(session.client.preview(stack, &up)).await?
            }
        };
        if preview.outcome != Outcome::Complete {
            return Err(failed_in_preview(&preview));
        }
        session.warn(&preview.warnings);
        if let Some(file) = &self.out {
            plan_file::write(
                file,
                &preview.plan.take().ok_or_else(|| Error::failed("the server has saved no plan"))?,
            )?;
        }
        let describe = if self.markdown { render::markdown } else { render::preview };
        session.print(&preview, |preview| describe(preview, &extent));
        if let Some(file) = &self.out {
            let up =
                session.global.suggest(&format!("up {stack} --plan {}", quoted(&file.to_string_lossy())));
            terminal::note(&terminal::plain(&format!("The plan is saved: `{up}` runs it.")));
        }
        Ok(if self.check && !render::changes_nothing(&preview) { Exit::Differences } else { Exit::Complete })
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
        let up = self.files.bundle(session.global, None)?;
        let validation = interrupt::or_stop(session.client.validate(&up)).await?;
        let name = terminal::plain(up.template_name.as_deref().unwrap_or_default());
        session.warn(&validation.warnings);
        session.print(&validation, |it| {
            format!("{name} is valid: {}.", render::count(it.resources, "resource"))
        });
        Ok(Exit::Complete)
    }
}
