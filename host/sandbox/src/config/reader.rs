//! Walks a TOML document, gathering every error with its place.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sinter_model::{Diagnostic, Diagnostics, look_alike};
use toml::Spanned;
use toml::de::DeValue;

use crate::text::suggestion;

pub type Item<'a> = Spanned<DeValue<'a>>;

#[derive(Clone)]
pub struct File {
    pub name: Arc<str>,
    pub text: Arc<str>,
}

pub struct Entry<'a> {
    pub key: &'a str,
    /// Of the key.
    pub offset: usize,
    pub item: &'a Item<'a>,
}

/// A table with a fixed set of keys.
pub struct Record<'a> {
    entries: Vec<Entry<'a>>,
    offset: usize,
}

impl<'a> Record<'a> {
    pub fn get(&self, key: &str) -> Option<&'a Item<'a>> {
        self.entries.iter().find(|entry| entry.key == key).map(|entry| entry.item)
    }
}

/// A method that gives `None`, or nothing, for a wrong item has recorded why.
pub struct Reader<'a> {
    pub file: &'a File,
    pub folder: &'a Path,
    line_breaks: Vec<usize>,
    errors: Vec<(usize, String)>,
    paths: Vec<PathBuf>,
}

impl<'a> Reader<'a> {
    pub fn new(file: &'a File, folder: &'a Path) -> Self {
        let line_breaks = file.text.match_indices('\n').map(|(offset, _)| offset).collect();
        Self { file, folder, line_breaks, errors: Vec::new(), paths: Vec::new() }
    }

    pub fn error_at(&mut self, offset: usize, message: impl Into<String>) {
        self.errors.push((offset, message.into()));
    }

    pub fn error(&mut self, item: &Item, message: impl Into<String>) {
        self.error_at(item.span().start, message);
    }

    /// One error for each line, since the parser's later complaints about a line follow from its first.
    pub fn syntax_errors(mut self, errors: &[toml::de::Error]) -> Diagnostics {
        for error in errors.iter().take(100) {
            let offset = error.span().map_or(0, |span| span.start);
            if !self.errors.iter().any(|(earlier, _)| self.line(*earlier) == self.line(offset)) {
                let line = self.file.text.split('\n').nth(self.line(offset) - 1).unwrap_or_default();
                self.error_at(offset, format!("{}{}", error.message(), look_alike::toml_hint(line)));
            }
        }
        self.diagnostics()
    }

    pub fn finish(self) -> Result<(), Diagnostics> {
        if self.errors.is_empty() { Ok(()) } else { Err(self.diagnostics()) }
    }

    fn diagnostics(mut self) -> Diagnostics {
        self.errors.sort();
        let located = |(offset, message): &(usize, String)| diagnostic(self.file, *offset, message);
        self.errors.iter().take(100).map(located).collect::<Vec<_>>().into()
    }

    pub fn line(&self, offset: usize) -> usize {
        1 + self.line_breaks.partition_point(|&at| at < offset)
    }

    fn mismatch<T>(&mut self, item: &Item, expected: &str) -> Option<T> {
        let found = item.get_ref().type_str();
        let article = if found.starts_with(['a', 'i']) { "an" } else { "a" };
        self.error(item, format!("expected {expected}, found {article} {found}"));
        None
    }

    fn table<'i>(&mut self, item: &'i Item<'i>) -> Option<Vec<Entry<'i>>> {
        let DeValue::Table(table) = item.get_ref() else { return self.mismatch(item, "a table") };
        let entries =
            table.iter().map(|(key, item)| Entry { key: key.get_ref(), offset: key.span().start, item });
        Some(entries.collect())
    }

    /// The entries of a table whose keys the operator chooses.
    pub fn entries<'i>(&mut self, item: &'i Item<'i>) -> Vec<Entry<'i>> {
        self.table(item).unwrap_or_default()
    }

    pub fn record<'i>(&mut self, item: &'i Item<'i>, keys: &[&str]) -> Option<Record<'i>> {
        let entries = self.table(item)?;
        for entry in entries.iter().filter(|entry| !keys.contains(&entry.key)) {
            let hint = suggestion(entry.key, keys.iter().copied());
            self.error_at(entry.offset, format!("unknown key `{}`{hint}", entry.key));
        }
        Some(Record { entries, offset: item.span().start })
    }

