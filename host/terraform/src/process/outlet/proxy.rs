//! `allow.http` as a program meets it: takes its requests from a connection, and gives back the responses.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use http::header::{self, HeaderMap, HeaderName};
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use sha2::{Digest, Sha256};
use sinter_sandbox::native::{Body, Exchanged, Fault, Outgoing, size};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{OwnedSemaphorePermit, SemaphorePermit};
use tokio_rustls::TlsAcceptor;

use super::Outlet;

/// The status of what the host refuses. A provider would retry a 5xx for minutes, and may take a 403 or a 404
/// to mean that its object is gone.
const REFUSED: StatusCode = StatusCode::PROXY_AUTHENTICATION_REQUIRED;
const MAX_HEAD: usize = 128 * 1024;

/// They belong to one connection, and are not passed on.
const HOP_BY_HOP: [HeaderName; 9] = [
    header::CONNECTION,
    header::EXPECT,
    header::HOST,
    HeaderName::from_static("keep-alive"),
    header::PROXY_AUTHORIZATION,
    HeaderName::from_static("proxy-connection"),
    header::TRAILER,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
];

/// A connection's share of the limit on them, which a tunnel takes over.
pub type Place = Arc<OwnedSemaphorePermit>;

impl Outlet {
    /// `scheme` is that of the server which the connection seems to lead to, or `None` if it leads to the proxy.
    pub(super) fn serve_http(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        scheme: Option<&'static str>,
        place: Place,
    ) -> BoxFuture<'static, ()> {
        let service = service_fn(move |request| self.clone().respond(request, scheme, place.clone()));
        let connection =
            http1::Builder::new().max_buf_size(MAX_HEAD).serve_connection(TokioIo::new(stream), service);
        connection.with_upgrades().map(drop).boxed()
    }

    pub(super) async fn serve_https(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        host: &str,
        place: Place,
    ) {
        let Ok(config) = self.authority.impersonate(host.trim_matches(['[', ']'])) else { return };
        match TlsAcceptor::from(config).accept(stream).await {
            Ok(stream) => self.serve_http(stream, Some("https"), place).await,
            Err(error) if error.kind() == io::ErrorKind::InvalidData => self.witness.remark(format!(
                "the provider broke off TLS with the host, which stands in for {host}; give the server's CA \
                 as the grant's `ca_bundle` and not in `config`, or grant the server in `allow.tcp` alone"
            )),
            Err(_) => {}
        }
    }

    async fn respond(
        self: Arc<Self>,
        request: Request<Incoming>,
        scheme: Option<&'static str>,
        place: Place,
    ) -> io::Result<Response<Body>> {
        let Some(scheme) = scheme else {
            let given =
                request.headers().get(header::PROXY_AUTHORIZATION).map(|it| Sha256::digest(it.as_bytes()));
            if given != Some(Sha256::digest(&self.authorization)) {
                return Ok(own(REFUSED, "this proxy serves one provider"));
            } else if request.method() != Method::CONNECT {
                let url = request.uri().to_string();
                return self.forward(request, &url).await;
            }
            // No tunnel leads anywhere. Each request in it is checked for itself.
            let host = request.uri().host().unwrap_or_default().to_owned();
            tokio::spawn(async move {
                if let Ok(tunnel) = hyper::upgrade::on(request).await {
                    self.serve_https(TokioIo::new(tunnel), &host, place).await;
                }
            });
            return Ok(own(StatusCode::OK, ""));
        };
        let host =
            request.headers().get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        let url =
            format!("{scheme}://{host}{}", request.uri().path_and_query().map_or("/", |it| it.as_str()));
        self.forward(request, &url).await
    }

    async fn forward(&self, request: Request<Incoming>, url: &str) -> io::Result<Response<Body>> {
        let (mut head, mut body) = request.into_parts();
        // With the whole body in hand it can be checked, signed and sent again.
        let (mut whole, mut held) = (Vec::new(), None::<SemaphorePermit>);
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(io::Error::other)?.into_data() else { continue };
            let Ok(share) = self.buffer.try_acquire_many(data.len() as u32) else {
                let (limit, place) = (size(self.table.limits.memory), self.table.whereabouts());
                let reason =
                    format!("the requests under way pass {limit}; `limits.memory` in {place} raises that");
                self.witness.remark(reason.clone());
                return Ok(own(REFUSED, &reason));
            };
            match &mut held {
                None => held = Some(share),
                Some(held) => held.merge(share),
            }
            whole.extend_from_slice(&data);
        }
        strip(&mut head.headers);
        let request = url.parse().ok().and_then(|uri| {
            head.uri = uri;
            Outgoing::new(Request::from_parts(head, Bytes::from(whole)))
        });
        let Some(request) = request else { return Ok(own(REFUSED, "the request has no usable URL")) };

        let secrets = self.witness.secrets();
        let Exchanged { response, audit, remark } = self.gateway.send(request, &secrets).await;
        let reason = audit.iter().find(|it| it.denial.is_some()).map(ToString::to_string).or(remark.clone());
        audit.into_iter().for_each(|access| self.witness.record(access));
        remark.into_iter().for_each(|remark| self.witness.remark(remark));
        let status = match response {
            Ok(mut response) => {
                self.has_been_answered.store(true, Ordering::Relaxed);
                strip(response.headers_mut());
                *response.version_mut() = http::Version::HTTP_11;
                return Ok(response);
            }
            // It may have been carried out, and the provider must see just that.
            Err(Fault::Broken) => return Err(io::ErrorKind::ConnectionAborted.into()),
            // An outage is worth the provider's retries. With no answer ever, the network or the URL is wrong.
            Err(Fault::Unreachable | Fault::Exhausted | Fault::Unresolved | Fault::Handshake)
                if self.has_been_answered.load(Ordering::Relaxed) =>
            {
                StatusCode::BAD_GATEWAY
            }
            Err(_) => REFUSED,
        };
        Ok(own(status, &reason.unwrap_or_default()))
    }
}

fn strip(headers: &mut HeaderMap) {
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
}

fn own(status: StatusCode, reason: &str) -> Response<Body> {
    let text = if reason.is_empty() { String::new() } else { format!("sinter: {reason}") };
    let mut response =
        Response::new(Full::<Bytes>::from(text).map_err(|never| match never {}).boxed_unsync());
    *response.status_mut() = status;
    response
}
