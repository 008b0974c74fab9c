//! Takes the host's credentials out of a response that echoes them, before the guest sees it.

use bytes::Bytes;
use http::{HeaderValue, Response};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use wasmtime_wasi_http::WasiBody;

use crate::logs::Journal;

pub fn response(
    response: Response<WasiBody>,
    credentials: Vec<String>,
    journal: Journal,
) -> Response<WasiBody> {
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
