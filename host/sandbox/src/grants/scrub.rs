//! Takes the host's credentials out of a response that echoes them, before the guest sees it.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Response, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;

use super::exchange::Body;
use crate::logs::Journal;

/// Shorter text is too likely to be in a response by chance.
pub const MIN_SCRUBBED: usize = 8;
/// The most bytes that an escape takes for one byte of a secret, as in `&#x00002B;`.
const LONGEST_ESCAPE: usize = 10;
/// A server that sends nothing for so long has ended a message of its stream.
const PAUSE: Duration = Duration::from_millis(200);

/// How long the end of an unfinished line is kept from the guest.
#[derive(Clone, Copy, PartialEq)]
pub enum Hold {
    ToLineEnd,
    /// Or until the server pauses, so that a stream which has no lines can be followed.
    ToPause,
}

pub fn response<'a>(
    response: Response<Body>,
    secrets: impl Iterator<Item = &'a String>,
    hold: Hold,
    journal: Journal,
) -> Response<Body> {
    let mut scrubber = Scrubber::new(secrets, Some(journal));
    if scrubber.secrets.is_empty() {
        return response;
    }
    let (mut head, body) = response.into_parts();
    for value in head.headers.values_mut() {
        *value = HeaderValue::from_bytes(&scrubber.finish(value.as_bytes()))
            .unwrap_or(HeaderValue::from_static("*"));
    }
    let frames = futures::stream::try_unfold(Some((body, scrubber)), move |state| async move {
        let Some((mut body, mut scrubber)) = state else { return Ok(None) };
        loop {
            let frame = match tokio::time::timeout(PAUSE, body.frame()).await {
                Ok(frame) => frame,
                Err(_) => {
                    let passed = if hold == Hold::ToPause { scrubber.pause() } else { Vec::new() };
                    if !passed.is_empty() {
                        return Ok(Some((Frame::data(Bytes::from(passed)), Some((body, scrubber)))));
                    }
                    body.frame().await
                }
            };
            let Some(frame) = frame else { break };
            // Trailers are dropped.
            let passed = frame?.data_ref().map(|data| scrubber.pass(data)).unwrap_or_default();
            if !passed.is_empty() {
                return Ok(Some((Frame::data(Bytes::from(passed)), Some((body, scrubber)))));
            }
        }
        let rest = scrubber.finish(&[]);
        Ok((!rest.is_empty()).then(|| (Frame::data(Bytes::from(rest)), None)))
    });
    Response::from_parts(head, StreamBody::new(frames).boxed_unsync())
}

pub fn text(text: &str, secrets: &[String]) -> String {
    String::from_utf8_lossy(&Scrubber::new(secrets.iter(), None).finish(text.as_bytes())).into()
}

/// Whether a message's body has a coding, in which nothing could be found.
pub fn is_compressed(headers: &HeaderMap) -> bool {
    let lists = [header::CONTENT_ENCODING, header::TRANSFER_ENCODING].map(|name| headers.get_all(name));
    let mut codings =
        lists.into_iter().flatten().flat_map(|list| list.as_bytes().split(|&byte| byte == b','));
    codings.any(|coding| {
        !matches!(&coding.trim_ascii().to_ascii_lowercase()[..], b"" | b"identity" | b"chunked")
    })
}

struct Scrubber {
    /// Each is one line.
    secrets: Vec<String>,
    /// The bytes with which a spelling of a secret can begin.
    starts: [bool; 256],
    /// No spelling of a secret is longer.
    longest: usize,
    /// The end of the body so far, as it came.
    held: Vec<u8>,
    /// How much of `held` belongs to a secret that began before it.
    covered: usize,
    /// Is told of the first find.
    journal: Option<Journal>,
}

