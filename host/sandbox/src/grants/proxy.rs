//! Which proxy the environment names for a URL.

use hyper_util::client::proxy::matcher::Matcher;
use url::{Host, Url};

pub fn from_environment(url: &Url) -> Option<String> {
    choose(url, |name| std::env::var(name).ok())
}

fn choose(url: &Url, environment: impl Fn(&str) -> Option<String>) -> Option<String> {
    // A proxy's loopback is not this machine's, and it would be shown the credentials for nothing.
    if is_loopback(url) {
        return None;
    }
    let variable = |name: &str| {
        [name.to_uppercase().as_str(), name]
            .into_iter()
            .filter_map(&environment)
            .find(|value| !value.is_empty())
    };
    let proxy = variable(&format!("{}_proxy", url.scheme())).or_else(|| variable("all_proxy"))?;
    (!is_exempt(url, &variable("no_proxy").unwrap_or_default())).then_some(proxy)
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => is_localhost(name),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

pub fn is_localhost(name: &str) -> bool {
    name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
}

/// Hyper matches names and ranges. Go, and so kubectl, also takes `HOST:PORT`, `*.DOMAIN`, and `*` for addresses.
fn is_exempt(url: &Url, list: &str) -> bool {
    let port = format!(":{}", url.port_or_known_default().unwrap_or_default());
    let entries = list.split(',').map(str::trim).map(|entry| {
        let host = entry.strip_suffix(&port).filter(|host| !host.contains(':') || host.ends_with(']'));
        let host = host.unwrap_or(entry).trim_matches(['[', ']']);
        host.strip_prefix("*.").unwrap_or(host)
    });
    let entries: Vec<&str> = entries.collect();
    let matcher = Matcher::builder().all("http://proxy").no(entries.join(",")).build();
    entries.contains(&"*")
        || url.origin().ascii_serialization().parse().is_ok_and(|origin| matcher.intercept(&origin).is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy(url: &str, no_proxy: &str) -> Option<String> {
        let variables = [
            ("https_proxy", "secure"),
            ("HTTPS_PROXY", ""),
            ("HTTP_PROXY", ""),
            ("ALL_PROXY", "any"),
            ("NO_PROXY", no_proxy),
        ];
        choose(&url.parse().unwrap(), |wanted| {
            variables.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.to_string())
        })
    }

    #[test]
    fn each_scheme_has_its_proxy_and_loopback_has_none() {
        assert_eq!(proxy("https://a.test", "").as_deref(), Some("secure"));
        assert_eq!(proxy("http://notlocalhost", "").as_deref(), Some("any"));
        for host in ["localhost", "a.localhost", "127.0.0.1:80", "127.9.9.9", "[::1]", "[::ffff:127.0.0.1]"] {
            assert_eq!(proxy(&format!("http://{host}"), ""), None, "{host}");
        }
    }

    #[test]
    fn an_exemption_may_name_a_port_a_domain_or_a_range() {
        for (url, exempting, other) in [
            ("https://a.test", "b.test, a.test:443", "a.test:80"),
            ("http://a.b.test:8080", "*.b.test", "*.a.test"),
            ("http://a.b.test:8080", ".b.test:8080", ".b.test:808"),
            ("http://10.1.2.3:81", "10.1.2.3:81", "10.1.2.3:82"),
            ("http://10.1.2.3", "10.0.0.0/8", "10.0.0.0/16"),
            ("http://10.1.2.3", "*", ""),
            ("http://[fd00::1]:81", "[fd00::1]:81", "fd00::1:81"),
        ] {
            assert!(proxy(url, exempting).is_none() && proxy(url, other).is_some(), "{url} and {exempting}");
        }
    }
}
