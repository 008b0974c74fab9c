//! `Versioned`: tells which builds made it, and has another form of state in edition 2.

use serde_json::json;

use crate::sinter::provider::types::*;
use crate::{ResourceType, edition, failure, parse, pending, state, value, world};

pub fn describe() -> ResourceType {
    ResourceType {
        name: "Versioned".into(),
        description: "Is pending until the file `go` exists.".into(),
        properties_schema: json!({"type": "object", "x-read": false}).to_string(),
        attributes_schema: "{}".into(),
        state_version: if edition() == '2' { 2 } else { 1 },
        repeatable_create: true,
    }
}

pub fn create(context: &Context) -> Result<Progress, Failure> {
    Ok(pending(state(&context.unique_name, &json!({"begun_by": edition()}))))
}

pub fn check(mut state: State) -> Result<Progress, Failure> {
    if world::read("go").is_err() {
        world::write("waiting", "").map_err(failure)?;
        return Ok(pending(state));
    }
    let mut attributes = parse(&state.attributes.data);
    attributes["finished_by"] = json!(edition());
    state.attributes = value(&attributes);
    state.private = vec![edition() as u8];
    Ok(Progress::Done(Some(state)))
}

pub fn delete(old: &Existing) -> Result<Progress, Failure> {
    match old.state.private == [edition() as u8] {
        true => Ok(Progress::Done(None)),
        false => Err(failure("this state is of another edition")),
    }
}

pub fn upgrade(from_version: u32, mut old: Existing) -> Existing {
    let mut attributes = parse(&old.state.attributes.data);
    attributes["upgraded_from"] = json!(from_version);
    attributes["upgrade_saw_files"] = json!(world::read("go").is_ok());
    old.state.attributes = value(&attributes);
    old.state.private = vec![edition() as u8];
    old
}
