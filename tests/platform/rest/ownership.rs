//! What is not the stack's to change: another server's objects, and fields in `ignore_changes`.

use serde_json::{Value, json};
use sinter_harness::Rest;
use sinter_harness::rest::Match;

use super::{keyed, refuse, thing};
use crate::outcome::{Scenario, changes, text};

fn path_of_only(rest: &Rest) -> String {
    format!("/things/{}", text(&rest.objects("/things")[0]["id"]))
}

#[test]
fn a_provider_that_points_elsewhere_touches_nothing_until_the_move_is_confirmed() {
    let (staging, production) = (Rest::start(), Rest::start());
    production.insert("/things", json!({"name": "a stranger's"}));
    let project = keyed(&staging);
    project.converge(thing(json!({"name": "mine"}), json!({})));
    project.write("sinter.toml", production.provider_table("api"));
    for line in [
        "preview s -t stack.json",
        "up s -t stack.json --yes",
        "delete s --yes",
        "resolve s t --forget --yes",
    ] {
        project.run(line).exits(2).says(&staging.url()).says(&production.url()).says("--server-moved");
    }
    project.run("drift s --repair --yes").exits(1).says("--server-moved");
    assert!(production.calls().is_empty());

    project.run("resolve s t --server-moved --yes").succeeds();
    project.delete("s");
    assert_eq!((staging.names("/things").len(), production.names("/things").len()), (1, 0));
}

fn sized(name: &str, size: u32, properties: Value) -> Value {
    let mut resources = thing(json!({"name": name, "size": size}), properties);
    resources["t"]["ignore_changes"] = json!(["body.size"]);
    resources
}

#[test]
fn an_ignored_field_keeps_its_live_value_through_an_update_and_a_repair() {
    for method in ["PUT", "PATCH"] {
        let (rest, properties) = (Rest::start(), json!({"update_method": method}));
        let (project, size) = (keyed(&rest), || rest.objects("/things")[0]["size"].clone());
        project.converge(sized("a", 2, properties.clone()));
        rest.edit(&path_of_only(&rest), |body| body["size"] = 40.into());
        project.converge(sized("b", 3, properties.clone()));
        assert_eq!((rest.names("/things"), size()), (vec!["b".into()], 40.into()), "{method}");
        rest.edit(&path_of_only(&rest), |body| (body["name"], body["size"]) = ("c".into(), 50.into()));
        project.json("drift s --repair");
        assert_eq!((rest.names("/things"), size()), (vec!["b".into()], 50.into()), "{method}");

        rest.inject(Match::new("GET", "/things/"), refuse(403), 1);
        project
            .attempt(sized("d", 3, properties))
            .exits(1)
            .says("cannot read the values that `ignore_changes` keeps");
        assert_eq!(rest.names("/things"), ["b"]);
    }
}

#[test]
fn a_replacement_has_the_ignored_values_of_its_predecessor_whichever_goes_first() {
    for manner in ["create_first", "delete_first"] {
        let rest = Rest::start();
        let project = keyed(&rest);
        let with = |name, size| {
            let mut resources = sized(name, size, json!({"replace_on": ["name"]}));
            resources["t"]["replace"] = manner.into();
            resources
        };
        project.converge(with("a", 2));
        assert_eq!(changes(&project.converge(with("b", 3))), ["t:replaced"]);
        assert_eq!(rest.objects("/things")[0]["size"], 2, "{manner}");
    }
}
