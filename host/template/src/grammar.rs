//! The words of the language, for tools that describe it.

use crate::functions::Function;
use crate::{declaration, parameter, template};

pub const SECTIONS: &[&str] = &template::SECTIONS;
pub const RESOURCE_KEYS: &[&str] = &declaration::KEYS;
pub const PARAMETER_KEYS: &[&str] = &parameter::KEYS;
pub const OUTPUT_KEYS: &[&str] = &template::OUTPUT_KEYS;
pub const PARAMETER_TYPES: &[&str] = &{
    let [a, b, c, d, e] = parameter::TYPES;
    [a.0, b.0, c.0, d.0, e.0]
};

pub fn functions() -> impl Iterator<Item = &'static str> {
    Function::current().map(Function::name)
}
