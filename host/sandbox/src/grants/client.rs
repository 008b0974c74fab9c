//! The host's HTTP clients: their TLS settings, their proxies, and the addresses that they may connect to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use http::{HeaderValue, Method, header};
use reqwest::dns::{Name, Resolve, Resolving};
use reqwest::{Client, Proxy};
use sinter_trust::{Authorities, Check, Identity, Names, Tls};
use url::{Host, Position, Url};

use super::exchange::Outgoing;
use super::proxy::{self, is_localhost};
use super::route::is_link_local;
use crate::config::Network;
use crate::text::causes;

/// Enough for a wildcard whose names go partly through a proxy, while a certificate is being renewed.
const CLIENTS_KEPT: usize = 4;

/// How to connect to a server. Requests share a client, and its connections, while this stays the same.
#[derive(Clone, PartialEq)]
pub struct Endpoint {
    pub ca_bundle: Option<Arc<str>>,
    /// A client certificate and its key, as PEM.
    pub identity: Option<Arc<str>>,
    pub check: Check,
    /// The name to ask for and to check in the handshake, if it is not the URL's.
    pub server_name: Option<String>,
    pub way: Way,
}

impl Default for Endpoint {
    fn default() -> Self {
        Self {
            ca_bundle: None,
            identity: None,
            check: Check::Full(Names::Curl),
            server_name: None,
            way: Way::Usual,
        }
    }
}

#[derive(Clone, PartialEq)]
pub enum Way {
    /// As `HTTPS_PROXY` and its like say.
    Usual,
    Direct,
    Proxy(String),
}

/// The rule on addresses, and the grant that it is from.
pub struct Guard {
    pub addresses: Option<Vec<Network>>,
    pub place: String,
}

#[derive(Default)]
pub struct Pool {
    guard: Option<Arc<Guard>>,
    /// The newest first.
    clients: Mutex<Vec<(Recipe, Client)>>,
}

/// All that a client is built from.
#[derive(PartialEq)]
struct Recipe {
    endpoint: Endpoint,
    /// The host to connect to, when the URL has been given the server's name instead.
    real_host: Option<Host>,
}

impl Pool {
    pub fn guarded(guard: Guard) -> Self {
        Self { guard: Some(Arc::new(guard)), clients: Mutex::default() }
    }

    pub fn prepare(
        &self,
        mut endpoint: Endpoint,
        request: Outgoing,
    ) -> Result<(Client, reqwest::Request), String> {
        let Outgoing { method, mut url, mut headers, body } = request;
        if endpoint.way == Way::Usual {
            endpoint.way = proxy::from_environment(&url).map_or(Way::Direct, Way::Proxy);
        }
        // Reqwest asks for the URL's host in the handshake. A proxy must be told the real one.
        let mut real_host = None;
        if let (Some(name), Way::Direct, "https") = (&endpoint.server_name, &endpoint.way, url.scheme())
            && matches!(Host::parse(name), Ok(Host::Domain(_)))
        {
            real_host = url.host().map(|host| host.to_owned());
            let authority = HeaderValue::from_str(&url[Position::BeforeHost..Position::AfterPort]);
            headers.extend(authority.map(|authority| (header::HOST, authority)));
            url.set_host(Some(name)).map_err(|error| error.to_string())?;
        }
        headers.remove(header::CONTENT_LENGTH);
        if !body.is_empty() || matches!(method, Method::POST | Method::PUT | Method::PATCH) {
            headers.insert(header::CONTENT_LENGTH, body.len().into());
        }
        let mut request = reqwest::Request::new(method, url);
        *request.headers_mut() = headers;
        *request.body_mut() = Some(body.into());
        Ok((self.client(Recipe { endpoint, real_host })?, request))
    }

    fn client(&self, recipe: Recipe) -> Result<Client, String> {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, client)) = clients.iter().find(|(known, _)| *known == recipe) {
            return Ok(client.clone());
        }
        let client = self.build(&recipe)?;
        clients.insert(0, (recipe, client.clone()));
        clients.truncate(CLIENTS_KEPT);
        Ok(client)
    }

    fn build(&self, Recipe { endpoint, real_host }: &Recipe) -> Result<Client, String> {
        let mut resolver = Resolver { guard: self.guard.clone(), proxy: None, real_host: real_host.clone() };
        // A redirect goes back to the provider, whose next request is checked like any other.
        let mut builder = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .user_agent(concat!("sinter/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(10))
            // Below the idle time of common servers, so that a request seldom meets a closing connection.
            .pool_idle_timeout(Duration::from_secs(2))
            .tls_backend_preconfigured(tls(endpoint)?)
            .no_proxy();
        if let Way::Proxy(text) = &endpoint.way {
            // Not quoted, since it may hold a password.
            let malformed = "the proxy is not an `http`, `https`, `socks5` or `socks5h` URL";
            let url = proxy_url(text).ok_or(malformed)?;
            resolver.proxy = url.host_str().map(str::to_lowercase);
            builder = builder.proxy(Proxy::all(url.as_str()).map_err(|_| malformed)?);
        }
        builder.dns_resolver(resolver).build().map_err(explain)
    }
}

fn proxy_url(text: &str) -> Option<Url> {
    let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("http://{text}")) };
    url.ok()
        .filter(|url| matches!(url.scheme(), "http" | "https" | "socks4" | "socks4a" | "socks5" | "socks5h"))
}

