//! Credentials that the host has to obtain: where they come from, and how a request carries them.

mod aws;
mod command;
mod issuer;
mod keeper;
mod login;
mod oauth2;
mod plugin;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::{HeaderName, HeaderValue};
use url::Url;

use super::client::Endpoint;
use super::exchange::Outgoing;
use crate::config::{Auth, Aws, Credential, Login, OAuth2, Origin, Placement, Scheme};
use crate::wire::json_text;
pub use command::Command;
use issuer::Issuer;
pub use keeper::{Issued, Keeper};
pub use plugin::Plugin;

/// How long a credential is kept that tells nothing of its end, and comes from a program or a file.
const ASSUMED_LIFE: Duration = Duration::from_secs(5 * 60);

/// All that a credential is obtained with, as it is now.
#[derive(PartialEq)]
pub enum Source {
    OAuth2(OAuth2<String>, Issuer),
    Login(Login<String>, Issuer),
    Command(Command),
    Plugin(Plugin),
    Aws(Aws<String>, Issuer),
}

/// What a source gave.
struct Obtained {
    proof: Proof,
    /// `None` lasts until it is refused.
    expires: Option<SystemTime>,
    /// It takes the place of the one that was used.
    refresh_token: Option<String>,
}

/// Why a source gave nothing. It holds no secret.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Failure {
    cause: String,
    /// The issuer has turned down what it was sent, and may be counting such tries.
    refused: bool,
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self { cause, refused: false }
    }
}

enum Proof {
    Token(String),
    /// A client certificate and its key as PEM, perhaps with a token.
    Certificate(Arc<str>, Option<String>),
    Aws(aws::Signer),
}

impl Source {
    /// `endpoint` is how the grant reaches its `origin`. What is secret is added to `secrets`.
    pub fn look_up(
        auth: &Auth,
        origin: &Origin,
        endpoint: &Endpoint,
        secrets: &mut Vec<String>,
    ) -> Result<Self, String> {
        let issuer = |url: Option<&Url>, secrets: &[String]| {
            let mut endpoint =
                url.filter(|url| origin.covers(url)).map(|_| endpoint.clone()).unwrap_or_default();
            if let Some(bundle) = &auth.ca_bundle {
                endpoint.ca_bundle = Some(bundle.look_up()?.into());
            }
            Ok::<_, String>(Issuer { endpoint, secrets: secrets.into() })
        };
        let mut secret = |credential: &Option<Credential>| {
            let text = credential.as_ref().map(Credential::whole).transpose()?;
            secrets.extend(text.clone());
            Ok::<_, String>(text)
        };
        Ok(match &auth.scheme {
            Scheme::OAuth2(written) => {
                let mut client = OAuth2 {
                    token_url: written.token_url.clone(),
                    client_id: written.client_id.whole()?,
                    client_secret: secret(&written.client_secret)?,
                    refresh_token: secret(&written.refresh_token)?,
                    scopes: written.scopes.clone(),
                    params: Vec::new(),
                    in_body: written.in_body,
                };
                for (name, credential) in &written.params {
                    let value = credential.whole()?;
                    secrets.extend((!credential.is_written()).then(|| value.clone()));
                    client.params.push((name.clone(), value));
                }
                Self::OAuth2(client, issuer(Some(&written.token_url), secrets)?)
            }
            Scheme::Login(Login { url, body, token, expires_in }) => {
                let body = body.look_up(secrets)?;
                let login = Login {
                    url: url.clone(),
                    body: json_text(&body),
                    token: token.clone(),
                    expires_in: expires_in.clone(),
                };
                Self::Login(login, issuer(Some(url), secrets)?)
            }
            Scheme::Command { program, arguments, folder } => Self::Command(Command {
                program: program.clone(),
                arguments: arguments.clone(),
                folder: Some(folder.clone()),
                ..Command::default()
            }),
            Scheme::Aws(written) => {
                let settings = Aws {
                    region: written.region.clone(),
                    service: written.service.clone(),
                    profile: written.profile.clone(),
                    access_key_id: secret(&written.access_key_id)?,
                    secret_access_key: secret(&written.secret_access_key)?,
                    session_token: secret(&written.session_token)?,
                };
                Self::Aws(settings, issuer(None, secrets)?)
            }
        })
    }

    /// `refresh_token` is the last that this source gave.
    async fn obtain(&self, refresh_token: Option<String>) -> Result<Obtained, Failure> {
        match self {
            Self::OAuth2(client, issuer) => oauth2::obtain(client, issuer, refresh_token).await,
            Self::Login(login, issuer) => login::obtain(login, issuer).await,
            Self::Command(command) => Ok(command.obtain().await?),
            Self::Plugin(plugin) => Ok(plugin.obtain().await?),
            Self::Aws(settings, issuer) => Ok(aws::obtain(settings, issuer).await?),
        }
    }
}

impl Obtained {
    fn new(proof: Proof, expires: Option<SystemTime>) -> Self {
        Self { proof, expires, refresh_token: None }
    }
}

impl Proof {
    /// Refuses what no header could carry, so that it is not kept.
    fn token(text: &str) -> Result<Self, String> {
        match text.trim() {
            "" => Err("the token is empty".into()),
            token if token.contains(char::is_control) => {
                Err("the token has more than one line, or a control character".into())
            }
            token => Ok(Self::Token(token.into())),
        }
    }

    fn secrets(&self) -> Vec<String> {
        match self {
            Self::Token(token) | Self::Certificate(_, Some(token)) => vec![token.clone()],
            Self::Certificate(_, None) => Vec::new(),
            Self::Aws(signer) => signer.secrets(),
        }
    }

    /// Gives the signature, if it made one.
    fn apply(
        &self,
        request: &mut Outgoing,
        endpoint: &mut Endpoint,
        Placement { header, prefix }: &Placement,
    ) -> Result<Option<String>, String> {
        let token = match self {
            Self::Aws(signer) => return signer.sign(request).map(Some),
            Self::Token(token) => Some(token),
            Self::Certificate(identity, token) => {
                endpoint.identity = Some(identity.clone());
                token.as_ref()
            }
        };
        if let Some(token) = token {
            if prefix == "Bearer " && token.contains(' ') {
                return Err("a bearer token is one word, and this one has a space: \
                            it must come with no `Bearer` or other text around it"
                    .into());
            }
            request.headers.insert(header, sensitive(header, &format!("{prefix}{token}"))?);
        }
        Ok(None)
    }
}

/// The value of a header that no log may show.
pub fn sensitive(name: &HeaderName, text: &str) -> Result<HeaderValue, String> {
    let mut value = HeaderValue::from_str(text)
        .map_err(|_| format!("the value of the header {name} holds a control character"))?;
    value.set_sensitive(true);
    Ok(value)
}

/// A life in seconds, which servers give as a number or as text. Vault says 0 for one with no end.
fn life(seconds: &serde_json::Value) -> Option<Duration> {
    Duration::try_from_secs_f64(number(seconds)?).ok().filter(|life| !life.is_zero())
}

fn number(value: &serde_json::Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}
