//! `allow.http`: checks each request against the grants, then sends it with the host's credentials.

use std::error::Error as _;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use http::{HeaderMap, Method, Request, Response, header};
use http_body_util::BodyExt;
use percent_encoding::percent_decode_str;
use url::Url;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

pub use super::route::Route;
use super::route::Unresolved;
use super::{NO_GRANTS, Reach, scrub};
use crate::audit::Capability;
use crate::config::{HttpGrant, Table};
use crate::guest::Visit;
use crate::text::causes;

/// Many servers act on the method in one of these instead of the request's own.
const METHOD_OVERRIDES: [&str; 3] = ["x-http-method-override", "x-http-method", "x-method-override"];

type Finished = Box<dyn Future<Output = Result<(), Error>> + Send>;

pub struct Gate {
    visit: Arc<Visit>,
    /// One for each grant, in their order.
    routes: Vec<Route>,
    /// Request bodies are held whole, so together they are kept within the memory limit.
    buffered: Arc<AtomicUsize>,
}

impl Gate {
    pub fn new(visit: Arc<Visit>, routes: Vec<Route>) -> Self {
        Self { visit, routes, buffered: Arc::default() }
    }

    fn admit(&self, request: &Request<WasiBody>) -> Result<Exchange, Error> {
        let Visit { table, reach, audit, .. } = &*self.visit;
        // Parsing resolves `..`, and what is sent is the parsed form: the very one that was checked.
        let url = Url::parse(&request.uri().to_string()).map_err(|_| Error::HttpRequestUriInvalid)?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Error::HttpRequestUriInvalid);
        }
        let target = format!("{} {}{}", request.method(), url.origin().ascii_serialization(), url.path());
        match choose(table, *reach, &url, &methods(request.method(), request.headers())?) {
            Ok(index) => Ok(Exchange {
                visit: self.visit.clone(),
                route: self.routes.get(index).ok_or(Error::HttpRequestDenied)?.clone(),
                buffered: self.buffered.clone(),
                url,
                target,
            }),
            Err(reason) => {
                audit.denied(Capability::Http, target, reason);
                Err(Error::HttpRequestDenied)
            }
        }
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
        let admitted = self.admit(&request);
        Box::new(async move {
            let exchange = match admitted {
                Ok(exchange) => exchange,
                Err(denial) => {
                    // Reading the body lets the guest finish writing it, and so come to see the denial.
                    let mut body = request.into_body();
                    while let Some(Ok(_)) = body.frame().await {}
                    return Err(denial);
                }
            };
            let sending = exchange.send(request);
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

fn methods(method: &Method, headers: &HeaderMap) -> Result<Vec<Method>, Error> {
    let overrides = METHOD_OVERRIDES.iter().flat_map(|name| headers.get_all(*name));
    let overrides = overrides.map(|value| Method::from_bytes(&value.as_bytes().to_ascii_uppercase()));
    std::iter::once(Ok(method.clone()))
        .chain(overrides)
        .collect::<Result<_, _>>()
        .map_err(|_| Error::HttpRequestMethodInvalid)
}

/// The index of the narrowest grant that allows a request, or why none does.
fn choose(table: &Table, reach: Reach, url: &Url, methods: &[Method]) -> Result<usize, String> {
    if reach == Reach::Nothing {
        return Err(NO_GRANTS.into());
    }
    let mut grants: Vec<_> = table
        .allow
        .http
        .iter()
        .enumerate()
        .filter(|(_, grant)| grant.origin.origin() == url.origin())
        .collect();
    grants.sort_by_key(|(_, grant)| {
        (!covers(&grant.path_prefix, url.path()), std::cmp::Reverse(grant.path_prefix.len()))
    });
    let mut nearest = None;
    for (index, grant) in grants {
        let Some(remedy) = objection(grant, reach, url, methods) else { return Ok(index) };
        let file = table.place.as_ref().map_or("", |(file, _)| file);
        nearest.get_or_insert_with(|| format!("{remedy} the `allow.http` entry at {file}:{}", grant.line));
    }
    Err(nearest.unwrap_or_else(|| {
        let origin = url.origin().ascii_serialization();
        format!("to allow it, add `allow.http = [{{ origin = \"{origin}\" }}]` to {}", table.whereabouts())
    }))
}

fn objection(grant: &HttpGrant, reach: Reach, url: &Url, methods: &[Method]) -> Option<String> {
    if !covers(&grant.path_prefix, url.path()) {
        return Some(format!("to allow it, widen `path_prefix = \"{}\"` in", grant.path_prefix));
    }
    methods.iter().find_map(|method| {
        // TRACE would echo the credentials, and CONNECT would reach beyond the origin.
        let ordinary = !["TRACE", "CONNECT"].iter().any(|name| method.as_str().eq_ignore_ascii_case(name));
        let reads = grant.read_methods.contains(method);
        if !reads && !grant.methods.as_ref().map_or(ordinary, |granted| granted.contains(method)) {
            Some(format!("to allow it, add \"{method}\" to `methods` in"))
        } else if reach == Reach::ReadOnly && !reads && !matches!(*method, Method::GET | Method::HEAD) {
            Some(format!(
                "`plan` and `read` may only GET and HEAD; to allow it, add `read_methods = [\"{method}\"]` to"
            ))
        } else {
            None
        }
    })
}

/// A prefix ends at a segment's end, and no server's way of decoding the rest may climb out of it.
fn covers(prefix: &str, path: &str) -> bool {
    let Some(rest) = path.strip_prefix(prefix) else { return false };
    let once = percent_decode_str(rest).decode_utf8_lossy();
    let climbs =
        percent_decode_str(&once).decode_utf8_lossy().split(['/', '\\', ';']).any(|part| part == "..");
    prefix.is_empty() || ((rest.is_empty() || rest.starts_with('/')) && !climbs)
}

/// A request that a grant allows.
struct Exchange {
    visit: Arc<Visit>,
    route: Route,
    buffered: Arc<AtomicUsize>,
    url: Url,
    target: String,
}

impl Exchange {
    async fn send(self, request: Request<WasiBody>) -> Result<Response<WasiBody>, Error> {
        let (head, body) = request.into_parts();
        let body = self.gather(body).await?;
        let mut outgoing = reqwest::Request::new(head.method.clone(), self.route.destination(&self.url));
        let headers = outgoing.headers_mut();
        *headers = head.headers;
        headers.remove(header::CONTENT_LENGTH);
        if !body.is_empty() || matches!(head.method, Method::POST | Method::PUT | Method::PATCH) {
            headers.insert(header::CONTENT_LENGTH, body.len().into());
        }
        if !self.route.credentials.is_empty() {
            // An echoed credential could not be found in a compressed answer.
            headers.remove(header::ACCEPT_ENCODING);
        }
        headers.extend(self.route.headers.clone());
        *outgoing.body_mut() = Some(body.into());

        let client =
            self.route.client().map_err(|reason| self.complain(reason, Error::ConfigurationError))?;
        // Recorded first, since a call that times out still reached the server.
        self.visit.audit.reached(Capability::Http, self.target.clone());
        let response = Response::from(client.execute(outgoing).await.map_err(|error| self.failure(error))?);
        let response = response.map(|body| body.map_err(|_| Error::HttpResponseIncomplete).boxed_unsync());
        Ok(scrub::response(response, self.route.credentials, self.visit.journal.clone()))
    }

    /// With the whole body in hand its length is known, and a guest that traps halfway sends nothing.
    async fn gather(&self, mut body: WasiBody) -> Result<Vec<u8>, Error> {
        let mut whole = Vec::new();
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame?.into_data() else { continue };
            let buffered = self.buffered.fetch_add(data.len(), Ordering::Relaxed) + data.len();
            if buffered > self.visit.table.limits.memory {
                return Err(Error::HttpRequestBodySize(Some(buffered as u64)));
            }
            whole.extend_from_slice(&data);
        }
        Ok(whole)
    }

    /// WASI's error codes carry no text, so the cause goes to the call's log.
    fn complain(&self, reason: String, code: Error) -> Error {
        self.visit.journal.remark(format!("{}: {reason}", self.target));
        code
    }

    /// Only an error from before anything was sent gets a code that says so.
    fn failure(&self, error: reqwest::Error) -> Error {
        let error = error.without_url();
        if error.is_connect() {
            self.visit.audit.withdraw(&self.target);
        }
        let mut code =
            if error.is_connect() { Error::ConnectionRefused } else { Error::ConnectionTerminated };
        let mut cause = error.source().filter(|_| error.is_connect());
        while let Some(inner) = cause {
            match (inner.downcast_ref(), inner.downcast_ref()) {
                (Some(Unresolved::Prohibited(reason)), _) => {
                    self.visit.audit.denied(Capability::Http, self.target.clone(), reason.clone());
                    return Error::HttpRequestDenied;
                }
                (Some(Unresolved::Failed(_)), _) => code = Error::DnsError { rcode: None, info_code: None },
                (_, Some(rustls::Error::InvalidCertificate(_))) => code = Error::TlsCertificateError,
                (_, Some(_)) => code = Error::TlsProtocolError,
                _ => {}
            }
            // An I/O error's `source` skips the error that it wraps.
            let wrapped = inner.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
            cause = wrapped.map(|wrapped| wrapped as _).or_else(|| inner.source());
        }
        self.complain(causes(&error), code)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;

    fn verdict(reach: Reach, method: &str, url: &str) -> Result<usize, String> {
        let text = r#"[providers.api]
            source = "./api.wasm"
            allow.http = [
                { origin = "https://a.test", methods = ["GET"] },
                { origin = "https://a.test", path_prefix = "/v1/" },
                { origin = "http://b.test:8080", path_prefix = "/query", read_methods = ["post"] },
            ]"#;
        let config = Config::parse("sinter.toml", text, "/".as_ref()).unwrap();
        choose(&config.providers["api"], reach, &url.parse().unwrap(), &[method.parse().unwrap()])
    }

    #[test]
    fn the_narrowest_grant_that_allows_a_request_serves_it() {
        assert_eq!(verdict(Reach::Full, "GET", "https://A.test:443/v1/x"), Ok(1));
        assert_eq!(verdict(Reach::Full, "GET", "https://a.test/v2"), Ok(0));
        assert_eq!(verdict(Reach::Full, "PUT", "https://a.test/v1/a%2Fb"), Ok(1));
    }

    #[test]
    fn another_scheme_port_or_host_is_another_origin() {
        for url in
            ["http://a.test/", "https://a.test:444/", "https://a.test.b.test/", "https://b.test:8080/query"]
        {
            let denial = verdict(Reach::Full, "GET", url).unwrap_err();
            assert!(
                denial.contains("allow.http = [{ origin =") && denial.ends_with("sinter.toml:1"),
                "{denial}"
            );
        }
    }

    #[test]
    fn no_spelling_of_a_path_leaves_its_prefix() {
        for path in
            ["/v10", "/v1/../x", "/v1/%2e%2E/x", "/v1/..%2fx", "/v1/..;/x", "/v1/%252e%252e/x", "/v1/..%5Cx"]
        {
            assert!(verdict(Reach::Full, "PUT", &format!("https://a.test{path}")).is_err(), "{path}");
        }
    }

    #[test]
    fn reading_calls_send_only_what_reads() {
        assert_eq!(verdict(Reach::ReadOnly, "HEAD", "https://a.test/v1"), Ok(1));
        assert_eq!(verdict(Reach::ReadOnly, "POST", "http://b.test:8080/query"), Ok(2));
        let denial = verdict(Reach::ReadOnly, "POST", "https://a.test/v1").unwrap_err();
        assert!(
            denial.contains("read_methods = [\"POST\"]") && denial.ends_with("sinter.toml:5"),
            "{denial}"
        );
        assert!(verdict(Reach::Nothing, "GET", "https://a.test/").is_err());
        assert!(verdict(Reach::Full, "trace", "https://a.test/v1").is_err());
    }
}
