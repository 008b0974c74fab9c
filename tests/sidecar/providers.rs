//! A server's providers, as its clients see them.

use serde_json::{Value, json};
use sinter_harness::http_client;

use crate::client::{Exchange, each};
use crate::stores::in_a_folder;

#[test]
fn a_client_with_no_config_is_told_what_the_servers_own_folder_is() {
    let (project, _rest) = in_a_folder();
    let server = project.serve("");
    let client = server.client_project();
    for line in [
        "provider list",
        "provider list --json",
        "provider inspect api",
        "provider inspect api --json",
        "provider inspect api::Resource --markdown",
        "schema",
    ] {
        let remote = client.run(line).succeeds().stdout;
        assert_eq!(remote, project.run(line).succeeds().stdout, "{line}");
        assert!(remote.contains("Resource"), "{remote}");
    }
    client.run("provider inspect apo").exits(2).says("did you mean `api`?");
    client.run("provider inspect api::Resorce").exits(2).says("did you mean `api::Resource`?");

    let all = server.get("/v1/providers").expect(200);
    let second = server.get("/v1/providers?limit=1&after=api").expect(200);
    assert_eq!(
        [&second["providers"][0], &second["next"]],
        [&all["providers"][1], &all["providers"][1]["name"]]
    );
}

#[test]
fn only_a_token_that_reaches_all_stacks_learns_of_sources_grants_and_paths() {
    let (project, rest) = in_a_folder();
    project
        .write("sinter.toml", rest.provider_table("api") + "[providers.broken]\nsource = \"./hush.wasm\"\n");
    project.write(
        "tokens.toml",
        "[[token]]\nname = 'a'\nsecret = 'team'\naccess = 'read-only'\nprefixes = ['a-']",
    );
    let server = project.serve("--tokens tokens.toml");
    let as_team = |path: &str| http_client().get(format!("{}/v1/{path}", server.url)).bearer_auth("team");

    let whole = server.get("/v1/providers").expect(200).to_string();
    assert!(whole.contains(&rest.url()) && whole.contains("hush.wasm"), "{whole}");
    let listed = as_team("providers").expect(200);
    assert_eq!(each(&listed["providers"], "name")[..2], ["api", "broken"]);
    assert!(listed["providers"][0]["types"].as_array().unwrap().contains(&json!("api::Resource")));
    let answers = [listed, as_team("providers/api").expect(200), as_team("providers/broken").expect(422)];
    let seen = Value::from(answers.to_vec()).to_string();
    assert!(!seen.contains(&rest.url()) && !seen.contains("hush"), "{seen}");
}
