//! A provider's `limits`.

use std::time::Duration;

use super::reader::{Item, Reader};
use super::{Allow, Source};
use crate::text;

const MIB: usize = 1 << 20;
const MAX_PARALLEL: i128 = 100_000;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Of all the memories of one call together.
    pub memory: usize,
    pub call: Duration,
    pub parallel: usize,
    /// `rate`, as the time from the start of one call to that of the next.
    pub spacing: Option<Duration>,
    /// The bytes of one answer.
    pub answer: usize,
    /// For how long calls that fail for now are made again.
    pub outage: Option<Duration>,
}

impl Limits {
    pub(super) fn default_for(source: &Source, allow: &Allow) -> Self {
        // One call of `stack` handles every member of a group.
        let handles_groups = matches!(source, Source::Builtin(name) if name == "stack");
        // One read of Terraform's may be many requests, with pauses between their retries.
        let call = Duration::from_secs(if matches!(source, Source::Terraform(_)) { 600 } else { 60 });
        Self {
            memory: if handles_groups { 4096 * MIB } else { 256 * MIB },
            call,
            parallel: if allow.has_io() { 64 } else { 1024 },
            spacing: None,
            answer: if handles_groups { 512 * MIB } else { 16 * MIB },
            outage: None,
        }
    }

    pub(super) fn read(&mut self, reader: &mut Reader, item: &Item) {
        let Some(record) = reader.record(item, &["memory", "call", "parallel", "rate", "answer", "outage"])
        else {
            return;
        };
        let mut read_size =
            |key, least, most| reader.parsed(record.get(key)?, |text| size(text, least, most));
        self.memory = read_size("memory", MIB, 4096 * MIB).unwrap_or(self.memory);
        self.answer = read_size("answer", 1024, 1024 * MIB).unwrap_or(self.answer);
        self.call = record.get("call").and_then(|item| reader.parsed(item, duration)).unwrap_or(self.call);
        self.outage = record.get("outage").and_then(|item| reader.parsed(item, duration));
        self.spacing = record.get("rate").and_then(|item| reader.parsed(item, spacing));
        if let Some(item) = record.get("parallel") {
            match reader.integer(item) {
                Some(count @ 1..=MAX_PARALLEL) => self.parallel = count as usize,
                Some(_) => reader.error(item, format!("`parallel` is from 1 to {MAX_PARALLEL}")),
                None => {}
            }
        }
    }
}

fn size(text: &str, least: usize, most: usize) -> Result<usize, String> {
    let malformed =
        || format!("`{text}` is not a size; expected a whole number and a unit, such as `256MiB`");
    let (digits, unit) =
        text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).ok_or_else(malformed)?);
    let factor: usize = match unit.trim().to_ascii_lowercase().as_str() {
        "b" => 1,
        "kib" => 1 << 10,
        "mib" => 1 << 20,
        "gib" => 1 << 30,
        "kb" => 1_000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        _ => return Err(malformed()),
    };
    let bytes = digits.parse::<usize>().map_err(|_| malformed())?.saturating_mul(factor);
    if !(least..=most).contains(&bytes) {
        return Err(format!("expected a size from {} to {}", text::size(least), text::size(most)));
    }
    Ok(bytes)
}

fn duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(duration) if !duration.is_zero() && duration <= DAY => Ok(duration),
        Ok(_) => Err("expected a duration above zero and of at most 24h".into()),
        Err(_) => Err(format!("`{text}` is not a duration; expected a number and a unit, such as `60s`")),
    }
}

fn spacing(text: &str) -> Result<Duration, String> {
    let parsed = text.split_once('/').and_then(|(count, period)| {
        let count = count.trim().parse::<u32>().ok()?;
        duration(period).or_else(|_| duration(&format!("1{}", period.trim()))).ok()?.checked_div(count)
    });
    parsed.ok_or_else(|| {
        format!("`{text}` is not a rate; expected calls per period, such as `200/s` or `30/5m`")
    })
}
