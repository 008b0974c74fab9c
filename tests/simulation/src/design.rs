//! A desired state, as the simulator knows it. The engine gets only its text.

use std::fmt;

/// As a link, the parameter that a child stack gets from its parent.
pub const INPUT: &str = "input";
/// The resource of this name has `deletion_policy: retain`, so the cloud can tell it from a leak.
pub const RETAINED: &str = "retained";
/// The resource of this name has an `external_id`, which is this too.
pub const EXTERNAL: &str = "external";
/// The parts whose names start with this and a `/` are the members of one `for_each`.
pub const LOOP: &str = "l";
/// The value of the root's hidden parameter.
pub const SECRET: &str = "correct-horse";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The host decides from the schemas.
    Plain,
    /// Has its own `plan`, which answers a change of `shape` with delete-first.
    Planned,
    /// Its create cannot be repeated.
    Fragile,
    /// Its `label` is unique in the cloud, and fixed.
    Named,
    /// Its `label` is unique in the cloud, and changes in place.
    Renamable,
    /// Its id comes from its `label`, and a create overwrites what has that id.
    Upsert,
    /// Hands on its first link, so that others hold an object through it.
    Value,
    Stack,
    /// A stack that converges one more member in each batch.
    Rolling,
    /// A third party's stack, under a grant. Its delete leaves the child to the host.
    Composite,
}

impl Kind {
    pub const ALL: [Self; 10] = {
        use Kind::*;
        [Plain, Planned, Fragile, Named, Renamable, Upsert, Value, Stack, Rolling, Composite]
    };

    pub fn name(self) -> &'static str {
        [
            "Plain",
            "Planned",
            "Fragile",
            "Named",
            "Renamable",
            "Upsert",
            "Value",
            "Stack",
            "Rolling",
            "Composite",
        ][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    pub fn provider(self) -> &'static str {
        match self {
            Self::Stack | Self::Rolling => "nest",
            Self::Composite => "kit",
            _ => "cloud",
        }
    }

    pub fn nests(self) -> bool {
        matches!(self, Self::Stack | Self::Rolling | Self::Composite)
    }

    /// It only hands ids on: it holds nothing, and nothing holds it.
    pub fn is_conduit(self) -> bool {
        self.nests() || self == Self::Value
    }

    pub fn has_identity(self) -> bool {
        matches!(self, Self::Named | Self::Renamable)
    }
}

/// One resource. Its links name parts that come before it.
#[derive(Clone, Debug)]
pub struct Part {
    pub name: String,
    pub kind: Kind,
    /// Changes in place.
    pub size: u32,
    /// The schema says that a change replaces.
    pub zone: u32,
    /// A change replaces, which only `plan` or the update's answer tells.
    pub shape: u32,
    pub label: u32,
    /// A link whose change replaces.
    pub anchor: Option<String>,
    /// Links that change in place.
    pub uses: Vec<String>,
    /// `depends_on`.
    pub after: Vec<String>,
    /// Its condition, or its loop's keys, can be told only once this part has converged. So can the absence of
    /// all that its stack does not have.
    pub gate: Option<String>,
    /// It gets the first of `uses` through a look-up.
    pub looks_up: bool,
    pub delete_first: bool,
    pub protect: bool,
    pub ignores_size: bool,
    pub times_out: bool,
    /// It is given text that holds the secret, and hands that on to its members.
    pub has_token: bool,
    /// In a composite's child, it names a provider that the composite was not granted.
    pub trespasses: bool,
    pub members: Vec<Part>,
}

impl Part {
    pub fn new(name: impl Into<String>, kind: Kind) -> Self {
        Self {
            name: name.into(),
            kind,
            size: 0,
            zone: 0,
            shape: 0,
            label: 0,
            anchor: None,
            uses: Vec::new(),
            after: Vec::new(),
            gate: None,
            looks_up: false,
            delete_first: false,
            protect: false,
            ignores_size: false,
            times_out: false,
            has_token: false,
            trespasses: false,
            members: Vec::new(),
        }
    }

    pub fn plain(name: impl Into<String>) -> Self {
        Self::new(name, Kind::Plain)
    }

