//! One call of a provider, in an instance of its own.

mod trace;

use std::sync::Arc;

use sinter_model::Secrets;
use sinter_model::provider::{Answer, Call, Failure, Method};

use crate::audit::{Access, Capability};
use crate::config::Table;
use crate::grants::Reach;
use crate::grants::tap::Tap;
use crate::guest::{Breach, Guest, Visit};
use crate::logs::{Level, Log, excerpt};
use crate::machine::Machine;
use crate::provider::{Loaded, Provider};
use crate::server::Expectation;
use crate::text::presentable;
use crate::throttle::Lane;
use crate::wire::{Decoder, Encoder, json_text};
pub use trace::MAX_FRAMES;
use trace::Stack;

/// How many denials a failure's message repeats. The audit has them all.
const DENIALS_SHOWN: usize = 3;

/// All that came of a call.
#[derive(Clone, Debug)]
pub struct Reply {
    pub answer: Answer,
    pub audit: Vec<Access>,
    pub logs: Vec<Log>,
    /// Of a call that failed or was lost: its last log lines, and then its stack if it was stopped. They are masked.
    pub last_words: Vec<String>,
}

impl From<Answer> for Reply {
    fn from(answer: Answer) -> Self {
        Self { answer, audit: Vec::new(), logs: Vec::new(), last_words: Vec::new() }
    }
}

pub async fn run(
    machine: &Machine,
    provider: &Provider,
    loaded: &Loaded,
    call: &Call,
    gate: impl Future<Output = ()>,
) -> Reply {
    let (reach, lane) = match call.method {
        Method::Upgrade { .. } => (Reach::Nothing, Lane::Preview),
        Method::Plan { .. } => (Reach::ReadOnly, Lane::Preview),
        Method::LookUp { .. } => (Reach::ReadOnly, Lane::LookUp),
        Method::Read { .. } => (Reach::ReadOnly, Lane::Work),
        Method::Create { .. }
        | Method::Update { .. }
        | Method::Delete { .. }
        | Method::Act { .. }
        | Method::CheckComplete { .. } => (Reach::Full, Lane::Work),
    };
    let expected = provider.configured().and_then(|configured| configured.locator.expect());
    let permit = provider.throttle.admit(lane).await;
    gate.await;
    if let Some(answer) = expected.and_then(Expectation::objection) {
        return answer.into();
    }
    let visit = Visit::new(provider.table.clone(), reach);
    let (mut secrets, mut stack) = (Secrets::default(), Stack::default());
    // Boxed, so that the many calls that wait for their turn stay small.
    let answer = Box::pin(invoke(machine, provider, loaded, call, &visit, &mut secrets, &mut stack)).await;
    let frames = stack.lines(&loaded.component.binary).await;
    let audit = visit.audit.finish(&secrets);
    if lane == Lane::Preview && audit.iter().any(|access| access.capability != Capability::Dirs) {
        provider.throttle.note_that_plans_reach_out();
    }
    drop(permit);

    let mut answer = answer.unwrap_or_else(|reason| {
        Answer::NotRun(format!("provider `{}` cannot be called: {reason}", provider.table.name))
    });
    if let Answer::Lost(message) | Answer::NotRun(message) = &mut answer {
        *message = presentable(message, &secrets);
    }
    if let Answer::Lost(message) | Answer::Failure(Failure { message, .. }) = &mut answer {
        let mut denials: Vec<&Access> = audit.iter().filter(|access| access.denial.is_some()).collect();
        denials.dedup_by_key(|access| &access.denial);
        let denials: Vec<_> = denials.into_iter().take(DENIALS_SHOWN).map(|it| denial(it, message)).collect();
        let remark = visit.journal.last_remark().map(|remark| presentable(&remark, &secrets));
        denials.into_iter().chain(remark).for_each(|addition| message.push_str(&format!(" ({addition})")));
    }
    let mut last_words = Vec::new();
    if matches!(answer, Answer::Lost(_) | Answer::Failure(_)) {
        last_words = visit.journal.tail(&secrets);
        last_words.extend((!frames.is_empty()).then(|| "stack trace:".into()));
        last_words.extend(excerpt(&frames.join("\n"), &secrets));
    }
    let logs = visit.journal.finish(&secrets);
    logs.iter().for_each(|log| pass_on(call, log));
    Reply { answer, audit, logs, last_words }
}

/// It leaves out a request that the provider's `message` names.
fn denial(access: &Access, message: &str) -> String {
    match &access.denial {
        Some(reason)
            if access.capability == Capability::Http && message.contains(&format!("{}:", access.target)) =>
        {
            format!("denied: {reason}")
        }
        _ => access.to_string(),
    }
}

