//! The look-up for a template's `data`.

use sinter_sdk::data::{DataSource, Matches, Query};
use sinter_sdk::prelude::*;
use sinter_sdk::{Marked, serde_json};

use crate::api::{Api, Config};
use crate::document::field;
use crate::listing::{self, Extent};
use crate::properties::{Rest, id_field};
use crate::record::secret_places;

/// The one object of a list that has the fields in `where`, or without that, the object at `path`.
#[derive(Deserialize, JsonSchema)]
pub struct Search {
    /// The list or the object, below `base_url`. It may have a query.
    path: String,
    /// Fields with their values. They are added to the query, and checked in each object of the answer.
    #[serde(rename = "where")]
    #[schemars(extend("minProperties" = 1))]
    wanted: Option<Object>,
    /// The field that holds an object's id.
    #[serde(default = "id_field")]
    id_field: String,
    /// The field of an answer that holds the list or the object, such as `data`.
    envelope: Option<String>,
    /// Fields of `response` that are secret.
    secret_fields: Option<Vec<String>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Found {
    /// The object's `id_field` as text, or null if it has none.
    id: Option<String>,
    /// The object.
    response: Json,
}

impl DataSource for Search {
    const NAME: &str = "Resource";
    type Config = Config;
    type Attributes = Found;

    fn look_up(self, query: &Query<Self>) -> Matches<Self> {
        let Self { path, wanted, id_field, envelope, secret_fields } = self;
        let rest: Rest = serde_json::from_value(json!({
            "path": path,
            "object_path": path,
            "id_field": id_field,
            "envelope": envelope,
            "secret_fields": secret_fields,
        }))?;
        let api = &Api { config: &query.config, marks: &query.marks, rest: &rest };
        let objects = match &wanted {
            Some(wanted) => search(api, wanted)?,
            None => api.read("")?.into_iter().map(|seen| seen.object).collect(),
        };
        objects.into_iter().take(2).map(|object| found(api, object)).collect()
    }
}

fn search(api: &Api, wanted: &Object) -> Result<Vec<Json>> {
    let wanted: Vec<_> = wanted.iter().map(|(name, value)| (name.as_str(), value)).collect();
    let found = listing::search(api, &wanted)?;
    if found.extent == Extent::Part && found.objects.len() < 2 {
        return Err(Failure::permanent(listing::unfollowed(&api.rest.path)).at("/path"));
    }
    Ok(found.objects)
}

fn found(api: &Api, response: Json) -> Result<Marked<Found>> {
    if response.is_null() {
        return Err(Failure::permanent("the answer holds no JSON").at("/path"));
    }
    let mut names = api.rest.secret_fields.iter().flatten();
    // A misspelt name would leave the secret in the open.
    if let Some(name) = names.find(|name| field(&response, name).is_none()) {
        return Err(Failure::permanent(format!("the object has no field `{name}`")).at("/secret_fields"));
    }
    let mut found = Marked::from(Found { id: api.id_of(&response), response });
    for place in secret_places(api).filter(|place| found.data.response.pointer(place).is_some()) {
        found.marks.set_secret(format!("/response{place}"));
    }
    Ok(found)
}
