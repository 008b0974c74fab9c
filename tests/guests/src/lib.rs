//! A provider that misbehaves on request. It uses the bare WIT, since an SDK would keep it from doing so.

mod deed;
mod note;
mod talk;
mod versioned;
mod world;

use serde_json::{Value as Json, json};

wit_bindgen::generate!({
    path: ["../../wit/0.1.0", "../../wit/data-0.1.0"],
    inline: "
        package sinter:misfit;

        world misfit {
            include sinter:provider/full-provider@0.1.0;
            include sinter:data/exports@0.1.0;
        }
    ",
    generate_all,
});

use exports::sinter::data::look_ups::{self, LookUpType};
use exports::sinter::provider::lifecycle::{Check, Manifest, Need, ResourceType};
use exports::sinter::provider::planning::{Change, Proposal};
use exports::sinter::provider::{actions, lifecycle, planning, reading, upgrades};
use sinter::provider::types::*;

/// Tests make further builds by overwriting the last byte of this in the compiled component.
static EDITION: [u8; 16] = *b"misfit-edition:1";

fn edition() -> char {
    std::hint::black_box(&EDITION)[15] as char
}

fn parse(text: &str) -> Json {
    serde_json::from_str(text).expect("the host sends JSON")
}

fn value(data: &Json) -> Value {
    Value { data: data.to_string(), secret: Vec::new(), unknown: Vec::new() }
}

fn state(id: &str, attributes: &Json) -> State {
    State { id: id.into(), reference: None, attributes: value(attributes), private: Vec::new() }
}

fn pending(state: State) -> Progress {
    Progress::Pending(Waiting {
        state: Some(state),
        checkpoint: Vec::new(),
        retry_after_ms: Some(20),
        note: None,
    })
}

fn failure(message: impl Into<String>) -> Failure {
    Failure {
        kind: FailureKind::Permanent,
        message: message.into(),
        property: None,
        state: None,
        retry_after_ms: None,
    }
}

fn proposal(change: Change) -> Proposal {
    let attributes = Value { data: "null".into(), secret: Vec::new(), unknown: vec![String::new()] };
    Proposal { change, because: Vec::new(), attributes, child: None }
}

struct Misfit;
export!(Misfit);

impl lifecycle::Guest for Misfit {
    fn describe() -> Manifest {
        let config = match edition() {
            's' => json!({"type": "thing"}),
            'l' => deed::spin(),
            '2' => json!({"type": "object", "properties": {"region": {"type": "string"}}}),
            _ => json!({"type": "object", "additionalProperties": false, "properties": {
                "flaw": {"type": "string", "description": "The rule that a note breaks."},
                "password": {"type": "string"},
                "port": {"type": "integer"},
            }}),
        };
        Manifest {
            name: if edition() == 'o' { "other" } else { "misfit" }.into(),
            version: format!("{}.0.0", edition()),
            config_schema: config.to_string(),
            needs: vec![Need { capability: "dirs".into(), reason: "to keep \u{1b}[31mnotes".into() }],
            resource_types: vec![deed::describe(), note::describe(), versioned::describe()],
        }
    }

    fn create(context: Context, operation: Operation, properties: Value) -> Result<Progress, Failure> {
        match context.type_name.as_str() {
            "Deed" => deed::create(&context, &parse(&properties.data)),
            "Note" => note::create(&context, &operation, &parse(&properties.data)),
            _ => versioned::create(&context),
        }
    }

    fn update(
        context: Context,
        operation: Operation,
        old: Existing,
        properties: Value,
    ) -> Result<Progress, Failure> {
        match context.type_name.as_str() {
            "Deed" => deed::create(&context, &parse(&properties.data)),
            "Note" => note::update(&context, &operation, old.state, &parse(&properties.data)),
            _ => Ok(Progress::Done(Some(old.state))),
        }
    }

    fn delete(context: Context, operation: Operation, old: Existing) -> Result<Progress, Failure> {
        match context.type_name.as_str() {
            "Deed" => Ok(Progress::Done(None)),
            "Note" => note::delete(&context, &operation, &old.state),
            _ => versioned::delete(&old),
        }
    }

    fn check_complete(context: Context, operation: Operation, check: Check) -> Result<Progress, Failure> {
        let state = check.state.expect("every pending answer had a state");
        match (context.type_name.as_str(), check.child) {
            (_, Some(ChildOutcome::Failed(reason))) => Err(failure(reason)),
            ("Deed", _) => Ok(Progress::Done(Some(state))),
            ("Note", _) => note::check(&context, &operation, state),
            _ => versioned::check(state),
        }
    }
}

impl planning::Guest for Misfit {
    fn plan(
        context: Context,
        old: Option<Existing>,
        properties: Value,
        _: Option<ChildResult>,
    ) -> Result<Proposal, Failure> {
        let wanted = parse(&properties.data);
        if wanted["during"] == "plan" {
            deed::commit(&context, &wanted)?;
        }
        Ok(proposal(match old {
            None => Change::Create,
            Some(old) if parse(&old.properties.data) == wanted && !note::has_flaw(&context, "plan-keeps") => {
                Change::Keep
            }
            Some(_) => Change::Update,
        }))
    }
}

impl reading::Guest for Misfit {
    fn read(
        context: Context,
        id: String,
        given: Value,
        _: Option<State>,
    ) -> Result<Option<Existing>, Failure> {
        note::read(&context, &id, given)
    }
}

/// `Deed` is a look-up too, which finds what came of it.
impl look_ups::Guest for Misfit {
    fn supported() -> Vec<LookUpType> {
        let ResourceType { name, description, properties_schema, attributes_schema, .. } = deed::describe();
        vec![LookUpType { name, description, properties_schema, attributes_schema }]
    }

    fn look_up(context: Context, properties: Value) -> Result<Vec<Value>, Failure> {
        let wanted = parse(&properties.data);
        Ok(vec![match wanted["do"].as_str() {
            Some("answer") => {
                Value { data: wanted["text"].as_str().unwrap_or_default().into(), ..properties }
            }
            Some("answer-unknown") => proposal(Change::Keep).attributes,
            _ => value(&json!({"result": deed::commit(&context, &wanted)?, "token": "minted-here"})),
        }])
    }
}

impl actions::Guest for Misfit {
    fn supported(_: String) -> Vec<String> {
        Vec::new()
    }

    fn act(_: Context, _: Operation, action: Action, _: Existing) -> Result<Progress, Failure> {
        Err(failure(format!("no action is named {}", action.name)))
    }
}

impl upgrades::Guest for Misfit {
    fn upgrade(_: Context, from_version: u32, old: Existing) -> Result<Existing, Failure> {
        Ok(versioned::upgrade(from_version, old))
    }
}