    pub fn required<'i>(&mut self, record: &Record<'i>, key: &str) -> Option<&'i Item<'i>> {
        let item = record.get(key);
        if item.is_none() {
            self.error_at(record.offset, format!("the key `{key}` is missing"));
        }
        item
    }

    /// Refuses `key` without `other`.
    pub fn needs(&mut self, record: &Record, key: &str, other: &str) {
        if let (Some(item), None) = (record.get(key), record.get(other)) {
            self.error(item, format!("`{key}` needs `{other}` beside it"));
        }
    }

    /// The string under a key that may be left out.
    pub fn optional(&mut self, record: &Record, key: &str) -> Option<String> {
        self.string(record.get(key)?).map(String::from)
    }

    pub fn strings<'i>(&mut self, item: Option<&'i Item<'i>>) -> Option<Vec<String>> {
        self.list(item, |reader, item| reader.string(item).map(String::from))
    }

    /// The items of an array that `read` accepts.
    pub fn list<'i, T>(
        &mut self,
        item: Option<&'i Item<'i>>,
        mut read: impl FnMut(&mut Self, &'i Item<'i>) -> Option<T>,
    ) -> Option<Vec<T>> {
        match item?.get_ref() {
            DeValue::Array(items) => Some(items.iter().filter_map(|item| read(self, item)).collect()),
            _ => self.mismatch(item?, "an array, as in `[…]`"),
        }
    }

    pub fn string<'i>(&mut self, item: &'i Item<'i>) -> Option<&'i str> {
        item.get_ref().as_str().or_else(|| self.mismatch(item, "a string"))
    }

    pub fn boolean(&mut self, item: &Item) -> Option<bool> {
        item.get_ref().as_bool().or_else(|| self.mismatch(item, "`true` or `false`"))
    }

    pub fn integer(&mut self, item: &Item) -> Option<i128> {
        let Some(integer) = item.get_ref().as_integer() else { return self.mismatch(item, "an integer") };
        let parsed = i128::from_str_radix(integer.as_str(), integer.radix());
        parsed.map_err(|_| self.error(item, "this integer is too large")).ok()
    }

    /// A string with a syntax of its own.
    pub fn parsed<T>(&mut self, item: &Item, parse: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        parse(self.string(item)?).map_err(|message| self.error(item, message)).ok()
    }

    /// A path that starts at the file's folder, or with `~/` at the user's home.
    pub fn path(&mut self, item: &Item) -> Option<PathBuf> {
        let folder = self.folder;
        let path = self.parsed(item, |text| match text.strip_prefix("~/") {
            _ if text.is_empty() => Err("expected a path, found an empty string".into()),
            Some(rest) => Ok(dirs::home_dir().ok_or("there is no home folder for `~`")?.join(rest)),
            None => Ok(folder.join(text)),
        })?;
        let path: PathBuf = path.components().collect();
        self.paths.push(path.clone());
        Some(path)
    }

    /// Every path that was read, resolved.
    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }
}

pub fn diagnostic(file: &File, offset: usize, message: &str) -> Diagnostic {
    let diagnostic = Diagnostic::at_offset(&file.name, &file.text, offset, message);
    // A password may be written into `config` or `headers` as it is.
    let line =
        diagnostic.excerpt.as_ref().map(|line| format!("{}{}", line.before, line.after).to_lowercase());
    let telling = ["password", "secret", "token", "auth", "key", "@", "parameters"];
    // Only a template can tell which of a stack's parameters are hidden, so any may be.
    let above = file.text.get(..offset).unwrap_or_default();
    let follows_parameters = above[above.rfind("\n[").unwrap_or(0)..].contains("parameters");
    match follows_parameters || line.is_some_and(|line| telling.iter().any(|word| line.contains(word))) {
        true => diagnostic.without_source(),
        false => diagnostic,
    }
}

/// An error at the end of what could be read of a file.
pub fn unreadable(name: &str, readable: &str, message: String) -> Diagnostics {
    vec![diagnostic(&File { name: name.into(), text: readable.into() }, readable.len(), &message)].into()
}

/// An item's data, without its layout.
pub fn canonical(item: &Item) -> String {
    match item.get_ref() {
        DeValue::Table(table) => {
            let mut entries: Vec<_> =
                table.iter().map(|(key, item)| format!("{:?}={}", key.get_ref(), canonical(item))).collect();
            entries.sort();
            format!("{{{}}}", entries.join(","))
        }
        DeValue::Array(items) => format!("[{}]", items.iter().map(canonical).collect::<Vec<_>>().join(",")),
        scalar => format!("{scalar:?}"),
    }
}
