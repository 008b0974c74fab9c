//! Puts a member's index, key and value into the properties that a group's members share.

use sinter_sdk::prelude::*;
use sinter_sdk::{Marked, Marks, pointer_to};

/// The longest text that replacing may make.
const MAX_TEXT: usize = 16 << 20;

pub struct Placeholder<'a> {
    /// Never empty.
    pub name: &'a str,
    pub value: &'a Json,
    pub marks: &'a Marks,
}

/// A string that is just one placeholder takes its value's type. What is put in is not searched again.
pub fn fill(shared: &Marked<Object>, placeholders: &[Placeholder]) -> Result<Marked<Object>> {
    let mut filled = shared.clone();
    let mut filler = Filler { placeholders, marks: &mut filled.marks, made: 0 };
    for (key, value) in &mut filled.data {
        filler.visit(value, &|| pointer_to("", key))?;
    }
    Ok(filled)
}

struct Filler<'a> {
    placeholders: &'a [Placeholder<'a>],
    marks: &'a mut Marks,
    made: usize,
}

impl Filler<'_> {
    fn visit(&mut self, value: &mut Json, place: &dyn Fn() -> String) -> Result<()> {
        match value {
            Json::String(text) => *value = self.replace(text, place)?,
            Json::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.visit(item, &|| format!("{}/{index}", place()))?;
                }
            }
            Json::Object(entries) => {
                for (key, entry) in entries {
                    self.visit(entry, &|| pointer_to(&place(), key))?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn replace(&mut self, text: &str, place: &dyn Fn() -> String) -> Result<Json> {
        if let Some(whole) = self.placeholders.iter().find(|placeholder| placeholder.name == text) {
            self.count(whole.value.to_string().len())?;
            if !whole.marks.is_empty() {
                self.marks.graft(&place(), whole.marks);
            }
            return Ok(whole.value.clone());
        }
        let (mut made, mut rest, mut known) = (String::new(), text, true);
        while let Some(first) = rest.chars().next() {
            let Some(found) = self.placeholders.iter().find(|placeholder| rest.starts_with(placeholder.name))
            else {
                made.push(first);
                rest = &rest[first.len_utf8()..];
                continue;
            };
            let inserted = as_text(found.value);
            self.count(inserted.len())?;
            made.push_str(&inserted);
            rest = &rest[found.name.len()..];
            known &= found.marks.is_known("");
            if found.marks.has_secret("") {
                self.marks.set_secret(place());
            }
        }
        if !known {
            self.marks.set_unknown(place());
        }
        Ok(if known { made.into() } else { Json::Null })
    }

    fn count(&mut self, bytes: usize) -> Result<()> {
        self.made += bytes;
        if self.made > MAX_TEXT {
            return Err(
                Failure::permanent("a member's properties expand to more than 16 MiB").at("/resource_def")
            );
        }
        Ok(())
    }
}

/// A string as it is, and anything else as JSON.
pub fn as_text(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
