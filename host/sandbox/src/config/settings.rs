//! A provider's `config`.

use std::sync::Arc;

use sinter_model::catalog::PropertyError;
use sinter_model::{Number, Secrets, Value, pointer};
use toml::de::DeValue;

use super::Credential;
use super::reader::{File, Item, Reader, diagnostic};
use crate::schema::Schema;

#[derive(Default)]
pub struct Settings {
    root: Setting,
    file: Option<File>,
    /// Each part's pointer, with the offset of its key. The first is the whole.
    offsets: Vec<(String, usize)>,
}

enum Setting {
    Scalar(Value),
    Credential(Credential),
    List(Vec<Setting>),
    Map(Vec<(String, Setting)>),
}

impl Default for Setting {
    fn default() -> Self {
        Self::Map(Vec::new())
    }
}

impl Settings {
    pub(super) fn read(reader: &mut Reader, item: Option<&Item>, table_offset: usize) -> Self {
        let offset = item.map_or(table_offset, |item| item.span().start);
        let mut offsets = vec![(String::new(), offset)];
        let root = item.map(|item| read_map(reader, item, "", &mut offsets)).unwrap_or_default();
        Self { root, file: Some(reader.file.clone()), offsets }
    }

    /// Checks all but the credentials. Gives the settings if they hold none, and so never change.
    pub fn check(&self, schema: &Schema) -> Result<Option<Value>, String> {
        let settings = self.root.value(&mut |_| Ok(Value::Unknown))?;
        let checked = schema.check(settings, false).map_err(|errors| self.explain(&errors))?;
        Ok((!checked.has_unknown()).then_some(checked))
    }

    pub fn has(&self, key: &str) -> bool {
        matches!(&self.root, Setting::Map(entries) if entries.iter().any(|(written, _)| written == key))
    }

    /// The data as it is written, with the credentials' present values, which are added to `found`.
    pub fn look_up(&self, found: &mut Vec<String>) -> Result<Value, String> {
        self.root.value(&mut |credential| {
            let secret = credential.look_up_line()?;
            let whole = format!("{}{secret}", credential.prefix);
            found.push(secret);
            Ok(Value::from(whole.as_str()))
        })
    }

    /// As [`Settings::look_up`], without the keys that are `unwanted`, whose credentials need not exist.
    pub(super) fn look_up_except(&self, unwanted: impl Fn(&str) -> bool) -> Result<Value, String> {
        let Setting::Map(entries) = &self.root else { return Ok(Value::empty_map()) };
        let look_up = &mut |credential: &Credential| Ok(Value::from(credential.whole()?.as_str()));
        let wanted = entries.iter().filter(|(key, _)| !unwanted(key));
        let entries = wanted.map(|(key, item)| Ok((key.as_str(), item.value(look_up)?)));
        Ok(Value::map(entries.collect::<Result<Vec<_>, String>>()?))
    }

    /// The settings with the credentials' present values, which are added to `secrets`.
    pub fn resolve(&self, schema: &Schema, secrets: &mut Secrets) -> Result<Value, String> {
        let mut settings = self.unchecked(secrets)?;
        // An earlier build, finishing what it began, does not get the keys that came with a later one.
        if let (Value::Map(entries), Some(known)) = (&mut settings, schema.closed_keys()) {
            Arc::make_mut(entries).retain(|key, _| known.contains(&&**key));
        }
        // A variable is always text, even where the provider wants a port number.
        schema.check(settings, true).map_err(|errors| self.explain(&errors))
    }

    /// As [`Settings::resolve`], for a provider that checks its settings itself.
    pub fn unchecked(&self, secrets: &mut Secrets) -> Result<Value, String> {
        self.root.value(&mut |credential| {
            let secret = credential.look_up()?;
            secrets.extend(&Value::from(secret.as_str()).into_secret());
            Ok(Value::from(format!("{}{secret}", credential.prefix).as_str()).into_secret())
        })
    }

    /// The errors, each with its place in the file.
    pub fn explain(&self, errors: &[PropertyError]) -> String {
        let lines = errors.iter().map(|error| {
            let message = format!("in `config`: {}", error.message);
            let place =
                self.offsets.iter().find(|(pointer, _)| *pointer == error.pointer).or(self.offsets.first());
            match (&self.file, place) {
                (Some(file), Some((_, offset))) => diagnostic(file, *offset, &message).to_string(),
                _ => message,
            }
        });
        lines.collect::<Vec<_>>().join("; ")
    }
}

impl Setting {
    fn value(&self, look_up: &mut impl FnMut(&Credential) -> Result<Value, String>) -> Result<Value, String> {
        Ok(match self {
            Self::Scalar(value) => value.clone(),
            Self::Credential(credential) => look_up(credential)?,
            Self::List(items) => {
                Value::list(items.iter().map(|item| item.value(look_up)).collect::<Result<Vec<_>, _>>()?)
            }
            Self::Map(entries) => {
                let entries = entries.iter().map(|(key, item)| Ok((key.as_str(), item.value(look_up)?)));
                Value::map(entries.collect::<Result<Vec<_>, String>>()?)
            }
        })
    }
}

fn read_map(reader: &mut Reader, item: &Item, pointer: &str, offsets: &mut Vec<(String, usize)>) -> Setting {
    let entries = reader.entries(item).into_iter().filter_map(|entry| {
        let pointer = pointer::child(pointer, entry.key);
        offsets.push((pointer.clone(), entry.offset));
        Some((entry.key.into(), read(reader, entry.item, &pointer, offsets)?))
    });
    Setting::Map(entries.collect())
}

fn read(
    reader: &mut Reader,
    item: &Item,
    pointer: &str,
    offsets: &mut Vec<(String, usize)>,
) -> Option<Setting> {
    let scalar = match item.get_ref() {
        DeValue::Table(table) => {
            let keys = || table.iter().map(|(key, _)| key.get_ref().as_ref());
            let is_credential = keys().any(|key| matches!(key, "env" | "file"))
                && keys().all(|key| matches!(key, "env" | "file" | "prefix"));
            return match is_credential {
                true => Credential::read(reader, item).map(Setting::Credential),
                false => Some(read_map(reader, item, pointer, offsets)),
            };
        }
        DeValue::Array(items) => {
            let items = items.iter().enumerate().filter_map(|(index, item)| {
                let pointer = format!("{pointer}/{index}");
                offsets.push((pointer.clone(), item.span().start));
                read(reader, item, &pointer, offsets)
            });
            return Some(Setting::List(items.collect()));
        }
        DeValue::String(text) => Value::from(text.as_ref()),
        DeValue::Boolean(flag) => Value::Bool(*flag),
        DeValue::Datetime(time) => Value::from(time.to_string().as_str()),
        DeValue::Integer(_) => Value::Number(Number::parse(&reader.integer(item)?.to_string())?),
        DeValue::Float(float) => match Number::parse(float.as_str().trim_start_matches('+')) {
            Some(number) => Value::Number(number),
            None => {
                reader.error(item, "expected a finite number");
                return None;
            }
        },
    };
    Some(Setting::Scalar(scalar))
}
