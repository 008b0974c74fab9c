//! YAML and JSON as one tree with positions.

mod builder;
mod document;
mod json;
mod leniency;
mod lookahead;
mod scalar;
mod yaml;

use std::sync::Arc;

use sinter_model::{Diagnostic, Diagnostics, Map, Value, limits};

pub(crate) use document::{Document, Position};
pub(crate) use json::string_length;

/// For a `${…}` that YAML has cut in two.
pub(crate) const SPLIT_HINT: &str = "YAML ends unquoted text at `: ` and ` #`: put `'` around the whole text";

/// Cheap to clone: an alias shares its anchor's tree.
#[derive(Clone)]
pub(crate) struct Node {
    pub at: Position,
    pub shape: Shape,
}

#[derive(Clone)]
pub(crate) enum Shape {
    Scalar(Arc<str>, Style),
    List(Arc<[Node]>),
    Map(Arc<[Entry]>),
}

/// The version of YAML by which plain scalars are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Yaml {
    /// As PyYAML reads it, into Python's numbers.
    V1_1,
    V1_2,
}

/// How a scalar's text is to be read. What a plain one means depends on the version of YAML, which
/// is known only once the whole file is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Plain,
    Text,
    /// A number, boolean or null as JSON spells it.
    Json,
    /// Tagged `!!float`.
    Float,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub at: Position,
    pub key: Arc<str>,
    pub style: Style,
    pub value: Node,
}

/// Reads a document. Faults that leave its structure clear, such as a duplicate key, go to `faults`.
pub(crate) fn parse(document: &Document, faults: &mut Diagnostics) -> Result<Node, Diagnostic> {
    let (root, duplicates) = parse_with_duplicates(document, faults)?;
    faults.extend(duplicates);
    Ok(root)
}

/// As [`parse`], and gives the duplicate keys apart. The last value of such a key counts.
pub(crate) fn parse_with_duplicates(
    document: &Document,
    faults: &mut Diagnostics,
) -> Result<(Node, Vec<Diagnostic>), Diagnostic> {
    let text = document.text();
    let limit = if &*document.name == crate::INLINE { limits::INLINE_BYTES } else { limits::FILE_BYTES };
    if text.len() > limit {
        return Err(too_large(&document.name, limit));
    }
    let mut builder = builder::Builder::new(document, faults);
    if json::is_json(text) {
        json::read(text, &mut builder)?;
    } else {
        yaml::read(document, &mut builder)?;
    }
    Ok(builder.finish())
}

/// Reads a YAML 1.2 or JSON file as plain data. An error shows none of its values.
pub fn parse_data(name: &str, text: &str) -> Result<Value, Diagnostic> {
    let document = Document::of_values(name.into(), text.into());
    let mut faults = Diagnostics::default();
    let root = parse(&document, &mut faults)?;
    faults.into_iter().next().map_or_else(|| root.data(&document, Yaml::V1_2), Err)
}

pub(crate) fn too_large(file: &str, limit: usize) -> Diagnostic {
    let message = format!("the file is larger than the limit of {} MiB", limit / limits::MIB);
    Diagnostic::new(message).at(file, 0, 0)
}

impl Node {
    pub fn from_text(text: &Arc<str>) -> Self {
        Self { at: Position::START, shape: Shape::Scalar(text.clone(), Style::Text) }
    }

    /// A scalar's text as it is written.
    pub fn text(&self) -> Option<&Arc<str>> {
        match &self.shape {
            Shape::Scalar(text, _) if !self.is_null() => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.shape, Shape::Scalar(text, Style::Plain | Style::Json) if scalar::is_null(text))
    }

    /// Empty unless this is a map.
    pub fn entries(&self) -> &[Entry] {
        match &self.shape {
            Shape::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|entry| &*entry.key == key).map(|entry| &entry.value)
    }

    /// Visits this node and all below it, parents first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        match &self.shape {
            Shape::Scalar(..) => {}
            Shape::List(items) => items.iter().for_each(|item| item.walk(visit)),
            Shape::Map(entries) => entries.iter().for_each(|entry| entry.value.walk(visit)),
        }
    }

    /// The node as plain data, in which nothing is a function.
    pub fn data(&self, document: &Document, yaml: Yaml) -> Result<Value, Diagnostic> {
        match &self.shape {
            Shape::Scalar(text, style) => {
                scalar::resolve(text, *style, yaml).map_err(|reason| document.error(self.at, reason))
            }
            Shape::List(items) => {
                let items: Result<Vec<_>, _> = items.iter().map(|item| item.data(document, yaml)).collect();
                Ok(Value::List(Arc::new(items?)))
            }
            Shape::Map(entries) => {
                let entry = |entry: &Entry| Ok((entry.data_key(yaml), entry.value.data(document, yaml)?));
                Ok(Value::Map(Arc::new(entries.iter().map(entry).collect::<Result<Map, Diagnostic>>()?)))
            }
        }
    }
}

impl Entry {
    /// The key in data. In YAML 1.1 it is read as any other scalar and stored as JSON, so `on` becomes `true`.
    pub fn data_key(&self, yaml: Yaml) -> Arc<str> {
        match (yaml == Yaml::V1_1).then(|| scalar::resolve(&self.key, self.style, yaml)) {
            Some(Ok(key @ (Value::Null | Value::Bool(_) | Value::Number(_)))) => {
                key.revealed().to_string().into()
            }
            _ => self.key.clone(),
        }
    }
}
