//! Results go to stdout, and all else to stderr.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, OnceLock};

use console::{StyledObject, style};
use indicatif::MultiProgress;
use serde::Serialize;
use sinter_model::steers;

use crate::error::Error;
use crate::options::Global;

static HAS_PRINTED: AtomicBool = AtomicBool::new(false);
static STDOUT_FAULT: OnceLock<io::Error> = OnceLock::new();

/// The lines at the foot of stderr that are drawn again and again.
pub static LIVE: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Prints a line on stdout. A fault is kept for [`stdout_fault`], so that work under way can still end well.
pub fn print(text: &str) {
    HAS_PRINTED.store(true, Ordering::Relaxed);
    let mut stdout = io::stdout().lock();
    if let Err(fault) = stdout.write_all(text.as_bytes()).and_then(|()| stdout.write_all(b"\n")) {
        let _ = STDOUT_FAULT.set(fault);
    }
}

/// Prints a value for a script to read. Only on a terminal is anything in it escaped.
pub fn print_verbatim(text: &str) {
    let text = text.strip_suffix('\n').unwrap_or(text);
    if io::stdout().is_terminal() { print(&plain_lines(text)) } else { print(text) }
}

/// Prints a JSON value: indented on a terminal, and otherwise on one line.
pub fn print_json(value: &impl Serialize) {
    if io::stdout().is_terminal() {
        print(&plain_json(&serde_json::to_string_pretty(value).expect("results have only string keys")));
    } else {
        print(&json_line(value));
    }
}

/// A JSON value on one line, with nothing in it that a terminal would obey.
pub fn json_line(value: &impl Serialize) -> String {
    plain_json(&serde_json::to_string(value).expect("results have only string keys")).into_owned()
}

pub fn has_printed() -> bool {
    HAS_PRINTED.load(Ordering::Relaxed)
}

/// Nobody gets what is printed any more, so a stream may as well end.
pub fn stdout_is_closed() -> bool {
    STDOUT_FAULT.get().is_some()
}

/// Why the result is incomplete. A reader that has gone, such as `head`, is no fault.
pub fn stdout_fault() -> Option<&'static io::Error> {
    STDOUT_FAULT.get().filter(|fault| fault.kind() != ErrorKind::BrokenPipe)
}

/// Prints a line on stderr, above the live lines.
pub fn note(text: &str) {
    let _ = Stderr.write_all(format!("{text}\n").as_bytes());
}

/// Stderr, without harm to the live lines.
pub struct Stderr;

impl Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // There is nowhere to report that stderr has failed.
        let _ = LIVE.suspend(|| io::stderr().write_all(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn error_label() -> StyledObject<&'static str> {
    style("error:").for_stderr().red().bold()
}

/// Rejects a change that would need a question where nobody can answer one.
pub fn require_consent(global: &Global) -> Result<(), Error> {
    if global.yes || io::stdin().is_terminal() {
        return Ok(());
    }
    Err(Error::rejected("this makes changes, and there is no terminal to ask on; pass --yes to go ahead"))
}

/// Asks a question, unless `--yes` was given. Any answer but yes is a rejection. Blocks.
pub fn confirm(question: &str, global: &Global) -> Result<(), Error> {
    require_consent(global)?;
    if global.yes {
        return Ok(());
    }
    let _ = write!(Stderr, "{} [y/N] ", style(question).for_stderr().bold());
    let mut answer = String::new();
    if !matches!(io::stdin().read_line(&mut answer), Ok(1..)) {
        note("");
    }
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Error::rejected("not confirmed, so nothing was changed")),
    }
}

/// Text from a user or provider, on one line, with nothing in it that a terminal would obey.
pub fn plain(text: &str) -> Cow<'_, str> {
    escape(text, steers, |character, escaped| escaped.extend(character.escape_default()))
}

/// As [`plain`], but keeps line breaks.
pub fn plain_lines(text: &str) -> Cow<'_, str> {
    escape(
        text,
        |it| it != '\n' && steers(it),
        |character, escaped| escaped.extend(character.escape_default()),
    )
}

/// As [`plain_lines`], after a label of this width. Later lines are indented, so none can pass for sinter's own.
pub fn plain_after(label: usize, text: &str) -> String {
    plain_lines(text).replace('\n', &format!("\n{:label$}", ""))
}

/// JSON's own escapes leave out DEL, the C1 controls and the marks that reorder text.
fn plain_json(json: &str) -> Cow<'_, str> {
    escape(
        json,
        |it| it > '~' && steers(it),
        |character, escaped| _ = write!(escaped, "\\u{:04x}", character as u32),
    )
}

fn escape(text: &str, unsafe_here: impl Fn(char) -> bool, write: impl Fn(char, &mut String)) -> Cow<'_, str> {
    if !text.contains(&unsafe_here) {
        return text.into();
    }
    let mut escaped = String::new();
    for character in text.chars() {
        if unsafe_here(character) { write(character, &mut escaped) } else { escaped.push(character) }
    }
    escaped.into()
}
