//! A database, a REST service, and hosts that use both.

use serde_json::{Value, json};
use sinter_harness::rest::Call;
use sinter_harness::{Postgres, Project, Rest, Server, wait_for};

pub const KEY: &str = "dGhpcyBpcyBhIGtleSBmb3IgdGVzdHMgb25seS4uLi4=";

pub struct Deployment {
    pub postgres: Postgres,
    pub url: String,
    pub rest: Rest,
}

/// A server, with the folder that it runs in.
pub struct Host {
    pub server: Server,
    _project: Project,
}

impl Deployment {
    pub fn start() -> Option<Self> {
        let postgres = Postgres::start()?;
        Some(Self { url: postgres.database(), postgres, rest: Rest::start() })
    }

    /// Its provider `api` tells the service that a request is from `name`.
    pub fn project(&self, name: &str) -> Project {
        let project = sinter_harness::project!().env("SINTER_STATE", &self.url).env("SINTER_KEY", KEY);
        let header = "headers = { X-Host = { env = \"HOST_NAME\" } }, origin =";
        project.write("sinter.toml", self.rest.provider_table("api").replace("origin =", header));
        project.env("HOST_NAME", format!("host-named-{name}"))
    }

    pub fn host(&self, name: &str) -> Host {
        Host::start(self.project(name))
    }

    /// The requests that a host has made of the service.
    pub fn calls_by(&self, name: &str) -> Vec<Call> {
        let mut calls = self.rest.calls();
        calls.retain(|call| call.header("x-host") == Some(&format!("host-named-{name}")));
        calls
    }

    pub fn count(&self, query: &str) -> usize {
        self.postgres.sql(&self.url, &format!("SELECT count(*) FROM {query}")).parse().unwrap()
    }
}

impl Host {
    pub fn start(project: Project) -> Self {
        Self::with(project, "")
    }

    pub fn with(project: Project, arguments: &str) -> Self {
        Self { server: project.serve(arguments), _project: project }
    }

    /// Returns the traversal.
    #[track_caller]
    pub fn put(&self, stack: &str, template: &str) -> String {
        let request = self.server.put(&format!("/v1/stacks/{stack}")).json(&json!({"template": template}));
        accepted(request.send().unwrap())
    }

    #[track_caller]
    pub fn delete(&self, stack: &str) -> String {
        accepted(self.server.delete(&format!("/v1/stacks/{stack}")).send().unwrap())
    }

    /// Waits for the traversal's report.
    #[track_caller]
    pub fn report(&self, stack: &str, traversal: &str) -> Value {
        wait_for(&format!("{stack} to end"), || {
            let response =
                self.server.get(&format!("/v1/stacks/{stack}/traversals/{traversal}?wait=30s")).send();
            let response = response.unwrap();
            let (status, report) = (response.status(), response.json::<Value>().unwrap());
            assert!(status == 200 || status == 503, "{report}");
            report["outcome"].is_string().then_some(report)
        })
    }

    #[track_caller]
    pub fn completes(&self, stack: &str, traversal: &str) {
        let report = self.report(stack, traversal);
        assert_eq!(report["outcome"], "complete", "{report}");
    }

    pub fn metric(&self, name: &str) -> usize {
        // A connection that was open while the host was paused is about to be closed as idle.
        let response = wait_for("the metrics", || self.server.get("/metrics").send().ok());
        let text = response.text().unwrap();
        let value = text.lines().find_map(|line| line.strip_prefix(&format!("sinter_{name} ")));
        value.unwrap_or_else(|| panic!("no {name} in {text}")).parse().unwrap()
    }
}

#[track_caller]
pub fn accepted(response: reqwest::blocking::Response) -> String {
    let (status, body) = (response.status(), response.json::<Value>().unwrap());
    assert_eq!(status, 202, "{body}");
    body["traversal"].as_str().unwrap().into()
}

/// A network named `name`, and a server that uses it.
pub fn pair(name: &str) -> String {
    let resource = |path, body| json!({"type": "api::Resource", "properties": {"path": path, "body": body}});
    let network = resource("/networks", json!({"name": name}));
    let server = resource("/servers", json!({"name": name, "uses": "${network.id}"}));
    json!({"resources": {"network": network, "server": server}}).to_string()
}
