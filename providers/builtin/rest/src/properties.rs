//! What a template says of an object, and of the API that keeps it.
//!
//! A new property has no default in the schema: the host would fill it in, and every stored object would differ.

use serde::de::{DeserializeOwned, Deserializer, Error};
use sinter_sdk::prelude::*;
use sinter_sdk::serde_json;

use crate::document::{field, one_or_many, same, text};

/// An object that is created by a POST to `path`, and then lives at `path/ID`. Its reference is the bare id.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("x-plan" = "on-change"))]
pub struct Rest {
    /// The collection, below `base_url`.
    #[schemars(extend("x-replace" = true))]
    pub path: String,
    /// What is sent to create or update the object.
    #[serde(default = "no_fields")]
    pub body: Json,
    /// The field that holds an object's id. If `body` has it, the id is the client's choice.
    #[serde(default = "id_field")]
    pub id_field: String,
    /// An id of the client's choice that is not part of `body`.
    #[schemars(extend("type" = ["string", "integer", "null"], "x-replace" = true))]
    id: Option<Json>,
    /// The object is read until its `field` `equals` a value.
    pub ready_when: Option<Condition>,
    /// The operation fails if the object's `field` `equals` a value.
    pub failed_when: Option<Condition>,
    /// Fields of `body` whose change needs a new object.
    pub replace_on: Option<Vec<String>>,
    /// `POST` to `path`, or `PUT` to `path/ID`. By default `PUT` if the property `id` is given.
    create_method: Option<CreateMethod>,
    /// `PATCH` sends a JSON merge patch.
    #[serde(default)]
    update_method: UpdateMethod,
    /// A field of `body`, or a list of them, by which the object of an interrupted create is found in `GET path`.
    #[schemars(extend("type" = ["string", "array", "null"], "items" = {"type": "string"}, "minItems" = 1))]
    pub find_by: Option<Json>,
    /// Lists in `body` whose order matters. Any other list has not drifted if it has the same items.
    pub ordered: Option<Vec<String>>,
    /// Where the object lives, if not at `path/{id}`.
    pub object_path: Option<String>,
    /// The `method`, `path` and extra `body` of a create, or `false` for an object that always exists.
    #[schemars(with = "Option<Route>", extend("type" = ["object", "boolean", "null"]))]
    create: Option<Offer<Route>>,
    /// The `method`, `path` and `body` of a read, `list: true` to find the object in a list, or `false`.
    #[schemars(with = "Option<ReadRoute>", extend("type" = ["object", "boolean", "null"]))]
    read: Option<Offer<ReadRoute>>,
    /// The `method`, `path` and extra `body` of an update, or `false` if any change needs a new object.
    #[schemars(with = "Option<Route>", extend("type" = ["object", "boolean", "null"]))]
    update: Option<Offer<Route>>,
    /// The `method`, `path` and `body` of a delete, or `false` to leave the object as it is.
    #[schemars(with = "Option<Route>", extend("type" = ["object", "boolean", "null"]))]
    delete: Option<Offer<Route>>,
    /// The field of an answer that holds the object, such as `data`.
    pub envelope: Option<String>,
    /// An answer with this `status`, or whose `field` `equals` a value, means that there is no such object.
    pub absent_when: Option<Absence>,
    /// Fields of `response` that are secret.
    pub secret_fields: Option<Vec<String>>,
    /// A job has succeeded when the `field` of its report `equals` a value.
    pub job_done_when: Option<Condition>,
}

fn no_fields() -> Json {
    json!({})
}

pub fn id_field() -> String {
    "id".into()
}

#[derive(Deserialize, JsonSchema)]
pub struct Condition {
    /// A field's name, or a path such as `status.phase`.
    field: String,
    /// A value, or a list of values of which any will do.
    equals: Json,
}

impl Condition {
    pub fn holds(&self, object: &Json) -> bool {
        has(object, &self.field, &self.equals)
    }

    pub fn describe(&self, object: &Json) -> String {
        format!("{} is {}", self.field, field(object, &self.field).unwrap_or(&Json::Null))
    }
}

fn has(object: &Json, name: &str, wanted: &Json) -> bool {
    let actual = field(object, name).unwrap_or(&Json::Null);
    same(actual, wanted) || one_or_many(wanted).iter().any(|it| same(actual, it))
}

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("minProperties" = 1, "dependentRequired" = {"field": ["equals"], "equals": ["field"]}))]
pub struct Absence {
    /// A status, or a list of them. Without it, any 2xx.
    #[schemars(extend("type" = ["integer", "array"], "items" = {"type": "integer"}))]
    status: Option<Json>,
    /// A field of the whole answer, with its envelope.
    field: Option<String>,
    /// A value, or a list of values of which any will do.
    equals: Option<Json>,
}

