//! `format` and `formatlist`, whose verbs are those of Go's `printf`.

use num_traits::Signed;
use sinter_model::Value;
use sinter_model::number::MAX_DIGITS;
use unicode_segmentation::UnicodeSegmentation;

use super::documents::json;
use super::{MANY, Row};
use crate::eval::call::{Call, Outcome};
use crate::ir::decimal::{self, Exact};

pub(super) const ROWS: &[Row] = &[
    ("format", 1..=MANY, |call, args| format(call, &args[0], &args[1..])),
    ("formatlist", 1..=MANY, format_list),
];

/// `%[flags][width][.precision][[argument]]letter`.
struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    argument: Option<usize>,
    letter: char,
}

fn format_list(call: &Call, args: &[Value]) -> Outcome {
    let values = args[1..].iter().map(|value| call.open(value)).collect::<Outcome<Vec<_>>>()?;
    let mut lengths = values
        .iter()
        .filter_map(|value| if let Value::List(items) = value { Some(items.len()) } else { None });
    let count = lengths.next().unwrap_or(1);
    if lengths.any(|length| length != count) {
        return Err("the lists must be equally long".into());
    }
    call.collect((0..count).map(|index| {
        let item = |value: &&Value| {
            if let Value::List(items) = value { items[index].clone() } else { (*value).clone() }
        };
        format(call, &args[0], &values.iter().map(item).collect::<Vec<_>>())
    }))
}

fn format(call: &Call, pattern: &Value, values: &[Value]) -> Outcome {
    let pattern = call.string(pattern)?;
    let (mut rest, mut text, mut next, mut used) = (&*pattern, String::new(), 0, 0);
    while let Some((before, after)) = rest.split_once('%') {
        text.push_str(before);
        if let Some(after) = after.strip_prefix('%') {
            text.push('%');
            rest = after;
            continue;
        }
        rest = after;
        let verb = Verb::read(&mut rest).ok_or("a `%` starts no verb; write `%%` for the sign itself")?;
        let index = verb.argument.unwrap_or(next);
        let piece = verb.apply(call, values.get(index).ok_or("there are more verbs than values")?)?;
        call.spend(piece.len())?;
        text.push_str(&piece);
        (next, used) = (index + 1, used.max(index + 1));
    }
    if used < values.len() {
        return Err("there are more values than verbs".into());
    }
    call.made(text + rest)
}

fn take<'a>(rest: &mut &'a str, letters: &str) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|letter| !letters.contains(letter)).unwrap_or(rest.len()));
    *rest = after;
    taken
}

impl<'a> Verb<'a> {
    fn read(rest: &mut &'a str) -> Option<Self> {
        let number = |rest: &mut &str| match take(rest, "0123456789") {
            "" => Some(0),
            digits => digits.parse::<usize>().ok(),
        };
        let (flags, width) = (take(rest, "0#-+ "), number(rest)?);
        let (mut precision, mut argument) = (None, None);
        if let Some(after) = rest.strip_prefix('.') {
            *rest = after;
            precision = Some(number(rest).filter(|places| *places <= MAX_DIGITS)?);
        }
        if let Some(after) = rest.strip_prefix('[') {
            *rest = after;
            argument = Some(number(rest)?.checked_sub(1)?);
            *rest = rest.strip_prefix(']')?;
        }
        let letter = rest.chars().next().filter(char::is_ascii_alphabetic)?;
        *rest = &rest[1..];
        Some(Self { flags, width, precision, argument, letter })
    }

