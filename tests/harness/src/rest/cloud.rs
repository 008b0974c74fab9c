//! The service's objects, and the rules that hold between them.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{Call, Settings};

#[derive(Default)]
pub(super) struct Cloud {
    objects: Vec<Object>,
    /// The first answer to each idempotency key, by the object's path.
    keys: HashMap<String, (String, Value)>,
    pub made: usize,
    pub refusals: Vec<String>,
}

struct Object {
    kind: String,
    id: String,
    path: String,
    body: Value,
    phase: Phase,
    until: Instant,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Creating,
    Updating,
    Deleting,
}

impl Object {
    fn status(&self) -> &'static str {
        match self.phase {
            Phase::Deleting => "deleting",
            Phase::Creating if Instant::now() < self.until => "creating",
            Phase::Updating if Instant::now() < self.until => "updating",
            _ if self.body["doomed"] == true => "failed",
            _ => "ready",
        }
    }

    fn view(&self) -> Value {
        let mut view = self.body.clone();
        view["id"] = self.id.as_str().into();
        view["status"] = self.status().into();
        view
    }

    fn begin(&mut self, phase: Phase, settle: Duration) {
        (self.phase, self.until) = (phase, Instant::now() + settle);
    }
}

fn uses(body: &Value) -> impl Iterator<Item = &str> {
    let ids = body["uses"].as_array().map_or(std::slice::from_ref(&body["uses"]), Vec::as_slice);
    ids.iter().filter_map(Value::as_str)
}

pub(super) fn error(status: u16, message: &str) -> Response {
    (StatusCode::from_u16(status).expect("an HTTP status"), Json(json!({"error": message}))).into_response()
}

impl Cloud {
    pub fn list(&mut self, kind: &str) -> Vec<Value> {
        self.sweep();
        self.objects
            .iter()
            .filter(|object| kind.is_empty() || object.kind == kind)
            .map(Object::view)
            .collect()
    }

    pub fn insert(&mut self, kind: &str, body: Value, settle: Duration) -> String {
        self.made += 1;
        let id = body["id"].as_str().map_or_else(|| format!("id-{}", self.made), Into::into);
        let (path, until) = (format!("{kind}/{id}"), Instant::now() + settle);
        self.objects.push(Object {
            kind: kind.into(),
            id: id.clone(),
            path,
            body,
            phase: Phase::Creating,
            until,
        });
        id
    }

    pub fn body_mut(&mut self, path: &str) -> Option<&mut Value> {
        self.find(path).map(|index| &mut self.objects[index].body)
    }

    pub fn remove(&mut self, path: &str) -> bool {
        self.find(path).map(|index| self.objects.remove(index)).is_some()
    }

    pub fn settle(&mut self) {
        self.objects.iter_mut().for_each(|object| object.until = Instant::now());
    }

    fn find(&self, path: &str) -> Option<usize> {
        self.objects.iter().position(|object| object.path == path)
    }

    fn sweep(&mut self) {
        let now = Instant::now();
        self.objects.retain(|object| object.phase != Phase::Deleting || now < object.until);
    }

    pub fn handle(&mut self, call: &Call, settings: &Settings) -> Response {
        self.sweep();
        let path = percent_encoding::percent_decode_str(&call.path).decode_utf8_lossy();
        let (kind, id) = path.rsplit_once('/').unwrap_or_default();
        match (call.method.as_str(), self.find(&path)) {
            ("POST" | "PUT" | "PATCH", _) if !call.body.is_object() => error(400, "expected a JSON object"),
            ("POST", _) => self.create(&path, call.body.clone(), call, settings),
            ("GET", Some(index)) => Json(self.objects[index].view()).into_response(),
            ("GET", None) if kind.is_empty() || call.query.is_some() => self.search(&path, call),
            ("PUT", Some(index)) => self.update(index, call.body.clone(), settings),
            ("PUT", None) if settings.upsert => {
                let mut body = call.body.clone();
                body["id"] = id.into();
                self.create(kind, body, call, settings)
            }
            ("PATCH", Some(index)) => {
                let mut body = self.objects[index].body.clone();
                merge(&mut body, &call.body);
                self.update(index, body, settings)
            }
            ("DELETE", Some(index)) => self.delete(index, settings),
            _ => error(404, "there is no such object"),
        }
    }

