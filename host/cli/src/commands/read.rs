//! `list`, `show`, `outputs` and `graph`.

use serde::Serialize;
use sinter_model::{Diagnostic, Diagnostics};
use sinter_runtime::api::{Report, Resource};
use sinter_runtime::service::StackName;

use super::filter::Filter;
use super::history;
use super::session::Session;
use crate::error::{Error, Exit};
use crate::{interrupt, render, terminal};

pub async fn list(session: &Session<'_>, filter: Filter) -> Result<Exit, Error> {
    let stacks = interrupt::or_stop(session.client.stacks_where(&filter.into())).await?;
    if stacks.is_empty() && !session.global.json {
        terminal::note("There are no stacks.");
    }
    session.print(&stacks, |stacks| render::stacks(stacks));
    for stack in stacks.iter().filter(|stack| stack.outcome.is_none()) {
        note_if_stranded(session, &stack.stack).await;
    }
    Ok(Exit::Complete)
}

/// For a stack that is running. After a crash that is so only on paper.
async fn note_if_stranded(session: &Session<'_>, stack: &str) {
    if session.client.is_alone().await {
        let wait = session.global.suggest(&format!("wait {stack}"));
        terminal::note(&terminal::plain(&format!(
            "No process is at work on {stack}: `{wait}` carries it on."
        )));
    }
}

fn unknown<'a>(what: &str, name: &str, names: impl IntoIterator<Item = &'a str>) -> Error {
    Diagnostics::from(Diagnostic::new(format!("the stack has no {what} `{name}`")).suggesting(name, names))
        .into()
}

#[derive(clap::Args)]
pub struct Show {
    /// The stack's name
    pub stack: StackName,
    /// A resource's path, such as `db` or `pool/0`
    resource: Option<String>,
    /// Print the template that was last applied
    #[arg(long, conflicts_with = "resource")]
    pub template: bool,
    /// That of this revision instead
    #[arg(long, value_name = "N", requires = "template")]
    revision: Option<u64>,
}

#[derive(Serialize)]
struct Shown {
    #[serde(flatten)]
    report: Report,
    resources: Vec<Resource>,
}

impl Show {
    pub async fn run(self, session: &Session<'_>) -> Result<Exit, Error> {
        let (stack, client) = (&self.stack, &session.client);
        if self.template {
            return history::template(session, stack, self.revision).await;
        }
        let resources = interrupt::or_stop(client.resources(stack)).await?;
        if let Some(name) = &self.resource {
            let found = resources.iter().find(|resource| resource.name == *name);
            let found =
                found.ok_or_else(|| unknown("resource", name, resources.iter().map(|it| &*it.name)))?;
            session.print(found, render::resource);
        } else {
            let report = interrupt::or_stop(client.stack(stack)).await?;
            let runs = report.outcome.is_none();
            session
                .print(&Shown { report, resources }, |shown| render::tree(&shown.report, &shown.resources));
            if runs {
                note_if_stranded(session, stack).await;
            }
        }
        Ok(Exit::Complete)
    }
}

#[derive(clap::Args)]
pub struct Outputs {
    /// The stack's name
    pub stack: StackName,
    /// Print only this output's value; a string has no quotes
    output: Option<String>,
}

impl Outputs {
    pub async fn run(self, session: &Session<'_>) -> Result<Exit, Error> {
        let Report { outputs, output_errors, .. } =
            interrupt::or_stop(session.client.stack(&self.stack)).await?;
        let Some(name) = &self.output else {
            session.print(&outputs, |outputs| render::outputs(outputs, ""));
            render::output_errors(&output_errors).iter().for_each(|warning| terminal::note(warning));
            return Ok(Exit::Complete);
        };
        if let Some(why) = output_errors.get(name) {
            return Err(Error::failed(format!("output `{name}` could not be evaluated: {why}")));
        }
        let value =
            outputs.get(name).ok_or_else(|| unknown("output", name, outputs.keys().map(|it| &**it)))?;
        match value.as_str().filter(|_| !session.global.json) {
            Some(text) => terminal::print_verbatim(text),
            None => terminal::print_json(value),
        }
        Ok(Exit::Complete)
    }
}

#[derive(clap::Args)]
pub struct Graph {
    /// The stack's name
    pub stack: StackName,
    /// The language to write
    #[arg(long, value_enum, default_value = "dot")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Dot,
    Mermaid,
}

impl Graph {
    pub async fn run(self, session: &Session<'_>) -> Result<Exit, Error> {
        let resources = interrupt::or_stop(session.client.resources(&self.stack)).await?;
        let node = |it: &Resource| serde_json::json!({"name": it.name, "type": it.resource_type, "dependencies": it.dependencies});
        let nodes: Vec<_> = resources.iter().map(node).collect();
        session.print(&serde_json::json!({"stack": &*self.stack, "resources": nodes}), |_| {
            match self.format {
                Format::Dot => render::dot(&self.stack, &resources),
                Format::Mermaid => render::mermaid(&resources),
            }
        });
        Ok(Exit::Complete)
    }
}
