//! The command line: every command, and which file carries it out.

mod act;
mod delete;
mod desired;
mod drift;
mod feed;
mod filter;
mod history;
mod label;
mod manual;
mod moving_in;
mod plan_file;
mod read;
mod records;
mod retry;
mod serve;
mod session;
mod stream;
mod traversal;
mod up;

use clap::{Parser, Subcommand};
use sinter_runtime::service::StackName;

use crate::error::{Error, Exit};
use crate::hosting::Purpose;
use crate::options::Global;
use crate::provider;
use session::Session;

const EPILOGUE: &str = "\
Exit status: 0 complete; 1 failed or rolled back; 2 rejected with nothing touched; \
3 cancelled or superseded; 4 --check found differences.";

#[derive(Parser)]
#[command(name = "sinter", bin_name = "sinter", version, about, after_help = EPILOGUE, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Stack(StackCommand),
    /// Write, test, publish and add providers
    #[command(subcommand)]
    Provider(provider::Command),
    /// Print a JSON Schema of templates for the configured providers, for editors
    Schema,
    /// Serve the HTTP API, and carry on all unfinished work
    Serve(serve::Args),
    #[command(flatten)]
    State(crate::state::Command),
    /// Print a script that completes commands in a shell
    Completions(manual::Completions),
    /// Write the man pages to a folder
    Man(manual::Man),
}

/// The commands that are clients of the API.
#[derive(Subcommand)]
pub enum StackCommand {
    /// Converge a stack to a template or a program, and supersede whatever runs on it
    Up(up::Up),
    /// Show what `up` would do, and change nothing
    Preview(up::Preview),
    /// Check a template and the config, with no stack
    Validate(up::Validate),
    /// Delete a stack and its resources
    Delete(delete::Delete),
    /// Stop what runs on a stack
    Cancel(traversal::Cancel),
    /// Try the request that failed once more, within what was approved for it
    Retry(retry::Retry),
    /// Carry on a stack's unfinished work, and give its outcome
    Wait(Stack),
    /// Suspend a stack's resources, those that depend on others first
    Suspend(act::Whole),
    /// Resume a suspended stack
    Resume(act::Whole),
    /// Run one of a resource's own actions
    Act(act::Act),
    /// Read every object, and show what has changed outside sinter
    Drift(drift::Drift),
    /// Take an existing object over as a resource of a template, or all of a Terraform state
    Import(records::Import),
    /// Settle a create whose outcome is unknown, or forget what cannot be deleted
    Resolve(records::Resolve),
    /// Set, remove or print a stack's labels
    Label(label::Label),
    /// List the stacks
    List(filter::Filter),
    /// Show a stack's tree of resources, or one resource in full
    Show(read::Show),
    /// List a stack's last revisions: when, by whom, why, and what came of each
    History(Stack),
    /// Print a stack's outputs
    Outputs(read::Outputs),
    /// Print what has happened to a stack
    Events(stream::Events),
    /// Print the outcomes and the drift of all stacks
    Feed(feed::Feed),
    /// Print each change in the lives of a stack's resources, or of the stacks
    Watch(stream::Watch),
    /// Print a stack's dependencies as DOT or Mermaid
    Graph(read::Graph),
}

#[derive(clap::Args)]
pub struct Stack {
    /// The stack's name
    stack: StackName,
}

impl Command {
    /// The stack that the command is about.
    pub fn stack(&self) -> Option<&str> {
        let Self::Stack(command) = self else { return None };
        command.needs().0.map(|name| &**name)
    }

    pub async fn run(self, global: &Global) -> Result<Exit, Error> {
        match self {
            Self::Stack(command) => {
                let (stack, purpose) = command.needs();
                let session = Session::begin(global, stack, purpose)?;
                let result = command.run(&session).await;
                session.client.close().await;
                result
            }
            Self::Provider(command) => command.run(global).await,
            Self::Schema => provider::schema::run(global).await,
            Self::Serve(args) => serve::serve(args, global).await,
            Self::State(command) => command.run(global).await,
            Self::Completions(args) => Ok(args.run()),
            Self::Man(args) => args.run(),
        }
    }
}

impl StackCommand {
    fn needs(&self) -> (Option<&StackName>, Purpose) {
        match self {
            Self::Up(up::Up { stack, .. }) | Self::Import(records::Import { stack, .. }) => {
                (Some(stack), Purpose::Create)
            }
            // A plan is encrypted with the state's key.
            Self::Preview(up::Preview { stack, out: Some(_), .. }) => (Some(stack), Purpose::Create),
            // Only their providers can say which of a template's properties are secret.
            Self::Show(read::Show { stack, template: true, .. })
            | Self::Preview(up::Preview { stack, .. })
            | Self::Delete(delete::Delete { stack, .. })
            | Self::Cancel(traversal::Cancel { stack, .. })
            | Self::Retry(retry::Retry { stack, .. })
            | Self::Wait(Stack { stack })
            | Self::Suspend(act::Whole { stack, .. })
            | Self::Resume(act::Whole { stack, .. })
            | Self::Act(act::Act { stack, .. })
            | Self::Drift(drift::Drift { stack, .. })
            | Self::Resolve(records::Resolve { stack, .. }) => (Some(stack), Purpose::Work),
            Self::Show(read::Show { stack, .. })
            | Self::History(Stack { stack })
            | Self::Outputs(read::Outputs { stack, .. })
            | Self::Graph(read::Graph { stack, .. })
            | Self::Events(stream::Events { stack, .. }) => (Some(stack), Purpose::Read),
            Self::Watch(stream::Watch { stack }) => (stack.as_ref(), Purpose::Read),
            Self::List(_) => (None, Purpose::Read),
            Self::Feed(_) => (None, Purpose::Read),
            Self::Label(args) if args.only_reads() => (Some(&args.stack), Purpose::Read),
            Self::Label(args) => (Some(&args.stack), Purpose::Work),
            Self::Validate(_) => (None, Purpose::Validate),
        }
    }

    async fn run(self, session: &Session<'_>) -> Result<Exit, Error> {
        match self {
            Self::Up(args) => args.run(session).await,
            Self::Preview(args) => args.run(session).await,
            Self::Validate(args) => args.run(session).await,
            Self::Delete(args) => args.run(session).await,
            Self::Cancel(args) => args.run(session).await,
            Self::Wait(Stack { stack }) => traversal::wait(session, &stack).await,
            Self::Suspend(args) => args.run(session, "suspend").await,
            Self::Resume(args) => args.run(session, "resume").await,
            Self::Act(args) => args.run(session).await,
            Self::Drift(args) => args.run(session).await,
            Self::Import(args) => args.run(session).await,
            Self::Resolve(args) => args.run(session).await,
            Self::List(filter) => read::list(session, filter).await,
            Self::Show(args) => args.run(session).await,
            Self::History(Stack { stack }) => history::history(session, &stack).await,
            Self::Outputs(args) => args.run(session).await,
            Self::Events(args) => args.run(session).await,
            Self::Watch(args) => args.run(session).await,
            Self::Feed(args) => args.run(session).await,
            Self::Label(args) => args.run(session).await,
            Self::Retry(args) => args.run(session).await,
            Self::Graph(args) => args.run(session).await,
        }
    }
}
