//! Draws designs, and the edits that a user makes to them.

use fastrand::Rng;

use crate::design::{Design, EXTERNAL, INPUT, Kind, Part, RETAINED};
use crate::swarm::{Feature, Swarm};

/// Few, so that a name that was removed soon comes back as something else.
pub const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
/// Those of the members of a stack's one loop.
const MEMBERS: [&str; 3] = ["l/0", "l/1", "l/2"];
/// The one resource that may be protected. It has no links, so that lifting its protection cannot fail.
pub const GUARDED: &str = "guarded";
const MAX_DEPTH: usize = 2;

#[derive(Clone, Copy, Debug)]
pub enum Edit {
    Size,
    Zone,
    Shape,
    Retype,
    Relink,
    Add,
    Remove,
    Reverse,
    Label,
    Manner,
    Rename,
}

impl Edit {
    pub const MIX: [Self; 15] = {
        use Edit::*;
        [
            Size, Size, Zone, Zone, Shape, Shape, Retype, Relink, Add, Remove, Reverse, Reverse, Label,
            Manner, Rename,
        ]
    };
}

pub struct Editor<'a> {
    pub rng: &'a mut Rng,
    pub swarm: &'a Swarm,
}

/// Where a list of parts stands.
#[derive(Clone, Copy, Default)]
struct Place {
    depth: usize,
    granted: bool,
    /// A batch holds members back, which no gate or look-up would wait for.
    rolled: bool,
}

impl Place {
    fn inside(self, part: &Part) -> Self {
        Self {
            depth: self.depth + 1,
            granted: part.kind == Kind::Composite,
            rolled: part.kind == Kind::Rolling,
        }
    }

    /// An upsert's id must be its resource's alone, as the host is told of no identity.
    fn admits(self, kind: Kind) -> bool {
        if kind.nests() {
            self.depth < MAX_DEPTH && !self.granted
        } else {
            kind != Kind::Upsert || self.depth == 0
        }
    }
}

