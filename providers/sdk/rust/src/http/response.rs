//! What a server answered, and what that says of the request.

use std::time::Duration;

use serde::de::DeserializeOwned;

use super::{Request, link, shown};
use crate::{Failure, FailureKind, Result, time};

/// How much of a response's body a failure quotes.
const QUOTED: usize = 2000;

pub struct Response {
    pub status: u16,
    pub body: Vec<u8>,
    pub(super) headers: Vec<(String, Vec<u8>)>,
    pub(super) request: Request,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers(name).next()
    }

    /// Every line of a header that may come more than once.
    pub fn headers<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        let lines = self.headers.iter().filter(move |(candidate, _)| candidate.eq_ignore_ascii_case(name));
        lines.filter_map(|(_, value)| str::from_utf8(value).ok())
    }

    /// The target of the `Link` with this relation, such as `next`, as an absolute URL.
    pub fn link(&self, relation: &str) -> Option<String> {
        self.resolve(self.headers("link").find_map(|line| link::find(line, relation))?)
    }

    /// The `Location` header, as an absolute URL.
    pub fn location(&self) -> Option<String> {
        self.header("location").and_then(|location| self.resolve(location))
    }

    /// Makes a link in this response an absolute URL, with no fragment.
    pub fn resolve(&self, link: &str) -> Option<String> {
        link::resolve(&self.request.url, link)
    }

    /// The `Retry-After` header, in either of its forms. `None` too if it asks for no pause, so that the host
    /// backs off by itself.
    pub fn retry_after(&self) -> Option<Duration> {
        let text = self.header("retry-after")?.trim();
        let pause = match text.parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(time::now()).ok(),
        };
        pause.filter(|pause| !pause.is_zero())
    }

    /// Whether the status is 404 or 410.
    pub fn is_gone(&self) -> bool {
        matches!(self.status, 404 | 410)
    }

    /// Turns any status but 2xx into a failure that quotes the body.
    pub fn success(self) -> Result<Self> {
        if (200..300).contains(&self.status) {
            return Ok(self);
        }
        // A secret that is cut in two would pass the host's masking, so a long body is not quoted at all.
        match str::from_utf8(&self.body) {
            Ok(text) if text.len() <= QUOTED => Err(self.failure(text.trim())),
            _ => Err(self.failure(&format!("({} bytes)", self.body.len()))),
        }
    }

    /// A failure of the kind that the status calls for.
    ///
    /// | status | kind |
    /// |---|---|
    /// | 408, 425, 429, and 403 with `Retry-After` | transient |
    /// | 5xx, but for 501 and 505 | interrupted, as a gateway may have passed the request on; transient for a read |
    /// | 302 or 303 to a write | interrupted, as they may lead to its result |
    /// | any other | permanent |
    pub fn failure(&self, reason: &str) -> Failure {
        let kind = match self.status {
            403 if self.header("retry-after").is_some() => FailureKind::Transient,
            status => self.request.kind_of(status),
        };
        let mut cause = format!("status {}", self.status);
        if let Some(target) = self.location().filter(|_| (300..400).contains(&self.status)) {
            cause += &format!(", which redirects to {}", shown(&target));
        }
        if !reason.is_empty() {
            cause += &format!(": {reason}");
        }
        self.request.failure(kind, &cause).retry_after(self.retry_after())
    }

    /// The body of a 2xx response.
    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        self.success()?.parse()
    }

    /// The body as JSON, whatever the status. If it cannot be read, a write is in doubt.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let text = self.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.body);
        serde_json::from_slice(text).map_err(|error| {
            let fault = if error.is_data() { "is not as expected" } else { "is not JSON" };
            let mut cause = format!("status {}, but the response {fault}: {error}", self.status);
            for name in ["content-type", "content-encoding"] {
                cause.extend(self.header(name).map(|value| format!("; {name} is {value}")));
            }
            self.request.failure(self.request.in_doubt(), &cause)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::FailureKind::*;
    use super::*;
    use crate::{Json, json};

    fn answer(method: &str, status: u16, headers: &[(&str, &str)], body: &str) -> Response {
        let headers = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        Response { status, body: body.into(), headers, request: Request::new(method, "http://api/things") }
    }

    #[test]
    fn a_write_is_in_doubt_unless_the_status_says_that_it_was_refused() {
        let kinds = |status| ["POST", "GET"].map(|method| answer(method, status, &[], "").failure("").kind());
        for status in [500, 502, 503, 504, 520] {
            assert_eq!(kinds(status), [Interrupted, Transient], "{status}");
        }
        for status in [301, 307, 400, 403, 404, 409, 422, 501] {
            assert_eq!(kinds(status), [Permanent, Permanent], "{status}");
        }
        assert_eq!(kinds(429), [Transient, Transient]);
        assert_eq!(kinds(303), [Interrupted, Permanent]);
        assert_eq!(answer("POST", 403, &[("Retry-After", "1")], "").failure("").kind(), Transient);
    }

    #[test]
    fn a_pause_of_nothing_is_left_to_the_host() {
        let pause = |text| answer("GET", 202, &[("retry-after", text)], "").retry_after();
        assert_eq!(["2", "0", "-1", "soon"].map(pause), [Some(Duration::from_secs(2)), None, None, None]);
    }

    #[test]
    fn a_redirect_names_its_target_without_the_query() {
        let failure = answer("GET", 301, &[("location", "/things/?token=t")], "").failure("");
        assert!(failure.to_string().ends_with("status 301, which redirects to http://api/things/"));
    }

    #[test]
    fn a_link_may_be_on_any_line() {
        let lines = [("link", "<?page=1>; rel=first"), ("Link", "<?page=2>; rel=next")];
        assert_eq!(answer("GET", 200, &lines, "").link("next").unwrap(), "http://api/things?page=2");
    }

    #[test]
    fn a_byte_order_mark_is_passed_over_and_a_page_is_named_as_such() {
        assert_eq!(answer("GET", 200, &[], "\u{feff}[1]").json::<Json>().unwrap(), json!([1]));
        let page = answer("POST", 200, &[("content-type", "text/html")], "<html>");
        let failure = page.json::<Json>().unwrap_err();
        assert_eq!(failure.kind(), Interrupted);
        assert!(failure.to_string().contains("is not JSON") && failure.to_string().contains("text/html"));
    }
}