    pub fn stack(name: impl Into<String>, members: impl IntoIterator<Item = Part>) -> Self {
        Self { members: members.into_iter().collect(), ..Self::new(name, Kind::Stack) }
    }

    #[must_use]
    pub fn using(mut self, name: impl Into<String>) -> Self {
        self.uses.push(name.into());
        self
    }

    /// The parts of its own stack that it depends on.
    pub fn dependencies(&self) -> impl Iterator<Item = &String> {
        self.anchor
            .iter()
            .chain(&self.uses)
            .chain(&self.after)
            .chain(&self.gate)
            .filter(|name| *name != INPUT)
    }

    /// Its key, if it is a member of the loop.
    pub fn key(&self) -> Option<&str> {
        Some(self.name.split_once('/')?.1)
    }

    /// The name of its entry of `data`.
    pub fn look_up(&self) -> Option<String> {
        self.looks_up.then(|| format!("for_{}", self.name.replace('/', "_")))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Design {
    pub parts: Vec<Part>,
    pub moved: Option<(String, String)>,
    /// Paths and ids.
    pub imports: Vec<(String, String)>,
}

impl Design {
    pub fn of(parts: impl IntoIterator<Item = Part>) -> Self {
        Self { parts: parts.into_iter().collect(), ..Self::default() }
    }

    /// Every part at every depth.
    pub fn paths(&self) -> Vec<(String, &Part)> {
        let mut found: Vec<_> = self.parts.iter().map(|part| (part.name.clone(), part)).collect();
        let mut next = 0;
        while let Some((path, part)) = found.get(next).cloned() {
            found.extend(part.members.iter().map(|member| (format!("{path}/{}", member.name), member)));
            next += 1;
        }
        found
    }

    pub fn find(&self, path: &str) -> Option<&Part> {
        let (parts, name) = self.locate(path);
        parts.iter().find(|part| part.name == name)
    }

    /// The parts of the innermost stack that the path leads into, and the rest of the path.
    pub fn locate<'a>(&self, mut path: &'a str) -> (&[Part], &'a str) {
        let mut parts = &self.parts[..];
        while let Some((name, rest)) = path.split_once('/')
            && let Some(parent) = parts.iter().find(|part| part.name == name)
        {
            (parts, path) = (&parent.members, rest);
        }
        (parts, path)
    }

    pub fn has_look_up(&self, path: &str) -> bool {
        let (parts, name) = self.locate(path);
        parts.iter().filter_map(Part::look_up).any(|own| name.strip_prefix("data.") == Some(&own))
    }
}

impl fmt::Display for Design {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parts.iter().try_for_each(|part| write!(formatter, "{part} "))?;
        self.imports.iter().try_for_each(|(path, id)| write!(formatter, "import {id} as {path} "))?;
        self.moved.iter().try_for_each(|(from, to)| write!(formatter, "moved {from} to {to}"))
    }
}

impl fmt::Display for Part {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = if self.kind.has_identity() { self.label } else { 0 };
        let numbers = [("size", self.size), ("zone", self.zone), ("shape", self.shape), ("label", label)];
        let links = [
            ("anchor", self.anchor.as_slice()),
            ("uses", &self.uses),
            ("after", &self.after),
            ("gate", self.gate.as_slice()),
        ];
        let flags = [
            ("delete_first", self.delete_first),
            ("looks_up", self.looks_up),
            ("protect", self.protect),
            ("ignores_size", self.ignores_size),
            ("times_out", self.times_out),
            ("has_token", self.has_token),
            ("trespasses", self.trespasses),
        ];
        let words = (numbers
            .iter()
            .filter(|(_, number)| *number > 0)
            .map(|(key, number)| format!("{key}={number}")))
        .chain(
            links.iter().filter(|(_, to)| !to.is_empty()).map(|(key, to)| format!("{key}={}", to.join(","))),
        )
        .chain(flags.iter().filter(|(_, set)| *set).map(|(flag, _)| (*flag).into()))
        .chain(self.members.iter().map(Self::to_string));
        write!(formatter, "{}:{}({})", self.name, self.kind.name(), words.collect::<Vec<_>>().join(" "))
    }
}
