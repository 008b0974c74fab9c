//! `provider push` and `provider add`, against a real registry.

mod tokens;

use std::fs;
use std::net::TcpStream;

use base64::Engine;
use serde_json::{Value, json};
use sinter_harness::{Project, Running, free_port, http_client, require, wait_until};

use crate::misfit::{self, edition};

/// The user `robot` with the password `open-sesame`.
const HTPASSWD: &str = "robot:$2b$04$HcneLtiWyh9oKd6SeU1hQuDJvPlIf2ev7SlynpclLk7J3PzNo/9JW";

struct Registry {
    host: String,
    process: Running,
}

impl Registry {
    fn start(project: &Project, needs_login: bool) -> Option<Self> {
        let program = require("docker-registry")?;
        let host = format!("127.0.0.1:{}", free_port());
        let auth = if needs_login { "auth: {htpasswd: {realm: test, path: htpasswd}}" } else { "" };
        let storage = project.path("registry");
        let config = format!(
            "version: 0.1\nstorage: {{filesystem: {{rootdirectory: {storage:?}}}}}\nhttp: {{addr: '{host}'}}\n{auth}"
        );
        project.write("registry.yaml", config).write("htpasswd", HTPASSWD);
        let process = Running::start(project.program(program).args(["serve", "registry.yaml"]));
        wait_until("the registry to listen", || TcpStream::connect(&host).is_ok());
        Some(Self { host, process })
    }

    fn reference(&self) -> String {
        format!("oci://{}/acme/misfit:1", self.host)
    }
}

/// A folder with no config, no logins and a cache of its own.
fn newcomer() -> Option<Project> {
    let project = misfit::project("")?;
    fs::remove_file(project.path("sinter.toml")).unwrap();
    misfit::plot(&project, json!({"do": "nothing"}));
    let (cache, docker, programs) = (project.path("cache"), project.path("docker"), project.path("bin"));
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    Some(project.env("SINTER_CACHE", cache).env("DOCKER_CONFIG", docker).env("PATH", path))
}

#[test]
fn a_pushed_provider_is_added_locked_and_used_from_another_folder_and_then_offline() {
    let (Some(author), Some(operator)) = (newcomer(), newcomer()) else { return };
    let Some(mut registry) = Registry::start(&author, false) else { return };
    let pushed = author.json(&format!("provider push ./misfit.wasm {}", registry.reference()));

    let url = |path: &str| format!("http://{}/v2/acme/misfit/{path}", registry.host);
    let get = |path: &str| -> Value {
        http_client()
            .get(url(path))
            .header("accept", "application/vnd.oci.image.manifest.v1+json")
            .send()
            .unwrap()
            .json()
            .unwrap()
    };
    let manifest = get("manifests/1");
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(
        (&manifest["layers"][0]["mediaType"], &manifest["layers"][0]["digest"]),
        (&json!("application/wasm"), &pushed["digest"])
    );
    let config = get(&format!("blobs/{}", manifest["config"]["digest"].as_str().unwrap()));
    assert_eq!((&config["os"], &config["layerDigests"][0]), (&json!("wasip2"), &pushed["digest"]));
    assert!(
        config["component"]["exports"]
            .as_array()
            .unwrap()
            .contains(&json!("sinter:provider/lifecycle@0.1.0"))
    );

    assert_eq!(get(&format!("manifests/{}", pushed["manifest_digest"].as_str().unwrap())), manifest);
    for digest in [&pushed["manifest_digest"], &pushed["digest"]] {
        let source = format!("oci://{}/acme/misfit@{}", registry.host, digest.as_str().unwrap());
        assert_eq!(author.json(&format!("provider inspect {source}"))["digest"], pushed["digest"]);
        author.run(&format!("provider push ./misfit.wasm {source}")).exits(1).says("give a tag");
    }

    operator.run(&format!("provider add {}x", registry.reference())).exits(2).says("cannot be pulled");
    assert!(!operator.exists("sinter.toml") && !operator.exists("sinter.lock"));
    operator.run(&format!("provider add {}", registry.reference())).succeeds().says("allow.dirs");
    assert!(operator.read("sinter.lock").contains(pushed["digest"].as_str().unwrap()));
    assert_eq!(operator.up("online", "stack.json")["changes"]["deed"], "created");
    registry.process.kill();
    assert_eq!(operator.up("offline", "stack.json")["changes"]["deed"], "created");
}

#[test]
fn a_moved_tag_gives_the_pinned_build_until_the_registry_loses_it() {
    let Some(project) = newcomer() else { return };
    let Some(registry) = Registry::start(&project, false) else { return };
    let push = format!("provider push ./misfit.wasm {}", registry.reference());
    project.json(&push);
    project.write("sinter.toml", format!("[providers.misfit]\nsource = \"{}\"", registry.reference()));
    project.up("s", "stack.json");
    let lock = project.read("sinter.lock");

    project.write("misfit.wasm", edition('2')).json(&push);
    assert_eq!(project.json("provider inspect misfit")["version"], "1.0.0");
    fs::remove_dir_all(project.path("cache")).unwrap();
    assert_eq!(project.json("provider inspect misfit")["version"], "1.0.0");

    fs::remove_dir_all(project.path("cache")).unwrap();
    fs::remove_dir_all(project.path("registry")).unwrap();
    project.json(&push);
    project
        .run("up s -t stack.json --yes")
        .exits(2)
        .says("does not match")
        .says("sinter provider add misfit oci://");
    assert_eq!(project.read("sinter.lock"), lock);
    project
        .write("sinter.lock", "<<<<<<< HEAD")
        .run("up s -t stack.json --yes")
        .exits(2)
        .says("sinter.lock:1 is damaged");
}

#[test]
fn logins_come_from_dockers_config_or_its_helper() {
    let Some(project) = newcomer() else { return };
    let Some(registry) = Registry::start(&project, true) else { return };
    let push = format!("provider push ./misfit.wasm {}", registry.reference());
    project.run(&push).exits(1).says(&format!("docker login {}", registry.host));

    let login = base64::engine::general_purpose::STANDARD.encode("robot:open-sesame");
    project.write("docker/config.json", json!({"auths": {&registry.host: {"auth": login}}}).to_string());
    project.json(&push);

    let stale = json!({&registry.host: {"username": "robot", "password": "stale"}});
    project.write("docker/config.json", json!({"auths": stale, "credsStore": "test"}).to_string());
    project.write(
        "bin/docker-credential-test",
        "#!/bin/sh\ncat >/dev/null\necho '{\"Username\": \"robot\", \"Secret\": \"open-sesame\"}'",
    );
    fs::set_permissions(
        project.path("bin/docker-credential-test"),
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    project.run(&format!("provider add {}", registry.reference())).succeeds().never_says("open-sesame");
}
