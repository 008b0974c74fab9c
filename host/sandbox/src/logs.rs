//! What a call logs, through `host.log` or its standard streams.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sinter_model::Secrets;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError};

use crate::guest::Breach;
use crate::text::{masked, presentable};

/// A call that logs more than either of these is stopped.
pub const MAX_BYTES: usize = 1 << 20;
pub const MAX_MESSAGES: usize = 10_000;
/// Of one call's messages, only the last so many are passed on.
const KEPT: usize = 200;
/// A failure shows so many messages, so many lines of each, so many in all, and so many bytes of a line.
const SHOWN_MESSAGES: usize = 20;
const SHOWN_MESSAGE_LINES: usize = 60;
const SHOWN_LINES: usize = 120;
const SHOWN_BYTES: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

/// Free of secrets, and of control characters other than line breaks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Log {
    pub level: Level,
    pub message: String,
}

/// Keeps text whole until the call ends, when all its secrets are known.
#[derive(Clone, Default)]
pub struct Journal(Arc<Mutex<Written>>);

#[derive(Default)]
struct Written {
    messages: Vec<Log>,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    remark: Option<String>,
    bytes: usize,
}

impl Journal {
    fn written(&self) -> MutexGuard<'_, Written> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with_room(&self, bytes: usize) -> Result<MutexGuard<'_, Written>, Breach> {
        let mut written = self.written();
        written.bytes += bytes;
        if written.bytes > MAX_BYTES || written.messages.len() >= MAX_MESSAGES {
            return Err(Breach::Logs);
        }
        Ok(written)
    }

    pub fn log(&self, level: Level, message: String) -> Result<(), Breach> {
        self.with_room(message.len())?.messages.push(Log { level, message });
        Ok(())
    }

    /// The host's own word on what the guest did. It adds to a failure's message.
    pub fn remark(&self, message: String) {
        if self.log(Level::Info, message.clone()).is_ok() {
            self.written().remark = Some(message);
        }
    }

    pub fn last_remark(&self) -> Option<String> {
        self.written().remark.clone()
    }

    pub fn stdout(&self) -> Stream {
        Stream { journal: self.clone(), buffer: |written| &mut written.stdout }
    }

    pub fn stderr(&self) -> Stream {
        Stream { journal: self.clone(), buffer: |written| &mut written.stderr }
    }

    /// What most likely explains a trap: the last error logged, or else standard error.
    pub fn last_words(&self) -> Option<String> {
        let written = self.written();
        let logged = written.messages.iter().rfind(|log| log.level == Level::Error);
        let words =
            logged.map_or_else(|| String::from_utf8_lossy(&written.stderr).into(), |log| log.message.clone());
        (!words.trim().is_empty()).then_some(words)
    }

    /// The lines to show with a failure: what the call printed, and then its last messages.
    pub fn tail(&self, secrets: &Secrets) -> Vec<String> {
        let written = self.written();
        let streams = [&written.stdout, &written.stderr].map(|stream| String::from_utf8_lossy(stream));
        let messages = &written.messages[written.messages.len().saturating_sub(SHOWN_MESSAGES)..];
        let texts = streams.iter().map(|text| &**text).chain(messages.iter().map(|log| &*log.message));
        let mut lines: Vec<String> = texts.flat_map(|text| excerpt(text, secrets)).collect();
        lines.split_off(lines.len().saturating_sub(SHOWN_LINES))
    }

    pub fn finish(&self, secrets: &Secrets) -> Vec<Log> {
        let Written { mut messages, stdout, stderr, .. } = std::mem::take(&mut *self.written());
        for stream in [stdout, stderr].iter().filter(|stream| !stream.is_empty()) {
            let text = secrets.redact(&String::from_utf8_lossy(stream));
            let lines = text.lines().filter(|line| !line.is_empty());
            messages.extend(lines.map(|line| Log { level: Level::Info, message: line.into() }));
        }
        let dropped = messages.len().saturating_sub(KEPT);
        let notice = (dropped > 0)
            .then(|| Log { level: Level::Info, message: format!("{dropped} earlier messages are left out") });
        let kept = messages[dropped..]
            .iter()
            .map(|log| Log { level: log.level, message: presentable(&log.message, secrets) });
        notice.into_iter().chain(kept).collect()
    }
}

/// Keeps both ends of a long text, since languages differ in which end of a trace is the innermost.
pub fn excerpt(text: &str, secrets: &Secrets) -> Vec<String> {
    let text = masked(text, secrets);
    let shorten = |line: &str| match line.len() > SHOWN_BYTES {
        true => format!("{}…", &line[..line.floor_char_boundary(SHOWN_BYTES)]),
        false => line.into(),
    };
    let mut lines: Vec<String> = text.lines().filter(|line| !line.trim().is_empty()).map(shorten).collect();
    if lines.len() > SHOWN_MESSAGE_LINES {
        let middle = SHOWN_MESSAGE_LINES / 2..lines.len() - SHOWN_MESSAGE_LINES / 2 + 1;
        let notice = format!("… {} lines are left out", middle.len());
        lines.splice(middle, [notice]);
    }
    lines
}

/// Standard output or standard error.
#[derive(Clone)]
pub struct Stream {
    journal: Journal,
    buffer: fn(&mut Written) -> &mut Vec<u8>,
}

impl IsTerminal for Stream {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Stream {
    /// Only WASI 0.3 writes here, and it is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

impl OutputStream for Stream {
    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        let mut written =
            self.journal.with_room(bytes.len()).map_err(|breach| StreamError::Trap(breach.into()))?;
        (self.buffer)(&mut written).extend_from_slice(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), StreamError> {
        Ok(())
    }

    fn check_write(&mut self) -> Result<usize, StreamError> {
        Ok(MAX_BYTES)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Stream {
    async fn ready(&mut self) {}
}

#[cfg(test)]
mod tests {
    use sinter_model::Value;

    use super::*;

    #[test]
    fn a_failure_shows_both_ends_of_what_was_printed_and_the_last_messages_all_masked() {
        let journal = Journal::default();
        let printed: String = (0..1000).map(|number| format!("line {number}\n")).collect();
        for piece in ["correct%2D", "horse\n", &printed] {
            journal.stderr().write(Bytes::copy_from_slice(piece.as_bytes())).unwrap();
        }
        (0..30).for_each(|number| journal.log(Level::Debug, format!("\u{1b}step {number}")).unwrap());
        journal.log(Level::Error, format!("{}correct-horse", "x".repeat(SHOWN_BYTES - 4))).unwrap();

        let tail = journal.tail(&Value::from("correct-horse").into_secret().secrets());
        assert_eq!(tail[..2], ["(secret)", "line 0"]);
        assert_eq!(tail[30], "… 942 lines are left out");
        assert_eq!(tail[59..61], ["line 999", "step 11"]);
        assert!(tail.len() == 80 && tail[79].ends_with("x(sec…"), "{tail:?}");
    }
}