impl Scrubber {
    fn new<'a>(secrets: impl Iterator<Item = &'a String>, journal: Option<Journal>) -> Self {
        let lines = secrets.flat_map(|secret| secret.lines()).filter(|line| line.len() >= MIN_SCRUBBED);
        let secrets: Vec<String> = lines.map(String::from).collect();
        let mut starts = [false; 256];
        for first in secrets.iter().map(|secret| secret.as_bytes()[0]).chain(*b"%\\&+") {
            starts[usize::from(first)] = true;
        }
        let longest = secrets.iter().map(String::len).max().unwrap_or(0) * LONGEST_ESCAPE;
        Self { secrets, starts, longest, held: Vec::new(), covered: 0, journal }
    }

    /// Holds back the end of an unfinished line, whatever is in it. If only what looks like the start of a
    /// secret were held, a guest could have its guesses echoed, and tell the right ones by where the body is cut.
    fn pass(&mut self, chunk: &[u8]) -> Vec<u8> {
        let in_lines = memchr::memrchr(b'\n', chunk).map_or(0, |at| self.held.len() + at + 1);
        self.held.extend_from_slice(chunk);
        self.release(in_lines.max(self.held.len().saturating_sub(self.longest)))
    }

    /// Holds back only what may be the start of a secret.
    fn pause(&mut self) -> Vec<u8> {
        let begun = |&at: &usize| self.secrets.iter().any(|secret| is_begun(&self.held[at..], secret));
        self.release((0..self.held.len()).find(begun).unwrap_or(self.held.len()))
    }

    fn finish(&mut self, chunk: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(chunk);
        self.release(self.held.len())
    }

    /// Keeps the length, so that `Content-Length` stays true.
    fn release(&mut self, length: usize) -> Vec<u8> {
        let mut released = self.held[..length].to_vec();
        for (at, byte) in released.iter_mut().enumerate() {
            if self.starts[usize::from(*byte)]
                && let Some(found) = self.secrets.iter().filter_map(|it| spelling(&self.held[at..], it)).max()
            {
                self.covered = self.covered.max(at + found);
                if let Some(journal) = self.journal.take() {
                    journal.remark(
                        "a response held one of the host's credentials, which was overwritten with `*`"
                            .into(),
                    );
                }
            }
            if at < self.covered {
                *byte = b'*';
            }
        }
        self.held.drain(..length);
        self.covered = self.covered.saturating_sub(length);
        released
    }
}

/// The length of `secret` at the start of `bytes`. Encoders differ in what they escape, so any character may be.
fn spelling(bytes: &[u8], secret: &str) -> Option<usize> {
    // A `%` or a `&` of the secret can look like the start of its own escape, unless that kind is left out.
    let without = |left_out: &[u8]| {
        secret.chars().try_fold(0, |at, wanted| Some(at + character(&bytes[at..], wanted, left_out)?))
    };
    without(b"").or_else(|| without(b"%&")).or(bytes.starts_with(secret.as_bytes()).then_some(secret.len()))
}

/// Whether more bytes could make `bytes` a spelling of `secret`.
fn is_begun(bytes: &[u8], secret: &str) -> bool {
    let in_an_escape = |rest: &[u8]| {
        matches!(rest, [b'%' | b'\\' | b'&', ..])
            && rest.len() <= LONGEST_ESCAPE + 1
            && rest.iter().all(|byte| byte.is_ascii_alphanumeric() || b"%\\#".contains(byte) || *byte == b'&')
    };
    [&b""[..], b"%&", b"%&\\"].into_iter().any(|left_out| {
        let mut rest = bytes;
        for wanted in secret.chars() {
            let in_a_character = rest.len() < wanted.len_utf8()
                && wanted.encode_utf8(&mut [0; 4]).as_bytes().starts_with(rest);
            if in_a_character || in_an_escape(rest) {
                return true;
            }
            let Some(length) = character(rest, wanted, left_out) else { return false };
            rest = &rest[length..];
        }
        false
    })
}

/// The length of `wanted` at the start of `bytes`, as it is or in an escape that begins with none of `left_out`.
fn character(bytes: &[u8], wanted: char, left_out: &[u8]) -> Option<usize> {
    let escaped = if left_out.contains(bytes.first()?) { None } else { escape(bytes, wanted) };
    escaped.or(bytes.starts_with(wanted.encode_utf8(&mut [0; 4]).as_bytes()).then_some(wanted.len_utf8()))
}

