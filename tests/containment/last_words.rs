//! What a provider logs reaches the person who runs it, with no variable set.

use serde_json::json;

use crate::misfit;

#[test]
fn a_failed_calls_log_comes_masked_with_its_event_its_report_and_the_error() {
    let Some(project) = misfit::project("") else { return };
    for (stack, text, line) in
        [("plain", "lost at sea", "lost at sea"), ("hidden", "${params.hidden}", "(secret)")]
    {
        misfit::plot(&project, json!({"do": "trap", "text": text}));
        let up = project.run(&format!("up {stack} -t stack.json -p hidden=correct-horse --yes")).exits(1);
        for finished in [up.says("The provider's log for deed"), project.run(&format!("events {stack}"))] {
            finished.says(&format!("| {line}")).never_says("correct-horse");
        }
        let events = project.events(stack);
        let logged: Vec<_> = events.iter().filter(|event| event["log"][0] == line).collect();
        assert!(matches!(logged[..], [only] if only["status"] == "undecided"), "{events:?}");
        assert_eq!(project.json(&format!("show {stack}"))["logs"], json!({"deed": logged[0]["log"]}));
    }
}

#[test]
fn a_trap_in_a_plan_gives_its_log_with_the_preview() {
    let Some(project) = misfit::project("") else { return };
    misfit::plot(&project, json!({"do": "trap", "text": "first words\nlast words", "during": "plan"}));
    let preview = project.run("preview web -t stack.json").succeeds();
    assert!(preview.stdout.lines().any(|line| line.trim() == "first words"), "{}", preview.stdout);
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
