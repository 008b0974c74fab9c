//! How one HTTP grant is served in one call: its credentials, its TLS settings and its connections.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, header};
use reqwest::dns::{Name, Resolve, Resolving};
use reqwest::{Certificate, Client, Identity};
use sinter_model::{Secrets, Value};
use url::Url;

use super::kubeconfig::Cluster;
use crate::config::{Credential, HttpGrant, Network, Table};
use crate::text::causes;

/// Shorter text is too likely to be in a response by chance.
const MIN_SCRUBBED: usize = 8;

#[derive(Clone)]
pub struct Route {
    pub headers: HeaderMap,
    /// What a response must not bring back to the guest.
    pub credentials: Vec<String>,
    connector: Arc<Connector>,
}

/// All that a client is built from. Calls share a client, and its connections, while this stays the same.
#[derive(PartialEq)]
struct Endpoint {
    server: Url,
    ca_bundle: Option<String>,
    identity: Option<String>,
    verified: bool,
}

struct Connector {
    endpoint: Endpoint,
    resolver: Resolver,
    client: OnceLock<Result<Client, String>>,
}

/// A provider's latest connector for each of its grants.
#[derive(Default)]
pub struct Clients(Mutex<Vec<Option<Arc<Connector>>>>);

impl Clients {
    /// Looks up the credentials of every grant, and adds them to `secrets`.
    pub fn routes(&self, table: &Table, secrets: &mut Secrets) -> Result<Vec<Route>, String> {
        let routes = table.allow.http.iter().enumerate().map(|(index, grant)| {
            let place = format!(
                "the `allow.http` entry at {}:{}",
                table.place.as_ref().map_or("", |(file, _)| file),
                grant.line
            );
            self.route(index, grant, &place, secrets).map_err(|reason| format!("{reason}, for {place}"))
        });
        routes.collect()
    }

    fn route(
        &self,
        index: usize,
        grant: &HttpGrant,
        place: &str,
        secrets: &mut Secrets,
    ) -> Result<Route, String> {
        let mut headers: HeaderMap = grant.plain_headers.iter().cloned().collect();
        let mut credentials = Vec::new();
        let mut add = |name: HeaderName, prefix: &str, secret: &str| {
            let whole = format!("{prefix}{secret}");
            let mut value = HeaderValue::from_str(&whole)
                .map_err(|_| format!("the value of the header {name} holds a control character"))?;
            value.set_sensitive(true);
            headers.insert(name, value);
            secrets.extend(&Value::from(secret).into_secret());
            credentials.extend(
                [secret, &whole]
                    .into_iter()
                    .find(|text| text.len() >= MIN_SCRUBBED && !secret.is_empty())
                    .map(String::from),
            );
            Ok::<_, String>(())
        };
        let endpoint = match &grant.kubeconfig {
            Some((path, context)) => {
                let Cluster { server, ca_bundle, identity, verified, token } =
                    Cluster::read(path, context.as_deref())?;
                token.iter().try_for_each(|token| add(header::AUTHORIZATION, "Bearer ", token))?;
                Endpoint { server, ca_bundle, identity, verified }
            }
            None => {
                let parts = grant.identity.iter().map(Credential::look_up).collect::<Result<Vec<_>, _>>()?;
                Endpoint {
                    server: grant.origin.clone(),
                    ca_bundle: grant.ca_bundle.as_ref().map(Credential::look_up).transpose()?,
                    identity: (!parts.is_empty()).then(|| parts.join("\n")),
                    verified: true,
                }
            }
        };
        for (name, credential) in &grant.secret_headers {
            add(name.clone(), &credential.prefix, &credential.look_up()?)?;
        }

        let mut latest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if latest.len() <= index {
            latest.resize(index + 1, None);
        }
        latest[index].take_if(|connector| connector.endpoint != endpoint);
        let connector = latest[index].get_or_insert_with(|| {
            let host = endpoint.server.host_str().unwrap_or_default().into();
            let resolver = Resolver { host, addresses: grant.addresses.clone(), place: place.into() };
            Arc::new(Connector { endpoint, resolver, client: OnceLock::new() })
        });
        Ok(Route { headers, credentials, connector: connector.clone() })
    }
}

