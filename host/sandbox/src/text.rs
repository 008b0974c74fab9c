//! Makes a provider's text fit to show.

pub mod escapes;

use sinter_model::{Secrets, steers};

/// The most bytes of a message, a note or a log line that are kept.
const MAX_MESSAGE: usize = 8 * 1024;

/// Drops control characters other than line breaks, and those that reorder text.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|character| if character == '\t' { ' ' } else { character })
        .filter(|&character| character == '\n' || !steers(character))
        .collect()
}

/// Printable, and with no secret.
pub fn masked(text: &str, secrets: &Secrets) -> String {
    // Dropping a control character can join the two halves of a secret, hence the second pass.
    escapes::redact(&printable(&escapes::redact(text, secrets)), secrets)
}

/// Masks and only then shortens, so that no cut leaves half a secret behind.
pub fn presentable(text: &str, secrets: &Secrets) -> String {
    let mut text = masked(text, secrets);
    if text.len() > MAX_MESSAGE {
        text.truncate(text.floor_char_boundary(MAX_MESSAGE));
        text.push('…');
    }
    text
}

/// As [`presentable`], on one line.
pub fn presentable_line(text: &str, secrets: &Secrets) -> String {
    presentable(text, secrets).replace('\n', " ")
}

/// The end of a message about an unknown name: the nearest known one, or else all of them.
pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match sinter_model::nearest(name, known.iter().copied()) {
        Some(nearest) => format!("; did you mean `{nearest}`?"),
        None if known.is_empty() || known.len() > 20 => String::new(),
        None => format!("; expected one of `{}`", known.join("`, `")),
    }
}

/// A size as `sinter.toml` spells it.
pub fn size(bytes: usize) -> String {
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    let (factor, unit) =
        units.into_iter().find(|(factor, _)| bytes.is_multiple_of(*factor)).unwrap_or((1, "B"));
    format!("{}{unit}", bytes / factor)
}

/// An error with all its causes.
pub fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests {
    use sinter_model::Value;

    use super::*;

    fn secrets() -> Secrets {
        Value::from("correct-horse").into_secret().secrets()
    }

    #[test]
    fn escapes_are_dropped_and_line_breaks_stay() {
        assert_eq!(printable("a\u{1b}[2J\r\u{9b}b\u{202e}\n日本"), "a[2Jb\n日本");
    }

    #[test]
    fn a_secret_that_straddles_the_cut_leaves_nothing() {
        let shown =
            presentable(&format!("{}correct-horse and more", "x".repeat(MAX_MESSAGE - 7)), &secrets());
        assert!(!shown.contains("correct") && shown.ends_with('…'));
    }

    #[test]
    fn a_secret_split_by_a_control_character_is_redacted() {
        assert_eq!(presentable("correct\u{7}-horse", &secrets()), "(secret)");
    }
}