impl Absence {
    pub fn holds(&self, status: u16, answer: Option<&Json>) -> bool {
        let has_status = match &self.status {
            Some(wanted) => one_or_many(wanted).iter().any(|it| *it == status),
            None => self.field.is_some() && (200..300).contains(&status),
        };
        let wanted = self.equals.as_ref().unwrap_or(&Json::Null);
        has_status && self.field.as_ref().is_none_or(|name| answer.is_some_and(|it| has(it, name, wanted)))
    }

    /// Whether an item of a list says of itself that it is deleted.
    pub fn holds_of_item(&self, item: &Json) -> bool {
        self.field.as_ref().is_some_and(|name| field(item, name).is_some()) && self.holds(200, Some(item))
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum CreateMethod {
    Post,
    Put,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum UpdateMethod {
    #[default]
    Put,
    Patch,
    Post,
}

// How a verb's request differs from the usual one. A doc comment would become part of the schema.
#[derive(Default, Deserialize, JsonSchema)]
struct Route {
    #[schemars(regex(pattern = "^[A-Z]+$"))]
    method: Option<String>,
    /// Below `base_url`. `{id}` stands for the object's id.
    path: Option<String>,
    /// Fields that only this request sends. A value that is just `{id}` stands for the object's id.
    body: Option<Json>,
}

#[derive(Default, Deserialize, JsonSchema)]
struct ReadRoute {
    #[serde(flatten)]
    route: Route,
    /// The answer is a list, in which the object is found by its id. The usual path is then the collection's.
    list: Option<bool>,
}

/// `None` if the API does not offer the verb.
struct Offer<T>(Option<T>);

impl<'de, T: Default + DeserializeOwned> Deserialize<'de> for Offer<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(match Json::deserialize(deserializer)? {
            Json::Bool(offered) => offered.then(T::default),
            route => Some(serde_json::from_str(&route.to_string()).map_err(D::Error::custom)?),
        }))
    }
}

/// A verb's request, with what is usual filled in.
pub struct Endpoint<'a> {
    pub method: &'a str,
    /// With `{id}` for the id.
    pub path: String,
    pub body: Option<&'a Json>,
}

impl Endpoint<'_> {
    /// The fields that only this request sends, about the object with this id.
    pub fn body_for(&self, id: &str) -> Option<Json> {
        self.body.map(|body| with_id(body, id))
    }

    /// Whether the request says which object it is about.
    fn names_id(&self) -> bool {
        self.path.contains("{id}") || self.body_for("").as_ref() != self.body
    }
}

fn with_id(value: &Json, id: &str) -> Json {
    match value {
        Json::String(text) if text == "{id}" => id.into(),
        Json::Array(items) => items.iter().map(|item| with_id(item, id)).collect(),
        Json::Object(fields) => fields.iter().map(|(name, field)| (name, with_id(field, id))).collect(),
        _ => value.clone(),
    }
}

impl Route {
    const USUAL: &Self = &Self { method: None, path: None, body: None };

    fn of(offer: &Option<Offer<Self>>) -> Option<&Self> {
        offer.as_ref().map_or(Some(Self::USUAL), |offer| offer.0.as_ref())
    }

    fn or<'a>(&'a self, method: &'a str, path: String) -> Endpoint<'a> {
        let path = self.path.as_deref().map_or(path, rooted);
        Endpoint { method: self.method.as_deref().unwrap_or(method), path, body: self.body.as_ref() }
    }
}

fn rooted(path: &str) -> String {
    format!("/{}", path.trim_start_matches('/'))
}

/// A path with one slash in front and none behind, and its query from `?` on.
pub fn split_path(path: &str) -> (String, &str) {
    let (path, query) = path.split_at(path.find('?').unwrap_or(path.len()));
    (rooted(path).trim_end_matches('/').to_owned(), query)
}

impl Rest {
    /// An object that always exists, and is given no id, lives at `path` itself.
    pub fn is_singleton(&self) -> bool {
        self.always_exists() && self.given_id().is_none()
    }

    pub fn always_exists(&self) -> bool {
        Route::of(&self.create).is_none()
    }

    fn given_id(&self) -> Option<String> {
        self.id.as_ref().or_else(|| field(&self.body, &self.id_field)).and_then(text)
    }

    pub fn chosen_id(&self) -> Option<String> {
        let last_segment = || Some(split_path(&self.path).0.rsplit_once('/')?.1.to_owned());
        if self.is_singleton() { last_segment() } else { self.given_id() }
    }

    /// What comes before the id in a state's id.
    pub fn collection(&self) -> String {
        let (path, _) = split_path(&self.path);
        match path.rsplit_once('/') {
            Some((parent, _)) if self.is_singleton() => parent.to_owned(),
            _ => path,
        }
    }

