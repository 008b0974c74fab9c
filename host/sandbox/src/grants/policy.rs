//! Which entry of `allow.http` allows a request.

use std::cmp::Reverse;

use http::Method;
use percent_encoding::percent_decode_str;

use super::exchange::Outgoing;
use super::reads::{self, Verdict};
use super::{NO_GRANTS, Reach};
use crate::config::{HttpGrant, Table};

/// Many servers act on the method in one of these instead of the request's own.
const METHOD_OVERRIDES: [&str; 3] = ["x-http-method-override", "x-http-method", "x-method-override"];

/// The index of the narrowest grant that allows a request, or why none does.
pub fn choose(table: &Table, reach: Reach, request: &Outgoing) -> Result<usize, String> {
    if reach == Reach::Nothing {
        return Err(NO_GRANTS.into());
    }
    let (url, methods) = (&request.url, methods(request, reach)?);
    let mut grants: Vec<_> =
        table.allow.http.iter().enumerate().filter(|(_, grant)| grant.origin.covers(url)).collect();
    grants.sort_by_key(|(_, grant)| {
        let narrowness = (grant.origin.narrowness(), grant.path_prefix.len());
        (!covers(&grant.path_prefix, url.path()), Reverse(narrowness))
    });
    let mut nearest = None;
    for (index, grant) in grants {
        let Some(remedy) = objection(grant, reach, request, &methods) else { return Ok(index) };
        nearest.get_or_insert_with(|| format!("{remedy} {}", grant.place));
    }
    Err(nearest.unwrap_or_else(|| {
        let origin = url.origin().ascii_serialization();
        format!("to allow it, add `allow.http = [{{ origin = \"{origin}\" }}]` to {}", table.whereabouts())
    }))
}

fn methods(request: &Outgoing, reach: Reach) -> Result<Vec<Method>, String> {
    // Some APIs take every change as a POST with a `_method`, and a grant of POST is a grant of those.
    let is_a_change_anyway = reach == Reach::Full && request.method == Method::POST;
    let overrides = METHOD_OVERRIDES.iter().flat_map(|name| reads::possible_headers(request, name));
    let overrides = overrides.map(|value| Method::from_bytes(&value.as_bytes().to_ascii_uppercase()));
    std::iter::once(Ok(request.method.clone()))
        .chain(overrides)
        .chain(reads::tunnelled_methods(request).filter(|_| !is_a_change_anyway).map(Ok))
        .collect::<Result<_, _>>()
        .map_err(|_| "a header that overrides the method names none".into())
}

fn objection(grant: &HttpGrant, reach: Reach, request: &Outgoing, methods: &[Method]) -> Option<String> {
    if !covers(&grant.path_prefix, request.url.path()) {
        return Some(format!("to allow it, widen `path_prefix = \"{}\"` in", grant.path_prefix));
    }
    methods.iter().find_map(|method| {
        // TRACE would echo the credentials, and CONNECT would reach beyond the origin.
        let ordinary = !["TRACE", "CONNECT"].iter().any(|name| method.as_str().eq_ignore_ascii_case(name));
        let granted = grant.methods.as_ref().map_or(ordinary, |granted| granted.contains(method));
        if !granted && !grant.read_methods.contains(method) {
            return Some(format!("to allow it, add \"{method}\" to `methods` in"));
        }
        if reach == Reach::Full {
            return None;
        }
        match reads::judge(grant, method, request) {
            Verdict::Reads => None,
            Verdict::WritesByValue(name) => Some(format!(
                "`plan`, `read` and look-ups may only read; to allow it, add this request's `{name}` to `reads` in"
            )),
            Verdict::WritesByMethod => Some(format!(
                "`plan`, `read` and look-ups may only read; to allow it, add a rule to `reads`, or `read_methods = [\"{method}\"]`, to"
            )),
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
                { origin = "https://*.c.test", reads = [{ form = "Action", values = ["List*"] }] },
                { origin = "https://*.eu.c.test" },
                { origin = "https://a.eu.c.test" },
                { origin = "https://d.test", methods = ["GET", "POST"] },
            ]"#;
        let config = Config::parse("sinter.toml", text, "/".as_ref()).unwrap();
        let (url, body) = url.split_once(' ').unwrap_or((url, ""));
        let request = http::Request::builder().method(method).uri(url);
        let request = request.header("content-type", "application/x-www-form-urlencoded");
        let request = Outgoing::new(request.body(body.to_owned().into()).unwrap()).unwrap();
        choose(&config.providers["api"], reach, &request)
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
    fn a_wildcard_stands_for_subdomains_and_yields_to_a_nearer_name() {
        for (host, index) in [("x.c.test", 3), ("x.y.C.test", 3), ("x.eu.c.test", 4), ("a.eu.c.test", 5)] {
            assert_eq!(verdict(Reach::Full, "PUT", &format!("https://{host}/")), Ok(index), "{host}");
        }
        for origin in [
            "https://c.test",
            "https://xc.test",
            "https://x.c.test.b.test",
            "http://x.c.test",
            "https://x.c.test:8",
        ] {
            assert!(verdict(Reach::Full, "GET", origin).is_err(), "{origin}");
        }
    }

    #[test]
    fn a_rule_decides_whatever_the_method_suggests() {
        assert_eq!(verdict(Reach::ReadOnly, "POST", "https://x.c.test/ Action=ListUsers"), Ok(3));
        for (method, url) in
            [("POST", "https://x.c.test/ Action=Drop"), ("GET", "https://x.c.test/?Action=Drop")]
        {
            let denial = verdict(Reach::ReadOnly, method, url).unwrap_err();
            assert!(denial.contains("`Action`") && denial.ends_with("sinter.toml:7"), "{denial}");
            assert_eq!(verdict(Reach::Full, method, url), Ok(3));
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
    fn a_change_may_name_its_method_in_a_post_but_not_in_a_get() {
        for url in ["https://d.test/?_method=DELETE", "https://d.test/ _method=put"] {
            assert_eq!(verdict(Reach::Full, "POST", url), Ok(6));
            assert!(verdict(Reach::Full, "GET", url).unwrap_err().contains("to `methods`"), "{url}");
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
        for (method, url) in
            [("GET", "https://a.test/?_method=delete"), ("POST", "http://b.test:8080/query _method=PUT")]
        {
            assert!(verdict(Reach::ReadOnly, method, url).is_err(), "{url}");
        }
        assert!(verdict(Reach::Nothing, "GET", "https://a.test/").is_err());
        assert!(verdict(Reach::Full, "trace", "https://a.test/v1").is_err());
    }
}
