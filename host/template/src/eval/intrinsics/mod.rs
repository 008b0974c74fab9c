//! The intrinsic functions that only compute. Those that look something up are in `evaluator`.

mod collections;
mod legacy;
mod repeat;
mod text;
mod url;

use sinter_model::Value;

use super::call::{self, Call, Outcome, position};
use crate::ir::Intrinsic;

pub(super) use text::concatenate;

impl Intrinsic {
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
