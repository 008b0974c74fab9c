//! Turns text into JSON as kubectl does. Its dialect is near YAML 1.1, but no specification has its scalars.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use granit_parser::{Event, Parser, StrInput};
use serde::de::IgnoredAny;
use sinter_sdk::prelude::*;
use sinter_sdk::serde_json;

/// The objects must fit in one answer to the host. What anchors and aliases copy counts too.
const MAX_BYTES: usize = 8 << 20;
const MAX_VALUES: usize = 500_000;
const MAX_DEPTH: usize = 90;

/// It names a place, and never quotes the text, which may hold a Secret's data.
type Fault = String;

/// Each document that is not empty, with the line on which it starts.
pub fn read(text: &str) -> Result<Vec<(usize, Json)>, Fault> {
    if text.len() > MAX_BYTES {
        return Err(format!("the text is larger than the limit of {} MiB", MAX_BYTES >> 20));
    }
    // Each of the files that were joined into the text may have begun with a byte-order mark.
    let text = &*text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n");
    let (mut documents, mut size, mut lines_before) = (Vec::new(), Size::default(), 0);
    for part in json_stream(text).unwrap_or_else(|| vec![text]) {
        let parser = Parser::new_from_str(part);
        let mut reader = Reader { parser, lines_before, line: 0, anchors: BTreeMap::new(), size };
        loop {
            match reader.next()? {
                Event::StreamEnd { .. } => break,
                event if event.is_node() => documents.push((reader.line, reader.node(event, 0)?)),
                _ => {}
            }
        }
        (size, lines_before) = (reader.size, lines_before + part.matches('\n').count());
    }
    documents.retain(|(_, document)| !document.is_null());
    Ok(documents)
}

/// The parts of a text that is JSON objects with no `---` between them, as `jq` prints.
fn json_stream(text: &str) -> Option<Vec<&str>> {
    let (mut stream, mut parts) = (serde_json::Deserializer::from_str(text).into_iter(), Vec::new());
    let mut start = 0;
    while let Some(parsed) = stream.next() {
        let IgnoredAny = parsed.ok()?;
        parts.push(text.get(start..stream.byte_offset()).filter(|part| part.ends_with('}'))?);
        start = stream.byte_offset();
    }
    Some(parts)
}

