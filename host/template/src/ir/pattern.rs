//! The regular expression of an `allowed_pattern`, with bounds on its memory and time.

use std::sync::{Arc, Mutex, PoisonError};

use fancy_regex::{BytesMode, Error, Expr, ParseError, Regex, RegexBuilder};
use sinter_model::limits;

/// The size of a compiled pattern. Each repeat of a class such as `\w` takes 50 kB with all of Unicode.
const COMPILED_BYTES: usize = 64 * limits::MIB;

/// How many bytes the look-arounds of one match may go through.
const SCANNED_BYTES: f64 = 2e8;

const BACKTRACKS: usize = 1_000_000;

/// Patterns for all of Unicode are large, so only the last few are kept.
static RECENT: Mutex<Vec<Arc<Regex>>> = Mutex::new(Vec::new());
const KEPT: usize = 4;

pub(crate) struct Pattern {
    anchored: String,
    /// Gives the same answers for ASCII text, at a hundredth of the size.
    ascii: Option<Regex>,
    /// The power of the text's length that its look-arounds may scan, or 0 if they scan little.
    degree: i32,
}

impl Pattern {
    /// With `first_match`, the first match at the start must be the whole text, where otherwise any may.
    pub fn new(written: &str, first_match: bool) -> Result<Self, Box<Error>> {
        let written = with_repeatable_look_arounds(written);
        let tree = Expr::parse_tree(&written)?.expr;
        let anchored = format!(r"\A(?:{written}){}", if first_match { "" } else { r"\z" });
        let degree = if scans_around(&tree) { degree(&tree) } else { 0 };
        let ascii = || RegexBuilder::new(&anchored).bytes_mode(BytesMode::Ascii).build().ok();
        let pattern = Self { ascii: written.is_ascii().then(ascii).flatten(), anchored, degree };
        if pattern.ascii.is_none() {
            pattern.unicode()?;
        }
        Ok(pattern)
    }

    /// `None` if to find out would pass a limit.
    pub fn matches(&self, text: &str) -> Option<bool> {
        let is_whole = |regex: &Regex| Some(regex.find(text).ok()?.is_some_and(|it| it.end() == text.len()));
        let length = text.len() as f64;
        match &self.ascii {
            _ if length.powi(self.degree) > SCANNED_BYTES => None,
            // Each backtrack may bring on another scan.
            _ if self.degree > 0 && length * BACKTRACKS as f64 > 10.0 * SCANNED_BYTES => {
                is_whole(&self.compile((10.0 * SCANNED_BYTES / length) as usize).ok()?)
            }
            Some(ascii) if text.is_ascii() => is_whole(ascii),
            _ => is_whole(&*self.unicode().ok()?),
        }
    }

    fn compile(&self, backtracks: usize) -> Result<Regex, Box<Error>> {
        Ok(RegexBuilder::new(&self.anchored)
            .delegate_size_limit(COMPILED_BYTES)
            .backtrack_limit(backtracks)
            .build()?)
    }

    fn unicode(&self) -> Result<Arc<Regex>, Box<Error>> {
        let recent = || RECENT.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = recent().iter().find(|known| known.as_str() == self.anchored) {
            return Ok(known.clone());
        }
        let regex = Arc::new(self.compile(BACKTRACKS)?);
        let mut recent = recent();
        recent.insert(0, regex.clone());
        recent.truncate(KEPT);
        Ok(regex)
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

fn degree(expression: &Expr) -> i32 {
    match expression {
        Expr::Repeat { child, hi: usize::MAX, .. } if scans_around(child) => 1 + degree(child),
        Expr::Repeat { hi: usize::MAX, .. } => 1,
        _ => expression.children_iter().map(degree).max().unwrap_or_default(),
    }
}