fn tls(endpoint: &Endpoint) -> Result<rustls::ClientConfig, String> {
    let mut tls = Tls::new(endpoint.check);
    let authorities = endpoint.ca_bundle.as_ref().map(|pem| Authorities::from_pem(pem.as_bytes()));
    tls.authorities =
        authorities.transpose().map_err(|error| format!("the CA bundle cannot be used: {error}"))?;
    let identity = endpoint.identity.as_ref().map(|pem| Identity::from_pem(pem.as_bytes(), pem.as_bytes()));
    tls.identity =
        identity.transpose().map_err(|error| format!("the client certificate cannot be used: {error}"))?;
    tls.server_name = endpoint.server_name.clone();
    tls.config().map_err(|error| error.to_string())
}

/// Leaves out the URL, whose query may hold a secret.
pub fn explain(error: reqwest::Error) -> String {
    let error = error.without_url();
    sinter_trust::cause(&error).map_or_else(|| causes(&error), sinter_trust::explain)
}

#[derive(Debug, thiserror::Error)]
pub enum Unresolved {
    #[error("{0}")]
    Failed(std::io::Error),
    #[error("{0}")]
    Prohibited(String),
}

/// Checks a grant again on the addresses that a name resolves to, and connects to no others.
#[derive(Clone)]
struct Resolver {
    guard: Option<Arc<Guard>>,
    /// The operator chose it, so it may be anywhere.
    proxy: Option<String>,
    real_host: Option<Host>,
}

impl Resolver {
    async fn addresses(&self, asked: &str) -> Result<Vec<IpAddr>, Unresolved> {
        let name = match &self.real_host {
            Some(Host::Ipv4(address)) => return Ok(vec![(*address).into()]),
            Some(Host::Ipv6(address)) => return Ok(vec![(*address).into()]),
            Some(Host::Domain(name)) => name,
            None => asked,
        };
        // As in curl, DNS has no say in `localhost` and the names below it.
        let found: Vec<IpAddr> = if is_localhost(name) {
            vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
        } else {
            let found = tokio::net::lookup_host((name, 0)).await.map_err(Unresolved::Failed)?;
            found.map(|found| found.ip()).collect()
        };
        match &self.guard {
            Some(guard) if self.proxy.as_deref() != Some(name) => guard.sift(name, found),
            _ => Ok(found),
        }
    }
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.clone();
        Box::pin(async move {
            let addresses = resolver.addresses(name.as_str()).await?;
            Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0))) as _)
        })
    }
}

impl Guard {
    fn sift(&self, name: &str, found: Vec<IpAddr>) -> Result<Vec<IpAddr>, Unresolved> {
        let (permitted, refused): (Vec<_>, _) =
            found.into_iter().partition(|&found| self.permits(name, found));
        match refused.first() {
            Some(address) if permitted.is_empty() => Err(Unresolved::Prohibited(format!(
                "{name} resolves to {address}; to allow it, add `addresses = [\"{address}\"]` to {}",
                self.place
            ))),
            _ => Ok(permitted),
        }
    }

    /// Whoever controls a name in DNS must not be able to point it at this machine or its metadata service.
    fn permits(&self, name: &str, address: IpAddr) -> bool {
        let address = address.to_canonical();
        match &self.addresses {
            Some(networks) => networks.iter().any(|network| network.contains(address)),
            None if is_localhost(name) => address.is_loopback(),
            None => !(address.is_loopback() || address.is_unspecified() || is_link_local(address)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn permits(host: &str, ranges: Option<&str>, address: &str) -> bool {
        let addresses = ranges.map(|range| vec![Network::parse(range).unwrap()]);
        Guard { addresses, place: String::new() }.permits(host, address.parse().unwrap())
    }

    #[test]
    fn a_name_does_not_lead_to_this_machine_or_its_link_unless_the_grant_says_so() {
        for address in
            ["127.0.0.1", "::1", "::ffff:127.0.0.1", "0.0.0.0", "169.254.7.7", "fe80::1", "fd00:ec2::7"]
        {
            assert!(!permits("api.test", None, address), "{address}");
        }
        assert!(permits("api.test", None, "10.1.2.3") && permits("localhost", None, "127.0.0.1"));
        assert!(permits("api.test", Some("127.0.0.0/8"), "127.0.0.1"));
        assert!(!permits("api.test", Some("127.0.0.0/8"), "10.1.2.3"));
    }
}
