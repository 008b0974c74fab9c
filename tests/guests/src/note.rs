//! `Note`: a file that takes two steps to make. It is correct, but for the rule that `config.flaw` names.
//!
//! With `config.port`, it stands for an object of a service: every call first asks the server there.

use serde_json::{Value as Json, json};

use crate::sinter::provider::types::*;
use crate::{ResourceType, failure, parse, pending, state, value, world};

const TOKEN: &str = "issued-once";

pub fn describe() -> ResourceType {
    let properties = json!({
        "type": "object",
        "additionalProperties": false,
        "required": ["text"],
        "properties": {"text": {"type": "string", "description": "What the note says | or asks."}},
        "examples": [{"text": "first"}, {"text": "second"}],
    });
    ResourceType {
        name: "Note".into(),
        description: "A file with a line of text.".into(),
        properties_schema: properties.to_string(),
        attributes_schema:
            json!({"properties": {"length": {"type": "integer"}, "token": {"x-secret": true}}}).to_string(),
        state_version: 1,
        repeatable_create: true,
    }
}

pub fn has_flaw(context: &Context, rule: &str) -> bool {
    parse(&context.config)["flaw"] == rule
}

fn ask_service(context: &Context) -> Result<(), Failure> {
    let Some(port) = parse(&context.config)["port"].as_u64() else { return Ok(()) };
    world::fetch("GET", &format!("http://127.0.0.1:{port}/"), &Json::Null, "").map(drop).map_err(failure)
}

/// The service takes no empty note.
fn submit(context: &Context, properties: &Json) -> Result<(), Failure> {
    ask_service(context)?;
    let kind =
        if has_flaw(context, "refusal-is-plain") { FailureKind::Undecidable } else { FailureKind::Permanent };
    if properties["text"] == "" { Err(Failure { kind, ..failure("a note cannot be empty") }) } else { Ok(()) }
}

fn save(context: &Context, id: &str, properties: &Json) -> Result<State, Failure> {
    let text = properties["text"].as_str().unwrap_or_default();
    world::write(id, text).map_err(failure)?;
    let length = if has_flaw(context, "schemas") { json!("long") } else { json!(text.len()) };
    Ok(state(id, &json!({"length": length, "token": TOKEN})))
}

fn refuse_repeat(context: &Context, operation: &Operation, rule: &str) -> Result<(), Failure> {
    if operation.uncertain && has_flaw(context, rule) {
        Err(failure("that was done already"))
    } else {
        Ok(())
    }
}

pub fn create(context: &Context, operation: &Operation, properties: &Json) -> Result<Progress, Failure> {
    submit(context, properties).map_err(|refusal| {
        match operation.uncertain && !has_flaw(context, "doubt-stays") {
            true => Failure { kind: FailureKind::Interrupted, ..refusal },
            false => refusal,
        }
    })?;
    let id = match has_flaw(context, "repeat-create") {
        true => format!("note-{}", wasip2::random::random::get_random_u64()),
        false => context.unique_name.clone(),
    };
    save(context, &id, properties).map(pending)
}

pub fn check(context: &Context, operation: &Operation, state: State) -> Result<Progress, Failure> {
    refuse_repeat(context, operation, "repeat-check")?;
    Ok(if has_flaw(context, "lifecycle") { Progress::Done(None) } else { Progress::Done(Some(state)) })
}

pub fn update(
    context: &Context,
    operation: &Operation,
    old: State,
    properties: &Json,
) -> Result<Progress, Failure> {
    refuse_repeat(context, operation, "repeat-update")?;
    submit(context, properties).map_err(|refusal| match has_flaw(context, "refusal-keeps") {
        true => Failure { kind: FailureKind::NeedsReplacement, ..refusal },
        false => refusal,
    })?;
    if has_flaw(context, "read-agrees") {
        return Ok(Progress::Done(Some(old)));
    }
    Ok(Progress::Done(Some(save(context, &old.id, properties)?)))
}

pub fn delete(context: &Context, operation: &Operation, old: &State) -> Result<Progress, Failure> {
    refuse_repeat(context, operation, "repeat-delete")?;
    if let Err(refusal) = ask_service(context) {
        return if has_flaw(context, "gone-is-seen") { Ok(Progress::Done(None)) } else { Err(refusal) };
    }
    match world::remove(&old.id) {
        Err(error) if has_flaw(context, "delete-twice") => Err(failure(error)),
        _ => Ok(Progress::Done(None)),
    }
}

pub fn read(context: &Context, id: &str, given: Value) -> Result<Option<Existing>, Failure> {
    let Some(text) = world::read(id).ok().filter(|_| context.type_name == "Note") else { return Ok(None) };
    ask_service(context)?;
    let token = (!has_flaw(context, "secret-kept")).then_some(TOKEN);
    let state = state(id, &json!({"length": text.len(), "token": token}));
    let properties = match parse(&context.config)["flaw"].as_str() {
        Some("read-looks") => given,
        Some("unchecked") => Value { unknown: vec![String::new()], ..value(&Json::Null) },
        _ => value(&json!({"text": text})),
    };
    Ok(Some(Existing { properties, state, unfinished: None }))
}
