//! The way of one HTTP request: it is checked against the grants, given the host's credentials, sent and
//! audited, and its response is cleared of those credentials.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Method, Request, Response, StatusCode};
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use url::Url;

use super::auth::{Issued, Keeper};
use super::client::{self, Unresolved};
use super::policy;
use super::route::Route;
use super::scrub::{self, Hold};
use crate::audit::Capability;
use crate::guest::Visit;

/// The longest that a request waits for a credential. A renewal that takes longer goes on, for the next try.
const PATIENCE: Duration = Duration::from_secs(30);

pub type Body = UnsyncBoxBody<Bytes, reqwest::Error>;

/// A request with its whole body.
#[derive(Clone)]
pub struct Outgoing {
    pub method: Method,
    /// Parsing resolves `..`, and what is sent is the parsed form: the very one that was checked.
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Outgoing {
    /// `None` if its URL is not absolute, or holds a user or a password.
    pub fn new(request: Request<Bytes>) -> Option<Self> {
        let (head, body) = request.into_parts();
        let url = Url::parse(&head.uri.to_string()).ok();
        let url = url.filter(|url| url.username().is_empty() && url.password().is_none())?;
        Some(Self { method: head.method, url, headers: head.headers, body })
    }

    /// The request as an audit or a message names it.
    pub fn target(&self) -> String {
        format!("{} {}{}", self.method, self.url.origin().ascii_serialization(), self.url.path())
    }
}

/// Why there is no response. The cause, in words, is in the visit's audit or journal.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    Denied,
    Misconfigured,
    NoCredential,
    Unresolved,
    Unreachable,
    /// This process may open no more files.
    Exhausted,
    Untrusted,
    Handshake,
    /// After this one and the next, the request may have been carried out.
    Broken,
    Compressed,
}

/// `routes` has one for each of the visit's grants.
pub async fn send(visit: &Visit, routes: &[Route], request: Outgoing) -> Result<Response<Body>, Fault> {
    let route = routes.get(admit(visit, &request)?).ok_or(Fault::Denied)?;
    Exchange { visit, route, target: request.target() }.run(request).await
}

/// The index of the grant that allows a request. A denial is audited.
pub fn admit(visit: &Visit, request: &Outgoing) -> Result<usize, Fault> {
    policy::choose(&visit.table, visit.reach, request).map_err(|reason| {
        visit.audit.denied(Capability::Http, request.target(), reason);
        Fault::Denied
    })
}

/// A request that a grant allows.
struct Exchange<'a> {
    visit: &'a Visit,
    route: &'a Route,
    target: String,
}

impl Exchange<'_> {
    async fn run(&self, request: Outgoing) -> Result<Response<Body>, Fault> {
        let response = self.converse(self.route.address(request)).await?;
        if response.status() == StatusCode::UNAUTHORIZED
            && (self.route.keeper.is_some() || !self.route.secrets.is_empty())
        {
            self.visit.journal.remark(format!("the server refused the credential of {}", self.route.place));
        }
        Ok(response)
    }

    async fn converse(&self, request: Outgoing) -> Result<Response<Body>, Fault> {
        let Some(keeper) = &self.route.keeper else { return self.attempt(request, None).await };
        let first = self.credential(keeper).await?;
        let is_head = request.method == Method::HEAD;
        let mut response = self.attempt(request.clone(), Some(&first)).await?;
        if response.status() == StatusCode::UNAUTHORIZED && keeper.give_up(&first) {
            drop(response);
            let second = self.credential(keeper).await?;
            response = self.attempt(request, Some(&second)).await?;
        }
        let bodiless =
            is_head || matches!(response.status(), StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED);
        if !bodiless && scrub::is_compressed(response.headers()) {
            let reason = format!(
                "the answer, with status {}, is withheld: the server compressed it unasked, so the host cannot \
                 tell whether it holds the credential of {}",
                response.status().as_u16(),
                self.route.place
            );
            return Err(self.complain(reason, Fault::Compressed));
        }
        Ok(response)
    }

    async fn credential(&self, keeper: &Arc<Keeper>) -> Result<Arc<Issued>, Fault> {
        // A call that ran out of time here would count as one that may have taken effect.
        let patience = PATIENCE.min(self.visit.table.limits.call / 2);
        let obtained = tokio::time::timeout(patience, keeper.current())
            .await
            .unwrap_or_else(|_| Err(format!("none came within {}", humantime::format_duration(patience))));
        obtained.map_err(|cause| {
            self.complain(
                format!("cannot obtain a credential for {}: {cause}", self.route.place),
                Fault::NoCredential,
            )
        })
    }

    async fn attempt(&self, mut request: Outgoing, issued: Option<&Issued>) -> Result<Response<Body>, Fault> {
        let route = self.route;
        let unusable = |reason| self.complain(format!("{reason}, for {}", route.place), Fault::Misconfigured);
        let mut endpoint = route.endpoint.clone();
        let signature = match issued {
            Some(issued) => issued.apply(&mut request, &mut endpoint, &route.placement).map_err(unusable)?,
            None => None,
        };
        let (client, request) = route.pool.prepare(endpoint, request).map_err(unusable)?;
        // Recorded first, since a call that times out still reached the server.
        self.visit.audit.reached(Capability::Http, self.target.clone());
        let response = Response::from(client.execute(request).await.map_err(|error| self.failure(error))?);
        if let Some(issued) = issued.filter(|_| response.status() != StatusCode::UNAUTHORIZED) {
            issued.accepted();
        }
        let secrets =
            route.secrets.iter().chain(issued.into_iter().flat_map(Issued::secrets)).chain(&signature);
        let hold = if issued.is_some() { Hold::ToLineEnd } else { Hold::ToPause };
        Ok(scrub::response(response.map(BodyExt::boxed_unsync), secrets, hold, self.visit.journal.clone()))
    }

    fn complain(&self, reason: String, fault: Fault) -> Fault {
        self.visit.journal.remark(format!("{}: {reason}", self.target));
        fault
    }

    fn failure(&self, error: reqwest::Error) -> Fault {
        if !error.is_connect() {
            return self.complain(client::explain(error), Fault::Broken);
        }
        self.visit.audit.withdraw(&self.target);
        let unresolved = std::iter::successors(error.source(), |&cause| cause.source())
            .find_map(|cause| cause.downcast_ref::<Unresolved>());
        let fault = match (unresolved, sinter_trust::cause(&error)) {
            (Some(Unresolved::Prohibited(reason)), _) => {
                self.visit.audit.denied(Capability::Http, self.target.clone(), reason.clone());
                return Fault::Denied;
            }
            (Some(Unresolved::Failed(_)), _) => Fault::Unresolved,
            (None, Some(rustls::Error::InvalidCertificate(_))) => Fault::Untrusted,
            (None, Some(_)) => Fault::Handshake,
            (None, None) if is_out_of_files(&error) => Fault::Exhausted,
            (None, None) => Fault::Unreachable,
        };
        self.complain(client::explain(error), fault)
    }
}

fn is_out_of_files(error: &reqwest::Error) -> bool {
    use rustix::io::Errno;
    std::iter::successors(error.source(), |&cause| cause.source())
        .filter_map(|cause| Errno::from_io_error(cause.downcast_ref()?))
        .any(|errno| errno == Errno::MFILE || errno == Errno::NFILE)
}
