//! Values as JSON text, with pointers to their secret and unknown parts.

use std::sync::Arc;

use serde_json::Value as Json;
use sinter_model::{Value, pointer};

use super::wit;

/// The deepest that a value in an answer nests: a template's limit, and room for a provider to wrap it.
const MAX_DEPTH: usize = 120;

pub fn encode(value: &Value) -> wit::Value {
    let mut writer = Writer { marked: value.has_secret() || value.has_unknown(), ..Writer::default() };
    writer.write(value);
    let data = String::from_utf8(writer.text).expect("JSON is UTF-8");
    wit::Value { data, secret: writer.secret, unknown: writer.unknown }
}

/// With secrets in the clear.
pub fn json_text(value: &Value) -> String {
    encode(value).data
}

#[derive(Default)]
struct Writer {
    text: Vec<u8>,
    /// Without marks there is no need to keep the pointer.
    marked: bool,
    pointer: String,
    secret: Vec<String>,
    unknown: Vec<String>,
}

impl Writer {
    fn write(&mut self, value: &Value) {
        match value {
            Value::Null => self.text.extend(b"null"),
            Value::Bool(flag) => self.text.extend(if *flag { "true" } else { "false" }.bytes()),
            Value::Number(number) => self.text.extend(number.as_str().bytes()),
            Value::String(text) => self.string(text),
            Value::List(items) => {
                self.text.push(b'[');
                for (index, item) in items.iter().enumerate() {
                    self.text.extend((index > 0).then_some(b','));
                    self.part(&if self.marked { index.to_string() } else { String::new() }, item);
                }
                self.text.push(b']');
            }
            Value::Map(entries) => {
                self.text.push(b'{');
                for (index, (key, item)) in entries.iter().enumerate() {
                    self.text.extend((index > 0).then_some(b','));
                    self.string(key);
                    self.text.push(b':');
                    self.part(key, item);
                }
                self.text.push(b'}');
            }
            Value::Secret(inner, _) => {
                self.secret.push(self.pointer.clone());
                self.write(inner);
            }
            Value::Unknown => {
                self.unknown.push(self.pointer.clone());
                self.text.extend(b"null");
            }
        }
    }

    fn part(&mut self, key: &str, value: &Value) {
        let length = self.pointer.len();
        if self.marked {
            pointer::push(&mut self.pointer, key);
        }
        self.write(value);
        self.pointer.truncate(length);
    }

    fn string(&mut self, text: &str) {
        serde_json::to_writer(&mut self.text, text).expect("a vector takes every write");
    }
}

pub fn parse(text: &str) -> Result<Value, String> {
    let json: Json = serde_json::from_str(text).map_err(|error| format!("is not JSON: {error}"))?;
    if deeper_than(&json, MAX_DEPTH) {
        return Err(format!("nests deeper than {MAX_DEPTH} levels"));
    }
    Ok(Value::from(&json))
}

fn deeper_than(json: &Json, levels: usize) -> bool {
    match json {
        Json::Array(items) => levels == 0 || items.iter().any(|item| deeper_than(item, levels - 1)),
        Json::Object(entries) => levels == 0 || entries.values().any(|item| deeper_than(item, levels - 1)),
        _ => false,
    }
}

/// The error continues a sentence about the value.
pub fn decode(value: &wit::Value, may_be_unknown: bool) -> Result<Value, String> {
    if !may_be_unknown && !value.unknown.is_empty() {
        return Err("has unknown parts, which only a plan may give".into());
    }
    let mut decoded = parse(&value.data)?;
    for pointer in &value.unknown {
        mark(&mut decoded, pointer, |_| Value::Unknown)?;
    }
    for pointer in &value.secret {
        mark(&mut decoded, pointer, Value::into_secret)?;
    }
    Ok(decoded)
}

/// A pointer to something that is not there marks nothing.
fn mark(value: &mut Value, pointer: &str, change: fn(Value) -> Value) -> Result<(), String> {
    if !pointer.is_empty() && !pointer.starts_with('/') {
        return Err("has a mark that is not a JSON Pointer, which starts with `/`".into());
    }
    let part = pointer::keys(pointer).try_fold(value, |value, key| match value {
        Value::Map(entries) => Arc::make_mut(entries).get_mut(key.as_str()),
        Value::List(items) => Arc::make_mut(items).get_mut(key.parse::<usize>().ok()?),
        _ => None,
    });
    if let Some(part) = part {
        *part = change(std::mem::take(part));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_and_digits_survive_the_round_trip() {
        let number = parse("123456789012345678901234567890.10").unwrap();
        let list = Value::list([Value::Unknown, Value::from("é\"\n").into_secret(), number]);
        let value = Value::map([("a/b~", list), ("", Value::empty_map().into_secret())]);
        let encoded = encode(&value);
        assert_eq!(encoded.data, r#"{"a/b~":[null,"é\"\n",123456789012345678901234567890.10],"":{}}"#);
        assert_eq!(encoded.secret, ["/a~1b~0/1", "/"]);
        assert_eq!(decode(&encoded, true), Ok(value));
        assert!(decode(&encoded, false).is_err());
    }

    #[test]
    fn a_value_nests_only_so_deep() {
        let nested = |levels| parse(&format!("{}{}", "[".repeat(levels), "]".repeat(levels)));
        assert!(nested(MAX_DEPTH).is_ok() && nested(MAX_DEPTH + 1).is_err() && nested(100_000).is_err());
    }
}
