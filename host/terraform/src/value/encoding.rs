//! MessagePack, in which values travel, and JSON, in which Terraform stores them and providers upgrade them.
//!
//! Both are read without a type and then fitted to one. What does not fit stays as it is, so that the answer to a
//! create is never thrown away.

use rmpv::Value as Packed;
use serde_json::{Value as Json, json};

use super::{Data, Decimal};
use crate::protocol::Encoded;
use crate::schema::Type;

/// The reader counts two for each level, and a value of the engine's has at most 100.
const MAX_DEPTH: usize = 180;

impl Data {
    pub fn encode(&self) -> Option<Encoded> {
        let mut bytes = Vec::new();
        rmpv::encode::write_value(&mut bytes, &self.pack()).ok()?;
        Some(Encoded { msgpack: bytes.into(), ..Encoded::default() })
    }

    pub fn decode(encoded: Option<&Encoded>, of: &Type) -> Result<Self, String> {
        match encoded {
            Some(Encoded { msgpack, .. }) if !msgpack.is_empty() => {
                let packed = rmpv::decode::read_value_with_max_depth(&mut &msgpack[..], MAX_DEPTH);
                Ok(Self::unpack(packed.map_err(|error| error.to_string())?).fit(of))
            }
            Some(Encoded { json, .. }) if !json.is_empty() => Self::from_json(json, of),
            _ => Ok(Self::Null),
        }
    }

    pub fn from_json(text: &[u8], of: &Type) -> Result<Self, String> {
        let json = serde_json::from_slice(text).map_err(|error| error.to_string())?;
        Ok(Self::untyped(&json).fit(of))
    }

