//! The names and addresses that an HTTP grant reaches.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use url::Url;

/// A scheme, a host and a port. The host may be `*.DOMAIN`, which is every name below that domain.
pub struct Origin(Url);

impl Origin {
    pub fn parse(text: &str) -> Result<Self, String> {
        let url = web_url(text)
            .ok_or("expected an origin, such as `https://api.example.com` or `http://127.0.0.1:8080`")?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("an origin holds no user or password; give credentials in `headers`".into());
        } else if url.path() != "/" || url.query().is_some() || url.fragment().is_some() {
            return Err("an origin ends after its port; give a path in `path_prefix`".into());
        }
        let origin = Self(url);
        let fixed = origin.suffix().unwrap_or(origin.host());
        let too_wide = |suffix: &str| !suffix.trim_matches('.').contains('.') && suffix != ".localhost";
        if fixed.contains('*') || origin.suffix().is_some_and(too_wide) {
            return Err(
                "a wildcard stands for the subdomains of a domain, as in `https://*.example.com`".into()
            );
        }
        Ok(origin)
    }

    fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    /// What follows the wildcard, with its dot.
    fn suffix(&self) -> Option<&str> {
        self.host().strip_prefix('*').filter(|rest| rest.starts_with('.'))
    }

    pub fn covers(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default();
        let named = match self.suffix() {
            Some(suffix) => host.strip_suffix(suffix).is_some_and(|subdomain| !subdomain.is_empty()),
            None => host == self.host(),
        };
        named && url.scheme() == self.0.scheme() && url.port() == self.0.port()
    }

    /// Of two origins that cover one URL, it is greater for the one that covers less.
    pub fn narrowness(&self) -> usize {
        self.suffix().map_or(usize::MAX, str::len)
    }

    /// `None` with a wildcard.
    pub fn url(&self) -> Option<&Url> {
        self.suffix().is_none().then_some(&self.0)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.origin().ascii_serialization())
    }
}

pub fn web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// An address, or a range of them in CIDR notation.
#[derive(Clone, Copy, Debug)]
pub struct Network(IpNet);

impl Network {
    pub fn parse(text: &str) -> Result<Self, String> {
        let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        network.map(Self).map_err(|_| {
            format!("`{text}` is not an address such as `10.0.0.7`, or a range such as `10.0.0.0/8`")
        })
    }

    pub fn contains(&self, address: IpAddr) -> bool {
        self.0.contains(&address.to_canonical())
    }
}
