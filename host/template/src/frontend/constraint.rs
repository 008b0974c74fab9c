//! A parameter's constraints as its template writes them.

use std::net::IpAddr;

use num_bigint::Sign;
use sinter_model::{Diagnostic, Number, Value};

use super::hot::OCATA;
use super::reader::Reader;
use crate::ir::{Bounds, Constraint, Format, Origin, Pattern, Requirement, Rule, Type, spelling};
use crate::syntax::{Entry, Node, Shape};

/// The last came with Ocata.
const KEYS: [&str; 7] =
    ["description", "length", "range", "allowed_values", "allowed_pattern", "custom_constraint", "modulo"];

/// Heat's custom constraints that need nothing but the value.
const FORMATS: [(&str, Format); 6] = [
    ("ip_addr", |text| text.parse::<IpAddr>().is_ok()),
    ("net_cidr", is_cidr),
    ("ip_or_cidr", |text| text.parse::<IpAddr>().is_ok() || is_cidr(text)),
    ("mac_addr", is_mac_address),
    ("dns_name", is_dns_name),
    ("dns_domain", |text| text.is_empty() || (text.ends_with('.') && is_dns_name(text))),
];

/// Heat's other custom constraints are accepted and not checked, as are those of a cloud's services,
/// which have a dot in their name.
const UNCHECKED: [&str; 6] =
    ["cron_expression", "expiration", "iso_8601", "json_string", "rel_dns_name", "timezone"];

const RULE: &str = "rule";

/// The constraint, if it is one that is written as a condition.
pub(super) fn requirement(reader: &mut Reader, parameter: &str, node: &Node) -> Option<Requirement> {
    let condition = reader.compiler().condition(node.get(RULE).filter(|_| !reader.dialect.is_hot())?);
    reader.keys(node, &format!("a rule of parameter `{parameter}`"), &[RULE, "description"]);
    Some(Requirement { condition, description: node.get("description").and_then(Node::text).cloned() })
}

pub(super) fn read(reader: &mut Reader, parameter: &str, kind: Type, node: &Node) -> Option<Constraint> {
    let known = if reader.dialect.since(OCATA) { &KEYS[..] } else { &KEYS[..KEYS.len() - 1] };
    reader.keys(node, &format!("a constraint of parameter `{parameter}`"), known);
    let mut rules = node.entries().iter().filter(|entry| &*entry.key != "description");
    let (entry, second) = (rules.next(), rules.next());
    let read = match entry {
        Some(entry) if !known.contains(&&*entry.key) => return None,
        Some(_) if second.is_some() && !reader.dialect.is_hot() => {
            Err("give each constraint its own item".into())
        }
        Some(entry) => rule(reader, kind, entry),
        None => Err("a constraint needs a rule, such as `range` or `allowed_values`".into()),
    };
    let (rule, demand) = read
        .map_err(|Problem(fault)| {
            reader.report(entry.map_or(node.at, |entry| entry.at), || {
                fault.about(format_args!("parameter `{parameter}`"))
            });
        })
        .ok()?;
    Some(Constraint { rule, demand, description: node.get("description").and_then(Node::text).cloned() })
}

struct Problem(Diagnostic);

impl<T: Into<String>> From<T> for Problem {
    fn from(message: T) -> Self {
        Self(Diagnostic::new(message))
    }
}

