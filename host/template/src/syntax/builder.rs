//! Builds the tree from a parser's events: anchors, merge keys, duplicate keys and the limits.

use std::sync::Arc;

use ahash::{HashMap, HashMapExt, HashSet};
use sinter_model::{Diagnostic, Diagnostics, RecentTexts, limits, weight::Excess};

use super::document::{Document, Position};
use super::{Entry, Node, Shape, Style};

/// Up to this many keys, comparing each pair is faster than hashing.
const FEW_KEYS: usize = 12;

/// What a node comes to with its aliases expanded.
#[derive(Clone, Copy, Default)]
struct Extent {
    weight: usize,
    height: usize,
}

struct Open {
    at: Position,
    is_map: bool,
    anchor: Option<usize>,
    /// Where its children start in `Builder::done`.
    start: usize,
    extent: Extent,
}

pub(super) struct Builder<'a> {
    document: &'a Document,
    faults: &'a mut Diagnostics,
    duplicates: Vec<Diagnostic>,
    open: Vec<Open>,
    done: Vec<Node>,
    anchors: HashMap<usize, (Node, Extent)>,
    alias_weight: usize,
    recent: RecentTexts,
}

impl<'a> Builder<'a> {
    pub fn new(document: &'a Document, faults: &'a mut Diagnostics) -> Self {
        let (duplicates, open, done, anchors) = Default::default();
        Self {
            document,
            faults,
            duplicates,
            open,
            done,
            anchors,
            alias_weight: 0,
            recent: RecentTexts::remembering(),
        }
    }

    pub fn scalar(
        &mut self,
        at: Position,
        text: &str,
        style: Style,
        anchor: Option<usize>,
    ) -> Result<(), Diagnostic> {
        let node = Node { at, shape: Shape::Scalar(self.recent.share(text), style) };
        self.add(node, Extent { weight: limits::ITEM_WEIGHT + text.len(), height: 0 }, anchor)
    }

    pub fn alias(&mut self, at: Position, anchor: usize) -> Result<(), Diagnostic> {
        let Some((node, extent)) = self.anchors.get(&anchor).cloned() else {
            return Err(self.document.error(at, "this alias is inside its own anchor"));
        };
        self.check_depth(at, extent.height)?;
        self.alias_weight += extent.weight;
        let limit = limits::alias_weight(self.document.text().len());
        if self.alias_weight > limit {
            let message = format!("aliases expand this file past the limit of {} MiB", limit / limits::MIB);
            return Err(self.document.error(at, message));
        }
        self.add(Node { at, ..node }, extent, None)
    }

    pub fn start(&mut self, at: Position, is_map: bool, anchor: Option<usize>) -> Result<(), Diagnostic> {
        self.check_depth(at, 1)?;
        let extent = Extent { weight: limits::ITEM_WEIGHT, height: 1 };
        self.open.push(Open { at, is_map, anchor, start: self.done.len(), extent });
        Ok(())
    }

    pub fn end(&mut self) -> Result<(), Diagnostic> {
        let Some(Open { at, is_map, anchor, start, extent }) = self.open.pop() else { return Ok(()) };
        let shape = if is_map {
            Shape::Map(self.entries(start))
        } else {
            Shape::List(self.done.drain(start..).collect())
        };
        self.add(Node { at, shape }, extent, anchor)
    }

    pub fn restart(&mut self) {
        (self.duplicates, self.open, self.done, self.anchors, self.alias_weight) = Default::default();
    }

    /// The root, which is null in an empty document, and the duplicate keys.
    pub fn finish(mut self) -> (Node, Vec<Diagnostic>) {
        let null = Node { at: Position::START, shape: Shape::Scalar("".into(), Style::Plain) };
        (self.done.pop().unwrap_or(null), self.duplicates)
    }

    pub fn error(&self, at: Position, message: &str) -> Diagnostic {
        self.document.error(at, message)
    }

    fn check_depth(&self, at: Position, height: usize) -> Result<(), Diagnostic> {
        if self.open.len() + height <= limits::DATA_DEPTH {
            return Ok(());
        }
        let message = format!("lists and maps nest deeper than the limit of {} levels", limits::DATA_DEPTH);
        Err(self.document.error(at, message))
    }

    fn add(&mut self, node: Node, extent: Extent, anchor: Option<usize>) -> Result<(), Diagnostic> {
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, (node.clone(), extent));
        }
        if let Some(parent) = self.open.last_mut() {
            parent.extent.weight += extent.weight;
            parent.extent.height = parent.extent.height.max(extent.height + 1);
            // No value can hold such a list, and to read on would take much memory.
            if !parent.is_map && parent.extent.weight > limits::VALUE_WEIGHT {
                return Err(self.document.place(parent.at, Excess::Size.into()));
            }
        }
        self.done.push(node);
        Ok(())
    }

    fn entries(&mut self, start: usize) -> Arc<[Entry]> {
        let mut entries = Vec::with_capacity((self.done.len() - start) / 2);
        let mut merges = Vec::new();
        let mut nodes = self.done.drain(start..);
        while let (Some(Node { at, shape }), Some(mut value)) = (nodes.next(), nodes.next()) {
            if matches!(&value.shape, Shape::Scalar(text, Style::Plain) if text.is_empty()) {
                // The parser puts a value that is left out at the next token, perhaps lines away.
                value.at = at;
            }
            match shape {
                Shape::Scalar(key, Style::Plain) if &*key == "<<" => merges.push(value),
                Shape::Scalar(key, style) => entries.push(Entry { at, key, style, value }),
                _ => self.faults.push_with(|| {
                    let fault = self.document.error(at, "a key must be text, not a list or map");
                    fault.with_hint("put quotes around a value that starts with `{` or `[`")
                }),
            }
        }
        drop(nodes);
        self.drop_duplicates(&mut entries);
        if merges.is_empty() { entries.into() } else { self.merge(&merges, entries) }
    }

    fn drop_duplicates(&mut self, entries: &mut Vec<Entry>) {
        let repeats = |(index, entry): (usize, &Entry)| entries[..index].iter().any(|it| it.key == entry.key);
        if entries.len() <= FEW_KEYS && !entries.iter().enumerate().any(repeats) {
            return;
        }
        let mut seen = HashMap::with_capacity(entries.len());
        for entry in std::mem::take(entries) {
            let index = *seen.entry(entry.key.clone()).or_insert(entries.len());
            let Some(first) = entries.get_mut(index) else {
                entries.push(entry);
                continue;
            };
            if self.duplicates.len() <= limits::DIAGNOSTICS {
                let fault = self.document.error(entry.at, format!("duplicate key `{}`", entry.key));
                self.duplicates.push(fault.with_hint(format!("it is first given on line {}", first.at.line)));
            }
            first.value = entry.value;
        }
    }

    /// A map's own keys win over merged ones, and an earlier merged map over a later one.
    fn merge(&mut self, merges: &[Node], own: Vec<Entry>) -> Arc<[Entry]> {
        let mut taken: HashSet<Arc<str>> = own.iter().map(|entry| entry.key.clone()).collect();
        let mut entries = Vec::new();
        let sources = merges.iter().rev().flat_map(|merge| match &merge.shape {
            Shape::List(items) => items,
            _ => std::slice::from_ref(merge),
        });
        for source in sources {
            if !matches!(source.shape, Shape::Map(_)) {
                self.faults
                    .push_with(|| self.document.error(source.at, "`<<` takes a map or a list of maps"));
            }
            entries.extend(source.entries().iter().filter(|entry| taken.insert(entry.key.clone())).cloned());
        }
        entries.into_iter().chain(own).collect()
    }
}
