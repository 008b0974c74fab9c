//! What the commands about stacks have in common: a client, a question, and a way to tell the result.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;
use sinter_model::{Diagnostic, DiagnosticKind};
use sinter_runtime::api::{Fault, Outcome, Preview};
use sinter_runtime::service::StackName;

use crate::client::Client;
use crate::error::Error;
use crate::hosting::Purpose;
use crate::options::Global;
use crate::{interrupt, render, terminal};

pub struct Session<'a> {
    pub global: &'a Global,
    pub client: Arc<Client>,
    warned: Mutex<HashSet<String>>,
}

impl<'a> Session<'a> {
    pub fn begin(global: &'a Global, stack: Option<&StackName>, purpose: Purpose) -> Result<Self, Error> {
        let (json, stack) = (global.json, stack.map(ToString::to_string));
        let advice = stack.as_ref().filter(|_| purpose != Purpose::Read).map(|stack| {
            format!(
                " Nothing is lost: `{}` finishes what was under way.",
                global.suggest(&format!("wait {stack}"))
            )
        });
        interrupt::listen(move || {
            terminal::note(&format!("Stopped.{}", terminal::plain(&advice.unwrap_or_default())));
            if json {
                Error::cancelled("interrupted twice").print_json(stack.as_deref());
            }
        })?;
        Ok(Self { global, client: Arc::new(Client::new(global, purpose)?), warned: Mutex::default() })
    }

    /// Prints a result as JSON, or as the text that `describe` gives.
    pub fn print<T: Serialize>(&self, result: &T, describe: impl FnOnce(&T) -> String) {
        if self.global.json {
            return terminal::print_json(result);
        }
        let text = describe(result);
        if !text.is_empty() {
            terminal::print(text.trim_end_matches('\n'));
        }
    }

    /// Shows each warning once, though a preview and its request both give it.
    pub fn warn(&self, warnings: &[Fault]) {
        let mut warned = self.warned.lock().unwrap_or_else(PoisonError::into_inner);
        for warning in warnings {
            let text = Diagnostic::from(warning.clone()).of_kind(DiagnosticKind::Warning).render();
            if warned.insert(text.clone()) {
                terminal::note(&format!("{}\n", terminal::plain_lines(&text)));
            }
        }
    }

    /// Shows what is about to be asked about. With `--json`, stdout is kept for the result.
    pub fn present(&self, text: &str) {
        if self.global.json {
            terminal::note(&console::strip_ansi_codes(text))
        } else {
            terminal::print(text)
        }
    }

    /// Passes with `--yes`, or with a yes on the terminal.
    pub async fn confirm(&self, question: String) -> Result<(), Error> {
        if self.global.yes {
            return Ok(());
        }
        let global = self.global.clone();
        let asking =
            tokio::task::spawn_blocking(move || terminal::confirm(&terminal::plain(&question), &global));
        interrupt::or_stop(async { asking.await.map_err(Error::rejected)? }).await
    }

    /// Shows a preview, and asks if it has anything to ask about.
    pub async fn approve(
        &self,
        preview: &Preview,
        extent: &render::Extent,
        question: String,
    ) -> Result<(), Error> {
        if preview.outcome != Outcome::Complete {
            return Err(failed_in_preview(preview));
        }
        self.warn(&preview.warnings);
        self.present(&render::preview(preview, extent));
        if render::changes_nothing(preview) && std::io::stdin().is_terminal() {
            return Ok(());
        }
        self.confirm(question).await
    }
}

/// Nothing has been touched, whatever the program did.
pub fn failed_in_preview(preview: &Preview) -> Error {
    Error::rejected(format!(
        "the preview failed: {}",
        preview.reason.as_deref().unwrap_or("no reason was given")
    ))
}
