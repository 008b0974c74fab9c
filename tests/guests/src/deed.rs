//! `Deed`: does what its property `do` names, and reports what came of it as `result`.

use std::hint::black_box;

use serde_json::{Value as Json, json};
use wasip2::clocks::monotonic_clock;

use crate::sinter::provider::host::{Level, log};
use crate::sinter::provider::types::*;
use crate::{ResourceType, failure, state, value, world};

pub fn describe() -> ResourceType {
    ResourceType {
        name: "Deed".into(),
        description: "Does what it is told.".into(),
        properties_schema: json!({"type": "object", "required": ["do"], "x-read": false}).to_string(),
        attributes_schema: json!({"properties": {"result": {}, "token": {"x-secret": true}}}).to_string(),
        state_version: 1,
        repeatable_create: false,
    }
}

pub fn create(context: &Context, properties: &Json) -> Result<Progress, Failure> {
    let mut made = state(&context.unique_name, &json!({}));
    let text = properties["text"].as_str().unwrap_or_default();
    match properties["do"].as_str().unwrap_or_default() {
        _ if properties["during"] == "plan" => {}
        "answer" => made.attributes.data = text.into(),
        "answer-unknown" => made.attributes.unknown.push(String::new()),
        "answer-no-id" => made.id.clear(),
        "answer-huge" => made.private = vec![0; 20 << 20],
        "answer-deep" => made.attributes.data = format!("{{\"a\":{}{}}}", "[".repeat(5000), "]".repeat(5000)),
        "leak" => {
            let text = text.trim_start_matches("Bearer ");
            log(Level::Warn, &format!("logged {text}"));
            world::print(format!("printed {text}\n").as_bytes());
            made = state(
                &format!("id-{text}"),
                &json!({"result": format!("copied {text}"), "token": "minted-here"}),
            );
            let note = Some(format!("noted {text} and minted-here"));
            return Ok(Progress::Pending(Waiting {
                state: Some(made),
                checkpoint: Vec::new(),
                retry_after_ms: Some(1),
                note,
            }));
        }
        "delegate" => {
            let template = TemplateSource::Inline(text.into());
            let work =
                ChildWork::Converge(ChildStack { template, parameters: value(&json!({})), keep: Vec::new() });
            return Ok(Progress::Child(Delegation { work, state: made, checkpoint: Vec::new() }));
        }
        _ => made.attributes = value(&json!({"result": commit(context, properties)?})),
    }
    Ok(Progress::Done(Some(made)))
}

pub fn commit(context: &Context, properties: &Json) -> Result<Json, Failure> {
    let text = |key: &str| properties[key].as_str().unwrap_or_default();
    let outcome = match text("do") {
        "spin" => spin(),
        "allocate" => loop {
            black_box(Vec::<u8>::with_capacity(1 << 20)).leak();
        },
        "recurse" => Ok(recurse(0).into()),
        "trap" => {
            log(Level::Error, text("text"));
            core::arch::wasm32::unreachable()
        }
        "sleep" => loop {
            monotonic_clock::subscribe_duration(3_600_000_000_000).block();
        },
        "hoard" => loop {
            std::mem::forget(monotonic_clock::subscribe_duration(1));
        },
        "log" => loop {
            log(Level::Warn, "once more");
        },
        "print" => loop {
            world::print(&[b'x'; 4096]);
        },
        "fail" => Err(text("text").into()),
        "nothing" => Ok(Json::Null),
        "dump" => Ok(json!({
            "environment": wasip2::cli::environment::get_environment(),
            "arguments": wasip2::cli::environment::get_arguments(),
            "config": context.config,
        })),
        "read" => world::read(text("path")).map(Json::from),
        "write" => world::write(text("path"), "written").map(Json::from),
        "link" => world::link(text("target"), text("path")).map(Json::from),
        "connect" => world::connect(text("host"), properties["port"].as_u64().unwrap_or_default() as u16)
            .map(Json::from),
        "talk" => crate::talk::talk(properties),
        "listen" => world::listen().map(Json::from),
        "fetch" => world::fetch(text("method"), text("url"), &properties["headers"], text("body")),
        other => Err(format!("no deed is named {other}")),
    };
    // Backwards, a secret gets past the host's masking, which shows what the guest really saw.
    let disguise = |seen: Json| match properties["reversed"] == true {
        true => seen.to_string().chars().rev().collect::<String>().into(),
        false => seen,
    };
    outcome.map(disguise).map_err(failure)
}

pub fn spin() -> ! {
    loop {
        black_box(());
    }
}

fn recurse(depth: u32) -> u32 {
    if depth == u32::MAX { 0 } else { recurse(depth + 1).rotate_left(depth) ^ recurse(depth + 2) }
}
