//! What is not a provider is refused with its fault named, and what is one is compiled once.

use std::fs;

use serde_json::json;

use crate::misfit::{self, component, edition, patched};

#[test]
fn each_kind_of_bad_component_is_named_with_what_to_do() {
    let Some(project) = misfit::project("") else { return };
    misfit::plot(&project, json!({"do": "nothing"}));
    let cases: [(&[u8], &[&str]); 9] = [
        (b"#!/bin/sh\n", &["is not a WebAssembly component", "sinter provider build"]),
        (b"", &["is not a WebAssembly component"]),
        (misfit::module(), &["core WebAssembly module", "wasm-tools component new"]),
        (&component()[..component().len() / 2], &["is not a valid WebAssembly component"]),
        (&patched("@0.1.0", "@0.9.0"), &["WIT version 0.9.0", "has version 0.1.0"]),
        (b"\0asm\x0d\0\x01\0", &["missing the export `sinter:provider/lifecycle@0.1.0`"]),
        (&patched("check-complete", "check-finished"), &["missing or mistyped export", "check-complete"]),
        (
            &patched("wasi:random/", "acme:random/"),
            &["an import that the host does not offer", "acme:random"],
        ),
        (&edition('s'), &["invalid schema for its config", "thing"]),
    ];
    for (bytes, phrases) in cases {
        project.write("misfit.wasm", bytes);
        let refusal = project.run("up s -t stack.json --yes").exits(2).says("./misfit.wasm");
        phrases.iter().fold(refusal, |refusal, phrase| refusal.says(phrase));
    }
    fs::remove_file(project.path("misfit.wasm")).unwrap();
    project.run("validate -t stack.json").exits(2).says("./misfit.wasm cannot be read").says("sinter.toml:1");
}

#[test]
fn a_provider_that_never_describes_itself_is_stopped() {
    let Some(project) = misfit::project("limits.call = \"200ms\"") else { return };
    project.write("misfit.wasm", edition('l'));
    project.run("provider inspect misfit").exits(2).says("cannot describe itself").says("time limit");
}

#[test]
fn settings_that_do_not_fit_the_provider_are_refused_at_their_places() {
    let Some(project) = misfit::project("config.flwa = \"none\"\nconfig.port = \"high\"") else { return };
    misfit::plot(&project, json!({"do": "nothing"}));
    let refusal = project.run("up s -t stack.json --yes").exits(2);
    refusal
        .says("sinter.toml:3:8")
        .says("did you mean `flaw`?")
        .says("sinter.toml:4:8")
        .says("must be an integer");
}

#[test]
fn a_provider_that_is_not_used_is_not_loaded() {
    let project = sinter_harness::project!();
    project.write("sinter.toml", "[providers.absent]\nsource = \"./absent.wasm\"");
    project.write("stack.yaml", "resources: {a: {type: test::Value, properties: {value: 1}}}");
    assert_eq!(project.up("s", "stack.yaml")["changes"]["a"], "created");
}

#[test]
fn processes_that_start_together_share_one_compilation_and_mend_a_damaged_one() {
    let Some(project) = misfit::project("") else { return };
    let cache = project.path("cache");
    let project = project.env("SINTER_CACHE", &cache);
    let mut starts: Vec<_> = (0..4).map(|_| project.spawn("provider inspect misfit")).collect();
    starts.iter_mut().for_each(|start| drop(start.wait().succeeds().says("misfit::Note")));
    project.run("provider inspect misfit").succeeds().never_says("compiling");

    let entries = fs::read_dir(cache.join("providers")).unwrap().map(|entry| entry.unwrap().path());
    let compiled: Vec<_> =
        entries.filter(|path| path.extension().is_some_and(|extension| extension == "cwasm")).collect();
    assert_eq!(compiled.len(), 1);
    let mut zeroed = fs::read(&compiled[0]).unwrap();
    zeroed[0x4000..0x8000].fill(0);
    for damaged in [zeroed, b"cut short".to_vec()] {
        fs::write(&compiled[0], damaged).unwrap();
        project.run("provider inspect misfit").succeeds().says("compiling provider misfit");
    }
}

#[test]
fn providers_work_with_no_cache_to_write_to() {
    let Some(project) = misfit::project("") else { return };
    let file = project.path("sinter.toml");
    misfit::done(&project.env("SINTER_CACHE", file), json!({"do": "nothing"}));
}
