//! Previews: what a change would take, before anything is touched.

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use crate::bindings::exports::sinter::provider::planning::Change;
use crate::bindings::exports::sinter::provider::planning::Proposal as Wire;
use crate::marks::{parse, to_text, unknown};
use crate::{
    ChildResult, ChildStack, Context, Existing, Json, Marks, Object, Resource, Result, Verb, pointer_to, wit,
};

/// Implement this where the schemas cannot say what a change takes. It costs one more call per resource.
pub trait Planning: Resource {
    /// Runs with read-only grants, and again once all properties are known. An error rejects the template.
    fn plan(context: &Context<Self>, plan: Plan<Self>) -> Result<Proposal>;
}

/// A change to plan. Properties that come from other resources may not be known yet.
pub struct Plan<R: Resource> {
    pub old: Option<Existing<R>>,
    /// What the preview of the proposed child stack came to, when the host asks a second time.
    pub child: Option<ChildResult>,
    text: String,
    marks: Marks,
    old_properties: Object,
    properties: Object,
}

impl<R: Resource> Plan<R> {
    pub(crate) fn new(
        old: Option<wit::Existing>,
        text: String,
        marks: Marks,
        child: Option<wit::ChildResult>,
    ) -> Result<Self> {
        let old_properties =
            parse(old.as_ref().map_or("{}", |old| &old.properties.data), "stored properties")?;
        let properties = parse::<Option<Object>>(&text, "properties")?.unwrap_or_default();
        let old = old.map(Existing::decode).transpose()?;
        Ok(Self { old, child: child.map(ChildResult), text, marks, old_properties, properties })
    }

    /// All properties, if all are known.
    pub fn known(&self) -> Result<Option<R>> {
        self.marks.is_known("").then(|| parse(&self.text, "properties")).transpose()
    }

    /// The properties with null for what is unknown, if the type can hold that. `Context::marks` tells which
    /// nulls those are.
    pub fn partial(&self) -> Result<Option<R>> {
        match parse(&self.text, "properties") {
            Err(_) if !self.marks.is_known("") => Ok(None),
            parsed => parsed.map(Some),
        }
    }

    /// One property, if it is given and known.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let value = self.raw(name).filter(|_| self.marks.is_known(&pointer_to("", name)))?;
        T::deserialize(value).ok()
    }

    /// One property, with null for what is unknown.
    pub fn raw(&self, name: &str) -> Option<&Json> {
        self.properties.get(name)
    }

    /// Whether the place at a JSON Pointer differs from the old properties, or may turn out to.
    pub fn changes(&self, pointer: &str) -> bool {
        !self.marks.is_known(pointer)
            || find(&self.properties, pointer) != find(&self.old_properties, pointer)
    }

    /// Pointers to the properties that [change](Self::changes).
    pub fn changed(&self) -> Vec<String> {
        let removed = self.old_properties.keys().filter(|name| !self.properties.contains_key(*name));
        let pointers = self.properties.keys().chain(removed).map(|name| pointer_to("", name));
        pointers.filter(|pointer| self.changes(pointer)).collect()
    }

    /// The usual decision: create what is missing, replace what is half made or half deleted or changes at one
    /// of the `immutable` pointers, update what else differs, and keep the rest.
    pub fn propose<P: AsRef<str>>(&self, immutable: impl IntoIterator<Item = P>) -> Proposal {
        let Some(old) = &self.old else { return Proposal::new(Change::Create) };
        let because: Vec<String> = immutable
            .into_iter()
            .filter(|pointer| self.changes(pointer.as_ref()))
            .map(|pointer| pointer.as_ref().to_owned())
            .collect();
        let change = match old.unfinished {
            _ if !because.is_empty() => Change::ReplaceCreateFirst,
            Some(Verb::Create | Verb::Delete) => Change::ReplaceCreateFirst,
            Some(Verb::Update) => Change::Update,
            _ if self.changed().is_empty() => return self.keep(),
            _ => Change::Update,
        };
        Proposal { because, ..Proposal::new(change) }
    }

    /// Leaves the object as it is, or creates it if there is none.
    pub fn keep(&self) -> Proposal {
        match &self.old {
            Some(old) => Proposal::new(Change::Keep).attributes(&old.state.attributes, &old.state.marks),
            None => Proposal::new(Change::Create),
        }
    }
}

/// A null counts as absent.
fn find<'a>(properties: &'a Object, pointer: &str) -> Option<&'a Json> {
    let pointer = pointer.strip_prefix('/')?;
    let (name, rest) = pointer.split_at(pointer.find('/').unwrap_or(pointer.len()));
    properties
        .get(&name.replace("~1", "/").replace("~0", "~"))?
        .pointer(rest)
        .filter(|value| !value.is_null())
}

/// What a change takes.
pub struct Proposal {
    pub change: Change,
    /// Pointers to the properties that force a replacement.
    pub because: Vec<String>,
    attributes: wit::Value,
    child: Option<ChildStack>,
}

impl Proposal {
    /// No attribute is known, until [`attributes`](Self::attributes) says so.
    pub fn new(change: Change) -> Self {
        Self { change, because: Vec::new(), attributes: unknown(), child: None }
    }

    /// The attributes, with null and a mark for each that is unknown.
    pub fn attributes(mut self, attributes: &impl Serialize, marks: &Marks) -> Self {
        self.attributes = marks.attach(to_text(attributes));
        self
    }

    /// A preview descends into `child`, then plans again with [`Plan::child`] set.
    pub fn child(mut self, child: ChildStack) -> Self {
        self.child = Some(child);
        self
    }

    /// Makes a replacement delete first, because the two objects cannot exist together.
    pub fn delete_first(mut self, needed: bool) -> Self {
        if needed && self.change == Change::ReplaceCreateFirst {
            self.change = Change::ReplaceDeleteFirst;
        }
        self
    }

    pub(crate) fn encode(self) -> Wire {
        let Self { change, because, attributes, child } = self;
        Wire { change, because, attributes, child: child.map(|child| child.0) }
    }
}
