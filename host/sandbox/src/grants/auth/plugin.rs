//! A kubeconfig's `exec`: a program that prints an `ExecCredential`.

use chrono::DateTime;
use serde::Deserialize;
use url::Url;

use super::{Command, Obtained, Proof};

#[derive(PartialEq)]
pub struct Plugin {
    pub command: Command,
    pub api_version: String,
    /// One cluster's credential is not sent to another, though the command be the same.
    pub server: Url,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExecCredential {
    api_version: String,
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<String>,
}

impl Plugin {
    pub(super) async fn obtain(&self) -> Result<Obtained, String> {
        self.read(&self.command.output().await?).map_err(|fault| self.command.blame(&fault))
    }

    fn read(&self, printed: &str) -> Result<Obtained, String> {
        // The parser's own message could quote a token.
        let ExecCredential { api_version, status } =
            serde_json::from_str(printed).map_err(|error| match error.is_syntax() {
                true => format!(
                    "line {} of what it printed is not JSON; all but the ExecCredential belongs on standard error",
                    error.line()
                ),
                false => "it printed no ExecCredential with a `status`".into(),
            })?;
        if api_version != self.api_version {
            return Err(format!("its answer's `apiVersion` is not the kubeconfig's, `{}`", self.api_version));
        }
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        let proof =
            match (given(status.token), given(status.client_certificate_data), given(status.client_key_data))
            {
                (token, Some(certificate), Some(key)) => {
                    Proof::Certificate(format!("{certificate}\n{key}").into(), token)
                }
                (Some(token), None, None) => Proof::token(&token)?,
                _ => return Err("it gave neither a token nor a certificate with its key".into()),
            };
        let expires = status.expiration_timestamp.as_deref().map(DateTime::parse_from_rfc3339).transpose();
        let expires = expires.map_err(|_| "its `expirationTimestamp` is not a time as in RFC 3339")?;
        Ok(Obtained::new(proof, expires.map(Into::into)))
    }
}
