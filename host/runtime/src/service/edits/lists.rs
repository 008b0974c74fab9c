//! Finds which item of an old list has become which of a new one.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};
use sinter_model::Value;

/// The keys by which an item is known, the likeliest first.
const NAMES: [&str; 7] = ["name", "Name", "id", "Id", "Sid", "key", "Key"];
/// How long the shortest difference is looked for, before a longer one will do.
const SEARCH: Duration = Duration::from_secs(1);
/// In a run of changed items that has more pairs than this, none are compared for likeness.
const MOST_PAIRS: usize = 10_000;
/// Two items that are less alike are a removal and an addition.
const ALIKE: f64 = 0.3;

/// An item's places in the two lists.
#[derive(Clone, Copy)]
pub enum Fate {
    /// It has the same name or content.
    Stays(usize, usize),
    /// As `Stays`, and out of its order.
    Moves(usize, usize),
    /// It is like the other, or stands in its place.
    Becomes(usize, usize),
    Goes(usize),
    Comes(usize),
}

pub struct Lists<'a> {
    old: &'a [Value],
    new: &'a [Value],
    /// The names that several items of one list have.
    ambiguous: HashSet<(&'static str, &'a str)>,
}

impl<'a> Lists<'a> {
    pub fn new(old: &'a [Value], new: &'a [Value]) -> Self {
        let mut ambiguous = HashSet::new();
        for list in [old, new] {
            let mut seen = HashSet::new();
            ambiguous.extend(list.iter().filter_map(written_name).filter(|name| !seen.insert(*name)));
        }
        Self { old, new, ambiguous }
    }

    /// The key and the value by which the item is known.
    pub fn name(&self, item: &'a Value) -> Option<(&'static str, &'a str)> {
        written_name(item).filter(|name| !self.ambiguous.contains(name))
    }

    /// Every item of both lists once, in their order.
    pub fn fates(&self, ordered: bool) -> Vec<Fate> {
        let token = |item: &'a Value| self.name(item).map_or_else(|| digest(item), hash);
        let [old, new] = [self.old, self.new].map(|list| list.iter().map(token).collect::<Vec<_>>());
        let runs = if ordered { runs(&old, &new) } else { vec![(false, 0..old.len(), 0..new.len())] };

        let mut displaced = HashMap::<_, VecDeque<_>>::new();
        let changed = runs.iter().filter(|(same, ..)| !same);
        for from in changed.clone().flat_map(|(_, from, _)| from.clone()) {
            displaced.entry(old[from]).or_default().push_back(from);
        }
        let arrivals = changed.flat_map(|(.., to)| to.clone());
        let origins: HashMap<_, _> =
            arrivals.filter_map(|to| Some((to, displaced.get_mut(&new[to])?.pop_front()?))).collect();
        let found: HashSet<_> = origins.values().collect();

        let mut fates = Vec::new();
        for (same, from, to) in runs {
            if same {
                fates.extend(from.zip(to).map(|(from, to)| Fate::Stays(from, to)));
                continue;
            }
            let going: Vec<_> = from.filter(|from| !found.contains(from)).collect();
            let coming: Vec<_> = to.clone().filter(|to| !origins.contains_key(to)).collect();
            let likes = self.pair(&going, &coming, ordered);
            let paired: HashSet<_> = likes.values().collect();
            fates.extend(going.iter().filter(|from| !paired.contains(from)).map(|from| Fate::Goes(*from)));
            fates.extend(to.map(|to| match (origins.get(&to), likes.get(&to)) {
                (Some(from), _) if ordered => Fate::Moves(*from, to),
                (Some(from), _) => Fate::Stays(*from, to),
                (None, Some(from)) => Fate::Becomes(*from, to),
                (None, None) => Fate::Comes(to),
            }));
        }
        fates
    }

    /// For those of `coming` that are a changed item of `going`, that item.
    fn pair(&self, going: &[usize], coming: &[usize], ordered: bool) -> HashMap<usize, usize> {
        let may_be_one =
            |from: usize, to: usize| self.name(&self.old[from]).and(self.name(&self.new[to])).is_none();
        let (mut pairs, mut first) = (HashMap::new(), 0);
        for &from in going.iter().filter(|_| going.len().saturating_mul(coming.len()) <= MOST_PAIRS) {
            let free = coming
                .iter()
                .filter(|to| **to >= first && !pairs.contains_key(*to) && may_be_one(from, **to));
            let scored = free.map(|to| (likeness(&self.old[from], &self.new[*to]), *to));
            let best = scored.rev().max_by(|left, right| left.0.total_cmp(&right.0));
            if let Some((_, to)) = best.filter(|(likeness, _)| *likeness >= ALIKE) {
                pairs.insert(to, from);
                first = if ordered { to } else { 0 };
            }
        }
        if pairs.is_empty() && going.len() == coming.len() {
            let in_place = coming.iter().copied().zip(going.iter().copied());
            pairs.extend(in_place.filter(|(to, from)| may_be_one(*from, *to)));
        }
        pairs
    }
}

/// The runs that are the same, and those that are not, with their places in both.
pub fn runs<T: Hash + Ord>(old: &[T], new: &[T]) -> Vec<(bool, Range<usize>, Range<usize>)> {
    let (mut runs, mut from, mut to) = (Vec::<(bool, Range<usize>, Range<usize>)>::new(), 0, 0);
    for step in capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + SEARCH)) {
        let same = step.tag() == DiffTag::Equal;
        let (old_end, new_end) = (from + step.old_range().len(), to + step.new_range().len());
        match runs.last_mut().filter(|run| run.0 == same) {
            Some((_, old, new)) => (old.end, new.end) = (old_end, new_end),
            None => runs.push((same, from..old_end, to..new_end)),
        }
        (from, to) = (old_end, new_end);
    }
    runs
}

fn written_name(item: &Value) -> Option<(&'static str, &str)> {
    let Value::Map(entries) = item else { return None };
    match NAMES.iter().find_map(|key| Some((*key, entries.get(*key)?)))? {
        (key, Value::String(name)) => Some((key, name)),
        (key, Value::Number(number)) => Some((key, number.as_str())),
        _ => None,
    }
}

/// From 0 to 1.
fn likeness(old: &Value, new: &Value) -> f64 {
    let share = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
    match (old, new) {
        (Value::Secret(..), Value::Secret(..)) => 1.0,
        (_, Value::Unknown) => ALIKE,
        (Value::Map(old), Value::Map(new)) => {
            let shared = old.iter().filter_map(|(key, old)| Some((old, new.get(key)?)));
            let score = shared.map(|(old, new)| if old.same_data(new) { 3 } else { 1 });
            share(score.sum(), 3 * old.len().max(new.len()))
        }
        (Value::String(old), Value::String(new)) => {
            let start = old.bytes().zip(new.bytes()).take_while(|(old, new)| old == new);
            share(start.count(), old.len().max(new.len()))
        }
        _ => 0.0,
    }
}

/// The same for the same data in any order. Items that match are still compared, so it need not be exact.
fn digest(value: &Value) -> u64 {
    match value.exposed() {
        Value::List(items) => hash(items.iter().map(digest).fold(0, u64::wrapping_add)),
        Value::Map(entries) => {
            entries.iter().map(|(key, it)| hash((key, digest(it)))).fold(1, u64::wrapping_add)
        }
        Value::String(text) => hash(text),
        scalar => hash((0, format!("{scalar:?}"))),
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