    /// Where an object lives if only `path` speaks of that.
    pub fn usual_path(&self) -> String {
        let (path, query) = split_path(&self.path);
        if self.is_singleton() { rooted(&self.path) } else { format!("{path}/{{id}}{query}") }
    }

    pub fn own_path(&self) -> String {
        self.object_path.as_deref().map_or_else(|| self.usual_path(), rooted)
    }

    /// The path whose answers tell whether the object exists.
    pub fn home(&self) -> String {
        self.reading().or_else(|| self.deleting()).map_or_else(|| self.own_path(), |it| it.path)
    }

    pub fn listing(&self) -> Endpoint<'_> {
        let stated = self.reading().filter(|_| self.is_read_from_list());
        stated.unwrap_or_else(|| Route::USUAL.or("GET", self.collection_path()))
    }

    pub fn is_readable(&self) -> bool {
        self.reading().is_some()
    }

    fn collection_path(&self) -> String {
        let (path, query) = split_path(&self.path);
        let slash = if self.path.trim_end_matches(query).ends_with('/') { "/" } else { "" };
        format!("{path}{slash}{query}")
    }

    /// What always exists is taken over by an update.
    pub fn creating(&self) -> Option<Endpoint<'_>> {
        let Some(route) = Route::of(&self.create) else { return self.updating() };
        let usual = match (self.create_method, &self.id) {
            (Some(CreateMethod::Put), _) | (None, Some(_)) => "PUT",
            _ => "POST",
        };
        let is_put = route.method.as_deref().unwrap_or(usual) == "PUT";
        Some(route.or(usual, if is_put { self.own_path() } else { self.collection_path() }))
    }

    pub fn is_read_from_list(&self) -> bool {
        matches!(self.read, Some(Offer(Some(ReadRoute { list: Some(true), .. }))))
    }

    pub fn reading(&self) -> Option<Endpoint<'_>> {
        let route = match &self.read {
            Some(Offer(read)) => &read.as_ref()?.route,
            None => Route::USUAL,
        };
        Some(route.or("GET", if self.is_read_from_list() { self.collection_path() } else { self.own_path() }))
    }

    pub fn updating(&self) -> Option<Endpoint<'_>> {
        let usual = match self.update_method {
            UpdateMethod::Put => "PUT",
            UpdateMethod::Patch => "PATCH",
            UpdateMethod::Post => "POST",
        };
        Some(Route::of(&self.update)?.or(usual, self.own_path()))
    }

    /// What sinter did not make is deleted only if the template says how.
    pub fn deleting(&self) -> Option<Endpoint<'_>> {
        let route = Route::of(&self.delete).filter(|_| self.delete.is_some() || !self.always_exists())?;
        Some(route.or("DELETE", self.own_path()))
    }

    /// The fields that `find_by` names, with their values.
    pub fn wanted(&self) -> Result<Vec<(&str, &Json)>> {
        let missing = |name| Failure::permanent(format!("`body` has no field `{name}`")).at("/find_by");
        let names = self.find_by.iter().flat_map(one_or_many).filter_map(Json::as_str);
        names.map(|name| Ok((name, field(&self.body, name).ok_or_else(|| missing(name))?))).collect()
    }

    /// Rejects properties that contradict each other.
    pub fn validate(&self) -> Result<()> {
        let fault = |message: &str, property: &str| Err(Failure::permanent(message).at(property));
        self.wanted()?;
        let Some(create) = self.creating() else {
            return fault("with `create: false`, the object is set by an update", "/update");
        };
        if create.names_id() && self.chosen_id().is_none() {
            let message = format!("{} needs an id: give `id`, or put it in `body`", create.method);
            return fault(&message, if self.create.is_some() { "/create" } else { "/create_method" });
        }
        if !self.is_readable() && self.ready_when.is_some() {
            return fault("an object with `read: false` cannot be waited for", "/ready_when");
        }
        // Without the id, a request meant for one object would go to all that the collection holds.
        if self.chosen_id().is_some() {
            return Ok(());
        }
        if !self.own_path().contains("{id}") {
            return fault("the API chooses the id, so this path needs `{id}`", "/object_path");
        }
        let requests = [
            ("/read/path", self.reading().filter(|_| !self.is_read_from_list())),
            ("/update/path", self.updating()),
            ("/delete/path", self.deleting()),
        ];
        match requests.iter().find(|(_, request)| request.as_ref().is_some_and(|it| !it.names_id())) {
            Some((property, _)) => {
                fault("the API chooses the id, so this path needs `{id}`, or the `body` beside it", property)
            }
            None => Ok(()),
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Attributes {
    /// The object as the API last gave it, with the fields that it gave only in answer to a write.
    pub response: Json,
}
