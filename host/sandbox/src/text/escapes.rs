//! Finds secrets also where a URL, a form, JSON or XML has escaped them. Libraries differ in which characters
//! they escape, so the text is unescaped for the search, and no spelling is guessed.

use std::cmp::Reverse;

use sinter_model::{MASK, Secrets};

/// Gives the character for which the start of a text stands, and how many bytes spell it.
type Escape = fn(&str) -> Option<(char, usize)>;

/// A secret may itself hold what looks like an escape, so each way to read a text is tried.
const READINGS: [&[Escape]; 7] =
    [&[json], &[percent], &[percent, plus], &[json, percent], &[json, percent, plus], &[entity], &[]];
/// Of `&#x10FFFF;` and its like.
const LONGEST_ENTITY: usize = 12;

pub fn redact(text: &str, secrets: &Secrets) -> String {
    replace(text, secrets, |_| MASK)
}

/// Puts a stand-in in the place of each secret, and leaves the rest as it is spelled. Secrets that overlap
/// get the stand-in of the first.
pub fn replace<'a>(text: &str, secrets: &Secrets, stand_in: impl Fn(&str) -> &'a str) -> String {
    let mut spans = Vec::new();
    for reading in READINGS.into_iter().filter(|_| !secrets.is_empty()) {
        let unescaped = Unescaped::new(text, reading);
        if unescaped.ends.is_empty() && !reading.is_empty() {
            continue;
        }
        for secret in secrets.found_in(&unescaped.text) {
            let start = secret.as_ptr().addr() - unescaped.text.as_ptr().addr();
            spans.push((unescaped.origin(start), unescaped.origin(start + secret.len()), stand_in(secret)));
        }
    }
    spans.sort_by_key(|&(start, end, _)| (start, Reverse(end)));
    let (mut replaced, mut copied) = (String::new(), 0);
    for (start, end, stand_in) in spans {
        if start >= copied {
            replaced.extend([&text[copied..start], stand_in]);
        }
        copied = copied.max(end);
    }
    replaced + &text[copied..]
}

struct Unescaped {
    text: String,
    /// Where each escape ends, here and in the original.
    ends: Vec<(usize, usize)>,
}

impl Unescaped {
    fn new(original: &str, reading: &[Escape]) -> Self {
        let (mut text, mut ends, mut copied) = (String::new(), Vec::new(), 0);
        for (start, _) in original.match_indices(['%', '+', '\\', '&']) {
            let mut escapes = reading.iter().filter(|_| start >= copied);
            if let Some((character, length)) = escapes.find_map(|escape| escape(&original[start..])) {
                text.push_str(&original[copied..start]);
                text.push(character);
                copied = start + length;
                ends.push((text.len(), copied));
            }
        }
        Self { text: text + &original[copied..], ends }
    }

    fn origin(&self, offset: usize) -> usize {
        let before = &self.ends[..self.ends.partition_point(|&(end, _)| end <= offset)];
        before.last().map_or(offset, |(end, original)| original + (offset - end))
    }
}

/// The numbers that follow one another at the start of a text, each as `prefix` and so many hexadecimal digits.
fn units<'a>(text: &'a str, prefix: &'a str, digits: usize) -> impl Iterator<Item = u16> + 'a {
    text.as_bytes().chunks_exact(prefix.len() + digits).map_while(move |unit| {
        let mut digits = unit.strip_prefix(prefix.as_bytes())?.iter();
        digits.try_fold(0, |value, &digit| Some(value * 16 + char::from(digit).to_digit(16)? as u16))
    })
}

fn percent(text: &str) -> Option<(char, usize)> {
    let bytes: Vec<u8> = units(text, "%", 2).take(4).map(|byte| byte as u8).collect();
    let character = bytes.utf8_chunks().next()?.valid().chars().next()?;
    Some((character, 3 * character.len_utf8()))
}

fn plus(text: &str) -> Option<(char, usize)> {
    text.starts_with('+').then_some((' ', 1))
}

fn entity(text: &str) -> Option<(char, usize)> {
    let rest = text.strip_prefix('&')?;
    let name = &rest[..rest.bytes().take(LONGEST_ENTITY).position(|byte| byte == b';')?];
    let character = match name {
        "amp" => '&',
        "apos" => '\'',
        "gt" => '>',
        "lt" => '<',
        "quot" => '"',
        _ => {
            let number = name.strip_prefix('#')?;
            let (digits, radix) = number.strip_prefix(['x', 'X']).map_or((number, 10), |digits| (digits, 16));
            char::from_u32(u32::from_str_radix(digits, radix).ok()?)?
        }
    };
    Some((character, name.len() + "&;".len()))
}

/// Python escapes a single quote too, as it shows a string.
fn json(text: &str) -> Option<(char, usize)> {
    let character = match text.strip_prefix('\\')?.chars().next()? {
        'u' => {
            let character = char::decode_utf16(units(text, "\\u", 4)).next()?.ok()?;
            return Some((character, 6 * character.len_utf16()));
        }
        'b' => '\u{8}',
        'f' => '\u{c}',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        itself @ ('"' | '\'' | '/' | '\\') => itself,
        _ => return None,
    };
    Some((character, 2))
}

#[cfg(test)]
mod tests {
    use sinter_model::Value;

    use super::*;

    fn redacted(text: &str, secret: &str) -> String {
        redact(text, &Value::from(secret).into_secret().secrets())
    }

    #[test]
    fn a_secret_is_found_whichever_of_its_characters_are_escaped() {
        for spelling in [
            "a/b+c é&😀",
            "a%2Fb%2Bc%20%C3%A9%26%F0%9F%98%80",
            "a/b%2bc+%c3%a9%26%f0%9f%98%80",
            "a%2Fb+c%20é&😀",
            r"a\/b+c \u00e9\u0026\ud83d\uDE00",
            r"a\/b%2Bc+\u00e9%26😀",
            "a&#x2F;b&#43;c &#xe9;&amp;&#128512;",
        ] {
            let text = format!(r"é%20\n{spelling}%41 {spelling}");
            assert_eq!(redacted(&text, "a/b+c é&😀"), r"é%20\n(secret)%41 (secret)", "{spelling}");
        }
    }

    #[test]
    fn a_secret_with_quotes_is_found_in_a_page_and_in_a_python_exception() {
        for spelling in ["&lt;a&apos;b&quot;&gt;", r#"<a\'b">"#] {
            assert_eq!(redacted(spelling, r#"<a'b">"#), "(secret)", "{spelling}");
        }
    }

    #[test]
    fn a_secret_may_look_like_an_escape() {
        for spelling in [r"%41\n&", r"%41\\n\u0026", "%2541%5Cn%26", r"%2541\n%26"] {
            assert_eq!(redacted(spelling, r"%41\n&"), "(secret)", "{spelling}");
        }
    }

    #[test]
    fn what_is_no_escape_stays() {
        let text =
            r"% %4 %é %C3 %FF%80 \ \é \u12 \ud83d \ud83d\u0041 \u+123 & &é; &#; &#xd800; &#9999999999; \";
        assert_eq!(redacted(&format!("hus%68{text}"), "hush"), format!("(secret){text}"));
    }
}