    /// An unknown becomes null.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Null | Self::Unknown => Json::Null,
            Self::Bool(flag) => (*flag).into(),
            Self::Number(decimal) => decimal.number().to_json(),
            Self::String(text) => (&**text).into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(entries) => entries.iter().map(|(key, entry)| (&**key, entry.to_json())).collect(),
            Self::Typed(of, inner) => {
                json!({"value": inner.to_json(), "type": serde_json::from_str::<Json>(of).unwrap_or_default()})
            }
        }
    }

    fn pack(&self) -> Packed {
        match self {
            Self::Null => Packed::Nil,
            Self::Unknown => Packed::Ext(0, vec![0]),
            Self::Bool(flag) => (*flag).into(),
            // As text, a number keeps all its digits.
            Self::Number(it) => {
                it.number().as_i64().map_or_else(|| it.number().as_str().into(), Packed::from)
            }
            Self::String(text) => (&**text).into(),
            Self::List(items) => Packed::Array(items.iter().map(Self::pack).collect()),
            Self::Map(entries) => {
                Packed::Map(entries.iter().map(|(key, entry)| ((&**key).into(), entry.pack())).collect())
            }
            Self::Typed(of, inner) => Packed::Array(vec![Packed::Binary(of.as_bytes().into()), inner.pack()]),
        }
    }

    fn unpack(packed: Packed) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into();
        match packed {
            Packed::Nil => Self::Null,
            // Some extensions tell a little about the value to come. It is safe to know less.
            Packed::Ext(..) => Self::Unknown,
            Packed::Boolean(flag) => Self::Bool(flag),
            Packed::Integer(number) => Self::number(&number.to_string()),
            Packed::F32(number) => Self::number(&f64::from(number).to_string()),
            Packed::F64(number) => Self::number(&number.to_string()),
            Packed::String(string) => Self::String(text(string.as_bytes())),
            Packed::Binary(bytes) => Self::String(text(&bytes)),
            Packed::Array(mut items) => match &mut items[..] {
                [Packed::Binary(of), inner] => {
                    Self::Typed(text(of), Self::unpack(std::mem::replace(inner, Packed::Nil)).into())
                }
                _ => Self::List(items.into_iter().map(Self::unpack).collect()),
            },
            Packed::Map(entries) => {
                let entry = |(key, entry): (Packed, _)| {
                    (text(key.as_slice().unwrap_or_default()), Self::unpack(entry))
                };
                Self::Map(entries.into_iter().map(entry).collect())
            }
        }
    }

    fn untyped(json: &Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => Self::number(number.as_str()),
            Json::String(text) => Self::String(text.as_str().into()),
            Json::Array(items) => Self::List(items.iter().map(Self::untyped).collect()),
            Json::Object(entries) => Self::Map(
                entries.iter().map(|(key, entry)| (key.as_str().into(), Self::untyped(entry))).collect(),
            ),
        }
    }

    fn number(text: &str) -> Self {
        Decimal::parse(text).map_or_else(|| Self::String(text.into()), Self::Number)
    }

    fn fit(self, of: &Type) -> Self {
        let fit_all = |items: Vec<Self>, of| items.into_iter().map(|item| item.fit(of)).collect();
        match (of, self) {
            (Type::Number, Self::String(text)) => Self::number(&text),
            (Type::List(item), Self::List(items)) => Self::List(fit_all(items, item)),
            (Type::Set(item), Self::List(items)) => Self::set(fit_all(items, item)),
            (Type::Tuple(types), Self::List(items)) if types.len() == items.len() => {
                Self::List(items.into_iter().zip(types).map(|(item, of)| item.fit(of)).collect())
            }
            (Type::Map(item), Self::Map(entries)) => {
                Self::Map(entries.into_iter().map(|(key, entry)| (key, entry.fit(item))).collect())
            }
            (Type::Object(fields), Self::Map(mut entries)) => {
                let fields = fields.iter().map(|(name, field)| match entries.remove(name) {
                    // The older SDK may give null for a list of no blocks.
                    None | Some(Self::Null) => (name.clone(), Self::absent(&field.of, field.form)),
                    Some(entry) => (name.clone(), entry.fit(&field.of)),
                });
                Self::Map(fields.collect())
            }
            (Type::Dynamic, Self::Typed(own, inner)) => {
                Self::typed(&serde_json::from_str(&own).unwrap_or_default(), *inner)
            }
            (Type::Dynamic, Self::Map(mut entries))
                if entries.keys().map(|it| &**it).eq(["type", "value"]) =>
            {
                let inner = entries.remove("value").unwrap_or_default();
                Self::typed(&Self::Map(entries).get("type").to_json(), inner)
            }
            (_, data) => data,
        }
    }

    fn typed(of: &Json, inner: Self) -> Self {
        match (Type::from_json(of), inner) {
            (None | Some(Type::Dynamic), inner) | (_, inner @ Self::Null) => inner,
            (Some(read), inner) => Self::Typed(of.to_string().into(), inner.fit(&read).into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of() -> Type {
        Type::from_json(&json!(["object", {"n": ["set", "number"], "any": "dynamic", "s": "string"}]))
            .unwrap()
    }

    #[test]
    fn a_value_comes_back_the_same_from_either_encoding() {
        let text = r#"{"n": [10, 0.10, 2, 1e1, 18446744073709551616], "gone": 1,
                       "any": {"value": {"a": ["y", "x"]}, "type": ["map", ["set", "string"]]}}"#;
        let data = Data::from_json(text.as_bytes(), &of()).unwrap();
        let stored = data.to_json().to_string();
        let any = r#"{"value":{"a":["x","y"]},"type":["map",["set","string"]]}"#;
        assert_eq!(stored, format!(r#"{{"any":{any},"n":[0.1,2,10,18446744073709551616],"s":null}}"#));
        assert_eq!(Data::from_json(stored.as_bytes(), &of()).unwrap(), data);
        assert_eq!(Data::decode(data.encode().as_ref(), &of()).unwrap(), data);
    }

    #[test]
    fn any_extension_is_unknown_and_no_damage_panics() {
        let decode = |bytes: &[u8]| {
            Data::decode(Some(&Encoded { msgpack: bytes.to_vec().into(), ..Encoded::default() }), &of())
        };
        let refined = b"\x81\xa1s\xc7\x03\x0c\x81\x01\xc2";
        assert_eq!(*decode(refined).unwrap().get("s"), Data::Unknown);
        for length in 1..refined.len() {
            assert!(decode(&refined[..length]).is_err());
        }
        assert!(decode(&[0x91; 100_000]).is_err() && decode(b"\xdd\xff\xff\xff\xff").is_err());
    }
}
