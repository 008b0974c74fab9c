//! Puts each fault at a line that a person wrote. Nobody has written the template of a group, so a fault in a
//! member goes to the place where the group describes its members.

use std::collections::HashSet;

use sinter_model::{Diagnostic, Diagnostics};
use sinter_template::{ArgumentFault, INLINE, Part, Source};

use crate::plan::walk::frame::{Frame, Site};

/// How many names of a long path are shown at each end.
const SHOWN_NAMES: usize = 4;

#[derive(Default)]
pub(crate) struct Findings {
    faults: Diagnostics,
    /// What is wrong with a file is wrong in each stack that is made from it and each member of a loop, and is said once.
    said: HashSet<(Option<String>, String)>,
    count: usize,
    /// Refusals to delete. However many, they do not end a walk, which may yet find that the objects are moved.
    losses: Diagnostics,
}

impl Findings {
    /// A fault in one part of a resource.
    pub fn resource(&mut self, site: &Site, part: Part, fault: Diagnostic) {
        let fault = place(site, part, fault.about(format_args!("resource `{}`", site.name)));
        self.record(site.frame, fault);
    }

    /// A fault that has its place in the frame's template already, or has none.
    pub fn template(&mut self, frame: &Frame, fault: Diagnostic) {
        let fault = match (frame.parent, &*fault.file) {
            (Some(parent), INLINE) if parent.definition.child_is_written() => {
                let inner = format!("line {} of its template", fault.line);
                let fault = if fault.line > 0 { fault.about(inner) } else { fault };
                place(parent, parent.definition.child_template(), fault)
            }
            (Some(parent), INLINE) => place(parent, parent.definition.member_type(), fault),
            (Some(parent), "") => place(parent, parent.definition.child_template(), fault),
            _ => fault,
        };
        self.record(frame, fault);
    }

    /// A fault in what the stack was given, which for a child is at the line that passes it.
    pub fn argument(&mut self, frame: &Frame, ArgumentFault { parameter, in_key, fault }: ArgumentFault) {
        let Some(parent) = frame.parent else { return self.record(frame, fault) };
        let pointer = parent.definition.child_argument(&parameter);
        let part = if in_key { Part::Key(&pointer) } else { Part::Value(&pointer) };
        self.record(frame, place(parent, part, fault));
    }

    /// A fault that is whole as it is.
    pub fn push(&mut self, fault: Diagnostic) {
        self.faults.push(fault);
    }

    pub fn loss(&mut self, fault: Diagnostic) {
        self.losses.push(fault);
    }

    /// How many faults have been found in stacks, said or not.
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn is_full(&self) -> bool {
        self.faults.is_full()
    }

    pub fn is_empty(&self) -> bool {
        self.faults.is_empty() && self.losses.is_empty()
    }

    pub fn has_one_about_size(&self) -> bool {
        self.faults.iter().any(Diagnostic::is_about_size)
    }

    pub fn has_one_at(&self, fault: &Diagnostic) -> bool {
        self.faults.iter().any(|said| said.place() == fault.place())
    }

    pub fn into_result<T>(mut self, found: T) -> Result<T, Diagnostics> {
        self.faults.extend(self.losses);
        self.faults.into_result(found)
    }

    fn record(&mut self, frame: &Frame, fault: Diagnostic) {
        self.count += 1;
        let generated = matches!(frame.instance.source, Source::Inline { .. });
        let gist = if generated || fault.line > 0 { fault.gist() } else { &fault.message };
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
    let placed = match site.frame.parent.filter(|_| generated) {
        None => site.definition.place(part, fault),
        Some(parent) if parent.definition.child_is_written() => {
            place(parent, parent.definition.child_template(), fault)
        }
        Some(parent) => {
            let within =
                |pointer| site.definition.as_written(pointer).map(|it| parent.definition.member_property(it));
            match part {
                Part::Value(pointer) if let Some(outer) = within(pointer) => {
                    place(parent, Part::Value(&outer), fault)
                }
                Part::Key(pointer) if let Some(outer) = within(pointer) => {
                    place(parent, Part::Key(&outer), fault)
                }
                _ => place(parent, parent.definition.member_type(), fault),
            }
        }
    };
    if site.concealed { placed.without_source() } else { placed }
}

fn shorten(path: &str) -> String {
    let names: Vec<_> = path.split('/').collect();
    if names.len() <= 3 * SHOWN_NAMES {
        return path.to_owned();
    }
    [&names[..SHOWN_NAMES], &["…"], &names[names.len() - SHOWN_NAMES..]].concat().join("/")
}

/// The first few of many paths.
pub fn enumerate<T: AsRef<str>>(paths: &[T]) -> String {
    const SHOWN: usize = 10;
    let shown: Vec<_> = paths.iter().take(SHOWN).map(|path| format!("`{}`", path.as_ref())).collect();
    match paths.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