impl Editor<'_> {
    pub fn draw(&mut self) -> Design {
        let mut design = Design::default();
        for _ in 0..self.rng.u8(1..6) {
            self.add(&mut design.parts, Place::default());
        }
        tidy(&mut design);
        design
    }

    pub fn edit(&mut self, design: &mut Design) {
        for _ in 0..self.rng.u8(1..4) {
            if self.swarm.has(Feature::Moves) && self.rng.u8(..3) == 0 {
                self.relocate(design);
            } else if self.swarm.has(Feature::SilentMoves) && self.rng.bool() {
                self.move_silently(design);
            } else {
                self.edit_within(&mut design.parts, Place::default());
            }
        }
        tidy(design);
    }

    fn sometimes(&mut self, feature: Feature) -> bool {
        self.swarm.has(feature) && self.rng.u8(..4) == 0
    }

    fn free_name(&mut self, parts: &[Part]) -> Option<&'static str> {
        let names = if self.swarm.has(Feature::Loops) && self.rng.bool() { &MEMBERS[..] } else { &NAMES };
        let start = self.rng.usize(..names.len());
        names
            .iter()
            .copied()
            .cycle()
            .skip(start)
            .take(names.len())
            .find(|name| parts.iter().all(|part| part.name != *name))
    }

    fn add(&mut self, parts: &mut Vec<Part>, place: Place) {
        let special =
            [(Feature::Retain, RETAINED), (Feature::External, EXTERNAL), (Feature::Protect, GUARDED)];
        let special = special.into_iter().find(|(feature, _)| self.sometimes(*feature)).map(|(_, name)| name);
        let special = special.filter(|name| {
            parts.iter().all(|part| part.name != *name) && (*name != GUARDED || place.depth == 0)
        });
        let Some(name) = special.or_else(|| self.free_name(parts)) else { return };
        let mut part = Part { label: self.rng.u32(1..4), protect: name == GUARDED, ..Part::plain(name) };
        part.delete_first = self.sometimes(Feature::DeleteFirst);
        part.times_out = self.sometimes(Feature::Timeouts);
        part.ignores_size = self.sometimes(Feature::IgnoreChanges);
        part.has_token = self.swarm.has(Feature::Secrets) && self.rng.bool();
        part.trespasses = self.sometimes(Feature::Trespass);
        self.retype(&mut part, place);
        let at = self.rng.usize(parts.len() / 2..=parts.len());
        self.link(&mut part, &parts[..at], place);
        parts.insert(at, part);
    }

    fn retype(&mut self, part: &mut Part, place: Place) {
        let kind = self.swarm.kinds[self.rng.usize(..self.swarm.kinds.len())];
        part.kind = if place.admits(kind) && is_ordinary(part) { kind } else { Kind::Plain };
        if part.kind.nests() && part.members.is_empty() {
            let inside = place.inside(part);
            for _ in 0..self.rng.u8(1..3) {
                self.add(&mut part.members, inside);
            }
        }
    }

    fn link(&mut self, part: &mut Part, earlier: &[Part], place: Place) {
        (part.anchor, part.uses, part.after) = (None, Vec::new(), Vec::new());
        for name in earlier.iter().map(|part| &*part.name).chain((place.depth > 0).then_some(INPUT)) {
            match self.rng.u8(..10) {
                0..4 => part.uses.push(name.into()),
                4 => part.anchor = Some(name.into()),
                5 if name != INPUT => part.after.push(name.into()),
                _ => {}
            }
        }
        let is_gated = self.swarm.has(Feature::Gates) && self.rng.bool();
        part.gate = is_gated.then(|| self.rng.choice(earlier)).flatten().map(|part| part.name.clone());
        part.looks_up = self.swarm.has(Feature::LookUps) && self.rng.bool();
    }

    fn edit_within(&mut self, parts: &mut Vec<Part>, place: Place) {
        if parts.is_empty() {
            return self.add(parts, place);
        }
        let (at, other) = (self.rng.usize(..parts.len()), self.rng.usize(..parts.len()));
        let (earlier, rest) = parts.split_at_mut(at);
        let part = &mut rest[0];
        if part.kind.nests() && self.rng.bool() {
            let inside = place.inside(part);
            return self.edit_within(&mut part.members, inside);
        }
        match self.swarm.edits[self.rng.usize(..self.swarm.edits.len())] {
            Edit::Size => part.size = (part.size + 1) % 3,
            Edit::Zone => part.zone ^= 1,
            Edit::Shape => part.shape ^= 1,
            Edit::Retype => self.retype(part, place),
            Edit::Relink => self.link(part, earlier, place),
            Edit::Add => self.add(parts, place),
            Edit::Remove => drop(parts.remove(at)),
            Edit::Reverse => reverse_edge(parts, at.min(other), at.max(other)),
            Edit::Label if part.name == GUARDED => part.protect ^= true,
            Edit::Label if at == other => part.label = self.rng.u32(1..4),
            Edit::Label => (parts[at].label, parts[other].label) = (parts[other].label, parts[at].label),
            Edit::Manner if self.swarm.has(Feature::DeleteFirst) => part.delete_first ^= true,
            Edit::Manner | Edit::Rename => drop(self.rename(parts, at)),
        }
    }

    fn rename(&mut self, parts: &mut [Part], at: usize) -> Option<(String, String)> {
        let new = self.free_name(parts).filter(|_| is_ordinary(&parts[at]))?;
        let old = std::mem::replace(&mut parts[at].name, new.into());
        let links = parts.iter_mut().flat_map(|part| {
            part.anchor.iter_mut().chain(&mut part.uses).chain(&mut part.after).chain(&mut part.gate)
        });
        links.filter(|link| **link == old).for_each(|link| *link = new.into());
        Some((old, new.into()))
    }

    /// Moves a part with no entry of `moved`, or shifts the labels of the root's loop by one member.
    fn move_silently(&mut self, design: &mut Design) {
        let members = design.parts.iter_mut().filter(|part| part.key().is_some());
        let mut labels: Vec<_> = members.map(|part| &mut part.label).collect();
        if labels.len() > 1 && self.rng.bool() {
            let mut entering = self.rng.u32(1..6);
            labels.iter_mut().for_each(|label| std::mem::swap(*label, &mut entering));
        } else {
            self.relocate(design);
            design.moved = None;
        }
    }

    /// Renames a part of the root, or moves one into or out of a child stack, and says so in `moved`.
    fn relocate(&mut self, design: &mut Design) {
        let parts = &mut design.parts;
        // An upsert's id comes from its name here.
        if parts.is_empty() || self.swarm.kinds.contains(&Kind::Upsert) {
            return;
        }
        let (at, nest) = (self.rng.usize(..parts.len()), self.rng.usize(..parts.len()));
        let moved = if !parts[nest].kind.nests() {
            self.rename(parts, at)
        } else if at == nest {
            let Some(name) = self.free_name(parts) else { return };
            let Some(member) = parts[nest].members.pop_if(|member| is_ordinary(member)) else { return };
            let from = format!("{}/{}", parts[nest].name, member.name);
            parts.insert(nest + self.rng.usize(..2), Part { name: name.into(), ..member });
            Some((from, name.into()))
        } else {
            let Some(name) = self.free_name(&parts[nest].members).filter(|_| is_ordinary(&parts[at])) else {
                return;
            };
            let member = Part { name: name.into(), ..parts[at].clone() };
            parts[nest].members.push(member);
            let to = format!("{}/{name}", parts[nest].name);
            Some((parts.remove(at).name, to))
        };
        design.moved = moved;
    }
}

