//! The providers in examples/providers, built from source.

use std::fs;
use std::time::Duration;

use serde_json::json;
use sinter_harness::rest::{Fault, Match, Settings};
use sinter_harness::{Project, Rest};

use crate::toolchain::{LANGUAGES, build, project_for, run_in};

const EXAMPLES: &str = "examples/providers";

fn point_at(rest: &Rest, project: &Project, folder: &str) {
    let config = format!("{folder}/sinter.toml");
    project.write(&config, project.read(&config).replace("http://127.0.0.1:8080", &rest.url()));
}

#[test]
fn the_five_examples_pass_the_kit_and_converge_one_stack() {
    let Some(project) = project_for(&LANGUAGES) else { return };
    let rest = Rest::with(Settings { settle: Duration::from_millis(200), ..Settings::default() });
    project.copy("providers/sdk/rust", "providers/sdk/rust").copy(EXAMPLES, EXAMPLES);
    for language in LANGUAGES {
        let folder = format!("{EXAMPLES}/{language}");
        // What a build in the checkout may have left.
        for stale in ["sdk", ".venv"] {
            let _ = fs::remove_dir_all(project.path(&folder).join(stale));
        }
        build(&project, &folder, language);
        point_at(&rest, &project, &folder);
        run_in(&project, &folder, "provider test --strict").succeeds().never_says("untested");
    }
    assert!(rest.objects("").is_empty());

    point_at(&rest, &project, EXAMPLES);
    let run = |line: &str| run_in(&project, EXAMPLES, &format!("{line} --yes --json"));
    let made = rest.made();
    for kind in ["/queues", "/databases", "/records"] {
        rest.inject(Match::new("POST", kind), Fault::LoseAnswer, 1);
    }
    let up = run("up all -t stack.yaml").succeeds();
    assert_eq!(rest.made(), made + 3, "a lost answer made a second object");

    let (queue, database) = (rest.objects("/queues").remove(0), rest.objects("/databases").remove(0));
    let archive = format!("for-{}.example.test.zip", queue["id"].as_str().expect("an id"));
    let password = database["password"].as_str().expect("the password reached the API");
    assert_eq!(up.never_says(password).json()["outputs"]["current"], archive);
    let link = project.path(EXAMPLES).join("out/current.zip");
    assert_eq!(fs::read_link(&link).expect("a link").as_os_str(), &*archive);
    assert!(fs::read(&link).expect("an archive").starts_with(b"PK"));
    assert!(rest.objects("").iter().all(|object| object["status"] == "ready"));

    run("preview all -t stack.yaml --check").succeeds();
    run("drift all --check").succeeds();
    let record = format!("/records/{}", rest.objects("/records")[0]["id"].as_str().expect("an id"));
    rest.edit(&record, |record| record["ttl"] = json!(5));
    fs::remove_file(&link).expect("a link");
    run("drift all --check").exits(4).says("alias").says("current");
    run("drift all --repair").succeeds();
    assert_eq!(rest.objects("/records")[0]["ttl"], 300);
    assert!(link.exists());

    run("delete all").succeeds();
    assert!(rest.objects("").is_empty());
    assert_eq!(project.path(EXAMPLES).join("out").read_dir().expect("the granted folder").count(), 0);
}
