//! Every case in `cases` gives what Heat gave, but for the differences that its README lists.

use std::fs;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use sinter_harness::{Project, repository};

/// Where sinter differs on purpose: the case, the step, a pointer into `expect`, and sinter's value.
const DIFFERENCES: &[(&str, usize, &str, &str)] = &[
    ("env-against-request", 0, "/outputs/colour", "from the request"),
    ("update-after-failed-update", 2, "/changes/valve", "updated"),
    ("update-same-value-other-spelling", 1, "/changes/annotated", "kept"),
    ("update-same-value-other-spelling", 1, "/changes/default_spelled_out", "kept"),
    ("update-same-value-other-spelling", 1, "/changes/reordered", "kept"),
    ("update-type-changes", 1, "/changes/aliased", "kept"),
];

#[derive(Deserialize)]
struct Case {
    steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    template: String,
    #[serde(default)]
    environment: Vec<String>,
    #[serde(default)]
    parameters: Map<String, Value>,
    expect: Value,
}

impl Step {
    fn run(&self, project: &Project, command: &[&str]) -> (Option<i32>, Value) {
        let mut arguments: Vec<String> = command.iter().map(|word| word.to_string()).collect();
        arguments.extend(["case", "--json", "--show-secrets", "-t", &self.template].map(String::from));
        arguments.extend(self.environment.iter().flat_map(|file| ["-e".into(), file.clone()]));
        let setting =
            |(name, value): (&String, &Value)| ["-p".into(), format!("{name}={}", value.as_str().unwrap())];
        arguments.extend(self.parameters.iter().flat_map(setting));
        let finished = project.run_args(arguments);
        (finished.status, finished.json())
    }
}

/// Gives what is wrong with one step's report.
fn compare(expected: &Value, status: Option<i32>, report: &Value) -> Vec<String> {
    let field = |value: &Value, key| value.get(key).cloned().unwrap_or(json!({}));
    let mut wrong = Vec::new();
    let mut check = |what: &str, expected: Value, found: Value| {
        if expected != found {
            wrong.push(format!("{what} is {found}, not {expected} (reason: {})", report["reason"]));
        }
    };
    check("outcome", expected["outcome"].clone(), report["outcome"].clone());
    let exit = ["complete", "failed", "rejected"].iter().position(|outcome| expected["outcome"] == *outcome);
    check("the exit status", json!(exit), json!(status));
    if expected["outcome"] == "complete" {
        for key in ["outputs", "changes", "nested_changes"] {
            check(key, field(expected, key), field(report, key));
        }
        let failed: Vec<_> = field(report, "output_errors").as_object().unwrap().keys().cloned().collect();
        check("output_errors", expected.get("output_errors").cloned().unwrap_or(json!([])), json!(failed));
    }
    for name in expected["mentions"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        check(
            &format!("a mention of {name}"),
            json!(true),
            json!(report["reason"].as_str().is_some_and(|it| it.contains(name))),
        );
    }
    wrong
}

fn run_case(name: &str) -> Vec<String> {
    let project = super::project();
    project.copy(format!("tests/hot/cases/{name}"), ".");
    let case: Case = serde_json::from_str(&project.read("case.json")).unwrap();
    let mut wrong = Vec::new();
    for (index, mut step) in case.steps.into_iter().enumerate() {
        for (_, _, pointer, ours) in DIFFERENCES.iter().filter(|it| (it.0, it.1) == (name, index)) {
            *step.expect.pointer_mut(pointer).expect("the difference is in the case") = json!(ours);
        }
        let preview = (step.expect["outcome"] == "complete").then(|| step.run(&project, &["preview"]).1);
        let (status, report) = step.run(&project, &["up", "--yes"]);
        let mut faults = compare(&step.expect, status, &report);
        for key in ["changes", "nested_changes"] {
            if let Some(preview) = preview.as_ref().filter(|preview| preview[key] != report[key]) {
                faults.push(format!("the preview had {key} {}, and the run {}", preview[key], report[key]));
            }
        }
        wrong.extend(faults.into_iter().map(|fault| format!("{name}, step {index}: {fault}")));
    }
    wrong
}

/// One test for each kind of case, so that they run in parallel.
macro_rules! kinds {
    ($($test:ident: $kind:literal,)*) => {
        $(#[test]
        fn $test() {
            let names: Vec<_> = cases().into_iter().filter(|name| name.starts_with($kind)).collect();
            let wrong: Vec<_> = names.iter().flat_map(|name| run_case(name)).collect();
            assert!(!names.is_empty() && wrong.is_empty(), "{}", wrong.join("\n"));
        })*

        #[test]
        fn every_case_is_of_a_kind_that_is_run() {
            assert_eq!(cases().into_iter().find(|name| ![$($kind),*].iter().any(|kind| name.starts_with(kind))), None);
        }
    };
}

kinds! {
    chains_give_what_heat_gave: "chain-",
    conditions_give_what_heat_gave: "cond-",
    environments_give_what_heat_gave: "env-",
    errors_are_where_heat_found_them: "error-",
    functions_give_what_heat_gave: "fn-",
    groups_give_what_heat_gave: "group-",
    nested_stacks_give_what_heat_gave: "nested-",
    parameters_give_what_heat_gave: "param-",
    resources_give_what_heat_gave: "res-",
    updates_change_what_heat_changed: "update-",
    yaml_means_what_it_meant_to_heat: "yaml-",
}

fn cases() -> Vec<String> {
    let entries = fs::read_dir(repository().join("tests/hot/cases")).unwrap().map(Result::unwrap);
    entries
        .filter(|entry| entry.path().is_dir())
        .map(|entry| entry.file_name().into_string().unwrap())
        .collect()
}
