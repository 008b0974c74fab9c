//! APIs that answer 202 with the address of a job, in the forms that are common.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread::{self, JoinHandle};

use serde_json::{Value, json};

use crate::outcome::Scenario;
use crate::rest::{keyless, thing};

/// The request that is expected, and the status, `Location` and body of its answer.
type Exchange = (&'static str, u16, &'static str, Value);

/// Serves exactly these exchanges, in order.
fn script(exchanges: Vec<Exchange>) -> (String, JoinHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = thread::spawn(move || {
        for (expected, status, location, body) in exchanges {
            let mut stream = BufReader::new(listener.accept().unwrap().0);
            let head: Vec<_> =
                (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            assert_eq!(head[0], format!("{expected} HTTP/1.1"));
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            stream.read_exact(&mut vec![0; length.unwrap_or(0)]).unwrap();
            let location =
                if location.is_empty() { String::new() } else { format!("location: {location}\r\n") };
            let body = body.to_string();
            let head = format!(
                "HTTP/1.1 {status} -\r\n{location}connection: close\r\ncontent-length: {}",
                body.len()
            );
            stream.get_mut().write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        }
    });
    (url, server)
}

#[test]
fn a_job_leads_to_its_object_by_a_field_a_link_a_redirect_or_becoming_it() {
    let endings = [
        (200, "", json!({"id": "j", "status": "Succeeded", "resource_id": 7})),
        (200, "", json!({"done": true, "response": {"id": 7}})),
        (200, "", json!({"state": "done", "resourceLocation": "/things/7"})),
        (303, "/things/7", json!({})),
        (200, "", json!({"id": 7, "size": 1})),
    ];
    for (status, location, body) in endings {
        let (url, server) = script(vec![
            ("POST /things", 202, "/jobs/j", json!({"id": "j"})),
            ("GET /jobs/j", 202, "", json!({})),
            ("GET /jobs/j", 200, "", json!({"id": "j", "status": "IN_PROGRESS"})),
            ("GET /jobs/j", status, location, body),
            ("GET /things/7", 200, "", json!({"id": 7, "size": 1})),
        ]);
        assert_eq!(
            keyless(&url).evaluate(thing(json!({}), json!({})), &["t.id", "t.response.size"]),
            [json!("7"), json!(1)]
        );
        server.join().unwrap();
    }
}

#[test]
fn a_job_that_fails_gives_its_reason_and_leaves_its_object_to_be_deleted() {
    let (url, server) = script(vec![
        ("POST /things", 202, "jobs/1", json!({"id": "t"})),
        ("GET /jobs/1", 200, "", json!({"status": "failed", "error": {"message": "quota exceeded"}})),
        ("GET /things/t", 200, "", json!({"id": "t"})),
        ("DELETE /things/t", 202, "/jobs/2", json!({})),
        ("GET /jobs/2", 200, "", json!({"status": "succeeded"})),
        ("GET /things/t", 404, "", json!({})),
    ]);
    let project = keyless(&url);
    project.attempt(thing(json!({}), json!({}))).exits(1).says("quota exceeded");
    project.delete("s");
    server.join().unwrap();
}

#[test]
fn a_job_has_succeeded_only_when_it_says_so() {
    let failures = [
        (json!({"status": "TIMED_OUT"}), "TIMED_OUT"),
        (json!({"status": "DONE", "error": {"message": "quota exceeded"}}), "quota exceeded"),
    ];
    for (report, reason) in failures {
        let (url, server) = script(vec![
            ("POST /things", 202, "/jobs/j", json!({})),
            ("GET /jobs/j", 200, "", json!({"status": "scheduled"})),
            ("GET /jobs/j", 200, "", json!({"status": 1})),
            ("GET /jobs/j", 200, "", json!({"status": {"phase": "Running"}})),
            ("GET /jobs/j", 200, "", report),
        ]);
        keyless(&url).attempt(thing(json!({}), json!({}))).exits(1).says(reason);
        server.join().unwrap();
    }

    let (url, server) = script(vec![
        ("POST /things", 202, "/jobs/j", json!({})),
        ("GET /jobs/j", 200, "", json!({"stage": 1, "resource_id": 7})),
        ("GET /jobs/j", 200, "", json!({"stage": 2, "resource_id": 7})),
        ("GET /things/7", 200, "", json!({"id": 7})),
    ]);
    keyless(&url).converge(thing(json!({}), json!({"job_done_when": {"field": "stage", "equals": 2}})));
    server.join().unwrap();
}

#[test]
fn a_job_that_never_names_its_object_leaves_the_decision_to_a_person() {
    // Neither is the object, though it would have the job's number.
    for (status, other) in [(404, json!({})), (200, json!({"id": 7, "name": "theirs"}))] {
        let (url, server) = script(vec![
            ("POST /things", 202, "../jobs/7/status", json!({"id": 7})),
            ("GET /jobs/7/status", 200, "", json!({"id": 7, "status": "succeeded"})),
            ("GET /things/7", status, "", other),
        ]);
        let failed = keyless(&url).attempt(thing(json!({"name": "ours"}), json!({}))).exits(1);
        failed.says("does not say which object").says("resolve");
        server.join().unwrap();
    }
}
