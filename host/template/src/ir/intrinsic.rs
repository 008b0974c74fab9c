//! The functions that are written as a map with one key.

use sinter_model::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Intrinsic {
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

impl Intrinsic {
    pub fn reads_resource(self) -> bool {
        matches!(self, Self::Attribute | Self::GetAttr | Self::GetResource)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Parameter | Self::Attribute => "${…}",
            Self::GetParam => "get_param",
            Self::GetAttr => "get_attr",
            Self::GetResource => "get_resource",
            Self::GetFile => "get_file",
            Self::ResourceFacade => "resource_facade",
            Self::If => "if",
            Self::Equals => "equals",
            Self::Not => "not",
            Self::And => "and",
            Self::Or => "or",
            Self::Contains => "contains",
            Self::Digest => "digest",
            Self::Filter => "filter",
            Self::ListConcat => "list_concat",
            Self::ListConcatUnique => "list_concat_unique",
            Self::ListJoin => "list_join",
            Self::MakeUrl => "make_url",
            Self::MapMerge => "map_merge",
            Self::MapReplace => "map_replace",
            Self::Repeat => "repeat",
            Self::StrReplace => "str_replace",
            Self::StrReplaceStrict => "str_replace_strict",
            Self::StrReplaceVstrict => "str_replace_vstrict",
            Self::StrSplit => "str_split",
            Self::Yaql => "yaql",
            Self::Ref => "Ref",
            Self::Base64 => "Fn::Base64",
            Self::GetAzs => "Fn::GetAZs",
            Self::Join => "Fn::Join",
            Self::MemberListToMap => "Fn::MemberListToMap",
            Self::Replace => "Fn::Replace",
            Self::Select => "Fn::Select",
            Self::Split => "Fn::Split",
            Self::Facade => "Fn::ResourceFacade",
        }
    }
}

/// The `port` of `make_url`.
pub(crate) fn port(value: &Value) -> Option<u16> {
    let digits = match value {
        Value::Number(number) => number.as_str(),
        Value::String(text) => text,
        _ => return None,
    };
    digits.parse().ok().filter(|port| *port > 0)
}
