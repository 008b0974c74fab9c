//! `import` and `resolve`: a person tells sinter what exists.

use std::path::PathBuf;

use clap::ArgGroup;
use sinter_runtime::api;
use sinter_runtime::service::StackName;

use super::desired::{Template, read_text};
use super::moving_in;
use super::session::Session;
use super::traversal::{conclude, follow};
use crate::error::{Error, Exit};
use crate::interrupt;

#[derive(clap::Args)]
#[command(override_usage = "sinter import [OPTIONS] <STACK> <RESOURCE> <ID>\n       \
                      sinter import [OPTIONS] --from-terraform <FILE> --write <FILE> <STACK>")]
pub struct Import {
    /// The stack's name
    pub stack: StackName,
    /// The resource's path in the template
    #[arg(required_unless_present = "from_terraform")]
    resource: Option<String>,
    /// The object's id, as its provider knows it
    #[arg(required_unless_present_any = ["from_terraform", "id_file"])]
    id: Option<String>,
    /// Take the id from a file, or with - from stdin, as for a password or a key
    #[arg(long, value_name = "FILE", conflicts_with = "id")]
    id_file: Option<String>,
    #[command(flatten)]
    files: Template,
    /// Adopt all that this state of Terraform's or OpenTofu's manages
    #[arg(long, value_name = "FILE", requires = "write")]
    #[arg(conflicts_with_all = ["resource", "id", "id_file", "template", "environment", "parameter"])]
    from_terraform: Option<PathBuf>,
    /// A new file for the template of what is adopted
    #[arg(long, value_name = "FILE", requires = "from_terraform", conflicts_with = "template")]
    write: Option<PathBuf>,
}

impl Import {
    pub async fn run(self, session: &Session<'_>) -> Result<Exit, Error> {
        let Self { stack, resource, id, id_file, files, from_terraform, write } = self;
        if let Some((state, template)) = from_terraform.zip(write) {
            return moving_in::run(session, &stack, &state, &template).await;
        }
        let id = id_file.as_deref().map(read_id).transpose()?.or(id);
        let (resource, id) = resource.zip(id).ok_or_else(|| Error::rejected("name a resource and an id"))?;
        let up = files.bundle(session.global, Some(&stack))?;
        session
            .confirm(format!("Manage this object as {resource} in {stack}, and delete it with the stack?"))
            .await?;
        let import = api::Import::new(resource, id, up);
        let report =
            follow(session, interrupt::or_hold_back(session.client.import(&stack, &import)).await?).await?;
        Ok(conclude(session, &report).await)
    }
}

/// A file's last line break is no part of an id.
fn read_id(path: &str) -> Result<String, Error> {
    let text = read_text(if path == "-" { "/dev/stdin" } else { path })
        .map_err(|why| Error::rejected(format!("cannot read {path}: {why}")))?;
    Ok(text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(&text).into())
}

#[derive(clap::Args)]
#[command(group(ArgGroup::new("decision").required(true).args(["adopt", "retry", "forget", "server_moved"])))]
pub struct Resolve {
    /// The stack's name
    pub stack: StackName,
    /// The resource's path, such as `db` or `pool/0`
    resource: String,
    /// The create did make an object, and this is its id
    #[arg(long, value_name = "ID")]
    adopt: Option<String>,
    /// The create made nothing: try it again
    #[arg(long)]
    retry: bool,
    /// Drop the record, and leave the object if there is one
    #[arg(long)]
    forget: bool,
    /// Its server has a new address: record that for all that was on it
    #[arg(long)]
    server_moved: bool,
}

impl Resolve {
    pub async fn run(self, session: &Session<'_>) -> Result<Exit, Error> {
        let Self { stack, resource, adopt, retry, forget, server_moved } = self;
        let question = match &adopt {
            Some(id) => format!("Record {id} as the object of {resource} in {stack}?"),
            None if server_moved => format!(
                "Is the server that {resource} in {stack} now points at the same one, with the same objects?"
            ),
            None if retry => {
                format!("Create {resource} in {stack} again? If it exists after all, there will be two.")
            }
            None => {
                format!("Forget {resource} in {stack}? If its object exists, sinter will never delete it.")
            }
        };
        session.confirm(question).await?;
        let accepted = interrupt::or_hold_back(
            session.client.resolve(&stack, &api::Resolve { resource, adopt, retry, forget, server_moved }),
        )
        .await?;
        Ok(conclude(session, &follow(session, accepted).await?).await)
    }
}
