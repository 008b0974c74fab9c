//! The routes, with their types. A `stack` is a name that has been checked.

use std::time::Duration;

use axum::body::Body;
use axum::http::Method;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use sinter_runtime::api::{
    Act, Cancel, CheckDrift, DeleteQuery, Drift, EventPage, EventsQuery, FeedPage, FeedQuery, FilterQuery,
    FinishRun, Import, ImportState, Labels, OpenRun, OpenedRun, Preview, ProblemKind, Provider, ProviderPage,
    ProviderSummary, Relabel, Report, Resolve, Resource, ResourcePage, Revision, Revisions, Run, StackPage,
    StackSummary, StateImported, Up, Validation,
};

use super::{Client, Request};
use crate::error::Error;

/// How long one request waits for news. Proxies cut off connections that are silent for much longer.
pub const LONG_POLL: &str = "25s";
const PAGE: u32 = 100_000;

fn route(stack: &str, rest: &str) -> String {
    format!("/v1/stacks/{stack}{rest}")
}

fn segment(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

fn get(target: String) -> Request {
    Request::new(Method::GET, target)
}

fn filtered(target: &str, FilterQuery { prefix, label, outcome }: &FilterQuery) -> Request {
    let request = get(target.into()).query("prefix", prefix.as_ref());
    request.query("label", label.as_ref()).query("outcome", outcome.as_ref())
}

impl Client {
    fn revealing(&self, request: Request) -> Request {
        request.query("show_secrets", self.show_secrets.then_some(true))
    }

    async fn post(&self, stack: &str, rest: &str, body: &impl Serialize) -> Result<Report, Error> {
        self.json(Request::change(Method::POST, route(stack, rest)).json(body)).await
    }

    pub async fn validate(&self, up: &Up) -> Result<Validation, Error> {
        self.json(Request::new(Method::POST, "/v1/validate".into()).json(up)).await
    }

    pub async fn preview(&self, stack: &str, up: &Up) -> Result<Preview, Error> {
        self.json(self.revealing(Request::new(Method::POST, route(stack, "/preview")).json(up))).await
    }

    pub async fn preview_delete(&self, stack: &str) -> Result<Preview, Error> {
        self.json(Request::new(Method::POST, route(stack, "/preview/delete"))).await
    }

    pub async fn up(&self, stack: &str, up: Up) -> Result<Report, Error> {
        let request = Request::change(Method::PUT, route(stack, "")).json(&up);
        drop(up);
        self.json(request).await
    }

    pub async fn delete(&self, stack: &str, query: DeleteQuery, seen: Option<&str>) -> Result<Report, Error> {
        let request = Request::change(Method::DELETE, route(stack, "")).if_latest(seen);
        let request = request.query("timeout", query.timeout).query("parallel", query.parallel);
        self.json(request.query("message", query.message)).await
    }

    pub async fn cancel(&self, stack: &str, rollback: bool, seen: Option<&str>) -> Result<Report, Error> {
        let request = Request::change(Method::POST, route(stack, "/cancel"));
        self.json(request.json(&Cancel { rollback }).if_latest(seen)).await
    }

    pub async fn retry(&self, stack: &str) -> Result<Report, Error> {
        self.json(Request::change(Method::POST, route(stack, "/retry"))).await
    }

    pub async fn label(&self, stack: &str, relabel: &Relabel) -> Result<Labels, Error> {
        self.json(Request::change(Method::POST, route(stack, "/labels")).json(relabel)).await
    }

    pub async fn act(&self, stack: &str, action: &str, act: &Act) -> Result<Report, Error> {
        self.post(stack, &format!("/actions/{}", segment(action)), act).await
    }

    pub async fn resolve(&self, stack: &str, resolve: &Resolve) -> Result<Report, Error> {
        self.post(stack, "/resolve", resolve).await
    }

    pub async fn import(&self, stack: &str, import: &Import) -> Result<Report, Error> {
        self.post(stack, "/import", import).await
    }

    pub async fn import_state(&self, stack: &str, import: &ImportState) -> Result<StateImported, Error> {
        self.json(Request::change(Method::POST, route(stack, "/import/terraform")).json(import)).await
    }

    pub async fn drift(&self, stack: &str, repair: bool, seen: Option<&str>) -> Result<Drift, Error> {
        let request =
            if repair { Request::change } else { Request::new }(Method::POST, route(stack, "/drift"));
        self.json(self.revealing(request.json(&CheckDrift { repair }).if_latest(seen))).await
    }

    /// The latest report of a stack that exists.
    pub async fn stack(&self, stack: &str) -> Result<Report, Error> {
        self.json(self.revealing(get(route(stack, "")))).await
    }

    /// A traversal as it stands. `latest` names the last one, also of a stack that was deleted.
    pub async fn traversal(&self, stack: &str, traversal: &str) -> Result<Report, Error> {
        self.json(self.traversal_request(stack, traversal)).await
    }

    fn traversal_request(&self, stack: &str, traversal: &str) -> Request {
        self.revealing(get(route(stack, &format!("/traversals/{}", segment(traversal)))))
    }

    /// Has the traversal carried on until it has an outcome.
    pub async fn outcome(&self, stack: &str, traversal: &str) -> Result<Report, Error> {
        let waiting = self.traversal_request(stack, traversal).query("wait", Some(LONG_POLL));
        loop {
            let report: Report = match self.json(Request { needs_providers: true, ..waiting.clone() }).await {
                // A host with another config must not be asked to do the work. It may be doing it already.
                Err(Error { problem: Some(ProblemKind::Conflict), .. }) => {
                    tokio::time::sleep(Duration::from_millis(200)).await;
                    self.traversal(stack, traversal).await?
                }
                answer => answer?,
            };
            if report.outcome.is_some() {
                return Ok(report);
            }
        }
    }

    pub async fn stacks_where(&self, filter: &FilterQuery) -> Result<Vec<StackSummary>, Error> {
        self.pages(filtered("/v1/stacks", filter), |page: StackPage| (page.stacks, page.next)).await
    }

    pub async fn feed(&self, query: &FeedQuery, filter: &FilterQuery) -> Result<FeedPage, Error> {
        let request = filtered("/v1/feed", filter).query("after", query.after.as_ref());
        self.json(request.query("limit", query.limit).query("wait", query.wait.as_ref())).await
    }

    pub async fn providers(&self) -> Result<Vec<ProviderSummary>, Error> {
        self.pages(get("/v1/providers".into()), |page: ProviderPage| (page.providers, page.next)).await
    }

    pub async fn provider(&self, name: &str, only: Option<&str>) -> Result<Provider, Error> {
        self.json(get(format!("/v1/providers/{}", segment(name))).query("type", only)).await
    }

    pub async fn template_schema(&self) -> Result<serde_json::Value, Error> {
        self.json(get("/v1/schema".into())).await
    }

    pub async fn resources(&self, stack: &str) -> Result<Vec<Resource>, Error> {
        let request = self.revealing(get(route(stack, "/resources")));
        self.pages(request, |page: ResourcePage| (page.resources, page.next)).await
    }

    async fn pages<P: serde::de::DeserializeOwned, T>(
        &self,
        request: Request,
        open: impl Fn(P) -> (Vec<T>, Option<String>),
    ) -> Result<Vec<T>, Error> {
        let (mut all, mut after) = (Vec::new(), None);
        loop {
            let (items, next) =
                open(self.json(request.clone().query("limit", Some(PAGE)).query("after", after)).await?);
            all.extend(items);
            if next.is_none() {
                return Ok(all);
            }
            after = next;
        }
    }

    pub async fn events(&self, stack: &str, query: &EventsQuery) -> Result<EventPage, Error> {
        let request = get(route(stack, "/events"))
            .query("after", query.after.as_ref())
            .query("traversal", query.traversal.as_ref().filter(|_| query.after.is_none()))
            .query("limit", query.limit)
            .query("wait", query.wait.as_ref())
            .query("audit", query.audit.then_some(true));
        self.json(request).await
    }

    pub async fn revisions(&self, stack: &str) -> Result<Vec<Revision>, Error> {
        self.json(get(route(stack, "/revisions"))).await.map(|all: Revisions| all.revisions)
    }

    /// The sources of a revision, or with none the current ones.
    pub async fn template(&self, stack: &str, revision: Option<u64>) -> Result<Up, Error> {
        let name = revision.map_or("current".into(), |number| number.to_string());
        let request = self.revealing(get(route(stack, &format!("/templates/{name}"))));
        self.json(Request { needs_providers: revision.is_some() && !self.show_secrets, ..request }).await
    }

    pub async fn backup(&self) -> Result<Body, Error> {
        self.stream(get("/v1/backup".into())).await
    }

    pub async fn open_run(&self, stack: &str, open: &OpenRun) -> Result<OpenedRun, Error> {
        self.json(Request::change(Method::POST, route(stack, "/runs")).json(open)).await
    }

    pub async fn run(&self, id: &str) -> Result<Run, Error> {
        self.json(self.revealing(get(format!("/v1/runs/{}", segment(id))))).await
    }

    pub async fn heartbeat(&self, id: &str) -> Result<Run, Error> {
        self.json(Request::new(Method::POST, format!("/v1/runs/{}/heartbeat", segment(id)))).await
    }

    pub async fn fail_run(&self, id: &str, error: String) -> Result<Run, Error> {
        let request = Request::new(Method::POST, format!("/v1/runs/{}/finish", segment(id)));
        self.json(request.json(&FinishRun { error: Some(error) })).await
    }
}
