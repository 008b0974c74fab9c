//! The JSON of the HTTP API, shared by the server and the CLI. An error is always a [`Problem`].
//!
//! | route under `/v1` | query | body | answer |
//! |---|---|---|---|
//! | `GET /stacks` | [`PageQuery`] | | [`StackPage`] |
//! | `PUT /stacks/{name}` | | [`Up`] | 202 [`Report`] |
//! | `GET /stacks/{name}` | [`ReportQuery`] | | [`Report`] of the latest traversal |
//! | `DELETE /stacks/{name}` | [`DeleteQuery`] | | 202 [`Report`] |
//! | `GET /stacks/{name}/traversals/{id}` | [`ReportQuery`] | | [`Report`] |
//! | `GET /stacks/{name}/revisions` | [`RevisionsQuery`] | | [`Revisions`] |
//! | `GET /stacks/{name}/templates/{revision}` | [`SecretsQuery`] | | [`Up`] |
//! | `GET /stacks/{name}/resources` | [`PageQuery`], [`SecretsQuery`] | | [`ResourcePage`] |
//! | `GET /stacks/{name}/events` | [`EventsQuery`] | | [`EventPage`] |
//! | `GET /stacks/{name}/watch`, `GET /watch` | | | server-sent [`WatchEvent`]s |
//! | `POST /validate` | | [`Up`] | [`Validation`] |
//! | `POST /stacks/{name}/preview` | [`SecretsQuery`] | [`Up`] | [`Preview`] |
//! | `POST /stacks/{name}/preview/delete` | | | [`Preview`] |
//! | `POST /stacks/{name}/cancel` | | [`Cancel`] | 202 [`Report`] |
//! | `POST /stacks/{name}/actions/{action}` | | [`Act`] | 202 [`Report`] |
//! | `POST /stacks/{name}/resolve` | | [`Resolve`] | 202 [`Report`] |
//! | `POST /stacks/{name}/import` | | [`Import`] | 202 [`Report`] |
//! | `POST /stacks/{name}/import/terraform` | | [`ImportState`] | [`StateImported`] |
//! | `POST /stacks/{name}/drift` | [`SecretsQuery`] | [`CheckDrift`] | [`Drift`] |
//! | `GET /backup` | | | the backup's bytes |
//! | `POST /stacks/{name}/runs` | | [`OpenRun`] | 201 [`OpenedRun`] |
//! | `GET /runs/{id}` | [`SecretsQuery`] | | [`Run`] |
//! | `POST /runs/{id}/resources` | [`SecretsQuery`] | [`Registration`] | [`Registered`] |
//! | `POST /runs/{id}/reads` | [`SecretsQuery`] | [`Lookup`] | [`Registered`] |
//! | `POST /runs/{id}/outputs` | | [`RunOutputs`] | [`Run`] |
//! | `POST /runs/{id}/heartbeat` | | | [`Run`] |
//! | `POST /runs/{id}/finish` | | [`FinishRun`] | [`Run`] |
//!
//! The traversal `latest` is the stack's last one, even if that deleted it.
//!
//! A 202 has the outcome `accepted` and the traversal to wait for. If there was nothing to do, it has
//! the outcome `complete` and no traversal.

mod drift;
mod edit;
mod feed;
mod preview;
mod problem;
mod providers;
mod query;
mod report;
mod request;
mod revision;
mod run;
mod stack;
mod watch;

pub use drift::*;
pub use edit::*;
pub use feed::*;
pub use preview::*;
pub use problem::*;
pub use providers::*;
pub use query::*;
pub use report::*;
pub use request::*;
pub use revision::*;
pub use run::*;
pub use stack::*;
pub use watch::*;

/// A JSON object.
pub type Object = serde_json::Map<String, serde_json::Value>;
