//! The intrinsic functions: their names, the versions that have them, and how they are written.
//!
//! Those that only compute are in this folder. Those that look something up are in `evaluate`.

mod call;
mod collections;
mod legacy;
mod repeat;
mod text;
mod url;

use std::ops::RangeInclusive;

use sinter_model::Value;

use crate::dialect::{Dialect, ICEHOUSE, KILO, LIBERTY, MITAKA, NEWTON, OCATA, PIKE, Version, WALLABY};
use crate::expression::{Expression, Form};

pub(crate) use call::{Budget, Call, Halt, Outcome, position};
pub(crate) use text::concatenate;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    /// `${params.…}`: `get_param` for which a missing key is an error.
    Parameter,
    /// `${RESOURCE.…}`: `get_attr` for which a missing key is an error.
    Attribute,
    GetParam,
    GetAttr,
    GetResource,
    GetFile,
    ResourceFacade,
    If,
    Equals,
    Not,
    And,
    Or,
    Contains,
    Digest,
    Filter,
    ListConcat,
    ListConcatUnique,
    ListJoin,
    MakeUrl,
    MapMerge,
    MapReplace,
    Repeat,
    StrReplace,
    StrReplaceStrict,
    StrReplaceVstrict,
    StrSplit,
    Yaql,
    Ref,
    Base64,
    GetAzs,
    Join,
    MemberListToMap,
    Replace,
    Select,
    Split,
    Facade,
}

/// Each function's name, the versions of HOT that have it, and its arguments.
type Row = (Function, &'static str, RangeInclusive<Version>, &'static str);

const REPLACE_USAGE: &str = "{template: TEXT, params: {PLACEHOLDER: VALUE}}";
const FACADE_USAGE: &str = "metadata | deletion_policy | update_policy";

static FUNCTIONS: [Row; 34] = [
    (Function::GetParam, "get_param", ICEHOUSE..=WALLABY, "NAME | [NAME, KEY, …]"),
    (Function::GetAttr, "get_attr", ICEHOUSE..=WALLABY, "[RESOURCE, ATTRIBUTE, KEY, …]"),
    (Function::GetResource, "get_resource", ICEHOUSE..=WALLABY, "RESOURCE"),
    (Function::GetFile, "get_file", ICEHOUSE..=WALLABY, "NAME"),
    (Function::ResourceFacade, "resource_facade", ICEHOUSE..=WALLABY, FACADE_USAGE),
    (Function::If, "if", NEWTON..=WALLABY, "[CONDITION, IF_TRUE, IF_FALSE]"),
    (Function::Equals, "equals", NEWTON..=WALLABY, "[VALUE, VALUE]"),
    (Function::Not, "not", NEWTON..=WALLABY, "CONDITION"),
    (Function::And, "and", NEWTON..=WALLABY, "[CONDITION, CONDITION, …]"),
    (Function::Or, "or", NEWTON..=WALLABY, "[CONDITION, CONDITION, …]"),
    (Function::Contains, "contains", PIKE..=WALLABY, "[VALUE, LIST]"),
    (Function::Digest, "digest", KILO..=WALLABY, "[ALGORITHM, TEXT]"),
    (Function::Filter, "filter", OCATA..=WALLABY, "[UNWANTED_LIST, LIST]"),
    (Function::ListConcat, "list_concat", PIKE..=WALLABY, "[LIST, …]"),
    (Function::ListConcatUnique, "list_concat_unique", PIKE..=WALLABY, "[LIST, …]"),
    (Function::ListJoin, "list_join", ICEHOUSE..=WALLABY, "[DELIMITER, LIST, …]"),
    (Function::MakeUrl, "make_url", PIKE..=WALLABY, url::USAGE),
    (Function::MapMerge, "map_merge", MITAKA..=WALLABY, "[MAP, …]"),
    (Function::MapReplace, "map_replace", NEWTON..=WALLABY, "[MAP, {keys: MAP, values: MAP}]"),
    (Function::Repeat, "repeat", KILO..=WALLABY, "{for_each: {PLACEHOLDER: LIST}, template: VALUE}"),
    (Function::StrReplace, "str_replace", ICEHOUSE..=WALLABY, REPLACE_USAGE),
    (Function::StrReplaceStrict, "str_replace_strict", OCATA..=WALLABY, REPLACE_USAGE),
    (Function::StrReplaceVstrict, "str_replace_vstrict", PIKE..=WALLABY, REPLACE_USAGE),
    (Function::StrSplit, "str_split", LIBERTY..=WALLABY, "[DELIMITER, TEXT] | [DELIMITER, TEXT, INDEX]"),
    (Function::Yaql, "yaql", NEWTON..=WALLABY, ""),
    (Function::Ref, "Ref", ICEHOUSE..=ICEHOUSE, "NAME"),
    (Function::Base64, "Fn::Base64", ICEHOUSE..=ICEHOUSE, "TEXT"),
    (Function::GetAzs, "Fn::GetAZs", ICEHOUSE..=ICEHOUSE, ""),
    (Function::Join, "Fn::Join", ICEHOUSE..=ICEHOUSE, "[DELIMITER, LIST]"),
    (Function::MemberListToMap, "Fn::MemberListToMap", ICEHOUSE..=ICEHOUSE, "[KEY_NAME, VALUE_NAME, LIST]"),
    (Function::Replace, "Fn::Replace", ICEHOUSE..=ICEHOUSE, "[{PLACEHOLDER: VALUE}, TEXT]"),
    (Function::Select, "Fn::Select", ICEHOUSE..=KILO, "[INDEX, LIST] | [KEY, MAP]"),
    (Function::Split, "Fn::Split", ICEHOUSE..=ICEHOUSE, "[DELIMITER, TEXT]"),
    (Function::Facade, "Fn::ResourceFacade", ICEHOUSE..=ICEHOUSE, "Metadata | DeletionPolicy | UpdatePolicy"),
];

