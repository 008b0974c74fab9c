//! Feeds YAML to the builder.

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, Tag};

use super::Style;
use super::builder::Builder;
use crate::Diagnostic;
use crate::document::{Document, Position};

pub(super) fn read(document: &Document, builder: &mut Builder) -> Result<(), Diagnostic> {
    let text = document.text();
    // The parser takes a NUL for the end of the file, which would silently drop what follows.
    if let Some(offset) = text.find('\0') {
        let fault = Diagnostic::at_offset(&document.name, text, offset, "the file holds a NUL character");
        return Err(fault.without_source().with_hint("save it as UTF-8 text"));
    }
    let mut has_content = false;
    for step in Parser::new_from_str(text) {
        let (event, span) = step.map_err(|error| {
            let reason = match error.info() {
                "recursion limit exceeded" => "lists and maps nest deeper than the limit",
                reason => reason,
            };
            document.error(position(error.marker()), format!("invalid YAML: {reason}"))
        })?;
        let at = position(&span.start);
        let anchored = |anchor: usize| (anchor != 0).then_some(anchor);
        match event {
            Event::DocumentEnd => has_content = true,
            // A file may end with a bare `---`.
            Event::Scalar(text, ScalarStyle::Plain, ..) if has_content && matches!(&*text, "" | "~") => {}
            Event::Scalar(..) | Event::SequenceStart(..) | Event::MappingStart(..) | Event::Alias(_)
                if has_content =>
            {
                return Err(document.error(at, "the file holds more than one YAML document"));
            }
            Event::Scalar(text, style, anchor, tag) => {
                let style = match tag {
                    Some(tag) => tagged(&tag).ok_or_else(|| unknown_tag(document, at))?,
                    None if style == ScalarStyle::Plain => Style::Plain,
                    None => Style::Text,
                };
                builder.scalar(at, &text, style, anchored(anchor));
            }
            Event::SequenceStart(_, Some(tag)) | Event::MappingStart(_, Some(tag))
                if !(tag.is_yaml_core_schema() && matches!(&*tag.suffix, "seq" | "map")) =>
            {
                return Err(unknown_tag(document, at));
            }
            Event::SequenceStart(anchor, _) => builder.start(at, false, anchored(anchor))?,
            Event::MappingStart(anchor, _) => builder.start(at, true, anchored(anchor))?,
            Event::SequenceEnd | Event::MappingEnd => builder.end(),
            Event::Alias(anchor) => builder.alias(at, anchor)?,
            Event::StreamEnd => break,
            Event::Nothing | Event::StreamStart | Event::DocumentStart(_) => {}
        }
    }
    Ok(())
}

fn position(marker: &Marker) -> Position {
    Position { line: marker.line() as u32, column: marker.col() as u32 + 1 }
}

fn tagged(tag: &Tag) -> Option<Style> {
    match tag.is_yaml_core_schema().then_some(&*tag.suffix)? {
        "str" | "timestamp" => Some(Style::Text),
        "int" | "bool" | "null" => Some(Style::Plain),
        "float" => Some(Style::Float),
        _ => None,
    }
}

/// Does not repeat the tag: it may be a password that starts with `!`.
fn unknown_tag(document: &Document, at: Position) -> Diagnostic {
    let fault = document.error(at, "this YAML tag is not supported");
    fault.with_hint("put quotes around text that starts with `!`; a function is written `{get_param: NAME}`")
}
