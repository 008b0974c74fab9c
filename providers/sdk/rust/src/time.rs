//! The host's clock. `SystemTime::now` traps on `wasm32-unknown-unknown`.

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Json;

pub fn now() -> SystemTime {
    SystemTime::UNIX_EPOCH + since_epoch()
}

#[cfg(not(target_family = "wasm"))]
pub fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

#[cfg(target_family = "wasm")]
pub fn since_epoch() -> Duration {
    let now = wasip2::clocks::wall_clock::now();
    Duration::new(now.seconds, now.nanoseconds)
}

/// A moment that can be kept in a checkpoint.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Deadline(u64);

impl Deadline {
    pub fn after(wait: Duration) -> Self {
        Self(u64::try_from(since_epoch().saturating_add(wait).as_millis()).unwrap_or(u64::MAX))
    }

    /// `None` once it has passed.
    pub fn remaining(self) -> Option<Duration> {
        Duration::from_millis(self.0).checked_sub(since_epoch()).filter(|left| !left.is_zero())
    }
}

/// A length of time as a property or setting: seconds as a number, or text such as `500ms` or `1h 30m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span(pub Duration);

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match Json::deserialize(deserializer)? {
            Json::String(text) => text,
            other => other.to_string(),
        };
        let duration = match text.parse::<f64>() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(&text).ok(),
        };
        duration.map(Self).ok_or_else(|| D::Error::custom("expected seconds, or a time such as 500ms or 2m"))
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let seconds = self.0.as_secs();
        if seconds > 0 && self.0 == Duration::from_secs(seconds - seconds % 86_400) {
            serializer.collect_str(&format_args!("{}d", seconds / 86_400))
        } else {
            serializer.collect_str(&humantime::format_duration(self.0))
        }
    }
}

impl JsonSchema for Span {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["number", "string"], "minimum": 0, "pattern": "^[0-9][0-9. a-z]*$"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_is_seconds_or_text() {
        let read = |text| serde_json::from_str::<Span>(text).ok().map(|span| span.0.as_millis());
        for (text, milliseconds) in [("2", 2000), ("0.25", 250), (r#""3""#, 3000), (r#""1m 500ms""#, 60_500)]
        {
            assert_eq!(read(text), Some(milliseconds), "{text}");
        }
        for text in ["-1", "1e400", r#""soon""#, r#""NaN""#, "[]"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
