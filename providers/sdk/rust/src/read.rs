//! Drift detection and import.

use serde::Serialize;

use crate::marks::{parse, unknown};
use crate::{Context, Json, Marks, Object, Resource, Result, State, json, wit};

/// Implement this so that objects can be imported and their drift found.
pub trait Reading: Resource {
    /// The object as it is now, or `None` if it is gone. Runs with read-only grants.
    fn read(context: &Context<Self>, lookup: Lookup<Self>) -> Result<Option<Observed<Self>>>;
}

/// Asks for an object as it is now.
pub struct Lookup<R: Resource> {
    /// The state's id, or in an import what a person typed.
    pub id: String,
    /// `None` in an import.
    pub state: Option<State<R>>,
    pub(crate) properties: String,
}

impl<R: Resource> Lookup<R> {
    /// The properties that the object should have. A lookup by a program may give none.
    pub fn properties(&self) -> Result<R> {
        parse(&self.properties, "properties")
    }
}

/// An object as it was found. Its properties are as asked for, except where [`found`](Self::found) says.
pub struct Observed<R: Resource> {
    state: State<R>,
    found: Object,
    secrets: Marks,
    unchecked: bool,
}

impl<R: Resource> Observed<R> {
    pub fn new(state: State<R>) -> Self {
        Self { state, found: Object::new(), secrets: Marks::default(), unchecked: false }
    }

    /// Reports the real value of a property. Null stands for absent.
    pub fn found(mut self, property: &str, value: impl Serialize) -> Self {
        self.found.insert(property.to_owned(), json!(value));
        self
    }

    /// Marks the place in the found properties at a JSON Pointer as secret, if they have it.
    pub fn secret(mut self, pointer: impl Into<String>) -> Self {
        self.secrets.set_secret(pointer);
        self
    }

    /// Says that nothing could be compared, so that a drift check counts the object as `unchecked` and not
    /// as in sync. An import takes the object all the same.
    pub fn unchecked(mut self) -> Self {
        self.unchecked = true;
        self
    }

    pub(crate) fn encode(
        self,
        expected: &str,
        mut marks: Marks,
        is_drift_check: bool,
    ) -> Result<wit::Existing> {
        if self.unchecked && is_drift_check {
            return Ok(wit::Existing { properties: unknown(), state: self.state.encode(), unfinished: None });
        }
        let mut properties = parse::<Option<Object>>(expected, "properties")?.unwrap_or_default();
        for (name, value) in self.found {
            if !value.is_null() {
                properties.insert(name, value);
            } else if properties.get(&name).is_some_and(|expected| !expected.is_null()) {
                properties.shift_remove(&name);
            }
        }
        let properties = Json::Object(properties);
        marks.graft("", &self.secrets);
        marks.fit(&properties);
        let properties = marks.attach(properties.to_string());
        Ok(wit::Existing { properties, state: self.state.encode(), unfinished: None })
    }
}
