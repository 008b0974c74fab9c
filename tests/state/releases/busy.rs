//! One stack for each kind of unfinished work.

use serde_json::{Value, json};
use sinter_harness::{Postgres, Project, Rest};

use super::{backups, databases, folders, is_of_first_release};

const FIXTURES: &str = "tests/fixtures/busy";
const STACKS: [&str; 8] =
    ["program", "parked", "undecided", "imported", "action", "group", "moved", "rollback"];

struct Release<'a> {
    project: &'a Project,
    /// `folder` or `database`: which of the release's two states this one comes from.
    origin: &'a str,
}

impl Release<'_> {
    fn printed(&self, name: &str) -> Vec<Value> {
        let text = self.project.read(format!("printed/{}/{name}", self.origin));
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn then(&self, stack: &str, path: &str) -> Value {
        resource(&self.printed(&format!("{stack}.show.json"))[0], path)
    }

    fn now(&self, stack: &str, path: &str) -> Value {
        resource(&self.project.json(&format!("show {stack} --show-secrets")), path)
    }

    #[track_caller]
    fn keeps_object(&self, stack: &str, path: &str) {
        let (then, now) = (self.then(stack, path), self.now(stack, path));
        assert!(then["id"].is_string(), "{then}");
        assert_eq!((&now["id"], &now["status"]), (&then["id"], &json!("ready")), "{stack}/{path}");
    }

    fn carry_on(&self) {
        self.all_reads_as_the_release_printed_it();
        self.a_parked_create_is_taken_up();
        self.an_undecided_create_is_resolved();
        self.an_import_is_brought_to_its_template();
        self.an_action_reaches_the_rest();
        self.a_group_goes_on_with_its_batches();
        self.what_was_moved_stays();
        self.a_failure_rolls_back_to_the_old_objects();
        self.a_program_goes_on_with_its_run();
        let deletes = STACKS.map(|stack| self.project.spawn(&format!("delete {stack} --yes")));
        deletes.into_iter().for_each(|mut delete| drop(delete.wait().succeeds()));
        assert!(!self.project.exists("files/found.txt"));
    }

    fn all_reads_as_the_release_printed_it(&self) {
        for stack in STACKS {
            let shown = self.project.json(&format!("show {stack} --show-secrets"));
            assert_holds(&shown, &self.printed(&format!("{stack}.show.json"))[0], stack);
            let events = self.printed(&format!("{stack}.events.jsonl"));
            assert_holds(&self.project.events(stack).into(), &events.into(), stack);
        }
    }

    fn a_parked_create_is_taken_up(&self) {
        self.project.up("parked", "parked.yaml");
        self.keeps_object("parked", "slow");
    }

    fn an_undecided_create_is_resolved(&self) {
        let (rest, config) = (Rest::start(), self.project.read("sinter.toml"));
        self.project.write("sinter.toml", config.replace("http://127.0.0.1:17421", &rest.url()));
        if !is_of_first_release(self.project) {
            self.project.json("resolve undecided thing --server-moved");
        }
        self.project.run("up undecided -t undecided.yaml --yes").exits(1).says("resolve");
        let id = rest.insert("/things", json!({"name": "thing"}));
        self.project.json(&format!("resolve undecided thing --adopt {id}"));
        self.project.up("undecided", "undecided.yaml");
        assert_eq!(rest.made(), 1);
        self.project.delete("undecided");
        assert_eq!(rest.objects(""), [Value::Null; 0]);
    }

    fn an_import_is_brought_to_its_template(&self) {
        assert_eq!(self.project.up("imported", "imported.yaml")["changes"], json!({"found": "updated"}));
        assert_eq!(self.project.read("files/found.txt"), "managed\n");
    }

    fn an_action_reaches_the_rest(&self) {
        // The pace served only to catch the action half way.
        self.project.write("sinter.toml", self.project.read("sinter.toml").replace("1/2s", "100/s"));
        self.project.json("wait action");
        let ended = |event: &Value| event["operation"] == "suspend" && event["status"] == "complete";
        let events = self.project.events("action").into_iter().filter(ended);
        let suspended: Vec<_> = events.filter_map(|it| it["resource"].as_str().map(String::from)).collect();
        assert_eq!(suspended, ["third", "second", "first"]);
        self.project.json("resume action");
    }

    fn a_group_goes_on_with_its_batches(&self) {
        let made =
            json!({"pool/a": "created", "pool/b": "created", "pool/c": "created", "pool/d": "created"});
        assert_eq!(self.project.json("wait group")["nested_changes"], made);
        self.keeps_object("group", "pool/a");
        self.keeps_object("group", "pool/b");
    }

    fn what_was_moved_stays(&self) {
        let report = self.project.json("wait moved");
        assert_eq!(report["changes"], json!({"new": "kept", "slow": "created", "inner": "created"}));
        self.keeps_object("moved", "new");
        self.keeps_object("moved", "inner/leaf");
    }

    fn a_failure_rolls_back_to_the_old_objects(&self) {
        assert_eq!(self.project.run("wait rollback --json").exits(1).json()["outcome"], "rolled-back");
        let target = &self.printed("rollback-target.json")[0];
        assert_eq!(self.project.json("show rollback")["resources"], target["resources"]);
    }

    fn a_program_goes_on_with_its_run(&self) {
        let (server, run) = (self.project.serve(""), &self.printed("run.json")[0]);
        let post = |route: &str, body: Value| {
            let path = format!("/v1/runs/{}/{route}", run["id"].as_str().unwrap());
            let answer = server.post(&path).json(&body).send().unwrap();
            assert!(answer.status().is_success(), "{route}: {}", answer.text().unwrap());
        };
        let properties = json!({"value": "${password.value}", "delay": "4s"});
        post("resources", json!({"name": "slow", "type": "test::Resource", "properties": properties}));
        post("outputs", json!({"outputs": {"password": "${slow.value}"}}));
        post("finish", json!({}));
        let report = server.client_project().json("wait program --show-secrets");
        assert_eq!(report["outputs"]["password"], self.then("program", "password")["attributes"]["value"]);
        self.keeps_object("program", "slow");
    }
}

#[track_caller]
fn resource(shown: &Value, path: &str) -> Value {
    let found = shown["resources"].as_array().unwrap().iter().find(|resource| resource["name"] == path);
    found.unwrap_or_else(|| panic!("no {path} in {shown}")).clone()
}

/// A later release may print more fields, and no other values.
fn assert_holds(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().for_each(|(key, then)| assert_holds(&now[key], then, &format!("{place}/{key}")));
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            for (index, (now, then)) in now.iter().zip(then).enumerate() {
                assert_holds(now, then, &format!("{place}/{index}"));
            }
        }
        _ => assert_eq!(now, then, "at {place}"),
    }
}

#[test]
fn each_releases_folder_is_carried_on() {
    folders(FIXTURES).iter().for_each(|project| Release { project, origin: "folder" }.carry_on());
}

#[test]
fn each_releases_backup_is_carried_on() {
    backups(FIXTURES).iter().for_each(|project| Release { project, origin: "database" }.carry_on());
}

#[test]
fn each_releases_database_is_carried_on() {
    let Some(postgres) = Postgres::start() else { return };
    databases(FIXTURES, &postgres)
        .iter()
        .for_each(|project| Release { project, origin: "database" }.carry_on());
}
