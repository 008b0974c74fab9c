//! Short ways to use the API in a test.

use std::io::{BufRead, BufReader, Lines};

use reqwest::blocking::{RequestBuilder, Response};
use serde_json::{Value, json};
use sinter_harness::{Project, Rest, Server};

pub trait Exchange {
    /// Sends the request, asserts the status, and gives the body.
    fn expect(self, status: u16) -> Value;
}

impl Exchange for RequestBuilder {
    #[track_caller]
    fn expect(self, status: u16) -> Value {
        let response = self.send().unwrap();
        let (found, kind) = (response.status(), response.headers()["content-type"].clone());
        let body: Value = response.json().unwrap();
        assert_eq!(found, status, "{body}");
        if status >= 400 {
            assert_eq!(kind, "application/problem+json");
            assert_eq!(body["status"], status);
            assert!(body["type"].is_string() && body["title"].is_string() && body["detail"].is_string());
        }
        body
    }
}

/// A server whose provider `api` uses a REST service.
pub fn with_rest(arguments: &str) -> (Project, Rest, Server) {
    let (project, rest) = (crate::suite::project(), Rest::start());
    project.write("sinter.toml", rest.provider_table("api"));
    let server = project.serve(arguments);
    (project, rest, server)
}

pub fn body(resources: Value) -> Value {
    json!({"template": json!({"resources": resources}).to_string()})
}

/// A `test::Value` for each name.
pub fn values<Name: ToString>(names: impl IntoIterator<Item = Name>) -> Value {
    let value = json!({"type": "test::Value", "properties": {"value": 1}});
    names.into_iter().map(|name| (name.to_string(), value.clone())).collect()
}

pub fn metrics(server: &Server) -> String {
    server.get("/metrics").send().unwrap().text().unwrap()
}

pub fn thing(name: &str) -> Value {
    thing_of("api", name)
}

pub fn thing_of(provider: &str, name: &str) -> Value {
    json!({"type": format!("{provider}::Resource"), "properties": {"path": "/things", "body": {"name": name}}})
}

/// Waits for the request that got this answer to end.
#[track_caller]
pub fn outcome(server: &Server, accepted: &Value) -> Value {
    let path = format!("/v1/stacks/{}/traversals/{}", text(&accepted["stack"]), text(&accepted["traversal"]));
    server.get(&format!("{path}?wait=170s")).expect(200)
}

#[track_caller]
pub fn converge(server: &Server, stack: &str, body: &Value) -> Value {
    let report = outcome(server, &server.put(&format!("/v1/stacks/{stack}")).json(body).expect(202));
    assert_eq!(report["outcome"], "complete", "{report}");
    report
}

#[track_caller]
pub fn delete(server: &Server, stack: &str) -> Value {
    let report = outcome(server, &server.delete(&format!("/v1/stacks/{stack}")).expect(202));
    assert_eq!(report["outcome"], "complete", "{report}");
    report
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// One field of each item of a list.
#[track_caller]
pub fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| text(&item[field])).collect()
}

/// The events of a watch, each as its list of changes.
pub struct Watch {
    lines: Lines<BufReader<Response>>,
    pub cursor: Option<String>,
}

impl Watch {
    /// `None` if the server is not there.
    pub fn open(request: RequestBuilder, cursor: Option<String>) -> Option<Self> {
        let request = cursor.iter().fold(request, |request, cursor| request.header("Last-Event-ID", cursor));
        let response = request.send().ok()?;
        assert_eq!(response.status(), 200);
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Some(Self { lines: BufReader::new(response).lines(), cursor })
    }
}

impl Iterator for Watch {
    type Item = Vec<Value>;

    fn next(&mut self) -> Option<Vec<Value>> {
        let (mut id, mut data) = (None, None::<Value>);
        loop {
            let line = self.lines.next()?.ok()?;
            match (line.split_once(": "), &data) {
                (Some(("id", cursor)), _) => id = Some(cursor.to_owned()),
                (Some(("data", json)), _) => data = serde_json::from_str(json).ok(),
                (None, Some(data)) if line.is_empty() => {
                    self.cursor = id;
                    return data["changes"].as_array().cloned();
                }
                _ => {}
            }
        }
    }
}