/// The length of an escape of `wanted` at the start of `bytes`, as in a URL, a form, JSON or XML.
fn escape(bytes: &[u8], wanted: char) -> Option<usize> {
    let number = |digits: &[u8], radix| u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok();
    let unit = |at: usize, mark: &[u8], digits: usize, value: u32| {
        let found = bytes.get(at..)?.strip_prefix(mark)?.get(..digits)?;
        (number(found, 16)? == value).then_some(at + mark.len() + digits)
    };
    match bytes {
        [b'%', ..] => {
            wanted.encode_utf8(&mut [0; 4]).bytes().try_fold(0, |at, it| unit(at, b"%", 2, it.into()))
        }
        [b'+', ..] => (wanted == ' ').then_some(1),
        [b'\\', b'u', ..] => {
            wanted.encode_utf16(&mut [0; 2]).iter().try_fold(0, |at, &it| unit(at, b"\\u", 4, it.into()))
        }
        [b'\\', b't', ..] => (wanted == '\t').then_some(2),
        [b'\\', next @ (b'"' | b'/' | b'\\'), ..] => (wanted == char::from(*next)).then_some(2),
        [b'&', ..] => {
            let end = bytes.iter().take(LONGEST_ESCAPE).position(|&byte| byte == b';')?;
            let meant = match &bytes[1..end] {
                b"amp" => '&',
                b"lt" => '<',
                b"gt" => '>',
                b"quot" => '"',
                b"apos" => '\'',
                [b'#', b'x' | b'X', digits @ ..] => char::from_u32(number(digits, 16)?)?,
                [b'#', digits @ ..] => char::from_u32(number(digits, 10)?)?,
                _ => return None,
            };
            (meant == wanted).then_some(end + 1)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pieces in which a guest gets a body that comes in chunks of `size`.
    fn pieces(secrets: &[&str], body: &str, size: usize) -> Vec<String> {
        let secrets: Vec<String> = secrets.iter().map(|&secret| secret.into()).collect();
        let mut scrubber = Scrubber::new(secrets.iter(), None);
        let mut pieces: Vec<_> = body.as_bytes().chunks(size).map(|chunk| scrubber.pass(chunk)).collect();
        pieces.push(scrubber.finish(&[]));
        pieces.into_iter().map(|piece| String::from_utf8(piece).unwrap()).collect()
    }

    #[test]
    fn credentials_are_overwritten_however_the_body_is_cut_and_however_they_overlap() {
        let padding = ".".repeat(200);
        let body = format!("tokentoken-123,\ntoken-123-and-more token%2D123{padding} token-12");
        let expected = format!("token*********,\n****************** ***********{padding} token-12");
        for size in 1..=body.len() {
            assert_eq!(pieces(&["token-123", "123-and-more"], &body, size).concat(), expected, "by {size}");
        }
    }

    #[test]
    fn a_credential_is_found_whichever_of_its_characters_are_escaped() {
        let secrets = ["a+b/c= &\"é😀%25".to_owned()];
        for spelled in [
            secrets[0].as_str(),
            r#"a\u002Bb\/c\u003d \u0026\"\u00e9\ud83d\ude00%25"#,
            "a%2bb/c%3D+%26%22%C3%A9%F0%9F%98%80%2525",
            "&#97;&#x2B;b/c= &amp;&quot;&#233;😀&#37;25",
        ] {
            assert_eq!(text(&format!("<{spelled}>"), &secrets), format!("<{}>", "*".repeat(spelled.len())));
            for size in 1..=spelled.len() {
                let mut scrubber = Scrubber::new(secrets.iter(), None);
                let chunks = spelled.as_bytes().chunks(size);
                let mut seen: Vec<u8> =
                    chunks.flat_map(|chunk| [scrubber.pass(chunk), scrubber.pause()].concat()).collect();
                seen.extend(scrubber.finish(&[]));
                assert_eq!(seen, b"*".repeat(spelled.len()), "{spelled}, with a pause after every {size}");
            }
        }
        let others = r"a%2Cb/c= &#xD800; &; \u00 % \";
        assert_eq!(text(others, &secrets), others);
    }

    #[tokio::test]
    async fn a_stream_with_no_lines_is_passed_on_when_its_server_pauses() {
        let sent = Frame::data(Bytes::from(r#"{"a":"token-123\n"}{"b":"toke"#));
        let frames = futures::StreamExt::chain(futures::stream::iter([Ok(sent)]), futures::stream::pending());
        let open = Response::new(StreamBody::new(frames).boxed_unsync());
        let secrets = ["token-123".to_owned()];
        let mut body = response(open, secrets.iter(), Hold::ToPause, Journal::default()).into_body();
        let seen = body.frame().await.unwrap().unwrap().into_data().unwrap();
        assert_eq!(seen, r#"{"a":"*********\n"}{"b":""#);
    }

    #[test]
    fn where_a_body_is_cut_does_not_tell_a_right_guess_from_a_wrong_one() {
        for padding in [0, 500] {
            let cuts = |guess: &str| {
                let body = format!("a line\n{}{guess}", ".".repeat(padding));
                pieces(&["token-123"], &body, 1000).iter().map(String::len).collect::<Vec<_>>()
            };
            assert_eq!(cuts("tok"), cuts("tol"));
        }
        assert_eq!(pieces(&["token-123"], "an event\nthe ne", 1000), ["an event\n", "the ne"]);
    }
}
