//! Which versions have which intrinsic functions, and how those are written. The native form has
//! those of the last version.

use std::ops::RangeInclusive;

use sinter_model::Value;

use super::{ICEHOUSE, KILO, LIBERTY, MITAKA, NEWTON, OCATA, PIKE, Version, WALLABY};
use crate::frontend::Dialect;
use crate::ir::{Expression, Form, Intrinsic, port};

/// Each function, the versions of HOT that have it, and its arguments.
type Row = (Intrinsic, RangeInclusive<Version>, &'static str);

const REPLACE_USAGE: &str = "{template: TEXT, params: {PLACEHOLDER: VALUE}}";
const URL_USAGE: &str = "{scheme: TEXT, username: TEXT, password: TEXT, host: TEXT, port: 1..65535, path: TEXT, query: MAP, fragment: TEXT}";
const FACADE_USAGE: &str = "metadata | deletion_policy | update_policy";

static FUNCTIONS: [Row; 34] = [
    (Intrinsic::GetParam, ICEHOUSE..=WALLABY, "NAME | [NAME, KEY, …]"),
    (Intrinsic::GetAttr, ICEHOUSE..=WALLABY, "[RESOURCE, ATTRIBUTE, KEY, …]"),
    (Intrinsic::GetResource, ICEHOUSE..=WALLABY, "RESOURCE"),
    (Intrinsic::GetFile, ICEHOUSE..=WALLABY, "NAME"),
    (Intrinsic::ResourceFacade, ICEHOUSE..=WALLABY, FACADE_USAGE),
    (Intrinsic::If, NEWTON..=WALLABY, "[CONDITION, IF_TRUE, IF_FALSE]"),
    (Intrinsic::Equals, NEWTON..=WALLABY, "[VALUE, VALUE]"),
    (Intrinsic::Not, NEWTON..=WALLABY, "CONDITION"),
    (Intrinsic::And, NEWTON..=WALLABY, "[CONDITION, CONDITION, …]"),
    (Intrinsic::Or, NEWTON..=WALLABY, "[CONDITION, CONDITION, …]"),
    (Intrinsic::Contains, PIKE..=WALLABY, "[VALUE, LIST]"),
    (Intrinsic::Digest, KILO..=WALLABY, "[ALGORITHM, TEXT]"),
    (Intrinsic::Filter, OCATA..=WALLABY, "[UNWANTED_LIST, LIST]"),
    (Intrinsic::ListConcat, PIKE..=WALLABY, "[LIST, …]"),
    (Intrinsic::ListConcatUnique, PIKE..=WALLABY, "[LIST, …]"),
    (Intrinsic::ListJoin, ICEHOUSE..=WALLABY, "[DELIMITER, LIST, …]"),
    (Intrinsic::MakeUrl, PIKE..=WALLABY, URL_USAGE),
    (Intrinsic::MapMerge, MITAKA..=WALLABY, "[MAP, …]"),
    (Intrinsic::MapReplace, NEWTON..=WALLABY, "[MAP, {keys: MAP, values: MAP}]"),
    (Intrinsic::Repeat, KILO..=WALLABY, "{for_each: {PLACEHOLDER: LIST}, template: VALUE}"),
    (Intrinsic::StrReplace, ICEHOUSE..=WALLABY, REPLACE_USAGE),
    (Intrinsic::StrReplaceStrict, OCATA..=WALLABY, REPLACE_USAGE),
    (Intrinsic::StrReplaceVstrict, PIKE..=WALLABY, REPLACE_USAGE),
    (Intrinsic::StrSplit, LIBERTY..=WALLABY, "[DELIMITER, TEXT] | [DELIMITER, TEXT, INDEX]"),
    (Intrinsic::Yaql, NEWTON..=WALLABY, ""),
    (Intrinsic::Ref, ICEHOUSE..=ICEHOUSE, "NAME"),
    (Intrinsic::Base64, ICEHOUSE..=ICEHOUSE, "TEXT"),
    (Intrinsic::GetAzs, ICEHOUSE..=ICEHOUSE, ""),
    (Intrinsic::Join, ICEHOUSE..=ICEHOUSE, "[DELIMITER, LIST]"),
    (Intrinsic::MemberListToMap, ICEHOUSE..=ICEHOUSE, "[KEY_NAME, VALUE_NAME, LIST]"),
    (Intrinsic::Replace, ICEHOUSE..=ICEHOUSE, "[{PLACEHOLDER: VALUE}, TEXT]"),
    (Intrinsic::Select, ICEHOUSE..=KILO, "[INDEX, LIST] | [KEY, MAP]"),
    (Intrinsic::Split, ICEHOUSE..=ICEHOUSE, "[DELIMITER, TEXT]"),
    (Intrinsic::Facade, ICEHOUSE..=ICEHOUSE, "Metadata | DeletionPolicy | UpdatePolicy"),
];

impl Intrinsic {
    pub fn named(name: &str) -> Option<Self> {
        FUNCTIONS.iter().find(|row| row.0.name() == name).map(|row| row.0)
    }

    /// The functions of a native template.
    pub fn current() -> impl Iterator<Item = Self> {
        FUNCTIONS.iter().map(|row| row.0).filter(|function| !function.is_legacy() && *function != Self::Yaql)
    }

    fn row(self) -> Option<&'static Row> {
        FUNCTIONS.iter().find(|row| row.0 == self)
    }

    pub fn versions(self) -> RangeInclusive<Version> {
        self.row().map_or(ICEHOUSE..=WALLABY, |row| row.1.clone())
    }

    pub fn usage(self) -> &'static str {
        self.row().map_or("", |row| row.2)
    }

    /// Whether it is one of CloudFormation's, which only the first versions of HOT have.
    pub fn is_legacy(self) -> bool {
        *self.versions().end() < WALLABY
    }

    /// Checks what Heat checks before it evaluates anything. Any other fault in an output's function
    /// spoils only that output.
    pub(in crate::frontend) fn accepts(self, argument: &Expression, dialect: Dialect) -> bool {
        let items =
            |range: RangeInclusive<usize>| argument.items().is_some_and(|it| range.contains(&it.len()));
        let field = |key| argument.entry(key).map(|(_, value)| &value.form);
        let is_map = |key| field(key).is_some_and(|form| matches!(form, Form::Map(_)) || form.is_computed());
        let is_one_of = |names: &[&str]| argument.as_text().is_some_and(|text| names.contains(&&**text));
        match self {
            Self::GetAttr => items(if dialect.since(LIBERTY) { 1 } else { 2 }..=usize::MAX),
            Self::If => items(if dialect.since(WALLABY) { 2 } else { 3 }..=3),
            Self::ListJoin => items(2..=if dialect.since(LIBERTY) { usize::MAX } else { 2 }),
            Self::And | Self::Or => items(2..=usize::MAX),
            Self::Equals | Self::Contains | Self::Filter => items(2..=2),
            Self::Join | Self::Replace | Self::Select | Self::Split => items(2..=2),
            Self::MemberListToMap => items(3..=3),
            Self::StrReplace | Self::StrReplaceStrict | Self::StrReplaceVstrict => {
                field("template").is_some() && is_map("params")
            }
            Self::Repeat => {
                let permutations = field("permutations").filter(|_| dialect.since(PIKE));
                field("template").is_some()
                    && is_map("for_each")
                    && matches!(permutations, None | Some(Form::Literal(Value::Bool(_))))
            }
            Self::StrSplit => !matches!(argument.form, Form::Map(_) | Form::Literal(Value::String(_))),
            Self::MakeUrl => is_url(argument),
            Self::ResourceFacade => is_one_of(&["metadata", "deletion_policy", "update_policy"]),
            Self::Facade => is_one_of(&["Metadata", "DeletionPolicy", "UpdatePolicy"]),
            _ => true,
        }
    }
}

fn is_url(argument: &Expression) -> bool {
    let Form::Map(fields) = &argument.form else { return false };
    fields.iter().all(|(key, value)| match (key.as_text().map_or("", |key| key), &value.form) {
        ("port", Form::Literal(given)) => port(given).is_some(),
        ("port", form) => !matches!(form, Form::List(_) | Form::Map(_)),
        ("query", form) => matches!(form, Form::Map(_)) || form.is_computed(),
        ("scheme" | "username" | "password" | "host" | "path" | "fragment", form) => {
            matches!(form, Form::Literal(Value::String(_)) | Form::Text(_) | Form::Template(_))
                || form.is_computed()
        }
        _ => false,
    })
}