#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    bytes: usize,
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    lines_before: usize,
    line: usize,
    anchors: BTreeMap<usize, Json>,
    size: Size,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<Event<'a>, Fault> {
        match self.parser.next() {
            Some(Ok((event, span))) => {
                self.line = self.lines_before + span.start.line();
                Ok(event)
            }
            Some(Err(error)) => {
                let (line, column) = (self.lines_before + error.marker().line(), error.marker().col() + 1);
                Err(format!("invalid YAML at line {line}, column {column}: {}", error.info()))
            }
            None => Err(self.fault("the text ends too early")),
        }
    }

    fn fault(&self, cause: &str) -> Fault {
        format!("at line {}: {cause}", self.line)
    }

    fn count(&mut self, bytes: usize, depth: usize) -> Result<(), Fault> {
        self.size = Size { values: self.size.values + 1, bytes: self.size.bytes + bytes };
        let limit = match self.size {
            _ if depth > MAX_DEPTH => format!("{MAX_DEPTH} levels"),
            Size { values, .. } if values > MAX_VALUES => format!("{MAX_VALUES} keys and values"),
            Size { bytes, .. } if bytes > MAX_BYTES => format!("{} MiB", MAX_BYTES >> 20),
            _ => return Ok(()),
        };
        Err(self.fault(&format!("the text, with its aliases spelt out, passes the limit of {limit}")))
    }

    fn count_copy(&mut self, value: &Json, depth: usize) -> Result<(), Fault> {
        self.count(value.as_str().map_or(0, str::len), depth)?;
        match value {
            Json::Array(items) => items.iter().try_for_each(|item| self.count_copy(item, depth + 1)),
            Json::Object(fields) => fields.iter().try_for_each(|(key, field)| {
                self.count(key.len(), depth)?;
                self.count_copy(field, depth + 1)
            }),
            _ => Ok(()),
        }
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Json, Fault> {
        self.count(event.scalar().map_or(0, |(text, _)| text.len()), depth)?;
        let value = match &event {
            Event::Scalar { value, style, tag, .. } => {
                let tag = tag.as_ref().map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:"));
                match tag.as_ref().map(Option::as_deref) {
                    None if style.is_plain() => plain(value),
                    Some(Some("null" | "bool" | "int" | "float")) => plain(value),
                    Some(Some("binary")) => binary(value),
                    _ => Ok(value.as_ref().into()),
                }
                .map_err(|cause| self.fault(cause))?
            }
            Event::SequenceStart { .. } => self.list(depth)?,
            Event::MappingStart { .. } => self.map(depth)?,
            _ => {
                let anchored = event.alias_id().and_then(|id| self.anchors.get(&id)).cloned();
                let value = anchored.ok_or_else(|| self.fault("an alias stands within its own anchor"))?;
                return self.count_copy(&value, depth).map(|()| value);
            }
        };
        if let Some(id) = event.anchor_id() {
            self.count_copy(&value, depth)?;
            self.anchors.insert(id, value.clone());
        }
        Ok(value)
    }

    fn list(&mut self, depth: usize) -> Result<Json, Fault> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(items.into()),
                event => items.push(self.node(event, depth + 1)?),
            }
        }
    }

    /// Whatever comes later wins, be it a repeated key or a merge. But a second `kind` would hide a whole object,
    /// which would then be deleted.
    fn map(&mut self, depth: usize) -> Result<Json, Fault> {
        let (mut fields, mut has_kind) = (Object::new(), false);
        loop {
            let event = match self.next()? {
                Event::MappingEnd { .. } => return Ok(fields.into()),
                event => event,
            };
            let merges = event.scalar().is_some_and(|(text, style)| text == "<<" && style.is_plain());
            let key = match self.node(event, depth + 1)? {
                Json::String(text) => text,
                key @ (Json::Bool(_) | Json::Number(_)) => key.to_string(),
                _ => return Err(self.fault("a key must be text, a number or a boolean")),
            };
            if depth == 0 && key == "kind" && std::mem::replace(&mut has_kind, true) {
                return Err(self.fault("the document has a second `kind`: put `---` between two objects"));
            }
            let value = self.next().and_then(|event| self.node(event, depth + 1))?;
            let merged = match value {
                value if !merges => {
                    fields.insert(key, value);
                    continue;
                }
                Json::Array(maps) => maps,
                map => vec![map],
            };
            for map in merged.into_iter().rev() {
                let Json::Object(map) = map else { return Err(self.fault("`<<` takes only maps")) };
                fields.extend(map);
            }
        }
    }
}

fn binary(text: &str) -> Result<Json, &'static str> {
    let bytes = STANDARD.decode(text.replace(['\r', '\n'], "")).map_err(|_| "`!!binary` takes base64")?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

fn plain(text: &str) -> Result<Json, &'static str> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Json::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        _ if matches!(text, ".nan" | ".NaN" | ".NAN")
            || matches!(text.strip_prefix(['+', '-']).unwrap_or(text), ".inf" | ".Inf" | ".INF") =>
        {
            return Err("JSON has no infinity and no NaN: quote it");
        }
        _ => number(text).unwrap_or_else(|| text.into()),
    })
}

/// What is too large for a float is text, as is the commit `8e73421`.
fn number(text: &str) -> Option<Json> {
    let digits = text.starts_with(|first| matches!(first, '0'..='9' | '+' | '-' | '.'));
    let text = digits.then(|| text.replace('_', "").to_ascii_lowercase())?;
    integer(&text).or_else(|| {
        let float = text.parse::<f64>().ok().filter(|float| float.is_finite())?;
        // A field that takes an integer refuses the spelling `2.0`.
        Some(if float.fract() == 0.0 && float.abs() < 1e18 { (float as i64).into() } else { float.into() })
    })
}

fn integer(text: &str) -> Option<Json> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let mut prefixes = [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8), ("", 10)].into_iter();
    let (digits, radix) =
        prefixes.find_map(|(prefix, radix)| Some((unsigned.strip_prefix(prefix)?, radix)))?;
    let size = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    if text.starts_with('-') { 0_i64.checked_sub_unsigned(size).map(Json::from) } else { Some(size.into()) }
}