/// The error says why the provider was not run. `stack` gets the frames of a call that was stopped.
async fn invoke(
    machine: &Machine,
    provider: &Provider,
    loaded: &Loaded,
    call: &Call,
    visit: &Arc<Visit>,
    secrets: &mut Secrets,
    stack: &mut Stack,
) -> Result<Answer, String> {
    let (table, component) = (&*provider.table, &loaded.component);
    let resource_type = match call.method {
        Method::LookUp { .. } => component.manifest.find_look_up(&call.resource_type)?,
        _ => component.manifest.find(&call.resource_type)?,
    };
    let function = component
        .exports
        .serving(&call.method)
        .map_err(|interface| format!("it does not export `{interface}`"))?;
    let settings = match &loaded.settings {
        Some(constant) => constant.clone(),
        None => table
            .settings
            .resolve(&component.manifest.config, secrets)
            .map_err(|reason| format!("{reason}, for {}", table.whereabouts()))?,
    };
    secrets.extend(&settings);
    secrets.extend(&resource_type.unmarked_secret(&call.method));
    let tap = Tap::current();
    let sends_nothing = visit.reach == Reach::Nothing || tap.as_ref().is_some_and(Tap::answers);
    let routes = if sends_nothing { Vec::new() } else { provider.clients.routes(table, secrets)? };
    tap.iter().for_each(|tap| tap.learn(secrets));
    if matches!(call.method, Method::Plan { .. } | Method::LookUp { .. })
        && let Some(warning) = provider.clients.unused_namespace(table, &routes)
    {
        // Nothing has been logged yet, so there is room.
        let _ = visit.journal.log(Level::Warn, warning);
    }
    let mut store = Guest::store(&machine.engine, visit, routes)?;

    let _running = machine.run();
    let mut began = false;
    let running = async {
        let instance = component.linked.instantiate_async(&mut store).await?;
        began = true;
        Encoder(secrets).invoke(&mut store, instance, function, call, json_text(&settings)).await
    };
    // The epoch stops a guest that computes, and this one that waits.
    let returned =
        tokio::time::timeout(table.limits.call, running).await.unwrap_or_else(|_| Err(Breach::Time.into()));
    let lacked_folders = store.data().dirs.found_none;
    drop(store);

    let answer = match returned {
        Ok(returned) => {
            Decoder { resource_type, asked: &call.method, secrets }.answer(returned).unwrap_or_else(|fault| {
                Answer::Lost(format!("provider `{}` gave a malformed answer: {fault}", table.name))
            })
        }
        Err(error) if began => {
            *stack = Stack::behind(&error);
            Answer::Lost(format!("provider `{}` {}", table.name, mishap(&error, visit)))
        }
        Err(error) => return Err(format!("while starting, it {}", mishap(&error, visit))),
    };
    let failed = matches!(answer, Answer::Failure(_) | Answer::Lost(_));
    if failed && lacked_folders && visit.reach != Reach::Nothing && component.manifest.asks_for("dirs") {
        visit.audit.denied(Capability::Dirs, "any folder".into(), folder_remedy(table));
    }
    Ok(answer)
}

fn folder_remedy(table: &Table) -> String {
    format!(
        "to allow one, add `allow.dirs = [{{ host = \"PATH\", guest = \"/\", write = true }}]` to {}",
        table.whereabouts()
    )
}

/// Why an instance stopped, as the end of a sentence about its provider.
pub fn mishap(error: &wasmtime::Error, visit: &Visit) -> String {
    if let Some(breach) = Breach::behind(error) {
        return breach.explain(&visit.table);
    }
    let cause = match (error.downcast_ref::<wasmtime::Trap>(), error.downcast_ref::<wasmtime_wasi::I32Exit>())
    {
        (Some(wasmtime::Trap::StackOverflow), _) => {
            "trapped: stack overflow, from recursion that is too deep".into()
        }
        (Some(trap), _) => format!("trapped: {}", trap.to_string().trim_start_matches("wasm trap: ")),
        (_, Some(exit)) => format!("exited with status {} instead of answering", exit.0),
        _ => format!("trapped: {}", error.root_cause()),
    };
    match visit.journal.last_words() {
        Some(words) => format!("{cause}; it last wrote: {}", words.trim_end_matches('\n')),
        None => cause,
    }
}

/// Warnings reach a user with a preview or as events, and errors with a failure, so neither is raised here.
fn pass_on(call: &Call, log: &Log) {
    let (provider, stack, resource) = (&*call.resource_type.provider, &*call.stack, &*call.resource_name);
    let message = log.message.replace('\n', "\\n");
    match log.level {
        Level::Debug => tracing::debug!(target: "sinter::provider", provider, stack, resource, "{message}"),
        Level::Info => tracing::info!(target: "sinter::provider", provider, stack, resource, "{message}"),
        Level::Warn => {
            tracing::info!(target: "sinter::provider", provider, stack, resource, "warning: {message}");
        }
        Level::Error => {
            tracing::info!(target: "sinter::provider", provider, stack, resource, "error: {message}");
        }
    }
}
