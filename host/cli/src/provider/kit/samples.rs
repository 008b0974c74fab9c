//! The resources that the kit makes.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use sinter_model::provider::ResourceType;
use sinter_sandbox::Manifest;
use sinter_sandbox::native::suggestion;

use crate::provider::subject::Subject;

const DEFAULT_FILE: &str = "samples.json";

pub type Object = serde_json::Map<String, Json>;

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    #[serde(rename = "type")]
    pub type_name: String,
    #[serde(default)]
    pub create: Json,
    /// Each is the whole of the new properties, and may need a replacement.
    #[serde(default)]
    pub updates: Vec<Json>,
    /// Each is the whole of some properties that the service does not accept.
    #[serde(default)]
    pub refused: Vec<Json>,
    /// It stays until the end, for later samples to use.
    #[serde(default)]
    pub keep: bool,
    /// What the kit, which makes no child stacks, says became of one.
    #[serde(default)]
    pub child: Child,
    /// They run in turn, after the updates.
    #[serde(default)]
    pub actions: Vec<Action>,
    /// What `create` was for the earlier build, if that differs.
    pub earlier: Option<Json>,
    /// With these properties, the sample is of a look-up.
    pub look_up: Option<Json>,
    /// Some of those that the look-up must find.
    #[serde(default)]
    pub attributes: Object,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Action {
    pub name: String,
    #[serde(default)]
    pub arguments: Object,
    /// Some of those that the object must have afterwards.
    #[serde(default)]
    pub attributes: Object,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Child {
    pub outputs: Object,
    pub resources: Object,
}

pub fn find(path: Option<&Path>, subject: &Subject) -> Result<Vec<Sample>, String> {
    let path = path.or(Some(Path::new(DEFAULT_FILE)).filter(|path| path.exists()));
    let samples = match path {
        Some(path) => read(path, subject)?,
        None => subject
            .manifest
            .types
            .iter()
            .filter_map(|(name, described)| example(name, described.properties.json()))
            .collect(),
    };
    if samples.is_empty() {
        let name = subject.manifest.types.keys().next().map_or("TYPE", String::as_str);
        return Err(format!(
            "there are no samples; write some in {DEFAULT_FILE}, as in [{{\"type\": \"{name}\", \"create\": {{…}}, \"updates\": [{{…}}]}}]"
        ));
    }
    Ok(samples)
}

fn read(path: &Path, subject: &Subject) -> Result<Vec<Sample>, String> {
    let file = path.display();
    let text = fs::read_to_string(path).map_err(|error| format!("cannot read {file}: {error}"))?;
    let mut samples: Vec<Sample> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("{file}: {error}"))?;
    for sample in &mut samples {
        let name = sample.type_name.strip_prefix(&format!("{}::", subject.name)).unwrap_or(&sample.type_name);
        let wanted = ResourceType { provider: subject.name.as_str().into(), name: name.into() };
        check(sample, &wanted, &subject.manifest).map_err(|error| format!("{file}: {error}"))?;
        sample.type_name = wanted.name.to_string();
    }
    Ok(samples)
}

fn check(sample: &Sample, wanted: &ResourceType, manifest: &Manifest) -> Result<(), String> {
    if sample.look_up.is_some() {
        manifest.find_look_up(wanted)?;
        let makes = !sample.create.is_null() || sample.earlier.is_some() || sample.keep;
        if makes || !sample.updates.is_empty() || !sample.actions.is_empty() {
            return Err(format!(
                "a sample of `{wanted}` with `look_up` may have only `attributes` and `refused`"
            ));
        }
        return Ok(());
    }
    let is_look_up = manifest.look_ups.contains_key(&*wanted.name);
    let described = manifest.find(wanted).map_err(|error| match is_look_up {
        true => format!("`{wanted}` is a look-up; give its properties as `look_up`"),
        false => error,
    })?;
    if !sample.attributes.is_empty() {
        return Err(format!("in a sample of `{wanted}`, `attributes` belongs to a `look_up` or an action"));
    }
    let known = || described.actions.iter().map(|name| &**name);
    match sample.actions.iter().find(|action| known().all(|name| name != action.name)) {
        Some(Action { name, .. }) => {
            Err(format!("`{wanted}` has no action `{name}`{}", suggestion(name, known())))
        }
        None => Ok(()),
    }
}

fn example(type_name: &str, schema: &Json) -> Option<Sample> {
    let (create, updates) = schema.get("examples")?.as_array()?.split_first()?;
    Some(Sample {
        type_name: type_name.into(),
        create: create.clone(),
        updates: updates.to_vec(),
        ..Sample::default()
    })
}
