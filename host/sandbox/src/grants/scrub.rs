//! Takes the host's credentials out of a response that echoes them, before the guest sees it.

use bytes::Bytes;
use http::{HeaderValue, Response};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::exchange::Body;
use crate::logs::Journal;

/// Shorter text is too likely to be in a response by chance.
pub const MIN_SCRUBBED: usize = 8;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// A secret as it is, and as JSON and URLs spell it.
pub fn spellings(secret: &str) -> Vec<String> {
    let quoted = serde_json::Value::from(secret).to_string();
    let json = &quoted[1..quoted.len() - 1];
    let url = utf8_percent_encode(secret, RESERVED).to_string();
    let mut all = vec![secret.into(), json.into(), json.replace('/', "\\/"), url];
    all.sort_unstable();
    all.dedup();
    all
}

pub fn response<'a>(
    response: Response<Body>,
    secrets: impl Iterator<Item = &'a String>,
    journal: Journal,
) -> Response<Body> {
    let mut credentials: Vec<String> =
        secrets.filter(|secret| secret.len() >= MIN_SCRUBBED).flat_map(|secret| spellings(secret)).collect();
    // Once a part of a longer one is overwritten, the rest would not be found.
    credentials.sort_by_key(|credential| std::cmp::Reverse(credential.len()));
    if credentials.is_empty() {
        return response;
    }
    let mut scrubber = Scrubber { credentials, held: Vec::new(), journal };
    let (mut head, body) = response.into_parts();
    for value in head.headers.values_mut() {
        let mut bytes = value.as_bytes().to_vec();
        if scrubber.overwrite(&mut bytes) {
            *value = HeaderValue::from_bytes(&bytes).unwrap_or(HeaderValue::from_static("*"));
        }
    }
    let frames = futures::stream::try_unfold(Some((body, scrubber)), |state| async move {
        let Some((mut body, mut scrubber)) = state else { return Ok(None) };
        // Trailers are dropped.
        while let Some(frame) = body.frame().await {
            let passed = frame?.data_ref().map(|data| scrubber.pass(data)).unwrap_or_default();
            if !passed.is_empty() {
                return Ok(Some((Frame::data(Bytes::from(passed)), Some((body, scrubber)))));
            }
        }
        Ok((!scrubber.held.is_empty()).then(|| (Frame::data(scrubber.held.into()), None)))
    });
    Response::from_parts(head, StreamBody::new(frames).boxed_unsync())
}

struct Scrubber {
    credentials: Vec<String>,
    /// The end of the body so far, if it may be the start of a credential.
    held: Vec<u8>,
    journal: Journal,
}

impl Scrubber {
    /// Keeps the length, so that `Content-Length` stays true.
    fn overwrite(&mut self, bytes: &mut [u8]) -> bool {
        let mut found = false;
        for credential in &self.credentials {
            let mut from = 0;
            while let Some(offset) = memchr::memmem::find(&bytes[from..], credential.as_bytes()) {
                from += offset + credential.len();
                bytes[from - credential.len()..from].fill(b'*');
                found = true;
            }
        }
        if found {
            self.journal.remark(
                "a response held one of the host's credentials, which was overwritten with `*`".into(),
            );
        }
        found
    }

    fn pass(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut bytes = std::mem::take(&mut self.held);
        bytes.extend_from_slice(chunk);
        self.overwrite(&mut bytes);
        let begun = |credential: &String| {
            (1..credential.len()).rfind(|&length| bytes.ends_with(&credential.as_bytes()[..length]))
        };
        let held = self.credentials.iter().filter_map(begun).max().unwrap_or(0);
        self.held = bytes.split_off(bytes.len() - held);
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_overwritten_however_the_body_is_cut() {
        let body = b"tok tokentoken-123, token-123 and token-12";
        for size in 1..=body.len() {
            let mut scrubber = Scrubber {
                credentials: vec!["token-123".into()],
                held: Vec::new(),
                journal: Journal::default(),
            };
            let mut seen: Vec<u8> = body.chunks(size).flat_map(|chunk| scrubber.pass(chunk)).collect();
            seen.extend(scrubber.held);
            assert_eq!(seen, b"tok token*********, ********* and token-12", "in chunks of {size}");
        }
    }
}
