//! Puts each fault at a line that a person wrote. Nobody has written the template of a group, so a
//! fault in a member goes to the group's `resource_def`.

use std::collections::HashSet;

use sinter_model::{Diagnostic, Diagnostics, pointer};
use sinter_template::{ArgumentFault, INLINE, Part, Source};

use super::frame::{Frame, Site};

/// How many names of a long path are shown at each end.
const SHOWN_NAMES: usize = 4;

#[derive(Default)]
pub(super) struct Blame {
    pub faults: Diagnostics,
    /// What is wrong with a file is wrong in each stack that is made from it, and is said once.
    said: HashSet<(Option<String>, String)>,
    /// How many faults were found, said or not.
    pub count: usize,
}

impl Blame {
    /// A fault in one part of a resource.
    pub fn resource(&mut self, site: &Site, part: Part, fault: Diagnostic) {
        let fault = place(site, part, fault.about(format_args!("resource `{}`", site.name)));
        self.record(site.frame, fault);
    }

    /// A fault that has its place in the frame's template already, or has none.
    pub fn template(&mut self, frame: &Frame, fault: Diagnostic) {
        let fault = match (frame.parent, &*fault.file) {
            (Some(parent), INLINE) if is_written_inline(parent) => {
                let inner = format!("line {} of its template", fault.line);
                place(
                    parent,
                    Part::Value("/template"),
                    if fault.line > 0 { fault.about(inner) } else { fault },
                )
            }
            (Some(parent), INLINE) => place(parent, members_type(parent), fault),
            (Some(parent), "") => place(parent, Part::Value("/template"), fault),
            _ => fault,
        };
        self.record(frame, fault);
    }

    /// A fault in what the stack was given, which for a child is at the line that passes it.
    pub fn argument(&mut self, frame: &Frame, ArgumentFault { parameter, in_key, fault }: ArgumentFault) {
        let Some(parent) = frame.parent else { return self.record(frame, fault) };
        let pointer = pointer::child("/parameters", &parameter);
        let part = if in_key { Part::Key(&pointer) } else { Part::Value(&pointer) };
        self.record(frame, place(parent, part, fault));
    }

    fn record(&mut self, frame: &Frame, fault: Diagnostic) {
        self.count += 1;
        let generated = matches!(frame.instance.source, Source::Inline { .. });
        let gist =
            fault.message.split_once("`: ").filter(|_| generated).map_or(&*fault.message, |(_, gist)| gist);
        if !self.faults.is_full() && self.said.insert((fault.place(), gist.to_owned())) {
            self.faults.push(match shorten(&frame.path) {
                path if path.is_empty() => fault,
                path => fault.about(format_args!("in `{path}`")),
            });
        }
    }
}

fn place(site: &Site, part: Part, fault: Diagnostic) -> Diagnostic {
    let generated = matches!(site.frame.instance.source, Source::Inline { .. });
    // The sandbox says "secret" of a value that its schema marks.
    let concealed = site.concealed || fault.message.contains("secret");
    let placed = match site.frame.parent.filter(|_| generated) {
        None => site.definition.place(part, fault),
        Some(parent) if is_written_inline(parent) => place(parent, Part::Value("/template"), fault),
        Some(parent) => {
            let shared = if parent.definition.is("stack", "Chain") {
                "/resource_properties"
            } else {
                "/resource_def/properties"
            };
            let within =
                |pointer| site.definition.as_written(pointer).map(|pointer| format!("{shared}{pointer}"));
            match part {
                Part::Value(pointer) if let Some(outer) = within(pointer) => {
                    place(parent, Part::Value(&outer), fault)
                }
                Part::Key(pointer) if let Some(outer) = within(pointer) => {
                    place(parent, Part::Key(&outer), fault)
                }
                _ => place(parent, members_type(parent), fault),
            }
        }
    };
    if concealed { placed.without_source() } else { placed }
}

fn is_written_inline(parent: &Site) -> bool {
    parent.definition.is("stack", "Stack") || parent.definition.is("stack", "HeatStack")
}

fn members_type(parent: &Site) -> Part<'static> {
    match &*parent.definition.type_name {
        _ if &*parent.definition.provider != "stack" => Part::Name,
        "Chain" => Part::Value("/resources"),
        _ => Part::Value("/resource_def/type"),
    }
}

fn shorten(path: &str) -> String {
    let names: Vec<_> = path.split('/').collect();
    if names.len() <= 3 * SHOWN_NAMES {
        return path.to_owned();
    }
    [&names[..SHOWN_NAMES], &["…"], &names[names.len() - SHOWN_NAMES..]].concat().join("/")
}

/// The first few of many paths.
pub(super) fn enumerate<T: AsRef<str>>(paths: &[T]) -> String {
    const SHOWN: usize = 10;
    let shown: Vec<_> = paths.iter().take(SHOWN).map(|path| format!("`{}`", path.as_ref())).collect();
    match paths.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
