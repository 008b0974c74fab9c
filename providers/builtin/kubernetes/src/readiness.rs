//! What a create or update waits for.

use sinter_sdk::prelude::*;

/// Either a `condition` in `status.conditions`, or a `field` that `equals` a value.
#[derive(Deserialize, JsonSchema)]
pub struct Expectation {
    /// A condition's type, such as `Available`.
    condition: Option<String>,
    /// A path such as `status.phase`, or a JSON Pointer.
    field: Option<String>,
    /// By default `"True"` for a condition, and any value for a field.
    equals: Option<Json>,
}

impl Expectation {
    pub fn condition(name: &str) -> Self {
        Self { condition: Some(name.into()), field: None, equals: None }
    }

    pub fn validate(&self, place: &str) -> Result<()> {
        if self.condition.is_some() == self.field.is_some() {
            return Err(Failure::permanent("give either `condition` or `field`").at(place));
        }
        Ok(())
    }

    pub fn holds(&self, object: &Json) -> bool {
        let Some(name) = &self.condition else {
            let actual = self.find_field(object);
            return self.equals.as_ref().map_or(!actual.is_null(), |wanted| actual == wanted);
        };
        let condition = find_condition(object, name);
        let wanted = match &self.equals {
            None | Some(Json::Bool(true)) => "True",
            Some(Json::Bool(false)) => "False",
            Some(other) => other.as_str().unwrap_or_default(),
        };
        // A status from before the last change says nothing about that change.
        let generation = object["metadata"]["generation"].as_u64();
        let is_stale =
            |status: &Json| status["observedGeneration"].as_u64().is_some_and(|seen| Some(seen) < generation);
        condition["status"] == wanted && !is_stale(condition) && !is_stale(&object["status"])
    }

    /// How things stand.
    pub fn describe(&self, object: &Json) -> String {
        let Some(name) = &self.condition else {
            return format!("{} is {}", self.field.as_deref().unwrap_or_default(), self.find_field(object));
        };
        let condition = find_condition(object, name);
        let message = condition["message"].as_str().map(|message| format!(": {message}")).unwrap_or_default();
        format!("{name} is {}{message}", condition["status"].as_str().unwrap_or("not reported yet"))
    }

    fn find_field<'a>(&self, object: &'a Json) -> &'a Json {
        let path = self.field.as_deref().unwrap_or_default();
        let pointer =
            if path.starts_with('/') { path.to_owned() } else { format!("/{}", path.replace('.', "/")) };
        object.pointer(&pointer).unwrap_or(&Json::Null)
    }
}

fn find_condition<'a>(object: &'a Json, name: &str) -> &'a Json {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == name).unwrap_or(&Json::Null)
}