impl Route {
    /// Where a request for `url` goes. Only a kubeconfig's server differs from the granted origin.
    pub fn destination(&self, url: &Url) -> Url {
        let mut destination = self.connector.endpoint.server.clone();
        destination.set_path(&format!("{}{}", destination.path().trim_end_matches('/'), url.path()));
        destination.set_query(url.query());
        destination
    }

    pub fn client(&self) -> Result<Client, String> {
        self.connector.client.get_or_init(|| self.connector.build()).clone()
    }
}

impl Connector {
    fn build(&self) -> Result<Client, String> {
        install_cryptography();
        let Endpoint { server, ca_bundle, identity, verified } = &self.endpoint;
        // A redirect goes back to the guest, whose next request is checked like any other.
        let mut builder = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .user_agent(concat!("sinter/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(10))
            // Below the idle time of common servers, so that a request seldom meets a closing connection.
            .pool_idle_timeout(Duration::from_secs(2))
            .tls_danger_accept_invalid_certs(!verified)
            .dns_resolver(self.resolver.clone());
        if let Some(pem) = ca_bundle {
            let roots = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|roots| !roots.is_empty());
            builder = builder.tls_certs_only(roots.ok_or("the CA bundle holds no certificate in PEM form")?);
        } else if server.scheme() == "http" {
            // Spares reading the system's roots.
            builder = builder.tls_certs_only([]);
        }
        if let Some(pem) = identity {
            let identity = Identity::from_pem(pem.as_bytes());
            builder = builder.identity(
                identity.map_err(|_| "the client certificate and its key are not both there in PEM form")?,
            );
        }
        builder.build().map_err(|error| causes(&error))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Unresolved {
    #[error("{0}")]
    Failed(std::io::Error),
    #[error("{0}")]
    Prohibited(String),
}

/// Checks a grant again on the addresses that its name resolves to, and connects to no others.
#[derive(Clone)]
struct Resolver {
    host: String,
    addresses: Option<Vec<Network>>,
    place: String,
}

impl Resolver {
    /// Whoever controls a name in DNS must not be able to point it at this machine or its metadata service.
    fn permits(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        match &self.addresses {
            Some(networks) => networks.iter().any(|network| network.contains(address)),
            None if self.host == "localhost" || self.host.ends_with(".localhost") => address.is_loopback(),
            None => !(address.is_loopback() || address.is_unspecified() || is_link_local(address)),
        }
    }
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await.map_err(Unresolved::Failed)?;
            // Any other name is a proxy's, which the operator chose.
            let (permitted, refused): (Vec<SocketAddr>, _) =
                found.partition(|found| name.as_str() != resolver.host || resolver.permits(found.ip()));
            if let (true, Some(address)) = (permitted.is_empty(), refused.first().map(SocketAddr::ip)) {
                let Resolver { host, place, .. } = resolver;
                let reason = format!(
                    "{host} resolves to {address}; to allow it, add `addresses = [\"{address}\"]` to {place}"
                );
                return Err(Unresolved::Prohibited(reason).into());
            }
            Ok(Box::new(permitted.into_iter()) as _)
        })
    }
}

/// Rustls needs this before a client is built. It keeps a choice that was made earlier.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is light to build")]
pub fn install_cryptography() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn permits(host: &str, ranges: Option<&str>, address: &str) -> bool {
        let addresses = ranges.map(|range| vec![Network::parse(range).unwrap()]);
        Resolver { host: host.into(), addresses, place: String::new() }.permits(address.parse().unwrap())
    }

    #[test]
    fn a_name_does_not_lead_to_this_machine_or_its_link_unless_the_grant_says_so() {
        for address in ["127.0.0.1", "::1", "::ffff:127.0.0.1", "0.0.0.0", "169.254.7.7", "fe80::1"] {
            assert!(!permits("api.test", None, address), "{address}");
        }
        assert!(permits("api.test", None, "10.1.2.3") && permits("localhost", None, "127.0.0.1"));
        assert!(permits("api.test", Some("127.0.0.0/8"), "127.0.0.1"));
        assert!(!permits("api.test", Some("127.0.0.0/8"), "10.1.2.3"));
    }
}
