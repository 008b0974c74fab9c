//! Bounds how far the YAML scanner reads ahead. It keeps every token of a `{…}` or `[…]` that could be a key until
//! the closing bracket, at over a hundred bytes each, and no limit of the builder sees them before that.

use std::cell::Cell;

/// The punctuation that may be read from one event to the next. No two tokens in a row are without any.
pub(super) const MARKS: usize = 4_000_000;

/// Is given the letters of a text in their order, and says of each whether it is a mark.
fn marks() -> impl FnMut(char) -> bool {
    let mut starts_line = true;
    move |letter| {
        let is_first = std::mem::replace(&mut starts_line, matches!(letter, '\n' | '\r'));
        // The scanner takes `---`, `...` and a directive for tokens even between brackets.
        (is_first && matches!(letter, '-' | '.' | '%'))
            || matches!(letter, ',' | ':' | '[' | ']' | '{' | '}' | '?' | '&' | '*' | '!' | '"' | '\'' | '#')
    }
}

/// A text of which this is false can be read whole, which is faster.
pub(super) fn may_pass_limit(text: &str) -> bool {
    let mut is_mark = marks();
    text.len() > MARKS && text.bytes().filter(|byte| is_mark(char::from(*byte))).nth(MARKS).is_some()
}

#[derive(Default)]
pub(super) struct Lookahead(Cell<usize>);

impl Lookahead {
    /// They end early if the limit is passed.
    pub fn letters(&self, text: &str) -> impl Iterator<Item = char> {
        let mut is_mark = marks();
        let is_within = move |letter: &char| {
            self.0.update(|marks| marks + usize::from(is_mark(*letter)));
            self.0.get() <= MARKS
        };
        text.chars().take_while(is_within)
    }

    /// To be called for each event. False if the text was cut short to get it.
    pub fn catch_up(&self) -> bool {
        self.0.take() <= MARKS
    }
}