impl Function {
    pub fn named(name: &str) -> Option<Self> {
        FUNCTIONS.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    /// The functions of a native template.
    pub fn current() -> impl Iterator<Item = Self> {
        FUNCTIONS.iter().map(|row| row.0).filter(|function| !function.is_legacy() && *function != Self::Yaql)
    }

    fn row(self) -> Option<&'static Row> {
        FUNCTIONS.iter().find(|row| row.0 == self)
    }

    pub fn name(self) -> &'static str {
        self.row().map_or("${…}", |row| row.1)
    }

    pub fn versions(self) -> RangeInclusive<Version> {
        self.row().map_or(ICEHOUSE..=WALLABY, |row| row.2.clone())
    }

    pub fn usage(self) -> &'static str {
        self.row().map_or("", |row| row.3)
    }

    /// Whether it is one of CloudFormation's, which only the first versions of HOT have.
    pub fn is_legacy(self) -> bool {
        *self.versions().end() < WALLABY
    }

    /// Checks what Heat checks before it evaluates anything. Any other fault in an output's function
    /// spoils only that output.
    pub fn accepts(self, argument: &Expression, dialect: Dialect) -> bool {
        let items =
            |range: RangeInclusive<usize>| argument.items().is_some_and(|it| range.contains(&it.len()));
        let field = |key| argument.entry(key).map(|(_, value)| &value.form);
        let is_map = |key| matches!(field(key), Some(Form::Map(_) | Form::Call(..) | Form::Invalid(_)));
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
            Self::MakeUrl => url::accepts(argument),
            Self::ResourceFacade => is_one_of(&["metadata", "deletion_policy", "update_policy"]),
            Self::Facade => is_one_of(&["Metadata", "DeletionPolicy", "UpdatePolicy"]),
            _ => true,
        }
    }

    /// Computes a function of its argument alone. `None` for one that looks something up.
    pub fn computation(self) -> Option<fn(&Call, &Value) -> Outcome> {
        Some(match self {
            Self::Equals => collections::equals,
            Self::Contains => collections::contains,
            Self::Filter => collections::filter,
            Self::ListConcat => collections::list_concat,
            Self::ListConcatUnique => collections::list_concat_unique,
            Self::MapMerge => collections::map_merge,
            Self::MapReplace => collections::map_replace,
            Self::Repeat => repeat::repeat,
            Self::Digest => text::digest,
            Self::ListJoin | Self::Join => text::list_join,
            Self::StrReplace => |call, argument| text::str_replace(call, argument, text::Strictness::Lax),
            Self::StrReplaceStrict => {
                |call, argument| text::str_replace(call, argument, text::Strictness::Used)
            }
            Self::StrReplaceVstrict => {
                |call, argument| text::str_replace(call, argument, text::Strictness::UsedAndNotEmpty)
            }
            Self::StrSplit | Self::Split => text::str_split,
            Self::MakeUrl => url::make_url,
            Self::Base64 => legacy::base64,
            Self::MemberListToMap => legacy::member_list_to_map,
            Self::Replace => legacy::replace,
            Self::Select => legacy::select,
            _ => return None,
        })
    }
}
