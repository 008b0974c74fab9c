//! Problem details for requests that reach no route, because their head is not HTTP or never ends.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use axum::http::StatusCode;
use sinter_runtime::api::{Problem, ProblemKind};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::PROBLEM_JSON;
use super::listener::Stream;

/// The whole response.
pub fn refusal(status: StatusCode) -> String {
    let problem = match status {
        StatusCode::BAD_REQUEST => ProblemKind::Malformed.because("the request is not HTTP/1.1"),
        StatusCode::REQUEST_TIMEOUT => {
            ProblemKind::TooSlow.because("the request's headers did not arrive in time")
        }
        _ => ProblemKind::TooLarge.because("a request's head has at most 64 KiB and 100 headers"),
    };
    let body = serde_json::json!(Problem { status: status.as_u16(), ..problem }).to_string();
    let headers = format!("content-type: {PROBLEM_JSON}\r\ncontent-length: {}", body.len());
    format!("HTTP/1.1 {status}\r\nconnection: close\r\n{headers}\r\n\r\n{body}")
}

/// Keeps back the answer that hyper gives to what it cannot parse, as it has no hook for that. No
/// other 4xx has an empty body.
pub struct Withholding {
    pub stream: Box<dyn Stream>,
    pub refused: Option<StatusCode>,
}

impl Withholding {
    pub fn new(stream: Box<dyn Stream>) -> Self {
        Self { stream, refused: None }
    }
}

fn bare_refusal(written: &[u8]) -> Option<StatusCode> {
    let head = written.strip_prefix(b"HTTP/1.1 ")?;
    let status = StatusCode::from_bytes(head.get(..3)?).ok().filter(StatusCode::is_client_error)?;
    let head = str::from_utf8(head).ok()?;
    (head.ends_with("\r\n\r\n") && head.contains("\r\ncontent-length: 0\r\n")).then_some(status)
}

impl AsyncRead for Withholding {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, into)
    }
}

impl AsyncWrite for Withholding {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.refused = bare_refusal(bytes);
        match self.refused {
            Some(_) => Poll::Ready(Ok(bytes.len())),
            None => Pin::new(&mut self.stream).poll_write(context, bytes),
        }
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
