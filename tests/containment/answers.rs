//! What a provider answers is checked, masked and kept from steering a terminal.

use serde_json::json;

use crate::misfit::{self, done, fails};

#[test]
fn each_malformed_answer_is_named() {
    let Some(project) = misfit::project("") else { return };
    fails(
        &project,
        json!({"do": "answer", "text": "{oops"}),
        &["malformed answer", "`attributes` is not JSON"],
    );
    fails(&project, json!({"do": "answer", "text": "[]"}), &["not a JSON object"]);
    fails(&project, json!({"do": "answer-deep"}), &["malformed answer"]);
    fails(&project, json!({"do": "answer-unknown"}), &["only a plan"]);
    fails(&project, json!({"do": "answer-no-id"}), &["`id` has 0 bytes"]);
}

#[test]
fn an_answer_beyond_its_limit_is_refused() {
    let Some(project) = misfit::project("") else { return };
    fails(&project, json!({"do": "answer-huge"}), &["too large", "16MiB", "`limits.answer`"]);
    let modest = json!({"do": "answer", "text": json!({"result": "x".repeat(2000)}).to_string()});
    done(&project, modest.clone());
    misfit::configure(&project, "limits.answer = \"1KiB\"");
    fails(&project, modest, &["too large", "1KiB"]);
}

#[test]
fn terminal_escapes_in_a_message_or_a_log_are_dropped() {
    let Some(project) = misfit::project("") else { return };
    for deed in ["fail", "trap"] {
        let reason = fails(
            &project,
            json!({"do": deed, "text": "a\u{1b}]0;title\u{7}\u{9b}2J\rb"}),
            &["a]0;title2Jb"],
        );
        assert!(!reason.contains(char::is_control), "{reason:?}");
        project
            .run(&format!("up {deed} -t stack.json --yes"))
            .exits(1)
            .never_says("\u{1b}")
            .never_says("\u{9b}");
    }
}

#[test]
fn a_secret_that_a_provider_copies_stays_secret_everywhere() {
    let Some(project) = misfit::project("") else { return };
    let project = project.env("SINTER_LOG", "sinter=debug");
    misfit::plot(&project, json!({"do": "leak", "text": "${params.hidden}"}));
    let up = project.run("up leak -t stack.json -p hidden=correct-horse --yes").succeeds();
    let up = up.says("logged (secret)").says("printed (secret)");
    let others = ["show leak", "show leak --json", "show leak deed", "events leak --audit", "outputs leak"]
        .map(|line| project.run(line).succeeds());
    for finished in others.into_iter().chain([up]) {
        finished.never_says("correct-horse").never_says("minted-here");
    }
    project.run("outputs leak --show-secrets").says("copied correct-horse");

    misfit::plot(&project, json!({"do": "fail", "text": "bad ${params.hidden}"}));
    project
        .run("up fail -t stack.json -p hidden=correct-horse --yes")
        .exits(1)
        .says("(secret)")
        .never_says("correct-horse");
}

#[test]
fn a_secret_that_was_joined_into_text_stays_secret_when_it_comes_back_alone() {
    let Some(project) = misfit::project("") else { return };
    let project = project.env("SINTER_LOG", "sinter=debug");
    // It is joined in a child stack, and passes through two providers on its way.
    project.write(
        "header.yaml",
        "parameters: {token: {type: string}}
resources: {header: {type: test::Value, properties: {value: 'Bearer ${params.token}'}}}
outputs: {header: {value: '${header.value}'}}",
    );
    project.write(
        "stack.yaml",
        "parameters: {hidden: {type: string, hidden: true}}
resources:
  made: {type: header.yaml, properties: {token: '${params.hidden}'}}
  deed: {type: misfit::Deed, properties: {do: leak, text: '${made.header}'}}
outputs: {result: {value: '${deed.result}'}}",
    );
    let up = project.run("up leak -t stack.yaml -p hidden=correct-horse --yes").succeeds();
    up.says("logged (secret)").says("printed (secret)").never_says("correct-horse");
    for line in ["show leak --json", "show leak deed", "events leak --audit", "outputs leak"] {
        project.run(line).succeeds().never_says("correct-horse");
    }
    project.run("outputs leak --show-secrets").says("copied correct-horse");
}

#[test]
fn a_setting_from_the_environment_is_a_secret_of_the_type_that_the_schema_wants() {
    let Some(project) =
        misfit::project("config = { password = { env = \"PASSWORD\" }, port = { env = \"PORT\" } }")
    else {
        return;
    };
    let project = project.env("PASSWORD", "correct-horse").env("PORT", "5432");
    assert_eq!(done(&project, json!({"do": "dump"}))["config"], "(secret)");
    let shown = project.json("up again -t stack.json --show-secrets");
    assert_eq!(shown["outputs"]["result"]["config"], r#"{"password":"correct-horse","port":5432}"#);
}

#[test]
fn a_child_stack_uses_only_the_providers_that_are_mapped() {
    let Some(project) = misfit::project("") else { return };
    let child =
        |kind| json!({"do": "delegate", "text": json!({"resources": {"inner": {"type": kind}}}).to_string()});
    fails(&project, child("random::Id"), &["allow.child_stacks"]);
    misfit::configure(&project, "allow.child_stacks = { chance = \"random\" }");
    done(&project, child("chance::Id"));
    fails(&project, child("random::Id"), &["allow.child_stacks"]);
}
