//! Converges infrastructure to a declared state through sandboxed WebAssembly providers.

mod client;
mod commands;
mod error;
mod hosting;
mod interrupt;
mod options;
mod program;
mod progress;
mod provider;
mod render;
mod scaffold;
mod state;
mod terminal;
mod ulimits;

use std::process::ExitCode;

use clap::error::ContextValue;
use clap::{CommandFactory, FromArgMatches};
use tracing_subscriber::EnvFilter;

use crate::commands::{Cli, Command};
use crate::error::{Error, Exit};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    if let Some(status) = sinter_terraform::process::run_helper() {
        return status;
    }
    let Cli { command, global } = match parse() {
        Ok(cli) => cli,
        Err(usage) => return explain(&usage).into(),
    };
    if !matches!(command, Command::Serve(_)) {
        start_logging();
        ulimits::raise().iter().for_each(|warning| terminal::note(&format!("warning: {warning}")));
    }
    let stack = command.stack().map(str::to_owned);
    let result = tokio::runtime::Runtime::new().map_err(Error::rejected).and_then(|runtime| {
        let result = runtime.block_on(async {
            ulimits::survive_large_writes();
            command.run(&global).await
        });
        // A question that was interrupted still waits for its answer.
        runtime.shutdown_background();
        result
    });
    let exit = result.unwrap_or_else(|error| {
        error.show();
        if global.json {
            error.print_json(stack.as_deref());
        }
        error.outcome.into()
    });
    if let Some(fault) = terminal::stdout_fault() {
        Error::failed(format!("cannot write to stdout: {fault}")).show();
        return Exit::Failed.into();
    }
    exit.into()
}

fn parse() -> Result<Cli, clap::Error> {
    // A variable that is empty counts as unset.
    let is_empty = |name: &std::ffi::OsStr| std::env::var_os(name).is_some_and(|value| value.is_empty());
    let command =
        Cli::command().mut_args(|arg| if arg.get_env().is_some_and(is_empty) { arg.env(None) } else { arg });
    // A wrapper may add one of these to a line that has it already.
    let command = command.mut_args(|arg| {
        let id = arg.get_id().clone();
        arg.overrides_with(id)
    });
    let mut words: Vec<_> = std::env::args_os().collect();
    words.extend((words.len() == 1).then(|| "--help".into()));
    Cli::from_arg_matches(&command.try_get_matches_from(words)?)
}

/// Prints help, the version, or what is wrong with the command line.
fn explain(usage: &clap::Error) -> Exit {
    if !usage.use_stderr() {
        let _ = usage.print();
        return Exit::Complete;
    }
    // clap repeats the word that it refuses as it was given.
    let mut text = usage.render().to_string();
    let words = usage.context().filter_map(|(_, word)| match word {
        ContextValue::String(word) => Some(word),
        _ => None,
    });
    for word in words.filter(|word| word.contains('\n')) {
        text = text.replace(word, &terminal::plain(word));
    }
    let shown = terminal::plain_lines(text.trim_end());
    terminal::note(&shown.replacen("error:", &terminal::error_label().to_string(), 1));
    if std::env::args_os().any(|word| word == "--json") {
        let reason = text.split("\n\n").next().unwrap_or_default();
        Error::rejected(reason.trim_start_matches("error: ")).print_json(None);
    }
    Exit::Rejected
}

fn start_logging() {
    let wanted = ["SINTER_LOG", "RUST_LOG"].into_iter().find_map(|name| std::env::var(name).ok());
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new(wanted.as_deref().unwrap_or("warn")))
        .with_ansi(console::colors_enabled_stderr())
        .with_writer(|| terminal::Stderr)
        .init();
}
