//! Requests, calls and answers as the lines of a history.

use sinter_engine::request::{Command, Message, Options};
use sinter_model::provider::{Answer, Call, Progress, State};

use crate::ledger::path_of;
use crate::provider::{Mishap, Order};

pub fn command(command: &Command) -> String {
    let brief = |options: &Options| {
        if *options == Options::default() { String::new() } else { format!("{options:?}") }
    };
    match command {
        Command::Up { desired, replace, options } if !desired.selection.is_whole() => {
            format!("up {:?} --replace {replace:?} {}", desired.selection, brief(options))
        }
        Command::Up { replace, options, .. } if replace.is_empty() => format!("up {}", brief(options)),
        Command::Up { replace, options, .. } => format!("up --replace {replace:?} {}", brief(options)),
        Command::Delete { options } => format!("delete {}", brief(options)),
        Command::Program { message: Message::Register { name, .. }, .. } => format!("register {name}"),
        other => format!("{other:?}"),
    }
}

pub fn call(call: &Call) -> String {
    let mut text = format!("{} {}", call.method.name(), path_of(call));
    if let Some(Order { attempt, old, .. }) = Order::of(&call.method) {
        text += &format!(" [{}]", &attempt.key[..4]);
        text.extend(old.map(|old| format!(" {}", old.state.id)));
        text.extend(
            attempt
                .uncertain
                .then_some(" uncertain")
                .into_iter()
                .chain(attempt.abandoned.then_some(" abandoned")),
        );
    }
    text
}

pub fn answer(answer: &Answer, mishap: Option<Mishap>) -> String {
    let id = |state: Option<&State>| state.map(|state| state.id.clone()).unwrap_or_default();
    match (answer, mishap) {
        (_, Some(mishap)) => format!("{mishap:?}"),
        (Answer::Progress(Progress::Done(state)), _) => format!("done {}", id(state.as_ref())),
        (Answer::Progress(Progress::Pending { state, .. }), _) => format!("pending {}", id(state.as_ref())),
        (Answer::Progress(Progress::Child { state, .. }), _) => format!("child {}", state.id),
        (Answer::Proposal(proposal), _) => format!("{:?}", proposal.step),
        (Answer::Failure(failure), _) => failure.message.clone(),
        _ => "answered".into(),
    }
}
