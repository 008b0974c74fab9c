//! `allow.http` as a component meets it: takes its requests from WASI, and gives back the responses.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::BodyExt;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::exchange::{self, Fault, Outgoing};
pub use super::route::Route;
use super::tap::Tap;
use crate::guest::Visit;

type Finished = Box<dyn Future<Output = Result<(), Error>> + Send>;

pub struct Gate(Arc<Shared>);

struct Shared {
    visit: Arc<Visit>,
    /// One for each grant, in their order.
    routes: Vec<Route>,
    tap: Option<Tap>,
    /// Request bodies are held whole, so together they are kept within the memory limit.
    buffered: AtomicUsize,
}

impl Gate {
    pub fn new(visit: Arc<Visit>, routes: Vec<Route>) -> Self {
        Self(Arc::new(Shared { visit, routes, tap: Tap::current(), buffered: AtomicUsize::new(0) }))
    }
}

impl WasiHttpHooks for Gate {
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Finished,
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Finished), Error>> + Send> {
        let shared = self.0.clone();
        Box::new(async move {
            let sending = shared.send(request);
            let response = match options.and_then(|options| options.first_byte_timeout) {
                Some(patience) => {
                    tokio::time::timeout(patience, sending).await.map_err(|_| Error::ConnectionReadTimeout)?
                }
                None => sending.await,
            };
            Ok((response?, Box::new(async { Ok(()) }) as Finished))
        })
    }
}

impl Shared {
    async fn send(&self, request: Request<WasiBody>) -> Result<Response<WasiBody>, Error> {
        let (head, body) = request.into_parts();
        let request = Request::from_parts(head, self.gather(body).await?);
        let request = Outgoing::new(request).ok_or(Error::HttpRequestUriInvalid)?;
        let response = match &self.tap {
            Some(tap) => tap.send(&self.visit, &self.routes, request).await,
            None => exchange::send(&self.visit, &self.routes, request).await,
        };
        Ok(response.map_err(code)?.map(|body| body.map_err(|_| Error::HttpResponseIncomplete).boxed_unsync()))
    }

    /// With the whole body in hand it can be checked, signed and sent again, and a guest that traps
    /// halfway sends nothing.
    async fn gather(&self, mut body: WasiBody) -> Result<Bytes, Error> {
        let mut whole = Vec::new();
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame?.into_data() else { continue };
            let buffered = self.buffered.fetch_add(data.len(), Ordering::Relaxed) + data.len();
            if buffered > self.visit.table.limits.memory {
                return Err(Error::HttpRequestBodySize(Some(buffered as u64)));
            }
            whole.extend_from_slice(&data);
        }
        Ok(whole.into())
    }
}

fn code(fault: Fault) -> Error {
    match fault {
        Fault::Denied => Error::HttpRequestDenied,
        Fault::Misconfigured => Error::ConfigurationError,
        Fault::NoCredential => Error::DestinationUnavailable,
        Fault::Unresolved => Error::DnsError { rcode: None, info_code: None },
        Fault::Unreachable => Error::ConnectionRefused,
        Fault::Exhausted => Error::ConnectionLimitReached,
        Fault::Untrusted => Error::TlsCertificateError,
        Fault::Handshake => Error::TlsProtocolError,
        Fault::Broken => Error::ConnectionTerminated,
        Fault::Compressed => Error::HttpResponseContentCoding(None),
    }
}
