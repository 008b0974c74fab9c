//! The regular expression of an `allowed_pattern`. What it costs to compile and to match is told from its form,
//! and paid from the request's budget beforehand.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use fancy_regex::{BytesMode, Error, Expr, ParseError, Regex, RegexBuilder};
use sinter_model::budget::Budget;
use sinter_model::limits;

/// The size of a compiled pattern.
const COMPILED_BYTES: usize = 64 * limits::MIB;

/// How many bytes the look-arounds of one match may go through.
const SCANNED_BYTES: f64 = 2e8;

/// The states of a pattern times the bytes of the text. At worst each byte goes through each state.
const TRANSITIONS: f64 = 4e9;

/// The limits that a match is tried with in turn, as the library does not tell how many it took.
const BACKTRACKS: [usize; 3] = [1 << 6, 1 << 13, 1_000_000];

pub(crate) struct Pattern {
    anchored: Arc<str>,
    is_ascii: bool,
    /// The power of the text's length that its look-arounds may scan, or 0 if they scan little.
    degree: i32,
    /// A backtrack may bring on another scan of the text.
    rescans: bool,
    extent: Extent,
}

/// The patterns of one request, each compiled once.
#[derive(Default)]
pub(crate) struct Compiled(Mutex<HashMap<Variant, Result<Arc<Regex>, String>>>);

/// A pattern, with its limit of backtracks.
type Variant = (Arc<str>, Alphabet, usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Alphabet {
    /// Gives the same answers for ASCII text, at a hundredth of the size.
    Ascii,
    Unicode,
}

#[derive(Clone, Copy)]
pub(crate) struct Matcher<'a> {
    pub compiled: &'a Compiled,
    pub budget: &'a Budget,
}

impl Pattern {
    /// With `first_match`, the first match at the start must be the whole text, where otherwise any may.
    pub fn new(written: &str, first_match: bool) -> Result<Self, Box<Error>> {
        let written = with_repeatable_look_arounds(written);
        let tree = Expr::parse_tree(&written)?.expr;
        let anchored = format!(r"\A(?:{written}){}", if first_match { "" } else { r"\z" }).into();
        let degree = if scans_around(&tree) { degree(&tree) } else { 0 };
        let rescans = degree > 0 || rereads(&tree);
        Ok(Self { anchored, is_ascii: written.is_ascii(), degree, rescans, extent: Extent::of(&tree) })
    }
}

impl Matcher<'_> {
    pub fn prepare(self, pattern: &Pattern) -> Result<(), String> {
        self.budget.work(1).map_err(|overrun| overrun.to_string())?;
        self.regex(pattern, "", BACKTRACKS[0]).map(drop)
    }

    /// `None` if to find out would pass a limit.
    pub fn matches(self, pattern: &Pattern, text: &str) -> Option<bool> {
        let length = text.len() as f64;
        let (scanned, transitions) = (length.powi(pattern.degree), length * pattern.extent.states);
        if scanned > SCANNED_BYTES || transitions > TRANSITIONS {
            return None;
        }
        let rescanned = if pattern.rescans { length } else { 0.0 };
        let affordable = 1 << ((10.0 * SCANNED_BYTES / rescanned.max(1.0)) as usize).max(1).ilog2();
        for backtracks in BACKTRACKS.map(|most| most.min(affordable)) {
            let beyond_few = backtracks.saturating_sub(BACKTRACKS[0]) as f64;
            let steps = scanned / 32.0 + transitions / 256.0 + beyond_few * (1.0 + rescanned / 256.0);
            self.budget.work(4 + steps as usize).ok()?;
            if let Ok(found) = self.regex(pattern, text, backtracks).ok()?.find(text) {
                return Some(found.is_some_and(|it| it.end() == text.len()));
            }
        }
        None
    }

    fn regex(self, pattern: &Pattern, text: &str, backtracks: usize) -> Result<Arc<Regex>, String> {
        let ascii =
            (pattern.is_ascii && text.is_ascii()).then(|| self.compile(pattern, Alphabet::Ascii, backtracks));
        ascii.and_then(Result::ok).map_or_else(|| self.compile(pattern, Alphabet::Unicode, backtracks), Ok)
    }

    fn compile(self, pattern: &Pattern, alphabet: Alphabet, backtracks: usize) -> Result<Arc<Regex>, String> {
        let variant = (pattern.anchored.clone(), alphabet, backtracks);
        let mut compiled = self.compiled.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = compiled.get(&variant) {
            return known.clone();
        }
        let bytes = pattern.extent.bytes(alphabet);
        let paid = self.budget.hold(bytes).and_then(|()| self.budget.work(bytes / 4));
        paid.map_err(|overrun| overrun.to_string())?;
        let mut builder = RegexBuilder::new(&pattern.anchored);
        if alphabet == Alphabet::Ascii {
            builder.bytes_mode(BytesMode::Ascii);
        }
        let regex = builder.delegate_size_limit(COMPILED_BYTES).backtrack_limit(backtracks).build();
        compiled.entry(variant).or_insert(regex.map(Arc::new).map_err(|error| error.to_string())).clone()
    }
}

