//! `Note`: a file that takes two steps to make. It is correct, but for the rule that `config.flaw` names.

use serde_json::{Value as Json, json};

use crate::sinter::provider::types::*;
use crate::{ResourceType, failure, parse, pending, state, value, world};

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
        attributes_schema: json!({"properties": {"length": {"type": "integer"}}}).to_string(),
        state_version: 1,
        repeatable_create: true,
    }
}

pub fn has_flaw(context: &Context, rule: &str) -> bool {
    parse(&context.config)["flaw"] == rule
}

fn save(context: &Context, id: &str, properties: &Json) -> Result<State, Failure> {
    let text = properties["text"].as_str().unwrap_or_default();
    world::write(id, text).map_err(failure)?;
    let length = if has_flaw(context, "schemas") { json!("long") } else { json!(text.len()) };
    Ok(state(id, &json!({"length": length})))
}

fn refuse_repeat(context: &Context, operation: &Operation, rule: &str) -> Result<(), Failure> {
    if operation.uncertain && has_flaw(context, rule) {
        Err(failure("that was done already"))
    } else {
        Ok(())
    }
}

pub fn create(context: &Context, properties: &Json) -> Result<Progress, Failure> {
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
    if has_flaw(context, "read-agrees") {
        return Ok(Progress::Done(Some(old)));
    }
    Ok(Progress::Done(Some(save(context, &old.id, properties)?)))
}

pub fn delete(context: &Context, operation: &Operation, old: &State) -> Result<Progress, Failure> {
    refuse_repeat(context, operation, "repeat-delete")?;
    match world::remove(&old.id) {
        Err(error) if has_flaw(context, "delete-twice") => Err(failure(error)),
        _ => Ok(Progress::Done(None)),
    }
}

pub fn read(context: &Context, id: &str) -> Option<Existing> {
    let text = world::read(id).ok().filter(|_| context.type_name == "Note")?;
    let state = state(id, &json!({"length": text.len()}));
    Some(Existing { properties: value(&json!({"text": text})), state, unfinished: None })
}
