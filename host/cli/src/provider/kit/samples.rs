//! The resources that the kit makes.

use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value as Json;
use sinter_model::provider::ResourceType;

use crate::provider::subject::Subject;

const DEFAULT_FILE: &str = "samples.json";

#[derive(Deserialize)]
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
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Child {
    pub outputs: serde_json::Map<String, Json>,
    pub resources: serde_json::Map<String, Json>,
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
        subject.manifest.find(&wanted).map_err(|error| format!("{file}: {error}"))?;
        sample.type_name = wanted.name.to_string();
    }
    Ok(samples)
}

fn example(type_name: &str, schema: &Json) -> Option<Sample> {
    let (create, updates) = schema.get("examples")?.as_array()?.split_first()?;
    Some(Sample {
        type_name: type_name.into(),
        create: create.clone(),
        updates: updates.to_vec(),
        refused: Vec::new(),
        keep: false,
        child: Child::default(),
    })
}
