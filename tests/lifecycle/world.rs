//! A project with a REST service as `api` and a folder as `files`, and one stack in it.

use serde_json::{Value, json};
use sinter_harness::rest::Match;
use sinter_harness::{Finished, Project, Rest};

pub struct World {
    pub project: Project,
    pub rest: Rest,
}

impl World {
    pub fn new() -> Self {
        let (project, rest) = (sinter_harness::project!(), Rest::start());
        let files = "[providers.files]\nsource = 'builtin:fs'\nallow.dirs = [{ host = 'out', guest = '/', write = true }]";
        project.write("sinter.toml", rest.provider_table("api") + files).write("out/.keep", "");
        Self { project, rest }
    }

    pub fn template(&self, template: Value) -> &Self {
        self.project.write("stack.json", template.to_string());
        self
    }

    pub fn resources(&self, resources: Value) -> &Self {
        self.template(json!({"resources": resources}))
    }

    /// An `up` that must complete. Gives its changes.
    #[track_caller]
    pub fn up(&self) -> Value {
        self.project.up("web", "stack.json")["changes"].take()
    }

    pub fn run(&self, line: &str) -> Finished {
        self.project.run(&format!("{line} --yes"))
    }

    /// The id of the object with this name.
    #[track_caller]
    pub fn id(&self, name: &str) -> String {
        let object = self.rest.objects("/things").into_iter().find(|object| object["name"] == name);
        object.unwrap_or_else(|| panic!("no object {name}"))["id"].as_str().unwrap().to_owned()
    }

    pub fn path(&self, name: &str) -> String {
        format!("/things/{}", self.id(name))
    }

    /// How many requests have asked the service to change something.
    pub fn writes(&self) -> usize {
        self.rest.calls().len() - self.rest.count(&Match::new("GET", "/"))
    }
}

pub fn thing(body: Value) -> Value {
    json!({"type": "api::Resource", "properties": {"path": "/things", "body": body}})
}

pub fn named(name: &str) -> Value {
    thing(json!({"name": name}))
}

/// The resource with one more key.
pub fn with(mut resource: Value, key: &str, value: impl Into<Value>) -> Value {
    resource[key] = value.into();
    resource
}
