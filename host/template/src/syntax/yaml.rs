//! Feeds YAML to the builder.

use saphyr_parser::{Event, Input, Parser, ScalarStyle, ScanError, Tag};
use sinter_model::{Diagnostic, limits};

use super::Style;
use super::builder::Builder;
use super::document::{Document, Position};
use super::leniency::{Audit, Mended};
use super::lookahead::{self, Lookahead};

pub(super) fn read(document: &Document, builder: &mut Builder) -> Result<(), Diagnostic> {
    let text = document.text();
    // The parser takes a NUL for the end of the file, which would silently drop what follows.
    if let Some(offset) = text.find('\0') {
        let fault = Diagnostic::at_offset(&document.name, text, offset, "the file holds a NUL character");
        return Err(fault.without_source().with_hint("save it as UTF-8 text"));
    }
    let mut mended = Mended::new(text);
    let mut first = None;
    loop {
        let mut audit = Audit::new(&mended);
        let ahead = Lookahead::default();
        let stop = if lookahead::may_pass_limit(&mended.text) {
            let parser = Parser::new_from_iter(ahead.letters(&mended.text));
            read_events(parser, &ahead, document, &mended, &mut audit, builder)
        } else {
            read_events(Parser::new_from_str(&mended.text), &ahead, document, &mended, &mut audit, builder)
        };
        let Some(error) = stop? else {
            return first.filter(|_| !audit.passes()).map_or(Ok(()), Err);
        };
        // What could be mended may have been a bracket or quote that was never closed.
        let fault = first.unwrap_or_else(|| {
            let at = within(text, mended.position(error.marker()));
            let fault = document.error(at, format!("invalid YAML: {}", error.info()));
            likely_cause(text, at).into_iter().fold(fault, Diagnostic::with_hint)
        });
        if mended.mend(error.marker()).is_none() {
            return Err(fault);
        }
        first = Some(fault);
        builder.restart();
    }
}

/// Gives the error at which the parser stopped, if it did.
fn read_events(
    parser: Parser<impl Input>,
    ahead: &Lookahead,
    document: &Document,
    mended: &Mended,
    audit: &mut Audit,
    builder: &mut Builder,
) -> Result<Option<ScanError>, Diagnostic> {
    let (mut has_content, mut at) = (false, Position::START);
    for step in parser {
        if !ahead.catch_up() {
            let limit = lookahead::MARKS;
            let message = format!("the next value has more punctuation than the limit of {limit} marks");
            return Err(document.error(at, message).with_hint("write it as JSON, or with indented lines"));
        }
        let (event, span) = match step {
            Ok(step) => step,
            Err(error) => return Ok(Some(error)),
        };
        audit.note(&event, &span);
        at = mended.position(&span.start);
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
                builder.scalar(at, mended.scalar(&text), style, anchored(anchor))?;
            }
            Event::SequenceStart(_, Some(tag)) | Event::MappingStart(_, Some(tag))
                if !(tag.is_yaml_core_schema() && matches!(&*tag.suffix, "seq" | "map")) =>
            {
                return Err(unknown_tag(document, at));
            }
            Event::SequenceStart(anchor, _) => builder.start(at, false, anchored(anchor))?,
            Event::MappingStart(anchor, _) => builder.start(at, true, anchored(anchor))?,
            Event::SequenceEnd | Event::MappingEnd => builder.end()?,
            Event::Alias(anchor) => builder.alias(at, anchor)?,
            Event::StreamEnd => break,
            Event::Nothing | Event::StreamStart | Event::DocumentStart(_) => {}
        }
    }
    Ok(None)
}

/// An error at the end of the file is shown at the end of its last text.
fn within(text: &str, at: Position) -> Position {
    let last = text.trim_end().lines().zip(1..).last();
    last.map_or(at, |(text, line)| at.min(Position { line, column: text.chars().count() as u32 + 1 }))
}

/// The usual causes that the parser's own words do not name. It may stop a line after the cause.
fn likely_cause(text: &str, at: Position) -> Option<&'static str> {
    let line = text.lines().nth((at.line as usize).saturating_sub(1))?;
    if line.chars().skip((at.column as usize).saturating_sub(2)).take(2).eq("${".chars()) {
        return Some("inside `{…}` or `[…]`, put quotes around text with `${`");
    }
    let before: String = line.chars().take(at.column as usize).collect();
    if before
        .rsplit_once("${")
        .is_some_and(|(_, inside)| inside.matches('}').count() <= inside.matches('{').count())
    {
        return Some(super::SPLIT_HINT);
    }
    if before.chars().filter(|it| matches!(it, '[' | '{')).count() > limits::DATA_DEPTH {
        return Some("lists and maps nest deeper than the limit");
    }
    let mut near = text.lines().skip((at.line as usize).saturating_sub(2)).take(2);
    near.find_map(|line| match line.trim_start_matches(' ') {
        line if line.starts_with('\t') => Some("indent with spaces, not tabs"),
        line if line.starts_with("```") => Some("remove the Markdown fence around the text"),
        line if line.contains('\u{a0}') => {
            Some("there is a no-break space here; replace it with a plain one")
        }
        _ => None,
    })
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
