//! What a provider says of itself.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use sinter_model::catalog::{ProviderInfo, TypeInfo};
use sinter_model::provider::{Build, Method, ResourceType};
use sinter_model::{Members, Value};

use crate::schema::Schema;
use crate::text::{printable, suggestion};

const TYPE: &str = "type";
const LOOK_UP: &str = "look-up";

/// A manifest as the provider gave it, which is how it is cached.
#[derive(Serialize, Deserialize)]
pub struct Declared {
    pub name: String,
    pub version: String,
    pub config: String,
    pub needs: Vec<Need>,
    pub types: Vec<DeclaredType>,
    pub look_ups: Vec<DeclaredType>,
    pub plans: bool,
    pub reads: bool,
    pub upgrades: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct DeclaredType {
    pub name: String,
    pub description: String,
    pub properties: String,
    pub attributes: String,
    pub state_version: u32,
    pub repeatable_create: bool,
    pub actions: Vec<String>,
}

/// A provider's description. Its text, outside the schemas, is free of control characters.
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub build: Build,
    pub config: Schema,
    pub needs: Vec<Need>,
    pub types: BTreeMap<String, TypeManifest>,
    /// Each has only a description and schemas.
    pub look_ups: BTreeMap<String, TypeManifest>,
    /// Whether it exports `planning`, `reading` and `upgrades`.
    pub plans: bool,
    pub reads: bool,
    pub upgrades: bool,
}

/// What a provider asks to be granted. Asking grants nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Need {
    pub capability: String,
    pub reason: String,
}

pub struct TypeManifest {
    pub description: String,
    pub properties: Schema,
    pub attributes: Schema,
    pub state_version: u32,
    pub repeatable_create: bool,
    pub actions: Vec<Arc<str>>,
}

impl TypeManifest {
    fn has_secret_id(&self) -> bool {
        self.properties.json().get("x-secret-id") == Some(&Json::Bool(true))
    }

    /// What a call is given that is secret, though it has no mark.
    pub(crate) fn unmarked_secret(&self, method: &Method) -> Value {
        match method {
            Method::Read { id, state: None, .. } if self.has_secret_id() => {
                Value::String(id.clone()).into_secret()
            }
            _ => Value::Null,
        }
    }

    /// `None` if the schema allows others than those that it lists.
    pub(crate) fn attribute_names(&self) -> Option<Vec<Arc<str>>> {
        self.attributes.closed_keys().map(|keys| keys.into_iter().map(Into::into).collect())
    }
}

fn line(text: &str) -> String {
    printable(text).replace('\n', " ")
}

fn invalid_schema(what: &str, fault: &str) -> String {
    line(&format!(
        "has an invalid schema for {what}: {fault}; its author must correct the schema and build it again"
    ))
}

fn by_name(kind: &str, declared: &[DeclaredType]) -> Result<BTreeMap<String, TypeManifest>, String> {
    let mut types = BTreeMap::new();
    for declared in declared {
        let name = &declared.name;
        let is_name = |part: &str| {
            !part.is_empty()
                && part.chars().all(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '-' | '.'))
        };
        if !name.split("::").all(is_name) {
            return Err(format!(
                "has an invalid manifest: the {kind} name {name:?} is not letters, digits, `_` and `-`"
            ));
        }
        let schema = |what, text| {
            Schema::parse(text).map_err(|fault| invalid_schema(&part_of(what, kind, name), &fault))
        };
        let described = TypeManifest {
            description: printable(&declared.description),
            properties: schema("properties", &declared.properties)?,
            attributes: schema("attributes", &declared.attributes)?,
            state_version: declared.state_version,
            repeatable_create: declared.repeatable_create,
            actions: declared.actions.iter().map(|action| line(action).into()).collect(),
        };
        if types.insert(name.clone(), described).is_some() {
            return Err(format!("has an invalid manifest: it declares the {kind} `{name}` twice"));
        }
    }
    Ok(types)
}

fn part_of(what: &str, kind: &str, name: &str) -> String {
    match kind {
        TYPE => format!("the {what} of `{name}`"),
        _ => format!("the {what} of the {kind} `{name}`"),
    }
}

fn unknown(kind: &str, wanted: &ResourceType, among: &BTreeMap<String, TypeManifest>) -> String {
    let known: Vec<String> = among.keys().map(|name| format!("{}::{name}", wanted.provider)).collect();
    let hint = match sinter_model::nearest(&wanted.name, among.keys().map(String::as_str)) {
        Some(nearest) => format!("; did you mean `{}::{nearest}`?", wanted.provider),
        None if known.is_empty() => format!("; provider `{}` has no {kind}s", wanted.provider),
        None => suggestion("", known.iter().map(String::as_str)),
    };
    format!("unknown {kind} `{wanted}`{hint}")
}

