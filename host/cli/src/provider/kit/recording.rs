//! `--record` and `--replay`: a service's HTTP, kept so that the kit can run without the service.

mod file;
mod masks;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};
use sinter_sandbox::tap::{self, Exchange, Fault, Heard, Outcome, Tap};

use masks::Masks;

/// What the kit's keys and unique names start with.
const NAME_PREFIX: &str = "sinter-test-";
/// How many hexadecimal digits follow.
const NAME_DIGITS: usize = 16;

/// Where the provider's requests go in one run of the kit.
pub struct Service {
    /// The kit's names come from it, so that a replay uses those that were recorded.
    seed: String,
    mode: Mode,
}

enum Mode {
    Live,
    Record(PathBuf, Box<Mutex<Recorded>>),
    Replay(Calls),
}

/// The exchanges of each call that had any, by its label.
type Calls = IndexMap<String, Vec<Exchange>>;

struct Recorded {
    calls: Calls,
    masks: Masks,
    /// The first call that had too much to keep.
    too_large: Option<String>,
    /// The first call with a secret that is too short to hide.
    exposed: Option<String>,
}

/// How a replayed call strayed from its recording.
pub enum Departure {
    /// It has no answer for a request.
    Unanswered(String),
    Changed(String),
}

impl Service {
    pub fn live() -> Self {
        let seed = format!("{:016x}", getrandom::u64().expect("the system has randomness"));
        Self { seed, mode: Mode::Live }
    }

    /// What is written in `samples` needs no hiding, even if it is marked as secret.
    pub fn record(path: PathBuf, samples: String) -> Result<Self, String> {
        file::check_replaceable(&path)?;
        let recorded =
            Recorded { calls: Calls::new(), masks: Masks::new(samples), too_large: None, exposed: None };
        Ok(Self { mode: Mode::Record(path, Box::new(Mutex::new(recorded))), ..Self::live() })
    }

    pub fn replay(path: &Path) -> Result<Self, String> {
        let (seed, calls) = file::read(path)?;
        Ok(Self { seed, mode: Mode::Replay(calls) })
    }

    pub fn is_replayed(&self) -> bool {
        matches!(self.mode, Mode::Replay(_))
    }

    /// Another name for each label.
    pub fn name(&self, label: &str) -> String {
        let digest = Sha256::digest(format!("{} {label}", self.seed));
        format!("{NAME_PREFIX}{}", hex::encode(&digest[..NAME_DIGITS / 2]))
    }

    pub fn tap(&self, label: &str) -> Tap {
        match &self.mode {
            Mode::Live => Tap::listening(),
            Mode::Record(..) => Tap::recording(),
            Mode::Replay(calls) => {
                Tap::answering(calls.get(label).cloned().unwrap_or_default(), Outcome::Fault(Fault::Denied))
            }
        }
    }

    /// Records a call, or compares it with its recording.
    pub fn note(&self, label: &str, heard: &Heard) -> Option<Departure> {
        match &self.mode {
            Mode::Live => None,
            Mode::Replay(_) => departure(label, heard),
            Mode::Record(_, recorded) => {
                let mut recorded = lock(recorded);
                recorded.masks.learn(heard);
                if !heard.is_whole() {
                    recorded.too_large.get_or_insert_with(|| label.into());
                } else if !heard.exchanges.is_empty() {
                    recorded.calls.insert(label.into(), heard.exchanges.clone());
                    if recorded.masks.misses(heard) {
                        recorded.exposed.get_or_insert_with(|| label.into());
                    }
                }
                None
            }
        }
    }

    /// Writes the recording, if one was asked for, and gives its path and how many requests it has.
    pub fn save(&self) -> Result<Option<(&Path, usize)>, String> {
        let Mode::Record(path, recorded) = &self.mode else { return Ok(None) };
        let Recorded { calls, masks, too_large, .. } = &mut *lock(recorded);
        masks.generalise(calls.values().flatten());
        let refusal = |reason| format!("{} is not written: {reason}", path.display());
        if let Some(label) = too_large {
            return Err(refusal(format!("the HTTP of `{label}` is more than {} MiB", tap::MAX_BYTES >> 20)));
        }
        file::write(path, &self.seed, calls, masks).map_err(refusal)?;
        Ok(Some((path, calls.values().map(Vec::len).sum())))
    }

    /// What to tell whoever shares the recording, if it may hold a secret that was marked.
    pub fn exposure(&self) -> Option<String> {
        let Mode::Record(_, recorded) = &self.mode else { return None };
        let label = lock(recorded).exposed.clone()?;
        Some(format!("`{label}` has a secret of fewer than {} bytes, which is not hidden", masks::SHORTEST))
    }
}

fn lock(recorded: &Mutex<Recorded>) -> MutexGuard<'_, Recorded> {
    recorded.lock().unwrap_or_else(PoisonError::into_inner)
}

fn departure(label: &str, heard: &Heard) -> Option<Departure> {
    let shown = |it: &Exchange| format!("{} {}", it.method, tap::redact(&it.url, &heard.credentials));
    let mut pairs = heard.exchanges.iter().zip(&heard.cues);
    if let Some((sent, _)) = pairs.clone().find(|(_, cue)| cue.is_none()) {
        let instead = heard.unused.first().map(|it| format!(" It has {}.", shown(it))).unwrap_or_default();
        return Some(Departure::Unanswered(format!(
            "`{label}` sent {}, which the recording lacks.{instead} If the change is meant, record again",
            shown(sent)
        )));
    }
    let is_changed = |sent: &Exchange, cue: &Exchange| {
        let sent = tap::redact(&String::from_utf8_lossy(&sent.body), &heard.credentials);
        let recorded = String::from_utf8_lossy(&cue.body);
        match (serde_json::from_str(&sent), serde_json::from_str(&recorded)) {
            (Ok(sent), Ok(recorded)) => !fits(&sent, &recorded),
            _ => sent != recorded,
        }
    };
    let changed = pairs.find(|(sent, cue)| cue.as_ref().is_some_and(|cue| is_changed(sent, cue)));
    let changed = changed.map(|(sent, _)| format!("`{label}` sent {} with another body", shown(sent)));
    let left_out = || heard.unused.first().map(|cue| format!("`{label}` did not send {}", shown(cue)));
    changed.or_else(left_out).map(Departure::Changed)
}

/// A string that had a secret fits any other, since a provider may draw the secret anew.
fn fits(sent: &Json, recorded: &Json) -> bool {
    match (sent, recorded) {
        (Json::String(_), Json::String(text)) if text.contains(masks::STAND_IN) => true,
        (Json::Array(sent), Json::Array(recorded)) => {
            sent.len() == recorded.len() && sent.iter().zip(recorded).all(|(sent, it)| fits(sent, it))
        }
        (Json::Object(sent), Json::Object(recorded)) => {
            sent.len() == recorded.len()
                && sent.iter().all(|(key, sent)| recorded.get(key).is_some_and(|it| fits(sent, it)))
        }
        _ => sent == recorded,
    }
}
