//! What a planner may ask of a resource that has a child stack, without knowing its type.

use std::sync::Arc;

use sinter_model::{Map, Value, pointer};

use crate::ir::Child;
use crate::{Definition, Part};

/// From this many members on, one is tried before all are expanded.
const MANY_MEMBERS: u64 = 1000;

/// A resource's properties for one member, which stands for `members`.
pub struct Sample {
    pub properties: Value,
    pub members: u64,
}

impl Definition {
    /// Whether a person has written the child's template, if that is inline.
    pub fn child_is_written(&self) -> bool {
        matches!(self.traits.child, Child::Written { .. })
    }

    /// Whether its child is members that are all made from one description.
    pub fn is_group(&self) -> bool {
        matches!(self.traits.child, Child::Generated { .. })
    }

    /// Where the child's template is written or named.
    pub fn child_template(&self) -> Part<'static> {
        Part::Value(Child::TEMPLATE)
    }

    /// The pointer to what is passed for a parameter of the child.
    pub fn child_argument(&self, parameter: &str) -> String {
        pointer::child(Child::PARAMETERS, parameter)
    }

    /// Where the type of a generated child's members is written.
    pub fn member_type(&self) -> Part<'static> {
        match self.traits.child {
            Child::Generated { types, .. } => Part::Value(types),
            _ => Part::Name,
        }
    }

    /// A pointer into a member's written properties, as one into this resource's.
    pub fn member_property(&self, pointer: &str) -> String {
        match self.traits.child {
            Child::Generated { properties, .. } => format!("{properties}{pointer}"),
            _ => String::new(),
        }
    }

    /// The resource's reference, if the child's outputs have a say in it.
    pub fn child_reference(&self, outputs: &Value) -> Option<Value> {
        let chosen = outputs.get(Child::REFERENCE).filter(|it| *it != Value::Null)?;
        let counts = matches!(self.traits.child, Child::Written { gives_reference: true, .. });
        Some(if counts && matches!(chosen.exposed(), Value::String(_)) { chosen } else { Value::Unknown })
    }

    /// The files, types or text that the child is made from. Children with the same look alike.
    pub fn child_sources(&self, properties: &Value) -> Vec<Arc<str>> {
        let pointer = match self.traits.child {
            Child::Generated { types, .. } => types,
            _ => Child::TEMPLATE,
        };
        match properties.at(pointer).map(|found| found.get("0").unwrap_or(found)) {
            Some(Value::String(text)) => vec![text],
            _ => Vec::new(),
        }
    }

    /// One member to walk in place of all. That finds a tree that is too large before its first level
    /// is made, and the faults of members whose number is not known yet or, as Heat does, is zero.
    pub fn sample(&self, properties: &Value, in_trial: bool) -> Option<Sample> {
        let (Child::Generated { count: Some(key), .. }, Value::Map(properties)) =
            (&self.traits.child, properties)
        else {
            return None;
        };
        let members = match properties.get(*key)?.exposed() {
            // A template may include itself until a count is zero, which a trial never reaches.
            Value::Unknown if !in_trial => 1,
            Value::Number(count) => match count.as_str().parse() {
                Ok(0) if self.coerce && !in_trial => 1,
                Ok(count @ MANY_MEMBERS..) => count,
                _ => return None,
            },
            _ => return None,
        };
        let mut one = Map::clone(properties);
        one.insert((*key).into(), Value::Number(1.into()));
        Some(Sample { properties: Value::Map(Arc::new(one)), members })
    }
}
