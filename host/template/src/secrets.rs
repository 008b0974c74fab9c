//! Finds known secrets again in text and data that have lost their marks.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

use aho_corasick::AhoCorasick;

use crate::{MASK, Value};

/// A secret shorter than this would be found inside nearly any text, so it counts only where it
/// stands as a word of its own.
const SHORTEST_INFIX: usize = 4;

/// Up to this many secrets, to search for each is faster than to build a searcher.
const FEW: usize = 16;

/// The strings and numbers inside the secret parts of some values.
#[derive(Clone, Default)]
pub struct Secrets {
    texts: BTreeSet<Arc<str>>,
    searcher: OnceLock<Option<AhoCorasick>>,
}

impl Value {
    pub fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        secrets.extend(self);
        secrets
    }
}

impl Secrets {
    pub fn extend(&mut self, value: &Value) {
        self.searcher.take();
        self.collect(value, false);
    }

    fn collect(&mut self, value: &Value, secret: bool) {
        match value {
            Value::Secret(inner) => self.collect(inner, true),
            Value::List(items) => items.iter().for_each(|item| self.collect(item, secret)),
            Value::Map(entries) => entries.values().for_each(|entry| self.collect(entry, secret)),
            Value::Number(number) if secret => _ = self.texts.insert(number.as_str().into()),
            Value::String(text) if secret && !text.trim().is_empty() => {
                // Messages and bodies often carry a string as JSON spells it, or without its line break.
                let quoted = serde_json::Value::from(&**text).to_string();
                self.texts.extend([text.clone(), text.trim().into(), quoted[1..quoted.len() - 1].into()]);
            }
            _ => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    /// Whether any secret occurs in `text`.
    pub fn contains(&self, text: &str) -> bool {
        self.occurrences(text).next().is_some()
    }

    /// Marks each string or number that contains a secret, and each map with one in a key.
    pub fn mark(&self, value: Value) -> Value {
        if self.is_empty() {
            return value;
        }
        match &value {
            Value::String(text) if self.contains(text) => value.into_secret(),
            Value::Number(number) if self.texts.contains(number.as_str()) => value.into_secret(),
            Value::Map(entries) if entries.keys().any(|key| self.contains(key)) => value.into_secret(),
            Value::Map(entries) => {
                Value::map(entries.iter().map(|(key, entry)| (key.clone(), self.mark(entry.clone()))))
            }
            Value::List(items) => Value::list(items.iter().map(|item| self.mark(item.clone()))),
            _ => value,
        }
    }

    /// Replaces each secret by [`MASK`]. Secrets that overlap become one mask.
    pub fn redact(&self, text: &str) -> String {
        let mut spans: Vec<_> = self.occurrences(text).collect();
        spans.sort_unstable();
        let (mut redacted, mut copied) = (String::new(), 0);
        for (start, end) in spans {
            if start >= copied {
                redacted.extend([&text[copied..start], MASK]);
            }
            copied = copied.max(end);
        }
        redacted + &text[copied..]
    }

    fn occurrences<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (usize, usize)> + 'a {
        let build = || {
            (self.texts.len() > FEW)
                .then(|| AhoCorasick::new(self.texts.iter().map(|it| it.as_bytes())).ok())?
        };
        let found: Box<dyn Iterator<Item = (usize, usize)>> = match self.searcher.get_or_init(build) {
            Some(searcher) => Box::new(searcher.find_overlapping_iter(text).map(|it| (it.start(), it.end()))),
            None => {
                let found = self.texts.iter().flat_map(move |secret| text.match_indices(&**secret));
                Box::new(found.map(|(start, secret)| (start, start + secret.len())))
            }
        };
        found.filter(move |&(start, end)| {
            end - start >= SHORTEST_INFIX
                || !(text[..start].ends_with(char::is_alphanumeric)
                    || text[end..].starts_with(char::is_alphanumeric))
        })
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(MASK)
    }
}
