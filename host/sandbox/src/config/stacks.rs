//! `[stacks.NAME]`: what a command about a stack need not repeat. Only a client reads it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use sinter_model::{Diagnostics, Value, nearest};
use toml::de::{DeTable, DeValue};

use super::reader::{self, File, Item, Reader};
use super::{DEFAULT_FILE, MAX_FILE, Settings, read_bounded};

const TABLE: &str = "stacks";

/// One `[stacks.NAME]`. Its paths start at the file's folder.
#[derive(Default)]
pub struct StackTable {
    pub template: Option<PathBuf>,
    pub environment: Vec<PathBuf>,
    parameters: Settings,
    /// If the stack has no table: the name of one that may have been meant.
    pub near: Option<String>,
}

impl StackTable {
    /// Reads nothing else of the file at `path`, or of `./sinter.toml`, which may be another host's business.
    pub fn load(path: Option<&Path>, stack: &str) -> Result<Self, Diagnostics> {
        let path = path.unwrap_or(Path::new(DEFAULT_FILE));
        let name = path.to_string_lossy();
        let bytes = match read_bounded(path, MAX_FILE) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            read => {
                read.map_err(|error| reader::unreadable(&name, "", format!("cannot read the file: {error}")))?
            }
        };
        // A file with no such table is not judged here, in whatever encoding it is.
        if !String::from_utf8_lossy(&bytes).replace('\0', "").contains(TABLE) {
            return Ok(Self::default());
        }
        let text = str::from_utf8(&bytes)
            .map_err(|_| reader::unreadable(&name, "", "this is not UTF-8; save the file as UTF-8".into()))?;
        let file = File { name: name.into(), text: text.trim_start_matches('\u{feff}').into() };
        let mut reader = Reader::new(&file, path.parent().unwrap_or(Path::new("")));
        let (document, errors) = DeTable::parse_recoverable(&file.text);
        if !errors.is_empty() {
            return Err(reader.syntax_errors(&errors));
        }
        let document = Item::new(document.span(), DeValue::Table(document.into_inner()));
        let stacks = reader.entries(&document).into_iter().find(|entry| entry.key == TABLE);
        let tables = read_all(&mut reader, stacks.map(|entry| entry.item));
        reader.finish()?;
        let near = nearest(stack, tables.iter().map(|(own, _)| own.as_str())).map(String::from);
        let found = tables.into_iter().find(|(own, _)| own == stack);
        Ok(found.map_or(Self { near, ..Self::default() }, |(_, table)| table))
    }

    /// A map, with the present value of each `{ env = … }` and `{ file = … }`. Those in `overridden` are left out.
    pub fn parameters(&self, overridden: impl Fn(&str) -> bool) -> Result<Value, String> {
        self.parameters.look_up_except(overridden)
    }
}

/// Every table, by its stack's name.
pub(super) fn read_all(reader: &mut Reader, stacks: Option<&Item>) -> Vec<(String, StackTable)> {
    let entries = stacks.map(|stacks| reader.entries(stacks)).unwrap_or_default();
    let read = |entry: reader::Entry| {
        if entry.key.is_empty()
            || !entry.key.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it))
        {
            reader.error_at(
                entry.offset,
                format!("a stack's name is letters, digits, `_` and `-`, unlike `{}`", entry.key),
            );
        }
        let record = reader.record(entry.item, &["template", "environment", "parameters"])?;
        let template = record.get("template").and_then(|item| reader.path(item));
        let environment = match record.get("environment") {
            Some(one) if one.get_ref().is_str() => reader.path(one).into_iter().collect(),
            several => reader.list(several, |reader, item| reader.path(item)).unwrap_or_default(),
        };
        let parameters = Settings::read(reader, record.get("parameters"), entry.offset);
        Some((entry.key.to_owned(), StackTable { template, environment, parameters, near: None }))
    };
    entries.into_iter().filter_map(read).collect()
}
