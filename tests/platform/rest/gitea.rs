//! examples/gitea, against a real Gitea.

use std::fs;

use serde_json::{Value, json};
use sinter_harness::{Project, Running, free_port, project, require, tool_path};

use super::{Outside, tally};
use crate::outcome::{Scenario, changes, text};

/// Stops the example's server when dropped.
struct Stop<'a>(&'a Project);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        let _ = self.0.program(self.0.path("server.sh")).arg("stop").status();
    }
}

/// Each object that has a description, with its address.
const DESCRIBED: [(&str, &str); 4] = [
    ("organisation", "/orgs/acme"),
    ("repository", "/repos/acme/site"),
    ("team", "/teams/2"),
    ("label", "/repos/acme/site/labels/1"),
];
const HOOK: &str = "/repos/acme/site/hooks/1";
const SECRETS: &str = "/repos/acme/site/actions/secrets";

#[test]
fn the_gitea_example_is_created_changed_repaired_imported_and_deleted() {
    let Some(_) = require("gitea") else { return };
    let port = free_port().to_string();
    let project = project!().env("PATH", tool_path()).env("GITEA_PORT", &port);
    project.copy("examples/gitea", ".");
    let _ = fs::remove_dir_all(project.path(".server"));
    project.write("sinter.toml", project.read("sinter.toml").replace("13000", &port));
    let _stop = Stop(&project);
    Running::start(project.program(project.path("server.sh")).arg("start")).wait().succeeds();
    let gitea = Outside {
        base_url: format!("http://127.0.0.1:{port}/api/v1"),
        credential: ("authorization", format!("token {}", project.read(".server/token"))),
    };
    let shows = |description: &str, rotation: u8| {
        for (name, path) in DESCRIBED {
            assert_eq!(gitea.get(path)["description"], description, "{name}");
        }
        assert_eq!(gitea.get("/teams/2/members/builder")["full_name"], description);
        assert_eq!(gitea.get(SECRETS)[0]["description"], description);
        assert_eq!(gitea.get(HOOK)["config"]["url"], format!("http://127.0.0.1:13000/builds/{rotation}"));
        assert_eq!(gitea.get("/repos/acme/site/topics")["topics"], json!(["docs", "web"]));
        assert_eq!(tally(&project)[0], 9);
    };

    project.up("s", "stack.yaml");
    shows("The web site", 1);

    let changed = "-t stack.yaml -p description=Changed -p rotation=2";
    let report = changes(&project.json(&format!("up s {changed}")));
    assert_eq!(
        report.iter().filter(|it| !it.ends_with(":updated")).collect::<Vec<_>>(),
        ["password:replaced"]
    );
    shows("Changed", 2);

    for (_, path) in DESCRIBED {
        gitea.send(&format!("PATCH {path}"), json!({"description": "by hand"}));
    }
    gitea.send("PATCH /repos/acme/site/labels/1", json!({"color": "00ff00"}));
    gitea.send("PATCH /admin/users/builder", json!({"login_name": "builder", "full_name": "by hand"}));
    gitea.send(&format!("PATCH {HOOK}"), json!({"events": ["release"]}));
    gitea.send("PUT /repos/acme/site/topics", json!({"topics": []}));
    gitea.send(&format!("DELETE {SECRETS}/BUILDER_PASSWORD"), Value::Null);
    gitea.send("DELETE /teams/2/members/builder", Value::Null);
    let expected = json!({
        "label": "/body/color /body/description",
        "membership": "deleted",
        "organisation": "/body/description",
        "repository": "/body/description",
        "secret": "deleted",
        "team": "/body/description",
        "topics": "/body/topics",
        "user": "/body/full_name",
        "webhook": "/body/events",
    });
    assert_eq!(json!(project.drift()), expected);
    project.json("drift s --repair");
    shows("Changed", 2);

    fs::remove_dir_all(project.path(".sinter")).unwrap();
    let ids = "organisation acme, repository site, topics topics, team 2, user builder, membership builder, label 1, \
               webhook 1, secret BUILDER_PASSWORD";
    for resource_and_id in ids.split(", ") {
        project.json(&format!("import s {resource_and_id} {changed}"));
    }
    let report = changes(&project.json(&format!("up s {changed}")));
    assert_eq!(report, ["label:updated", "password:created", "secret:updated", "user:updated"]);
    shows("Changed", 2);

    // A list that only counts its items is read page by page, and has a secret's name in capitals.
    let paged = json!({
        "path": SECRETS,
        "id": "last",
        "id_field": "name",
        "read": {"list": true, "path": format!("{SECRETS}?limit=1&page=1")},
        "body": {"data": "a", "description": "last"},
    });
    let application = json!({
        "path": "/user/applications/oauth2",
        "secret_fields": ["client_secret"],
        "body": {"name": "a", "redirect_uris": ["http://127.0.0.1/"], "confidential_client": true},
    });
    let [paged, application] =
        [paged, application].map(|it| json!({"type": "gitea::Resource", "properties": it}));
    let owners = json!({"path": "/orgs/acme/teams", "where": {"name": "Owners"}});
    let data = json!({"owners": {"type": "gitea::Resource", "properties": owners}});
    let outputs = json!({
        "issued": {"value": "${application.response.client_secret}"},
        "owners": {"value": "${data.owners.id}"},
    });
    let more =
        json!({"data": data, "resources": {"paged": paged, "application": application}, "outputs": outputs});
    project.write("more.json", more.to_string());
    let outputs = project.json("up more -t more.json --show-secrets")["outputs"].take();
    assert_eq!(outputs["owners"], "1");
    let issued = text(&outputs["issued"]);
    assert!(issued.starts_with("gto_"));
    project.run("show more application").succeeds().never_says(&issued);
    assert_eq!(project.json("drift more")["in_sync"], 2);
    project.delete("more");

    // The organisation and the repository stay for now, to show that what is in them goes by itself.
    let template = project.read("stack.yaml");
    project.write("shell.yaml", template.split("  # They always exist").next().unwrap());
    project.up("s", "shell.yaml");
    for path in ["/teams/2", "/users/builder", "/repos/acme/site/labels/1", HOOK] {
        assert_eq!(gitea.ask(&format!("GET {path}"), Value::Null).0, 404, "{path}");
    }
    assert_eq!(
        [gitea.get(SECRETS), gitea.get("/repos/acme/site/topics")],
        [json!([]), json!({"topics": []})]
    );
    project.delete("s");
    assert_eq!([gitea.get("/admin/orgs"), gitea.get("/repos/search")["data"].take()], [json!([]), json!([])]);
}