fn is_ordinary(part: &Part) -> bool {
    NAMES.contains(&&*part.name) || part.key().is_some()
}

fn reverse_edge(parts: &mut [Part], first: usize, second: usize) {
    let name = parts[second].name.clone();
    parts[first].uses.push(name);
    parts.swap(first, second);
}

/// Makes a design valid again after edits: links point backward, and no two objects share a label.
pub fn tidy(design: &mut Design) {
    tidy_parts(&mut design.parts, Place::default(), &mut Vec::new());
    let stale = design
        .moved
        .as_ref()
        .is_some_and(|(from, to)| design.find(from).is_some() || design.find(to).is_none());
    design.moved.take_if(|_| stale);
}

/// Has every part use only the providers that it may.
pub fn keep_within_grants(parts: &mut [Part]) {
    for part in parts {
        part.trespasses = false;
        keep_within_grants(&mut part.members);
    }
}

/// The members of a loop are one declaration, so they share all but their properties.
fn conform(part: &mut Part, first: Option<&Part>) {
    (part.after, part.has_token) = (Vec::new(), false);
    if part.kind.nests() || part.kind == Kind::Upsert {
        part.kind = Kind::Plain;
    }
    if let Some(first) = first {
        (part.kind, part.gate, part.trespasses) = (first.kind, first.gate.clone(), first.trespasses);
        (part.delete_first, part.ignores_size, part.times_out) =
            (first.delete_first, first.ignores_size, first.times_out);
    }
}

fn tidy_parts(parts: &mut Vec<Part>, place: Place, labels: &mut Vec<(Kind, u32)>) {
    parts.retain(|part| !place.rolled || part.key().is_none());
    for at in 0..parts.len() {
        let (earlier, rest) = parts.split_at_mut(at);
        let part = &mut rest[0];
        let first_member = earlier.iter().position(|it| it.key().is_some() && part.key().is_some());
        if part.key().is_some() {
            conform(part, first_member.map(|first| &earlier[first]));
        }
        let earlier = &earlier[..first_member.unwrap_or(at)];
        let unlinked = part.name == GUARDED || part.name == EXTERNAL;
        let is_valid = |link: &String| {
            !unlinked && (earlier.iter().any(|part| part.name == *link) || (link == INPUT && place.depth > 0))
        };
        part.anchor.take_if(|link| !is_valid(link));
        part.uses.retain(is_valid);
        part.after.retain(is_valid);
        part.gate.take_if(|link| place.rolled || !is_valid(link));
        part.looks_up &= !place.rolled && !part.uses.is_empty();
        if !place.admits(part.kind) {
            part.kind = Kind::Plain;
        }
        part.trespasses &= place.granted;
        if part.kind == Kind::Upsert {
            part.label = part.name.bytes().map(u32::from).sum();
        }
        while part.kind.has_identity() && (part.label == 0 || labels.contains(&(part.kind, part.label))) {
            part.label += 1;
        }
        labels.push((part.kind, part.label));
        if !part.kind.nests() {
            part.members.clear();
        }
        let inside = place.inside(part);
        tidy_parts(&mut part.members, inside, labels);
    }
}