fn rule(
    reader: &mut Reader,
    kind: Type,
    Entry { key, value: node, .. }: &Entry,
) -> Result<(Rule, String), Problem> {
    let semantics = reader.dialect.semantics();
    Ok(match (&**key, kind) {
        ("length", Type::String | Type::List | Type::Json) => {
            let bounds = bounds(reader, node)?;
            if [&bounds.0, &bounds.1].into_iter().flatten().any(|bound| !bound.is_integer()) {
                return Err("a length must be an integer".into());
            }
            let demand = format!("have a length {}", bounds.describe("of "));
            (Rule::Length(bounds), demand)
        }
        ("range", Type::Number) => {
            let bounds = bounds(reader, node)?;
            let demand = format!("be {}", bounds.describe(""));
            (Rule::Range(bounds), demand)
        }
        ("modulo", Type::Number) => {
            let whole = |number: Option<Number>| number.as_ref().and_then(Number::as_whole);
            let [Some(step), Some(offset)] = numbers(reader, node, ["step", "offset"])?.map(whole) else {
                return Err("`modulo` needs the integers `step` and `offset`".into());
            };
            if offset.magnitude() >= step.magnitude() || (&step * &offset).sign() == Sign::Minus {
                return Err("`offset` must be smaller than `step`, and have its sign".into());
            }
            let demand = format!("be {offset} more than a multiple of {step}");
            (Rule::Modulo { step, offset }, demand)
        }
        ("allowed_values", Type::String | Type::Number | Type::Boolean | Type::List) => {
            let Shape::List(items) = &node.shape else {
                return Err("`allowed_values` must be a list".into());
            };
            let mut values = Vec::new();
            for item in items.iter().filter_map(|item| reader.data(item)) {
                let converted = match kind {
                    Type::List if semantics.python => Some(item),
                    Type::List => Type::String.convert(&item, Origin::Written, semantics),
                    _ => kind.convert(&item, Origin::Written, semantics),
                };
                values.push(converted.ok_or_else(|| format!("an allowed value is not a {}", kind.name()))?);
            }
            let shown: Vec<_> = values.iter().take(20).map(spelling::quoted).collect();
            let demand = format!(
                "be among {}{}",
                shown.join(", "),
                if values.len() > shown.len() { ", …" } else { "" }
            );
            (Rule::Allowed(values.iter().map(|value| spelling::identity(value, semantics)).collect()), demand)
        }
        ("allowed_pattern", Type::String) => {
            let pattern = node.text().ok_or("`allowed_pattern` must be text")?;
            // Heat takes the first match at the start and then compares its length.
            let parsed = Pattern::new(pattern, reader.dialect.is_hot());
            let parsed = parsed.map_err(|error| format!("invalid `allowed_pattern`: {error}"))?;
            (Rule::Pattern(Box::new(parsed)), format!("match the pattern `{pattern}`"))
        }
        ("custom_constraint", Type::String | Type::Number | Type::Boolean | Type::List) => {
            let name = node.text().ok_or("`custom_constraint` must be text")?;
            let format = match FORMATS.iter().find(|(known, _)| *known == &**name) {
                Some((_, format)) => *format,
                None if reader.dialect.is_hot() && (name.contains('.') || UNCHECKED.contains(&&**name)) => {
                    |_: &str| true
                }
                None => {
                    let fault = Diagnostic::new(format!("unknown custom constraint `{name}`"));
                    return Err(Problem(fault.suggesting(name, FORMATS.map(|(name, _)| name))));
                }
            };
            (Rule::Format(format), format!("be a valid `{name}`"))
        }
        _ => return Err(format!("`{key}` does not apply to the type `{}`", kind.name()).into()),
    })
}

fn numbers(reader: &mut Reader, node: &Node, keys: [&str; 2]) -> Result<[Option<Number>; 2], Problem> {
    reader.keys(node, "the constraint", &keys);
    let mut number = |key| {
        let Some(given) = node.get(key).filter(|node| !node.is_null()) else { return Ok(None) };
        match reader
            .data(given)
            .and_then(|value| Type::Number.convert(&value, Origin::Written, reader.dialect.semantics()))
        {
            Some(Value::Number(number)) => Ok(Some(number)),
            _ => Err(format!("`{key}` must be a number")),
        }
    };
    Ok([number(keys[0])?, number(keys[1])?])
}

fn bounds(reader: &mut Reader, node: &Node) -> Result<Bounds, Problem> {
    match numbers(reader, node, ["min", "max"])? {
        [None, None] => Err("the constraint needs `min` or `max`".into()),
        [min, max] => Ok(Bounds(min, max)),
    }
}

fn is_cidr(text: &str) -> bool {
    let Some((address, prefix)) = text.split_once('/') else { return false };
    match (address.parse::<IpAddr>(), prefix.parse::<u8>()) {
        (Ok(address), Ok(prefix)) => prefix <= if address.is_ipv4() { 32 } else { 128 },
        _ => false,
    }
}

fn is_mac_address(text: &str) -> bool {
    let is_octet = |octet: &str| octet.len() == 2 && octet.bytes().all(|digit| digit.is_ascii_hexdigit());
    text.split([':', '-']).count() == 6 && text.split([':', '-']).all(is_octet)
}

fn is_dns_name(text: &str) -> bool {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    text.is_empty() || (text.len() <= 255 && text.strip_suffix('.').unwrap_or(text).split('.').all(is_label))
}
