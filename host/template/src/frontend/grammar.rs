//! The words of the language, for tools that describe it.

use super::{parameter, resource, sections};
use crate::ir::{Intrinsic, TYPES};

pub const SECTIONS: &[&str] = &sections::SECTIONS;
pub const RESOURCE_KEYS: &[&str] = &resource::KEYS;
pub const LOOK_UP_KEYS: &[&str] = &resource::LOOK_UP_KEYS;
pub const PARAMETER_KEYS: &[&str] = &parameter::KEYS;
pub const OUTPUT_KEYS: &[&str] = &sections::OUTPUT_KEYS;
pub const PARAMETER_TYPES: &[&str] = &{
    let [a, b, c, d, e] = TYPES;
    [a.0, b.0, c.0, d.0, e.0, parameter::BOOL]
};

pub fn functions() -> impl Iterator<Item = &'static str> {
    Intrinsic::current().map(Intrinsic::name)
}
