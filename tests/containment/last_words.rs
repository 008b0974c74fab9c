//! What a provider logs reaches the person who runs it, with no variable set.

use serde_json::{Value, json};

use crate::misfit;

#[test]
fn a_failed_calls_log_comes_masked_with_its_event_its_report_and_the_error() {
    let Some(project) = misfit::project("") else { return };
    misfit::plot(&project, json!({"do": "trap", "text": "lost ${params.hidden} at sea"}));
    let up = project.run("up web -t stack.json -p hidden=correct-horse --yes").exits(1);
    let up = up.says("The provider's log for deed").says("| stack trace:");

    let has_line =
        |log: &Value| log.as_array().is_some_and(|log| log[0].to_string().contains("lost (secret) at sea"));
    let events = project.events("web");
    let logged: Vec<_> = events.iter().filter(|event| has_line(&event["log"])).collect();
    assert!(
        matches!(logged[..], [only] if only["status"] == "undecided" && only["resource"] == "deed"),
        "{events:?}"
    );
    assert!(has_line(&project.json("show web")["logs"]["deed"]));
    for finished in [up, project.run("events web").says("| stack trace:")] {
        finished.never_says("correct-horse");
    }
}

#[test]
fn a_trap_in_a_preview_gives_its_log_with_the_rejection() {
    let Some(project) = misfit::project("") else { return };
    misfit::plot(&project, json!({"do": "trap", "text": "last words", "during": "plan"}));
    project.run("preview web -t stack.json").exits(2).says("last words").says("stack trace:");
}

#[test]
fn a_warning_in_an_operation_is_an_event() {
    let Some(project) = misfit::project("") else { return };
    misfit::plot(&project, json!({"do": "leak", "text": "${params.hidden}"}));
    project
        .run("up web -t stack.json -p hidden=correct-horse --yes")
        .succeeds()
        .says("warning: deed: logged (secret)");
    let events = project.events("web");
    assert!(events.iter().any(|event| event["warning"] == true && event["message"] == "logged (secret)"));
}