/// How large a pattern is.
#[derive(Clone, Copy)]
struct Extent {
    /// As it is written.
    parts: f64,
    /// With each counted repeat spelled out.
    states: f64,
    /// Of those, the classes such as `\w` that take in much of Unicode.
    wide: f64,
}

impl Extent {
    fn of(expression: &Expr) -> Self {
        let is_wide = |class: &str| [r"\w", r"\W", r"\p", r"\P"].iter().any(|it| class.contains(it));
        let wide = matches!(expression, Expr::Delegate { inner, .. } if is_wide(inner));
        let copies = match expression {
            Expr::Repeat { lo, hi: usize::MAX, .. } => *lo.max(&1) as f64,
            Expr::Repeat { hi, .. } => *hi as f64,
            _ => 1.0,
        };
        let own = Self { parts: 1.0, states: 1.0, wide: f64::from(wide) };
        expression.children_iter().map(Self::of).fold(own, |sum, part| Self {
            parts: sum.parts + part.parts,
            states: sum.states + copies * part.states,
            wide: sum.wide + copies * part.wide,
        })
    }

    /// About what it takes when compiled.
    fn bytes(self, alphabet: Alphabet) -> usize {
        let (state, wide) = if alphabet == Alphabet::Ascii { (128.0, 0.0) } else { (512.0, 50e3) };
        (8e3 + 512.0 * self.parts + state * self.states + wide * self.wide) as usize
    }
}

/// Python lets a look-around be repeated. The library does so once it is in an atomic group.
fn with_repeatable_look_arounds(written: &str) -> String {
    const MOST: usize = 16;
    let mut pattern = written.to_owned();
    for _ in 0..MOST {
        let Err(Error::ParseError(end, ParseError::TargetNotRepeatable)) = Expr::parse_tree(&pattern) else {
            break;
        };
        let before = pattern.get(..end).unwrap_or_default();
        let is_look_around = |start: &usize| {
            Expr::parse_tree(&before[*start..]).is_ok_and(|it| matches!(it.expr, Expr::LookAround(..)))
        };
        let Some(start) = before.rmatch_indices("(?").map(|(start, _)| start).take(MOST).find(is_look_around)
        else {
            break;
        };
        pattern = format!("{}(?>{}){}", &before[..start], &before[start..], &pattern[end..]);
    }
    pattern
}

/// Whether a look-around holds a repeat with no end.
fn scans_around(expression: &Expr) -> bool {
    match expression {
        Expr::LookAround(inner, _) => degree(inner) > 0,
        _ => expression.children_iter().any(scans_around),
    }
}

/// Whether some part goes through text without leaving a backtrack for each character.
fn rereads(expression: &Expr) -> bool {
    matches!(expression, Expr::AtomicGroup(_) | Expr::Backref { .. })
        || expression.children_iter().any(rereads)
}

fn degree(expression: &Expr) -> i32 {
    match expression {
        Expr::Repeat { child, hi: usize::MAX, .. } if scans_around(child) => 1 + degree(child),
        Expr::Repeat { hi: usize::MAX, .. } => 1,
        _ => expression.children_iter().map(degree).max().unwrap_or_default(),
    }
}
