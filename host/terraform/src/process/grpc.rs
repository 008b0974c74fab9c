//! gRPC's unary calls, over one connection.

use std::error::Error;
use std::io;

use bytes::{BufMut, Bytes};
use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use percent_encoding::percent_decode;
use tokio::net::UnixStream;

/// Before each message: whether it is compressed, and its length.
const PREFIX: usize = 5;

pub struct Client(SendRequest<Full<Bytes>>);

pub enum Failure {
    Status { code: u32, message: String },
    TooLarge,
    Malformed,
    Broken(Box<dyn Error + Send + Sync>),
}

impl Client {
    /// The future must be polled for calls to go on, and ends with the connection.
    pub async fn new(stream: UnixStream) -> io::Result<(Self, impl Future<Output = ()>)> {
        let handshake = http2::handshake(TokioExecutor::new(), TokioIo::new(stream));
        let (sender, connection) = handshake.await.map_err(io::Error::other)?;
        Ok((Self(sender), async { drop(connection.await) }))
    }

    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    pub async fn call(&self, method: &str, request: &[u8], limit: usize) -> Result<Bytes, Failure> {
        let (head, body) = self.send(method, request).await.map_err(Failure::Broken)?.into_parts();
        let body = Limited::new(body, limit + PREFIX).collect().await.map_err(|error| {
            if error.is::<LengthLimitError>() { Failure::TooLarge } else { Failure::Broken(error) }
        })?;
        // An error with no message before it comes in the headers.
        status(body.trailers().unwrap_or(&head.headers))?;
        let body = body.to_bytes();
        match body.split_first_chunk::<PREFIX>() {
            Some((&[0, a, b, c, d], message))
                if u32::from_be_bytes([a, b, c, d]) as usize == message.len() =>
            {
                Ok(body.slice(PREFIX..))
            }
            _ => Err(Failure::Malformed),
        }
    }

    /// A provider's standard streams come as a stream of messages, and it blocks if nobody reads them.
    /// They are logs of its requests, secrets included, so none is kept.
    pub async fn discard_output(&self) {
        if let Ok(mut response) = self.send("/plugin.GRPCStdio/StreamStdio", &[]).await {
            while let Some(Ok(_)) = response.body_mut().frame().await {}
        }
    }

    async fn send(
        &self,
        method: &str,
        message: &[u8],
    ) -> Result<Response<Incoming>, Box<dyn Error + Send + Sync>> {
        let mut body = vec![0];
        body.put_u32(message.len().try_into()?);
        body.put_slice(message);
        let request = Request::post(format!("http://provider{method}"))
            .header("content-type", "application/grpc")
            .header("te", "trailers")
            .body(Full::from(body))?;
        Ok(self.0.clone().send_request(request).await?)
    }
}

fn status(headers: &HeaderMap) -> Result<(), Failure> {
    let code = headers.get("grpc-status").and_then(|code| code.to_str().ok()?.parse().ok());
    let message = headers.get("grpc-message").map_or(&[][..], |message| message.as_bytes());
    match code.ok_or(Failure::Malformed)? {
        0 => Ok(()),
        code => Err(Failure::Status { code, message: percent_decode(message).decode_utf8_lossy().into() }),
    }
}
