//! From a pattern in the syntax of RE2 to one that the `regex` crate reads in the same way.
//!
//! In RE2 the classes with a backslash hold only ASCII, a `{` that starts no count is text, `\Q…\E` quotes, and
//! brackets have neither nesting nor operators.

pub(super) fn translate(pattern: &str) -> String {
    let (mut rest, mut translated) = (pattern, String::new());
    while let Some(letter) = take(&mut rest) {
        match letter {
            '\\' if let Some(quoted) = rest.strip_prefix('Q') => {
                let (text, after) = quoted.split_once(r"\E").unwrap_or((quoted, ""));
                translated.push_str(&regex::escape(text));
                rest = after;
            }
            '\\' => _ = escape(&mut rest, &mut translated),
            '[' => brackets(&mut rest, &mut translated),
            '{' if !starts_count(rest) => translated.push_str(r"\{"),
            other => translated.push(other),
        }
    }
    translated
}

fn take(rest: &mut &str) -> Option<char> {
    let letter = rest.chars().next()?;
    *rest = &rest[letter.len_utf8()..];
    Some(letter)
}

/// Whether what follows a `{` is `N}`, `N,}` or `N,M}`.
fn starts_count(rest: &str) -> bool {
    let is_digit = |letter: char| letter.is_ascii_digit();
    let after = rest.trim_start_matches(is_digit);
    let end = after.strip_prefix(',').map_or(after, |most| most.trim_start_matches(is_digit));
    after.len() < rest.len() && end.starts_with('}')
}

/// Reads from behind a backslash. True if that is one character, and no class.
fn escape(rest: &mut &str, translated: &mut String) -> bool {
    let letter = take(rest);
    let class = match letter {
        Some('d') => "[0-9]",
        Some('D') => "[^0-9]",
        Some('w') => "[0-9A-Za-z_]",
        Some('W') => "[^0-9A-Za-z_]",
        Some('s') => r"[\t\n\f\r ]",
        Some('S') => r"[^\t\n\f\r ]",
        Some('b') => r"(?-u:\b)",
        Some('B') => r"(?-u:\B)",
        Some(bracket @ ('<' | '>')) => {
            translated.push(bracket);
            return true;
        }
        _ => {
            translated.extend(['\\'].into_iter().chain(letter));
            let length = match letter {
                Some('p' | 'P' | 'x') if rest.starts_with('{') => {
                    rest.find('}').map_or(rest.len(), |end| end + 1)
                }
                Some('p' | 'P') => rest.ceil_char_boundary(1),
                Some('x') => rest.ceil_char_boundary(2),
                _ => 0,
            };
            translated.push_str(&rest[..length]);
            *rest = &rest[length..];
            return !matches!(letter, Some('p' | 'P'));
        }
    };
    translated.push_str(class);
    false
}

/// Reads from behind a `[` through its `]`.
fn brackets(rest: &mut &str, translated: &mut String) {
    translated.push('[');
    if let Some(after) = rest.strip_prefix('^') {
        translated.push('^');
        *rest = after;
    }
    let mut is_first = true;
    while !rest.is_empty() && (std::mem::take(&mut is_first) || !rest.starts_with(']')) {
        if item(rest, translated) && rest.starts_with('-') && !rest.starts_with("-]") {
            translated.extend(take(rest));
            item(rest, translated);
        }
    }
    translated.extend(take(rest));
}

/// One character, for which it is true, or one class, inside brackets.
fn item(rest: &mut &str, translated: &mut String) -> bool {
    let is_in_name = |letter: char| letter.is_ascii_lowercase() || letter == '^';
    let after_name =
        rest.strip_prefix("[:").and_then(|it| it.trim_start_matches(is_in_name).strip_prefix(":]"));
    if let Some(after) = after_name {
        translated.push_str(&rest[..rest.len() - after.len()]);
        *rest = after;
        return false;
    }
    match take(rest) {
        Some('\\') => return escape(rest, translated),
        Some(letter @ ('[' | ']' | '&' | '~' | '-' | '^')) => translated.extend(['\\', letter]),
        other => translated.extend(other),
    }
    true
}
