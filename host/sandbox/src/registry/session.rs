//! A client that is logged in to one repository.
//!
//! The token is fetched here, because the OCI library cannot trade an identity token for one, and drops
//! what the token service says.

use std::net::IpAddr;
use std::time::Duration;

use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use oci_client::Reference;
use oci_client::client::{Client, ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError;
use oci_client::secrets::RegistryAuth;
use serde::Deserialize;
use url::form_urlencoded;

use super::login::Login;
use crate::text::{causes, printable};

const CONNECTING: Duration = Duration::from_secs(10);
const READING: Duration = Duration::from_secs(120);
const AGENT: &str = concat!("sinter/", env!("CARGO_PKG_VERSION"));
/// The most bytes in a token service's answer.
const MAX_ANSWER: usize = 1 << 20;

pub struct Session {
    pub client: Client,
    pub auth: RegistryAuth,
    /// What to say if the registry refuses a request.
    refusal: String,
}

/// Where a registry sends its clients for a token.
struct Challenge {
    realm: String,
    service: Option<String>,
}

#[derive(Deserialize)]
struct Granted {
    token: Option<String>,
    access_token: Option<String>,
}

impl Session {
    /// `actions` are those of a token's scope, such as `pull,push`.
    pub async fn open(reference: &Reference, login: &Login, actions: &str) -> Result<Self, String> {
        sinter_trust::install_cryptography();
        let registry = reference.resolve_registry();
        let mut config = ClientConfig {
            use_monolithic_push: true,
            connect_timeout: Some(CONNECTING),
            read_timeout: Some(READING),
            user_agent: AGENT,
            ..ClientConfig::default()
        };
        let mut http =
            reqwest::Client::builder().connect_timeout(CONNECTING).timeout(READING).user_agent(AGENT);
        // As with Docker, only a registry on this machine is spoken to without TLS, and so never by a proxy.
        let origin = format!("{}://{registry}", if is_local(registry) { "http" } else { "https" });
        if is_local(registry) {
            config.protocol = ClientProtocol::HttpsExcept(vec![registry.into()]);
            // The library has no switch for it, but a proxy that applies to nothing displaces the environment's.
            (config.http_proxy, config.no_proxy) = (Some(origin.clone()), Some("*,0.0.0.0/0,::/0".into()));
            http = http.no_proxy();
        }
        let http = http.build().map_err(|error| causes(&error))?;

        let mut refusal = format!(
            "the registry says it is unauthorized; log in with `docker login {}`",
            reference.registry()
        );
        let auth = match (login, challenge(&http, &origin).await?) {
            (Login::Token(token), _) => {
                bearer(token).ok_or("the `registrytoken` in Docker's config is damaged")?
            }
            (Login::Password { .. } | Login::Identity(_), Some(challenge)) if challenge.exposes(registry) => {
                let realm = printable(&challenge.realm);
                return Err(format!(
                    "its token service at {realm} has no TLS, so the login is not sent there"
                ));
            }
            (_, Some(challenge)) => {
                let scope = format!("repository:{}:{actions}", reference.repository());
                // The registry may serve the repository all the same.
                let granted = challenge.meet(&http, login, &scope).await.unwrap_or_else(|fault| {
                    refusal = printable(&format!("its token service at {} {fault}", challenge.realm));
                    None
                });
                granted.unwrap_or(RegistryAuth::Anonymous)
            }
            (Login::Password { user, password }, None) => RegistryAuth::Basic(user.clone(), password.clone()),
            (_, None) => RegistryAuth::Anonymous,
        };
        let client = Client::try_from(config).map_err(|error| causes(&error))?;
        client.store_auth_if_needed(registry, &auth).await;
        Ok(Self { client, auth, refusal })
    }

    pub fn explain(&self, error: &OciDistributionError) -> String {
        match error {
            OciDistributionError::UnauthorizedError { .. }
            | OciDistributionError::ServerError { code: 401 | 403, .. } => self.refusal.clone(),
            _ => printable(&causes(error)),
        }
    }
}

fn is_local(registry: &str) -> bool {
    let host = registry.rsplit_once(':').map_or(registry, |(host, _)| host);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// `None` for what no header can hold, on which the library would panic.
fn bearer(token: &str) -> Option<RegistryAuth> {
    HeaderValue::from_str(token).is_ok().then(|| RegistryAuth::Bearer(token.into()))
}

async fn challenge(http: &reqwest::Client, origin: &str) -> Result<Option<Challenge>, String> {
    let response = http.get(format!("{origin}/v2/")).send().await.map_err(|error| causes(&error))?;
    let lines = response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|line| line.to_str().ok());
    let mut offers = lines.filter_map(|line| http_auth::parse_challenges(line).ok()).flatten();
    Ok(offers.find(|offer| offer.scheme.eq_ignore_ascii_case("bearer")).and_then(|offer| {
        let parameter = |name: &str| {
            offer
                .params
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
                .map(|(_, value)| value.to_unescaped())
        };
        Some(Challenge { realm: parameter("realm")?, service: parameter("service") })
    }))
}

impl Challenge {
    /// Whether a login for a registry that has TLS would go out without it.
    fn exposes(&self, registry: &str) -> bool {
        !is_local(registry) && url::Url::parse(&self.realm).is_ok_and(|realm| realm.scheme() != "https")
    }

    /// `None` if the login is refused. The error continues a sentence about the token service, and quotes
    /// nothing of its answer, which could repeat the login.
    async fn meet(
        &self,
        http: &reqwest::Client,
        login: &Login,
        scope: &str,
    ) -> Result<Option<RegistryAuth>, String> {
        let mut fields = vec![("scope", scope)];
        fields.extend(self.service.as_deref().map(|service| ("service", service)));
        let request = match login {
            Login::Identity(token) => {
                fields.extend([
                    ("grant_type", "refresh_token"),
                    ("client_id", "sinter"),
                    ("refresh_token", token),
                ]);
                let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
                http.post(&self.realm).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)
            }
            Login::Password { user, password } => {
                http.get(&self.realm).query(&fields).basic_auth(user, Some(password))
            }
            Login::Anonymous | Login::Token(_) => http.get(&self.realm).query(&fields),
        };
        let unreachable =
            |error: reqwest::Error| format!("cannot be reached: {}", causes(&error.without_url()));
        let mut response = request.send().await.map_err(unreachable)?;
        match response.status() {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => return Ok(None),
            // OAuth 2 refuses an expired refresh token so.
            StatusCode::BAD_REQUEST if matches!(login, Login::Identity(_)) => return Ok(None),
            status if !status.is_success() => return Err(format!("answered {status}")),
            _ => {}
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_ANSWER {
                return Err(format!("gave an answer of more than {} MiB", MAX_ANSWER >> 20));
            }
        }
        let granted = serde_json::from_slice(&body).ok();
        let token =
            granted.and_then(|it: Granted| it.token.filter(|token| !token.is_empty()).or(it.access_token));
        token.as_deref().and_then(bearer).map(Some).ok_or_else(|| "gave no token".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_registry_on_this_machine_may_ask_for_a_login_without_tls() {
        let exposes =
            |realm: &str, registry| Challenge { realm: realm.into(), service: None }.exposes(registry);
        assert!(exposes("http://registry.test/token", "registry.test"));
        assert!(!exposes("https://login.test/token", "registry.test"));
        assert!(!exposes("http://127.0.0.1:5001/token", "127.0.0.1:5000"));
    }
}
