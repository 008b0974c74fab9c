//! The model cloud: its objects, and the rules that it holds every client to.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinter_model::Value;
use sinter_model::provider::{Existing, Opaque, State};

use crate::design::{EXTERNAL, Kind};
use crate::provider::Job;

pub(crate) const IN_USE: &str = "is in use by";
pub(crate) const LABEL_TAKEN: &str = "the label is taken by";

/// What an object's properties say.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub size: u32,
    pub zone: u32,
    pub shape: u32,
    pub label: u32,
    pub anchor: Option<Arc<str>>,
    pub uses: Vec<Arc<str>>,
}

impl Settings {
    pub fn read(properties: &Value) -> Self {
        let number = |key| match properties.get(key) {
            Some(Value::Number(number)) => number.as_str().parse().expect("designs hold small numbers"),
            _ => 0,
        };
        Self {
            size: number("size"),
            zone: number("zone"),
            shape: number("shape"),
            label: number("label"),
            anchor: properties.get("anchor").as_ref().map(text),
            uses: texts(properties, "uses"),
        }
    }

    /// The ids that it links to. An empty handle stands for no object.
    pub fn links(&self) -> impl Iterator<Item = &Arc<str>> {
        self.anchor.iter().chain(&self.uses).filter(|id| !id.is_empty())
    }

    /// What a conduit hands on.
    pub fn first_use(&self) -> Arc<str> {
        self.uses.first().cloned().unwrap_or_default()
    }
}

pub(crate) fn text(value: &Value) -> Arc<str> {
    match value {
        Value::String(text) => text.clone(),
        Value::Unknown => "(unknown)".into(),
        other => panic!("a provider was given {other:?} where the template has a string"),
    }
}

pub(crate) fn texts(properties: &Value, key: &str) -> Vec<Arc<str>> {
    match properties.get(key) {
        Some(Value::List(items)) => items.iter().map(text).collect(),
        _ => Vec::new(),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Creating,
    Ready,
    Deleting,
}

#[derive(Clone, Debug)]
pub struct Object {
    pub id: Arc<str>,
    pub kind: Kind,
    pub settings: Settings,
    pub phase: Phase,
    pub suspended: bool,
    /// Sinter must never delete it, and need not record it.
    pub outlives: bool,
    /// Of the create that last wrote it.
    pub(crate) unique_name: Arc<str>,
    /// What a link to it gives.
    pub(crate) handle: Arc<str>,
}

impl Object {
    /// `private` holds the release that wrote it.
    pub fn state(&self, release: u8) -> State {
        let attributes = Value::map([("handle", Value::String(self.handle.clone()))]);
        State {
            id: self.id.clone(),
            reference: None,
            secret_id: false,
            attributes,
            private: Opaque([release].into()),
        }
    }

    /// The object as a read gives it: `properties`, with the one that can be changed by hand.
    pub(crate) fn existing(&self, properties: &Value, release: u8) -> Existing {
        let Value::Map(entries) = properties else { panic!("properties are a map, not {properties:?}") };
        let mut entries = (**entries).clone();
        entries.insert("size".into(), Value::Number(i64::from(self.settings.size).into()));
        Existing { properties: Value::Map(entries.into()), state: self.state(release), unfinished: None }
    }

    fn holds(&self, id: &str) -> bool {
        !self.kind.is_conduit() && !self.outlives && self.settings.links().any(|link| **link == *id)
    }
}

pub struct Cloud {
    pub(crate) objects: BTreeMap<Arc<str>, Object>,
    /// By the operation's key.
    pub(crate) jobs: BTreeMap<Arc<str>, Job>,
    made: u32,
}

impl Default for Cloud {
    fn default() -> Self {
        let external = Object {
            id: EXTERNAL.into(),
            kind: Kind::Plain,
            settings: Settings::default(),
            phase: Phase::Ready,
            suspended: false,
            outlives: true,
            unique_name: Arc::default(),
            handle: EXTERNAL.into(),
        };
        Self { objects: [(external.id.clone(), external)].into(), jobs: BTreeMap::new(), made: 0 }
    }
}

impl Cloud {
    /// The objects that sinter answers for.
    pub fn managed(&self) -> impl Iterator<Item = &Object> {
        self.objects.values().filter(|object| !object.outlives)
    }

    /// How many objects have ever been made.
    pub fn made(&self) -> u32 {
        self.made
    }

    /// A cloud with only the objects that sinter has not made.
    pub(crate) fn made_by_hand(&self) -> Self {
        let by_hand = self.objects.iter().filter(|(_, object)| object.unique_name.is_empty());
        Self {
            objects: by_hand.map(|(id, object)| (id.clone(), object.clone())).collect(),
            ..Self::default()
        }
    }

    pub fn object(&self, id: &str) -> Option<&Object> {
        self.objects.get(id)
    }

    pub(crate) fn made_as(&self, unique_name: &str) -> Option<&Object> {
        self.objects.values().find(|object| *object.unique_name == *unique_name)
    }

    pub(crate) fn users<'a>(&'a self, id: &'a str) -> impl Iterator<Item = &'a Object> {
        self.objects.values().filter(move |object| object.holds(id))
    }

    pub(crate) fn make(
        &mut self,
        kind: Kind,
        unique_name: &Arc<str>,
        settings: Settings,
    ) -> Result<&mut Object, String> {
        self.admit(kind, "", &settings)?;
        self.made += 1;
        let id: Arc<str> = match kind {
            Kind::Upsert => format!("u{}", settings.label).into(),
            _ => format!("o{}", self.made).into(),
        };
        let handle = if kind.is_conduit() { settings.first_use() } else { id.clone() };
        let phase = if self.objects.contains_key(&id) { Phase::Ready } else { Phase::Creating };
        let unique_name = unique_name.clone();
        let object = Object {
            id: id.clone(),
            kind,
            settings,
            phase,
            suspended: false,
            outlives: false,
            unique_name,
            handle,
        };
        Ok(self.objects.entry(id).insert_entry(object).into_mut())
    }

    pub(crate) fn change(&mut self, id: &str, settings: Settings) -> Result<(), String> {
        let kind = self.object(id).ok_or_else(|| format!("{id} is gone"))?.kind;
        self.admit(kind, id, &settings)?;
        if let Some(object) = self.objects.get_mut(id) {
            if kind == Kind::Value {
                object.handle = settings.first_use();
            }
            object.settings = settings;
        }
        Ok(())
    }

    pub(crate) fn begin_delete(&mut self, id: &str) -> Result<(), String> {
        if let Some(user) = self.users(id).next() {
            return Err(format!("{id} {IN_USE} {}", user.id));
        }
        if let Some(object) = self.objects.get_mut(id) {
            object.phase = Phase::Deleting;
        }
        Ok(())
    }

    fn admit(&self, kind: Kind, id: &str, settings: &Settings) -> Result<(), String> {
        let is_rival = |other: &&Object| {
            other.kind == kind && other.settings.label == settings.label && *other.id != *id
        };
        if kind.has_identity()
            && let Some(rival) = self.objects.values().find(is_rival)
        {
            return Err(format!("{LABEL_TAKEN} {}", rival.id));
        }
        match self.unusable_link(settings).filter(|_| !kind.is_conduit()) {
            Some(link) => Err(format!("{link} is not there to be used")),
            None => Ok(()),
        }
    }

    pub(crate) fn unusable_link<'a>(&self, settings: &'a Settings) -> Option<&'a Arc<str>> {
        settings.links().find(|link| self.object(link).is_none_or(|object| object.phase != Phase::Ready))
    }
}
