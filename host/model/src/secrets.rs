//! Finds known secrets again in text and data that have lost their marks.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

use aho_corasick::AhoCorasick;
use serde::{Deserialize, Serialize};

use crate::{MASK, Value, limits};

/// A secret shorter than this would be found inside nearly any text, so it counts only where it
/// stands as a word of its own.
const SHORTEST_INFIX: usize = 4;

/// Up to this many secrets, to search for each is faster than to build a searcher.
const FEW: usize = 16;

/// A longer secret, such as a whole file, is searched for by itself: a searcher is many times its size.
const LONGEST_SHARED: usize = 4096;

/// The secrets that were joined into a longer one. A password that went into a URL may come back on its
/// own, and must be known for a secret then. They play no part in comparisons.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ingredients(Option<Arc<Vec<Arc<str>>>>);

impl Ingredients {
    pub fn new(texts: Vec<Arc<str>>) -> Self {
        Self((!texts.is_empty()).then(|| Arc::new(texts)))
    }

    /// Marks a value that is, or is part of, a secret with these ingredients.
    pub fn seal(&self, value: Value) -> Value {
        match value {
            Value::Secret(..) | Value::Unknown => value,
            plain => Value::Secret(Arc::new(plain), self.clone()),
        }
    }

    pub fn texts(&self) -> impl Iterator<Item = &Arc<str>> {
        self.0.iter().flat_map(|texts| texts.iter())
    }
}

impl PartialEq for Ingredients {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Ingredients {}

/// The strings and numbers inside the secret parts of some values, and their ingredients.
#[derive(Clone, Default)]
pub struct Secrets {
    texts: BTreeSet<Arc<str>>,
    searcher: OnceLock<Searcher>,
}

#[derive(Clone)]
struct Searcher {
    shared: Option<AhoCorasick>,
    singles: Vec<Arc<str>>,
}

impl Searcher {
    fn new(texts: &BTreeSet<Arc<str>>) -> Self {
        let (short, mut singles): (Vec<_>, _) =
            texts.iter().cloned().partition(|it| it.len() <= LONGEST_SHARED);
        let build = || AhoCorasick::new(short.iter().map(|it| it.as_bytes())).ok();
        let shared = (short.len() > FEW).then(build).flatten();
        if shared.is_none() {
            singles.extend(short);
        }
        Self { shared, singles }
    }

    fn spans<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (usize, usize)> + 'a {
        let shared = self.shared.iter().flat_map(move |shared| shared.find_overlapping_iter(text));
        // A search first goes through the whole secret, however short the text is.
        let singles = self.singles.iter().filter(move |secret| secret.len() <= text.len());
        let singles = singles.flat_map(move |secret| text.match_indices(&**secret));
        shared.map(|it| (it.start(), it.end())).chain(singles.map(|(start, it)| (start, start + it.len())))
    }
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
            Value::Secret(inner, ingredients) => {
                self.add_ingredients(ingredients);
                self.collect(inner, true);
            }
            Value::List(items) => items.iter().for_each(|item| self.collect(item, secret)),
            Value::Map(entries) => entries.values().for_each(|entry| self.collect(entry, secret)),
            Value::Number(number) if secret => _ = self.texts.insert(number.as_str().into()),
            Value::String(text) if secret => self.add(text),
            _ => {}
        }
    }

    pub fn add_ingredients(&mut self, ingredients: &Ingredients) {
        ingredients.texts().for_each(|text| self.add(text));
    }

    fn add(&mut self, text: &Arc<str>) {
        if !text.trim().is_empty() {
            // Messages and bodies often carry a string as JSON spells it, or without its line break.
            let quoted = serde_json::Value::from(&**text).to_string();
            self.texts.extend([text.clone(), text.trim().into(), quoted[1..quoted.len() - 1].into()]);
            self.searcher.take();
        }
    }

    /// For another process, which takes them in through [`Secrets::add_ingredients`].
    pub fn texts(&self) -> impl Iterator<Item = &Arc<str>> {
        self.texts.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    /// Whether any secret occurs in `text`.
    pub fn contains(&self, text: &str) -> bool {
        self.occurrences(text).next().is_some()
    }

    /// Each secret in `text`, as often as it occurs.
    pub fn found_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        self.occurrences(text).map(move |(start, end)| &text[start..end])
    }

    /// Marks each string or number that contains a secret, and each map with one in a key.
    pub fn mark(&self, value: Value) -> Value {
        if self.is_empty() {
            return value;
        }
        match &value {
            Value::Secret(..) => self.seal(value),
            Value::String(text) if self.contains(text) => self.seal(value),
            Value::Number(number) if self.texts.contains(number.as_str()) => value.into_secret(),
            Value::Map(entries) if entries.keys().any(|key| self.contains(key)) => self.seal(value),
            Value::Map(entries) => {
                Value::map(entries.iter().map(|(key, entry)| (key.clone(), self.mark(entry.clone()))))
            }
            Value::List(items) => Value::list(items.iter().map(|item| self.mark(item.clone()))),
            _ => value,
        }
    }

    /// Marks the whole value as secret, with those of these secrets that it holds as its ingredients.
    pub fn seal(&self, value: Value) -> Value {
        if matches!(value, Value::Unknown | Value::Secret(_, Ingredients(Some(_)))) {
            return value;
        }
        let (mut found, mut room) = (BTreeSet::new(), limits::INGREDIENT_BYTES);
        self.find_ingredients(&value, &mut found);
        let fits = |(length, _): &(usize, &str)| room.checked_sub(*length).map(|left| room = left).is_some();
        let texts: Vec<_> = found.into_iter().take_while(fits).map(|(_, text)| Arc::from(text)).collect();
        Ingredients::new(texts).seal(value.exposed().clone())
    }

    /// Keeps the shortest, with their lengths.
    fn find_ingredients<'a>(&self, value: &'a Value, found: &mut BTreeSet<(usize, &'a str)>) {
        match value.exposed() {
            Value::String(text) => {
                for (start, end) in self.occurrences(text).filter(|(start, end)| end - start < text.len()) {
                    if found.insert((end - start, &text[start..end])) && found.len() > limits::INGREDIENTS {
                        found.pop_last();
                    }
                }
            }
            Value::List(items) => items.iter().for_each(|item| self.find_ingredients(item, found)),
            Value::Map(entries) => entries.values().for_each(|entry| self.find_ingredients(entry, found)),
            _ => {}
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
        let found = self.searcher.get_or_init(|| Searcher::new(&self.texts)).spans(text);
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
