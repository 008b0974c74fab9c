//! Who may do what. A handler gets a stack's name only from an extractor that has checked it.

use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequestParts, Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::Response;
use futures::StreamExt;
use sinter_runtime::api::{Problem, ProblemKind, SecretsQuery};
use sinter_runtime::service::{RunId, Secrecy, Service, StackFilter, StackName};
use subtle::ConstantTimeEq;
use tokio_util::sync::CancellationToken;

use super::extract::{Query, segment};
use super::tokens::Token;
use super::{Api, Failure};

/// What one token allows.
#[derive(Clone)]
pub struct Access {
    /// Names the token in logs.
    pub name: Arc<str>,
    pub writes: bool,
    pub visible: StackFilter,
}

impl Access {
    pub fn full(name: &str) -> Self {
        Self { name: name.into(), writes: true, visible: StackFilter::All }
    }

    pub fn require_writes(&self, deed: &str) -> Result<(), Problem> {
        match self.writes {
            true => Ok(()),
            false => Err(ProblemKind::Forbidden.because(format!("a read-only token may not {deed}"))),
        }
    }

    pub fn require_all_stacks(&self) -> Result<(), Problem> {
        match self.visible == StackFilter::All {
            true => Ok(()),
            false => Err(ProblemKind::Forbidden.because("the token does not reach all stacks")),
        }
    }

    pub(crate) fn allows_the_same(&self, other: &Self) -> bool {
        let reaches_the_same = match (&self.visible, &other.visible) {
            (StackFilter::Tenant(one), StackFilter::Tenant(other)) => one.stacks == other.stacks,
            (one, other) => one == other,
        };
        reaches_the_same && self.writes == other.writes
    }

    fn require_reach(&self, stack: &StackName) -> Result<(), Problem> {
        if self.visible.covers(stack) {
            return Ok(());
        }
        let reached: Vec<_> = match &self.visible {
            StackFilter::Tenant(tenant) => tenant.stacks.iter().map(|it| format!("`{it}`")).collect(),
            other => other.prefixes().iter().map(|it| format!("`{it}*`")).collect(),
        };
        let reached =
            if reached.is_empty() { "nor any other".into() } else { format!("only {}", reached.join(", ")) };
        Err(ProblemKind::Forbidden.because(format!("the token does not reach stack `{stack}`, {reached}")))
    }
}

/// A read that waits is judged again when a reload changes its token, and a stream ends. A change whose body has
/// arrived is answered.
pub async fn authenticate(
    State(api): State<Arc<Api>>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let (parts, body) = request.into_parts();
    let mut body = Some(body);
    loop {
        let Token { access, outdated } = identify(&api, &parts)?;
        let tenant = api.service.limited_to(access.visible.clone()).own_providers().tenant().cloned();
        let mut request = Request::from_parts(parts.clone(), body.take().unwrap_or_default());
        request.extensions_mut().insert(access.clone());
        tenant.iter().for_each(|tenant| drop(request.extensions_mut().insert(tenant.clone())));
        let answering = next.clone().run(request);
        let response = match parts.method.is_safe() {
            true => outdated.run_until_cancelled(answering).await,
            false => Some(answering.await),
        };
        if let Some(mut response) = response {
            response.extensions_mut().insert(access);
            tenant.into_iter().for_each(|tenant| drop(response.extensions_mut().insert(tenant)));
            return Ok(cut_off_when(outdated, response));
        }
    }
}

/// The client of a watch learns why when it resumes. Any other stream must not look whole.
fn cut_off_when(outdated: CancellationToken, response: Response) -> Response {
    if response.body().size_hint().exact().is_some() {
        return response;
    }
    let is_watch = response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == "text/event-stream");
    response.map(|body| {
        let chunks = body.into_data_stream().take_until(outdated.clone().cancelled_owned());
        let cut = futures::stream::once(async move {
            (outdated.is_cancelled() && !is_watch).then(|| Err(axum::Error::new("the token has changed")))
        });
        Body::from_stream(chunks.chain(cut.filter_map(std::future::ready)))
    })
}

pub fn identify(api: &Api, request: &Parts) -> Result<Token, Problem> {
    let (tokens, full) = (api.tokens.current(), |name| Token {
        access: Access::full(name),
        outdated: CancellationToken::new(),
    });
    let header = request.headers.get(AUTHORIZATION);
    let run = request.uri.path().strip_prefix("/v1/runs/").and_then(|rest| rest.split('/').next());
    // A program reaches the owner's socket through a relay, so there too its token counts.
    if tokens.is_empty() && (run.is_none() || header.is_none()) {
        return Ok(full(crate::user::name()));
    }
    let secret = header
        .and_then(|header| header.to_str().ok()?.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, secret)| secret.trim())
        .ok_or_else(|| ProblemKind::Unauthorized.because("send the header `Authorization: Bearer TOKEN`"))?;
    if let Some(token) = tokens.find(secret) {
        return Ok(token.clone());
    }
    let is_runs_token = |run: RunId| api.service.run_token(&run).as_bytes().ct_eq(secret.as_bytes()).into();
    match run.and_then(|run| run.parse().ok()).is_some_and(is_runs_token) {
        true => Ok(full("run")),
        false => Err(ProblemKind::Unauthorized.because("the token is not valid here")),
    }
}

impl<S: Sync> FromRequestParts<S> for Access {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let access = parts.extensions.get().cloned();
        Ok(access.ok_or_else(|| ProblemKind::Unauthorized.because("this route needs a token"))?)
    }
}

/// The service as the token may use it: other stacks' names and outputs stay out of its answers.
pub struct Limited(pub Service);

impl FromRequestParts<Arc<Api>> for Limited {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Failure> {
        Ok(Self(api.service.limited_to(Access::from_request_parts(parts, api).await?.visible)))
    }
}

/// The stack in the path, which the token may read.
pub struct Readable(pub StackName);

impl<S: Sync> FromRequestParts<S> for Readable {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Failure> {
        let stack = segment(parts, "name").await?.parse()?;
        Access::from_request_parts(parts, state).await?.require_reach(&stack)?;
        Ok(Self(stack))
    }
}

/// The stack in the path, which the token may change.
pub struct Writable(pub StackName);

impl<S: Sync> FromRequestParts<S> for Writable {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Failure> {
        let Readable(stack) = Readable::from_request_parts(parts, state).await?;
        Access::from_request_parts(parts, state).await?.require_writes("do this")?;
        Ok(Self(stack))
    }
}

/// The run in the path, which the token may take part in.
pub struct OwnRun(pub RunId);

impl<S: Sync> FromRequestParts<S> for OwnRun {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Failure> {
        let run: RunId = segment(parts, "id").await?.parse()?;
        let access = Access::from_request_parts(parts, state).await?;
        access.require_reach(run.stack())?;
        access.require_writes("take part in a run")?;
        Ok(Self(run))
    }
}

/// Whether secrets were asked for, by a token that may ask.
pub struct Secrets(pub Secrecy);

impl<S: Sync> FromRequestParts<S> for Secrets {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Failure> {
        let Query(SecretsQuery { show_secrets }) = Query::from_request_parts(parts, state).await?;
        if !show_secrets {
            return Ok(Self(Secrecy::Masked));
        }
        Access::from_request_parts(parts, state).await?.require_writes("see secrets")?;
        Ok(Self(Secrecy::Revealed))
    }
}
