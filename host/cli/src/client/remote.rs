//! HTTP to another process, over TCP, TLS or a Unix socket.

use std::path::Path;
use std::time::Duration;

use axum::body::Body;
use axum::http::HeaderValue;
use axum::http::header::AUTHORIZATION;
use axum::response::Response;
use futures::StreamExt;
use reqwest::ClientBuilder;
use tokio::time::{sleep, timeout};
use url::{Host, Url};

use super::{Request, SERVER_ABSENCE, Undelivered};
use crate::error::Error;
use crate::terminal;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// After so long with no answer, and again for each such time, the other process is asked whether it is there.
const SILENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Remote {
    http: reqwest::Client,
    /// What precedes a route's path.
    base: String,
    /// For messages.
    name: String,
    authorization: Option<HeaderValue>,
}

impl Remote {
    /// For `--server`, with the token in `SINTER_TOKEN`.
    pub fn new(url: &str) -> Result<Self, Error> {
        let socket = url.strip_prefix("unix://").or(url.strip_prefix("unix:"));
        let remote = socket.map_or_else(|| Self::tcp(url), |path| Self::unix(Path::new(path)))?;
        let token = std::env::var("SINTER_TOKEN").ok().filter(|token| !token.trim().is_empty());
        let mut authorization = token
            .map(|token| HeaderValue::from_str(&format!("Bearer {}", token.trim())))
            .transpose()
            .map_err(|_| Error::rejected("SINTER_TOKEN holds characters that a token cannot have"))?;
        authorization.iter_mut().for_each(|value| value.set_sensitive(true));
        Ok(Self { authorization, ..remote })
    }

    pub fn unix(path: &Path) -> Result<Self, Error> {
        let builder = reqwest::Client::builder().unix_socket(path).no_proxy().tls_certs_only([]);
        Self::build(builder, "http://localhost".into(), format!("unix:{}", path.display()))
    }

    fn tcp(text: &str) -> Result<Self, Error> {
        let url = Url::parse(text).ok().filter(|url| {
            let bare = url.username().is_empty() && url.password().is_none() && url.query().is_none();
            matches!(url.scheme(), "http" | "https") && bare && url.fragment().is_none()
        });
        let url = url.ok_or_else(|| {
            Error::rejected(
                "--server takes http://HOST:PORT, https://HOST:PORT or unix:PATH, with no user or query",
            )
        })?;
        let mut builder = reqwest::Client::builder();
        // Reading the system's certificates takes longer than most commands.
        if url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
        if url.host().is_some_and(is_loopback) {
            builder = builder.no_proxy();
        }
        let base = url.as_str().trim_end_matches('/').to_owned();
        Self::build(builder, base.clone(), base)
    }

    fn build(builder: ClientBuilder, base: String, name: String) -> Result<Self, Error> {
        #[expect(deprecated, reason = "ring is the one back end that is built")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder = builder.redirect(reqwest::redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
        let http = builder
            .build()
            .map_err(|why| Error::rejected(format!("cannot reach {name}: {}", cause(&why))))?;
        Ok(Self { http, base, name, authorization: None })
    }

    pub async fn send(&self, request: Request) -> Result<Response, Undelivered> {
        let Request { method, target, mut headers, body, .. } = request;
        if let Some(authorization) = &self.authorization {
            headers.entry(AUTHORIZATION).or_insert(authorization.clone());
        }
        let name = &self.name;
        let sending = self.http.request(method, format!("{}{target}", self.base)).headers(headers).body(body);
        let sent = self.unless_mute(sending.send()).await.map_err(|why| {
            Undelivered::Fatal(Error::failed(format!("{why}; it may yet take the request if it wakes")))
        })?;
        match sent {
            Ok(response) => Ok(Response::<reqwest::Body>::from(response).map(|body| self.heed(body))),
            Err(why) if why.is_builder() => Err(Undelivered::Fatal(Error::rejected(cause(&why)))),
            Err(why) if why.is_connect() => {
                Err(Undelivered::NotSent(format!("cannot reach {name}: {}", cause(&why))))
            }
            Err(why) => Err(Undelivered::Broken(format!("the connection to {name} broke: {}", cause(&why)))),
        }
    }

    /// A body that ends in an error if the other process falls mute.
    fn heed(&self, body: reqwest::Body) -> Body {
        let start = (self.clone(), Body::new(body).into_data_stream());
        Body::from_stream(futures::stream::try_unfold(start, |(remote, mut chunks)| async {
            let chunk = remote.unless_mute(chunks.next()).await.map_err(axum::Error::new)?.transpose()?;
            Ok::<_, axum::Error>(chunk.map(|chunk| (chunk, (remote, chunks))))
        }))
    }

    /// Any answer may take long, but a process that is stopped or cut off does not even say that it is alive.
    async fn unless_mute<T>(&self, answer: impl Future<Output = T>) -> Result<T, String> {
        let probe = || self.http.get(format!("{}/healthz", self.base)).send();
        let mute = async {
            loop {
                sleep(SILENCE).await;
                let mut probe = std::pin::pin!(probe());
                if timeout(SILENCE, &mut probe).await.is_ok() {
                    continue;
                }
                let why =
                    format!("the process at {} does not answer: is it stopped, as by Ctrl-Z?", self.name);
                terminal::note(&format!("Waiting: {}", terminal::plain(&why)));
                if timeout(SERVER_ABSENCE, probe).await.is_err() {
                    return format!("the process at {} has not answered for two minutes", self.name);
                }
            }
        };
        tokio::select! {
            biased;
            answer = answer => Ok(answer),
            why = mute => Err(why),
        }
    }
}

fn is_loopback(host: Host<&str>) -> bool {
    match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    }
}

/// The innermost error, which is the one that says what happened.
fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    match sinter_trust::cause(error) {
        Some(tls @ rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => {
            format!("{}; SSL_CERT_FILE can name a private one", sinter_trust::explain(tls))
        }
        Some(tls) => sinter_trust::explain(tls),
        None if error.downcast_ref().is_some_and(hyper::Error::is_parse) => {
            "the answer is not HTTP; if the server speaks TLS, write https://".into()
        }
        None => error.source().map_or_else(|| error.to_string(), cause),
    }
}