    fn apply(&self, call: &Call, value: &Value) -> Outcome<String> {
        call.spend(self.width.saturating_add(self.precision.unwrap_or_default().pow(2) / 16))?;
        let text = match (self.letter, call.open(value)?) {
            ('v', Value::String(text)) if !self.flags.contains('#') => text.to_string(),
            ('v', Value::Number(_)) if !self.flags.contains('#') => {
                let exact = call.number(value)?;
                format!("{}{}", if exact.is_negative() { "-" } else { "" }, shortest(&exact, None))
            }
            ('v', _) => json(call, value)?,
            ('t', _) => return Ok(call.boolean(value)?.to_string()),
            ('s' | 'q', _) => {
                let text = call.string(value)?;
                let text: String = text
                    .graphemes(true)
                    .take(self.precision.filter(|it| *it > 0).unwrap_or(usize::MAX))
                    .collect();
                if self.letter == 'q' { json(call, &text.as_str().into())? } else { text }
            }
            ('b' | 'd' | 'o' | 'x' | 'X' | 'e' | 'E' | 'f' | 'g' | 'G', _) => {
                return self.number(call, value);
            }
            (other, _) => return Err(format!("{} is not a verb", call.quote(&format!("%{other}"))).into()),
        };
        Ok(self.pad("", &text, self.flags.contains('0')))
    }

    fn number(&self, call: &Call, value: &Value) -> Outcome<String> {
        let exact = call.number(value)?;
        let base = [('b', 2, "0b"), ('o', 8, "0"), ('d', 10, ""), ('x', 16, "0x")];
        let base = base.into_iter().find(|base| base.0 == self.letter.to_ascii_lowercase());
        let (prefix, digits) = match (base, self.letter) {
            (Some((_, radix, prefix)), _) => {
                let digits = call.whole(value)?.magnitude().to_str_radix(radix);
                let zeros = "0".repeat(self.precision.unwrap_or_default().saturating_sub(digits.len()));
                (if self.flags.contains('#') { prefix } else { "" }, zeros + &digits)
            }
            (None, 'f') => ("", decimal::fixed(&exact, self.precision.unwrap_or(6))),
            (None, 'e' | 'E') => {
                let (mantissa, exponent) = scientific(&exact, self.precision.unwrap_or(6));
                ("", format!("{mantissa}e{exponent:+03}"))
            }
            (None, _) => ("", shortest(&exact, self.precision)),
        };
        let sign = if exact.is_negative() {
            Some("-")
        } else {
            ["+", " "].into_iter().find(|it| self.flags.contains(it))
        };
        let zeros = self.flags.contains('0')
            && !self.flags.contains('-')
            && (base.is_none() || self.precision.is_none());
        let text = self.pad(&format!("{}{prefix}", sign.unwrap_or_default()), &digits, zeros);
        Ok(if self.letter.is_uppercase() { text.to_uppercase() } else { text })
    }

    fn pad(&self, lead: &str, text: &str, zeros: bool) -> String {
        let room = self.width.saturating_sub(lead.len() + text.graphemes(true).take(self.width).count());
        let padding = if zeros { "0" } else { " " }.repeat(room);
        match (self.flags.contains('-'), zeros) {
            (true, _) => format!("{lead}{text}{padding}"),
            (false, true) => format!("{lead}{padding}{text}"),
            (false, false) => format!("{padding}{lead}{text}"),
        }
    }
}

/// The absolute value as a mantissa with this many places, and an exponent.
fn scientific(exact: &Exact, places: usize) -> (String, i32) {
    let with =
        |exponent: i32| (decimal::fixed(&(exact * decimal::power_of_ten(-exponent)), places), exponent);
    let (mantissa, exponent) = with(decimal::magnitude(exact));
    if mantissa.starts_with("10") { with(exponent + 1) } else { (mantissa, exponent) }
}

/// `%g` of the absolute value: with an exponent only if that is large.
fn shortest(exact: &Exact, precision: Option<usize>) -> String {
    let precision = precision.map(|digits| digits.max(1));
    let digits = precision.unwrap_or_else(|| decimal::spell(exact).as_str().len());
    let trimmed = |text: String| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text,
    };
    match scientific(exact, digits - 1) {
        (mantissa, exponent) if exponent < -4 || exponent >= precision.unwrap_or(6) as i32 => {
            format!("{}e{exponent:+03}", trimmed(mantissa))
        }
        (_, exponent) => trimmed(decimal::fixed(exact, (digits as i32 - 1 - exponent).max(0) as usize)),
    }
}
