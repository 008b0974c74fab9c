//! `history`, and `show --template`.

use sinter_runtime::api::Up;

use super::session::Session;
use crate::error::{Error, Exit};
use crate::{interrupt, render, terminal};

pub async fn history(session: &Session<'_>, stack: &str) -> Result<Exit, Error> {
    let revisions = interrupt::or_stop(session.client.revisions(stack)).await?;
    session.print(&revisions, |revisions| render::history(revisions));
    Ok(Exit::Complete)
}

/// Stdout has the template alone, so that it can go to a file.
pub async fn template(session: &Session<'_>, stack: &str, revision: Option<u64>) -> Result<Exit, Error> {
    let sources = interrupt::or_stop(session.client.template(stack, revision)).await?;
    if session.global.json {
        terminal::print_json(&sources);
        return Ok(Exit::Complete);
    }
    let Up { template, files, environment_names, parameters, .. } = &sources;
    terminal::print_verbatim(template.as_deref().unwrap_or_default());
    if !parameters.is_empty() {
        terminal::note(&format!("\nParameters:\n{}", render::outputs(parameters, "  ").trim_end()));
    }
    let others: Vec<_> =
        environment_names.iter().chain(files.keys()).map(|name| terminal::plain(name)).collect();
    if !others.is_empty() {
        terminal::note(&format!("\nIt came with {}. --json gives their texts.", others.join(", ")));
    }
    Ok(Exit::Complete)
}
