//! Problem details for requests that reach no route, because their head is not HTTP or never ends.
//!
//! hyper answers a head that it cannot parse by itself, with no body, and has no hook for that. It is the
//! only thing that hyper writes while no route's answer is due, and so it can be kept back unread.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};

use axum::http::StatusCode;
use sinter_runtime::api::{Problem, ProblemKind};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::PROBLEM_JSON;
use crate::listener::Stream;

/// The whole response to a head that did not end in time.
pub fn too_slow() -> String {
    let problem = ProblemKind::TooSlow.because("the request's headers did not arrive in time");
    response(StatusCode::REQUEST_TIMEOUT, problem)
}

/// The whole response to a head that hyper refused.
pub fn unreadable(error: &hyper::Error) -> String {
    if error.is_parse_too_large() {
        let problem = ProblemKind::TooLarge.because("a request's head has at most 64 KiB and 100 headers");
        return response(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, problem);
    }
    response(StatusCode::BAD_REQUEST, ProblemKind::Malformed.because("the request is not HTTP/1.1"))
}

fn response(status: StatusCode, problem: Problem) -> String {
    let body = serde_json::json!(Problem { status: status.as_u16(), ..problem }).to_string();
    let headers = format!("content-type: {PROBLEM_JSON}\r\ncontent-length: {}", body.len());
    format!("HTTP/1.1 {status}\r\nconnection: close\r\n{headers}\r\n\r\n{body}")
}

/// The routes' answers on one connection.
#[derive(Clone, Default)]
pub struct Answers(Arc<Mutex<Counts>>);

#[derive(Default)]
struct Counts {
    under_way: usize,
    /// One has ended, and some of it may still be in hyper's buffer.
    unflushed: bool,
}

/// An answer that is under way until this is dropped.
pub struct Due(Answers);

impl Answers {
    pub fn begin(&self) -> Due {
        self.counts().under_way += 1;
        Due(self.clone())
    }

    fn are_all_sent(&self) -> bool {
        matches!(*self.counts(), Counts { under_way: 0, unflushed: false })
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Due {
    fn drop(&mut self) {
        let mut counts = self.0.counts();
        *counts = Counts { under_way: counts.under_way - 1, unflushed: true };
    }
}

/// Passes on the routes' answers, and nothing else.
pub struct Withholding {
    pub stream: Box<dyn Stream>,
    pub withheld: bool,
    answers: Answers,
}

impl Withholding {
    pub fn new(stream: Box<dyn Stream>, answers: Answers) -> Self {
        Self { stream, withheld: false, answers }
    }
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
        if self.answers.are_all_sent() {
            self.withheld = true;
            return Poll::Ready(Ok(bytes.len()));
        }
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.stream).poll_flush(context))?;
        self.answers.counts().unflushed = false;
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