    fn search(&mut self, kind: &str, call: &Call) -> Response {
        let query = call.query.as_deref().unwrap_or_default().as_bytes();
        let mut found = self.list(kind);
        for (field, wanted) in url::form_urlencoded::parse(query) {
            found.retain(|object| match &object[&*field] {
                Value::String(text) => *text == wanted,
                other => serde_json::from_str::<Value>(&wanted).is_ok_and(|wanted| wanted == *other),
            });
        }
        Json(found).into_response()
    }

    fn create(&mut self, kind: &str, body: Value, call: &Call, settings: &Settings) -> Response {
        let key = call.header("idempotency-key").filter(|_| !settings.ignore_keys);
        let (path, view) = if let Some((path, first)) = key.and_then(|key| self.keys.get(key)) {
            (path.clone(), self.find(path).map_or_else(|| first.clone(), |index| self.objects[index].view()))
        } else {
            if let Some(refusal) = self.check(kind, &body, None) {
                return refusal;
            }
            self.insert(kind, body, settings.settle);
            let object = self.objects.last().expect("it was just made");
            let answer = (object.path.clone(), object.view());
            self.keys.extend(key.map(|key| (key.into(), answer.clone())));
            answer
        };
        let status = if settings.accepted { StatusCode::ACCEPTED } else { StatusCode::CREATED };
        let location = percent_encoding::utf8_percent_encode(&path, percent_encoding::CONTROLS).to_string();
        (status, [(LOCATION, location)], Json(view)).into_response()
    }

    fn update(&mut self, index: usize, body: Value, settings: &Settings) -> Response {
        if self.objects[index].phase == Phase::Deleting {
            return error(409, "the object is being deleted");
        }
        if let Some(refusal) = self.check(&self.objects[index].kind.clone(), &body, Some(index)) {
            return refusal;
        }
        let object = &mut self.objects[index];
        object.body = body;
        object.begin(Phase::Updating, settings.settle);
        Json(object.view()).into_response()
    }

    fn delete(&mut self, index: usize, settings: &Settings) -> Response {
        let Object { id, path, .. } = &self.objects[index];
        if let Some(user) = self.objects.iter().find(|object| uses(&object.body).any(|used| used == id)) {
            return self.refuse(409, format!("{path} is in use by {}", user.path));
        }
        if self.objects[index].phase != Phase::Deleting {
            self.objects[index].begin(Phase::Deleting, settings.settle);
        }
        if settings.settle.is_zero() { StatusCode::NO_CONTENT } else { StatusCode::ACCEPTED }.into_response()
    }

    /// The refusal that `body` earns as a new object, or in the place of `replaced`.
    fn check(&mut self, kind: &str, body: &Value, replaced: Option<usize>) -> Option<Response> {
        let others = || self.objects.iter().enumerate().filter(|(index, _)| Some(*index) != replaced);
        let clashes = |other: &Object| {
            other.kind == kind
                && (body["id"] == *other.id || !body["name"].is_null() && body["name"] == other.body["name"])
        };
        if let Some((_, other)) = others().find(|(_, other)| clashes(other)) {
            return Some(self.refuse(409, format!("{} already has that name or id", other.path)));
        }
        let usable =
            |id: &str| others().any(|(_, it)| it.id == id && matches!(it.status(), "ready" | "updating"));
        let missing = uses(body).find(|id| !usable(id))?;
        Some(self.refuse(422, format!("{missing} is not ready to be used")))
    }

    fn refuse(&mut self, status: u16, message: String) -> Response {
        let response = error(status, &message);
        self.refusals.push(message);
        response
    }
}

/// JSON Merge Patch (RFC 7396).
fn merge(target: &mut Value, patch: &Value) {
    let (Some(fields), Some(changes)) = (target.as_object_mut(), patch.as_object()) else {
        *target = patch.clone();
        return;
    };
    for (name, change) in changes {
        if change.is_null() {
            fields.shift_remove(name);
        } else {
            merge(fields.entry(name).or_insert(Value::Null), change);
        }
    }
}
