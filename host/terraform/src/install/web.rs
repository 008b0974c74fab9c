//! Requests to a registry or a mirror.

use std::io::Read;
use std::time::Duration;

use http::StatusCode;
use reqwest::blocking::{Client, Response};
use reqwest::redirect::Policy;
use serde::de::DeserializeOwned;
use url::{Host, Url};

const CONNECTING: Duration = Duration::from_secs(10);
const SILENCE: Duration = Duration::from_secs(120);
const AGENT: &str = concat!("sinter/", env!("CARGO_PKG_VERSION"));
const MAX_DOCUMENT: u64 = 16 << 20;
const MAX_REDIRECTS: usize = 10;
const RETRIES: u32 = 2;

pub struct Web {
    /// The registry or mirror that was asked for.
    home: Url,
    direct: Client,
    proxied: Client,
}

impl Web {
    pub fn new(home: &Url) -> Result<Self, String> {
        sinter_trust::install_cryptography();
        let client = || {
            Client::builder()
                .connect_timeout(CONNECTING)
                .timeout(SILENCE)
                .user_agent(AGENT)
                .redirect(Policy::none())
        };
        let unusable = |error: reqwest::Error| format!("there is no HTTP client: {}", cause(&error));
        let (direct, proxied) =
            (client().no_proxy().build().map_err(unusable)?, client().build().map_err(unusable)?);
        Ok(Self { home: home.clone(), direct, proxied })
    }

    /// A document of the protocol's own, with the URL that its links start at. `None` if there is none.
    pub fn json<T: DeserializeOwned>(&self, url: &Url) -> Result<Option<(T, Url)>, String> {
        let Some(response) = self.get(url, true)? else { return Ok(None) };
        let base = response.url().clone();
        let bytes = body(response)?;
        let document = serde_json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes));
        Ok(Some((
            document.map_err(|error| format!("{} is not as it should be: {error}", shown(&base)))?,
            base,
        )))
    }

    /// A file that a document links to. It gets no token.
    pub fn file(&self, url: &Url) -> Result<Response, String> {
        self.get(url, false)?.ok_or_else(|| format!("{} answers 404 Not Found", shown(url)))
    }

    fn get(&self, url: &Url, with_token: bool) -> Result<Option<Response>, String> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            // It never follows a redirect to another origin.
            let token = token(&self.home).filter(|_| with_token && self.is_home(&url));
            let response = self.send(&url, token.as_deref())?;
            let location = response.headers().get("location").and_then(|it| it.to_str().ok());
            match (response.status(), location) {
                (StatusCode::OK, _) => return Ok(Some(response)),
                (StatusCode::NOT_FOUND, _) => return Ok(None),
                (status, Some(location)) if status.is_redirection() => url = link(&url, location)?,
                (status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN), _) if with_token => {
                    let variable = token_variable(&self.home);
                    return Err(format!("{} answers {status}; a token goes in {variable}", shown(&url)));
                }
                (status, _) => return Err(format!("{} answers {status}", shown(&url))),
            }
        }
        Err(format!("{} is redirected more than {MAX_REDIRECTS} times", shown(&url)))
    }

    fn is_home(&self, url: &Url) -> bool {
        url.origin() == self.home.origin()
    }

    fn send(&self, url: &Url, token: Option<&str>) -> Result<Response, String> {
        if url.scheme() != "https" && !(url.scheme() == "http" && is_local(url) && is_local(&self.home)) {
            return Err(format!("{} has no TLS, which only a server on this machine may lack", shown(url)));
        }
        let mut failures = 0;
        loop {
            let mut request = if is_local(url) { &self.direct } else { &self.proxied }.get(url.clone());
            if let Some(token) = token {
                request = request.bearer_auth(token);
            }
            let answer = request.send();
            let may_pass = match &answer {
                Ok(it) => it.status().is_server_error() || it.status() == StatusCode::TOO_MANY_REQUESTS,
                Err(error) => !error.is_connect() && !error.is_builder(),
            };
            if !may_pass || failures == RETRIES {
                return answer.map_err(|error| {
                    format!("cannot reach {}: {}", shown(url), cause(&error.without_url()))
                });
            }
            std::thread::sleep(Duration::from_millis(250 << (2 * failures)));
            failures += 1;
        }
    }

    /// Whether anything answers with TLS at `url`.
    pub fn answers(&self, url: &Url) -> bool {
        self.send(url, None).is_ok()
    }
}

pub fn body(response: Response) -> Result<Vec<u8>, String> {
    let (url, mut bytes) = (shown(response.url()), Vec::new());
    match response.take(MAX_DOCUMENT + 1).read_to_end(&mut bytes) {
        Ok(length) if length as u64 <= MAX_DOCUMENT => Ok(bytes),
        Ok(_) => Err(format!("{url} is larger than {} MiB", MAX_DOCUMENT >> 20)),
        Err(error) => Err(format!("cannot read {url}: {}", cause(&error))),
    }
}

pub fn link(base: &Url, reference: &str) -> Result<Url, String> {
    base.join(reference).map_err(|error| format!("{} has a link that is no URL: {error}", shown(base)))
}

/// What is below `base`, whether or not that ends with a slash.
pub fn below(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}

pub fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Without the password and the query, which may be signed.
pub fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// The deepest cause says the most.
pub fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// The one that Terraform and OpenTofu read.
fn token_variable(home: &Url) -> String {
    format!("TF_TOKEN_{}", home.host_str().unwrap_or_default().replace('-', "__").replace('.', "_"))
}

fn token(home: &Url) -> Option<String> {
    Some(std::env::var(token_variable(home)).ok()?.trim().to_owned()).filter(|token| !token.is_empty())
}