impl Manifest {
    /// An error continues a sentence about the provider.
    pub(crate) fn new(declared: &Declared, build: Build) -> Result<Self, String> {
        let needs = declared
            .needs
            .iter()
            .map(|need| Need { capability: line(&need.capability), reason: line(&need.reason) });
        Ok(Self {
            name: line(&declared.name),
            version: line(&declared.version),
            build,
            config: Schema::parse(&declared.config).map_err(|fault| invalid_schema("its config", &fault))?,
            needs: needs.collect(),
            types: by_name(TYPE, &declared.types)?,
            look_ups: by_name(LOOK_UP, &declared.look_ups)?,
            plans: declared.plans,
            reads: declared.reads,
            upgrades: declared.upgrades,
        })
    }

    /// Checks every schema against the JSON Schema specification.
    pub(crate) fn verify(&self) -> Result<(), String> {
        self.config.verify().map_err(|fault| invalid_schema("its config", &fault))?;
        for (kind, types) in [(TYPE, &self.types), (LOOK_UP, &self.look_ups)] {
            for (name, TypeManifest { properties, attributes, .. }) in types {
                for (what, schema) in [("properties", properties), ("attributes", attributes)] {
                    schema.verify().map_err(|fault| invalid_schema(&part_of(what, kind, name), &fault))?;
                }
            }
        }
        for (name, TypeManifest { properties, .. }) in &self.types {
            let cascades = properties.cascades(|name| self.types.contains_key(name));
            cascades.map_err(|fault| invalid_schema(&part_of("properties", TYPE, name), &fault))?;
        }
        Ok(())
    }

    /// The error suggests the nearest type.
    pub fn find(&self, wanted: &ResourceType) -> Result<&TypeManifest, String> {
        self.types.get(&*wanted.name).ok_or_else(|| match self.look_ups.contains_key(&*wanted.name) {
            true => format!("`{wanted}` is a look-up, not a resource type; it belongs in `data`"),
            false => unknown(TYPE, wanted, &self.types),
        })
    }

    /// The error suggests the nearest look-up.
    pub fn find_look_up(&self, wanted: &ResourceType) -> Result<&TypeManifest, String> {
        self.look_ups.get(&*wanted.name).ok_or_else(|| unknown(LOOK_UP, wanted, &self.look_ups))
    }

    pub(crate) fn asks_for(&self, capability: &str) -> bool {
        self.needs.iter().any(|need| need.capability == capability)
    }

    /// What the engine needs to know of one of the types.
    pub(crate) fn type_info(&self, described: &TypeManifest, provider: Arc<ProviderInfo>) -> TypeInfo {
        let (properties, attributes) = (&described.properties, &described.attributes);
        let stable = attributes.annotated("x-stable").filter(|(_, value)| **value == true);
        let echoes = attributes
            .annotated("x-echo")
            .filter_map(|(name, pointer)| Some((name.into(), pointer.as_str()?.into())));
        let offers = |keyword| properties.json().get(keyword) != Some(&Json::Bool(false));
        TypeInfo {
            state_version: described.state_version,
            repeatable_create: described.repeatable_create,
            plans: self.plans && offers("x-plan"),
            keeps_unchanged: properties.json().get("x-plan").is_some_and(|it| it == "on-change"),
            reads: self.reads && offers("x-read"),
            secret_id: described.has_secret_id(),
            actions: described.actions.clone(),
            replace: properties.flagged("x-replace"),
            identity: properties.flagged("x-identity"),
            unordered: properties.flagged_throughout("x-unordered"),
            write_only: properties.flagged_throughout("writeOnly"),
            attributes: described.attribute_names(),
            stable: stable.map(|(name, _)| name.into()).collect(),
            echoes: echoes.collect(),
            members: match attributes.json().get("x-members").and_then(Json::as_str) {
                Some("named") => Members::Named,
                Some("spread") => Members::Spread,
                _ => Members::Hidden,
            },
            // They were verified when the build was first loaded.
            cascades: properties.cascades(|name| self.types.contains_key(name)).unwrap_or_default(),
            batch: properties.flagged("x-batch").into_iter().next(),
            ..TypeInfo::plain(provider)
        }
    }
}
