//! A host does not take a stack whose providers it lacks, as it may while the hosts' configs differ.

use sinter_engine::Input;
use sinter_engine::request::chore::Chore;
use sinter_engine::request::{Command, Refusal, Request};

use super::{Asker, Job, Slot, Taken};
use crate::View;

/// Why the root goes to another host as soon as it is at rest.
pub(in crate::writer) enum Leaving {
    /// It was found running, and this host lacks what the text says. Nothing has been done to it.
    Stranded(String),
    /// Its calls are ending.
    Ceded(String),
}

impl Slot {
    /// Takes the providers of a config that was reloaded. With `may_cede`, another host may have what they lack.
    pub fn reconfigure(&mut self, view: View, may_cede: bool) {
        self.configured = view;
        self.refresh_view();
        match self.lack_to_run() {
            Some(reason) if may_cede && self.carried => self.cede(reason),
            Some(_) => {}
            None => drop(self.leaving.take_if(|leaving| matches!(leaving, Leaving::Stranded(_)))),
        }
    }

    pub(super) fn refresh_view(&mut self) {
        let tree = if let super::Phase::Loaded(tree) = &self.phase { Some(&**tree) } else { None };
        let view = tree.map_or_else(|| self.configured.clone(), |tree| self.configured.serving(tree.head()));
        self.dispatcher.use_view(view, tree);
    }

    /// For a tree that has just been loaded.
    pub fn strand_if_lacking(&mut self) {
        let must_fail = self.jobs.iter().any(|job| matches!(job, Job::Input(Input::Fault(_))));
        if let Some(reason) = self.lack_to_run().filter(|_| !must_fail) {
            self.jobs.retain(|job| !matches!(job, Job::Input(Input::Resume)));
            (self.carried, self.leaving) = (false, Some(Leaving::Stranded(reason)));
        }
    }

    fn lack_to_run(&self) -> Option<String> {
        self.tree().filter(|tree| tree.is_running())?.lack(&**self.dispatcher.view())
    }

    fn cede(&mut self, reason: String) {
        if self.leaving.is_none() {
            self.leaving = Some(Leaving::Ceded(reason));
            self.drain();
        }
    }

    /// Gives back a request that the tree is to see. One of another host that is not answered stays in the inbox,
    /// for the next holder.
    pub(super) fn screen(&mut self, request: Box<Request>, asker: Asker) -> Option<(Box<Request>, Asker)> {
        let is_foreign = matches!(asker, Asker::Elsewhere { is_own: false, .. });
        match &self.leaving {
            Some(_) if is_foreign => return None,
            Some(Leaving::Stranded(reason)) if !supersedes(&request.command) => {
                if let Asker::Here(client) = asker {
                    client.turn_away(cannot_carry(reason));
                }
                return None;
            }
            _ => {}
        }
        if self.tree().is_some_and(|tree| !tree.is_running()) {
            // A stack that has been deleted has no tenant to lose.
            self.refresh_view();
        }
        let (tree, view) = (self.tree()?, self.dispatcher.view());
        let is_unchecked = !tree.is_running() && (is_foreign || repeats(&request.command));
        let lack = request.footprint.as_ref().and_then(|footprint| view.lack(footprint));
        match lack.or_else(|| is_unchecked.then(|| tree.lack(&**view)).flatten()) {
            None => return Some((request, asker)),
            Some(reason) if is_foreign => self.cede(reason),
            Some(reason) => {
                self.taken.push(Taken {
                    request,
                    asker,
                    answer: Err(Refusal::Invalid(cannot_carry(&reason))),
                });
            }
        }
        None
    }
}

pub(in crate::writer) fn cannot_carry(reason: &str) -> String {
    format!("this host lacks what the stack needs: {reason}")
}

/// The engine checks such a request against the providers, and it ends the one that runs.
fn supersedes(command: &Command) -> bool {
    matches!(
        command,
        Command::Up { .. } | Command::Open { .. } | Command::Delete { .. } | Command::Cancel { .. }
    )
}

/// It works toward what was accepted earlier, perhaps by another host.
fn repeats(command: &Command) -> bool {
    matches!(
        command,
        Command::Repair { .. }
            | Command::Chore(Chore::Retry | Chore::PlannedRetry | Chore::BeginCheck { .. })
    )
}
