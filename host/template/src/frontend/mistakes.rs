//! What is valid and probably not meant, and files that are not templates at all.

use sinter_model::{Diagnostic, DiagnosticKind, Diagnostics, limits};

use super::{Dialect, hot};
use crate::ir::Intrinsic;
use crate::syntax::{Document, Entry, Node, Position, Shape, Style};

pub(super) fn warn(document: &Document, dialect: Dialect, root: &Node, warnings: &mut Diagnostics) {
    let mut warn = |at: Position, warning: Option<Diagnostic>| {
        if let Some(warning) = warning.filter(|_| warnings.0.len() < limits::DIAGNOSTICS) {
            warnings.push(document.place(at, warning.of_kind(DiagnosticKind::Warning)));
        }
    };
    let bodies = |section| root.get(section).map_or(&[][..], Node::entries).iter().map(|entry| &entry.value);
    let parts = ["resources", "data", "outputs"]
        .into_iter()
        .flat_map(bodies)
        .flat_map(Node::entries)
        .map(|entry| &entry.value);
    for value in parts.chain(bodies("locals")) {
        value.walk(&mut |node| match &node.shape {
            Shape::Map(entries) if let [only] = &**entries => warn(only.at, near_function(only, dialect)),
            Shape::Scalar(text, _) => {
                warn(node.at, leading_zero(node, dialect).or_else(|| placeholder_with_key(text)))
            }
            _ => {}
        });
    }
    for default in
        bodies("parameters").filter(|it| it.get("hidden").is_none()).filter_map(|it| it.get("default"))
    {
        default.walk(&mut |node| warn(node.at, leading_zero(node, dialect)));
    }
}

fn near_function(Entry { key, .. }: &Entry, dialect: Dialect) -> Option<Diagnostic> {
    // The names that are one word are too near to ordinary keys: `filters`, `container`.
    let is_near = |function: &Intrinsic| {
        let name = function.name();
        name.contains('_')
            && key.len().abs_diff(name.len()) <= 2
            && key.bytes().next().map(|it| it.to_ascii_lowercase()) == name.bytes().next()
            && strsim::osa_distance(&key.to_lowercase(), name) <= if name.len() > 8 { 2 } else { 1 }
    };
    let (function, is_exact) = match Intrinsic::named(key) {
        Some(function) => (function, true),
        None => (Intrinsic::current().find(is_near)?, false),
    };
    let first = *function.versions().start();
    let hint = match is_exact {
        true if dialect.since(first) || !key.contains('_') => return None,
        true => format!("the function came with HOT {}", hot::spelling(first)),
        false => format!("did you mean the function `{}`?", function.name()),
    };
    Some(Diagnostic::new(format!("`{key}` is not a function here, so this map is data")).with_hint(hint))
}

fn leading_zero(node: &Node, dialect: Dialect) -> Option<Diagnostic> {
    let Shape::Scalar(text, Style::Plain) = &node.shape else { return None };
    let digits = text.strip_prefix('0').filter(|rest| (1..20).contains(&rest.len()) && !dialect.is_hot())?;
    let decimal: u64 = digits.parse().ok().filter(|_| !digits.starts_with('+'))?;
    let hint = match u64::from_str_radix(digits, 8) {
        Ok(octal) if octal != decimal => {
            format!("write `0o{digits}` for the octal number, which is {octal}, or `\"{text}\"` for text")
        }
        _ => format!("write `{decimal}`, or `\"{text}\"` for text"),
    };
    Some(Diagnostic::new(format!("`{text}` is the decimal number {decimal}")).with_hint(hint))
}

fn placeholder_with_key(text: &str) -> Option<Diagnostic> {
    let text = &text[text.find('%')?..];
    let has_key = |rest: &&str| rest.starts_with(['.', '[']) && !rest.contains(char::is_whitespace);
    let key =
        text.split("%value").skip(1).filter_map(|after| Some(after.split_once('%')?.0)).find(has_key)?;
    let warning =
        Diagnostic::new(format!("`%value{key}%` stays as it is: a group fills in only the whole `%value%`"));
    Some(warning.with_hint(format!("give the resource `for_each`, and write `${{each.value{key}}}`")))
}

/// What to write for a key of Terraform's, in a map that takes the `known` keys.
pub(super) fn counterpart(key: &str, known: &[&str]) -> Option<&'static str> {
    let (needs, hint) = match key {
        "variable" | "variables" => ("outputs", "did you mean `parameters`?"),
        "module" | "modules" => ("outputs", "a resource whose `type` is a file is a child stack"),
        "provider" | "providers" => ("outputs", "providers are declared in `sinter.toml`"),
        "count" => ("for_each", "write `for_each: ${range(N)}`, or a `condition`"),
        "lifecycle" => ("protect", "write `protect`, `ignore_changes` or `replace` beside `type`"),
        "validation" => ("constraints", "write it in `constraints`"),
        "sensitive" if known.contains(&"hidden") => ("hidden", "did you mean `hidden`?"),
        "sensitive" => {
            ("value", "what is made from a secret is secret, and `${sensitive(…)}` marks any value")
        }
        _ => return None,
    };
    known.contains(&needs).then_some(hint)
}

/// What the file is, if it is of another tool. Without a `root` its YAML was refused, as
/// CloudFormation's tags and a stream of manifests are.
pub(super) fn foreign(document: &Document, root: Option<&Node>) -> Option<Diagnostic> {
    let starts_a_line = |key: &str| {
        document.text().lines().any(|line| line.strip_prefix(key).is_some_and(|it| it.starts_with(':')))
    };
    let has = |key: &str| root.map_or_else(|| starts_a_line(key), |root| root.get(key).is_some());
    let (what, instead) = if has("resources") && !has("kind") {
        return None;
    } else if has("AWSTemplateFormatVersion") || (has("Resources") && document.text().contains("AWS::")) {
        (
            "a CloudFormation template",
            "sinter reads its own templates and Heat's HOT: write `resources`, each with the `type` of a provider",
        )
    } else if root.is_none() && document.text().lines().any(opens_a_block) {
        ("a configuration of Terraform's", "a template is YAML, with HCL's expressions inside `${…}`")
    } else if has("apiVersion") && has("kind") {
        ("a Kubernetes manifest", "make it the `manifest` of a resource of the `kubernetes` provider")
    } else {
        return None;
    };
    Some(
        Diagnostic::new(format!("this is {what}, not a template of sinter's"))
            .at(&document.name, 0, 0)
            .with_hint(instead),
    )
}

fn opens_a_block(line: &str) -> bool {
    let starts = ["resource \"", "variable \"", "module \"", "provider \"", "terraform {"];
    starts.iter().any(|start| line.starts_with(start)) && line.contains('{')
}
