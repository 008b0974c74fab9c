//! `auth.oauth2`: the client credentials grant, and refresh tokens.

use std::time::{Duration, SystemTime};

use oauth2::basic::{
    BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse, BasicTokenType,
};
use oauth2::{
    AccessToken, AuthType, ClientId, ClientSecret, HttpRequest, HttpResponse, RefreshToken,
    RequestTokenError, Scope, StandardRevocableToken, TokenResponse, TokenUrl,
};
use serde::{Deserialize, Serialize};

use super::{Failure, Issuer, Obtained, Proof, life};
use crate::config::OAuth2;
use crate::grants::exchange::Outgoing;

type Client = oauth2::Client<
    BasicErrorResponse,
    Answer,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
>;

/// Unlike the library's own, it takes an answer with no `token_type`, or with `expires_in` as text.
#[derive(Debug, Deserialize, Serialize)]
struct Answer {
    access_token: AccessToken,
    #[serde(default)]
    expires_in: serde_json::Value,
    refresh_token: Option<RefreshToken>,
}

impl TokenResponse for Answer {
    type TokenType = BasicTokenType;

    fn access_token(&self) -> &AccessToken {
        &self.access_token
    }

    fn token_type(&self) -> &BasicTokenType {
        &BasicTokenType::Bearer
    }

    fn expires_in(&self) -> Option<Duration> {
        life(&self.expires_in)
    }

    fn refresh_token(&self) -> Option<&RefreshToken> {
        self.refresh_token.as_ref()
    }

    fn scopes(&self) -> Option<&Vec<Scope>> {
        None
    }
}

/// `rotated` is the last refresh token that the server gave.
pub async fn obtain(
    settings: &OAuth2<String>,
    issuer: &Issuer,
    rotated: Option<String>,
) -> Result<Obtained, Failure> {
    let mut client = Client::new(ClientId::new(settings.client_id.clone()))
        .set_token_uri(TokenUrl::from_url(settings.token_url.clone()))
        .set_auth_type(if settings.in_body { AuthType::RequestBody } else { AuthType::BasicAuth });
    if let Some(secret) = &settings.client_secret {
        client = client.set_client_secret(ClientSecret::new(secret.clone()));
    }
    let mut issuer = issuer.clone();
    issuer.secrets.extend(rotated.clone());
    let http = move |request: HttpRequest| send(issuer.clone(), request);
    let scopes: Vec<Scope> = settings.scopes.iter().cloned().map(Scope::new).collect();

    let asked = SystemTime::now();
    let answer = match &settings.refresh_token {
        Some(first) => {
            let token = RefreshToken::new(rotated.unwrap_or_else(|| first.clone()));
            let mut request = client.exchange_refresh_token(&token).add_scopes(scopes);
            for (name, value) in &settings.params {
                request = request.add_extra_param(name, value);
            }
            request.request_async(&http).await
        }
        None => {
            let mut request = client.exchange_client_credentials().add_scopes(scopes);
            for (name, value) in &settings.params {
                request = request.add_extra_param(name, value);
            }
            request.request_async(&http).await
        }
    };
    let answer = answer.map_err(|error| match error {
        RequestTokenError::Request(error) => error,
        // The parser's own message could quote a token.
        _ => "the answer from `token_url` is not JSON with an `access_token`".to_owned().into(),
    })?;
    Ok(Obtained {
        proof: Proof::token(answer.access_token.secret())?,
        expires: answer.expires_in().and_then(|life| asked.checked_add(life)),
        refresh_token: answer.refresh_token.map(RefreshToken::into_secret).filter(|token| !token.is_empty()),
    })
}

async fn send(issuer: Issuer, request: HttpRequest) -> Result<HttpResponse, Failure> {
    let request =
        Outgoing::new(request.map(Into::into)).ok_or_else(|| "`token_url` is not a URL".to_owned())?;
    issuer.ask(request).await.map(HttpResponse::new)
}
