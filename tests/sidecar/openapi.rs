//! The server against its own OpenAPI document.

use sinter_harness::{Running, Server, project, require};

use crate::client::{body, converge, values};

/// Gives most requests a stack that exists, so that they get past the first 404.
const CONFIG: &str = r#"
[[operations]]
include-path-regex = "^/v1/stacks/.name./(traversals|resources|events|preview|drift|actions|resolve|import)"
parameters = { name = "seeded" }
"#;

#[test]
fn schemathesis_finds_no_server_error_and_no_mismatch() {
    let Some(schemathesis) = require("schemathesis") else { return };
    let project = project!();
    project.write("schemathesis.toml", CONFIG);
    let server = project.serve("");
    converge(&server, "seeded", &body(values(["a", "b"])));

    let mut command = project.program(schemathesis);
    command.args(["run", &format!("{}/openapi.json", server.url)]);
    command.args(["--header", &format!("Authorization: Bearer {}", Server::TOKEN)]);
    // A watch never ends. No schema can say which strings are valid templates, so 422 is a right answer.
    command.args(["--exclude-path-regex", "/watch$", "--exclude-checks", "positive_data_acceptance"]);
    command.args(["--max-examples", "10", "--seed", "1", "--no-color", "--request-timeout", "60"]);
    Running::start(&mut command).wait().succeeds();
}
