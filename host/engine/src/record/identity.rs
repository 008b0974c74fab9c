//! What no two objects of a type share, as a digest. Stored digests are compared with new ones, so the text
//! that is hashed is a format too, and must never change.

use std::fmt::Write as _;

use sha2::{Digest, Sha256};
use sinter_model::Value;
use sinter_model::catalog::TypeInfo;
use sinter_model::provider::ResourceType;

use crate::record::tagged::transparent;

/// A digest of a type and its `x-identity` properties.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity(pub(crate) [u8; 16]);

transparent!(Identity);

impl Identity {
    /// `None` if the type has no identity, or if these properties leave it out or unknown.
    pub fn of(resource_type: &ResourceType, info: &TypeInfo, properties: &Value) -> Option<Self> {
        let parts = info.identity.iter().map(|pointer| properties.at(pointer).unwrap_or_default());
        Self::of_parts(resource_type, parts.collect())
    }

    fn of_parts(ResourceType { provider, name }: &ResourceType, parts: Vec<Value>) -> Option<Self> {
        if parts.iter().all(|part| *part == Value::Null) || parts.iter().any(Value::has_unknown) {
            return None;
        }
        let text = format!("{provider}::{name} {}", spell(&Value::list(parts)));
        Sha256::digest(text).first_chunk().copied().map(Self)
    }
}

fn spell(value: &Value) -> String {
    let (open, parts): (_, Vec<_>) = match value.exposed() {
        Value::List(items) => ("[", items.iter().map(spell).collect()),
        Value::Map(entries) => {
            let mut parts: Vec<_> =
                entries.iter().map(|(key, entry)| format!("{key:?}:{}", spell(entry))).collect();
            parts.sort_unstable();
            ("{", parts)
        }
        scalar => return scalar.revealed().to_string(),
    };
    let mut text = String::from(open);
    for part in parts {
        let _ = write!(text, "{part},");
    }
    text + ")"
}

#[cfg(test)]
mod tests {
    use sinter_model::Number;

    use super::*;

    #[test]
    fn the_text_that_is_hashed_is_that_of_the_first_release() {
        let number = Value::Number(Number::verbatim("1.50".into()));
        let map = Value::map([("z\"é", Value::Bool(true)), ("a", Value::list([number, Value::Null]))]);
        let resource_type = ResourceType { provider: "fs".into(), name: "File".into() };
        let identity = Identity::of_parts(&resource_type, vec![Value::from("a\nb").into_secret(), map]);
        let text = r#"fs::File ["a\nb",{"a":[1.50,null,),"z\"é":true,),)"#;
        assert_eq!(identity.unwrap().0, Sha256::digest(text)[..16]);
    }
}
