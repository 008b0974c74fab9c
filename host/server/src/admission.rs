//! Bounds what requests can cost: how many there are, how large, and how slow.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use futures::StreamExt;
use sinter_model::limits::JSON_ITEM_BYTES;
use sinter_model::tenant::Tenant;
use sinter_model::weight::json_items;
use sinter_runtime::api::{Problem, ProblemKind};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

use super::access::identify;
use super::{Api, Failure};

const MIB: usize = 1 << 20;
/// The longest silence within a request, and the time that its head may take.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// Beyond [`PATIENCE`], a body earns a second with each so many bytes.
const SLOWEST_RATE: f64 = 65536.0;
const MAX_CHANGES: usize = 256;
/// So that no tenant keeps all the others out.
const MAX_TENANT_CHANGES: usize = MAX_CHANGES / 2;

pub struct Admission {
    max_body: usize,
    max_items: usize,
    /// What all the bodies take in memory that are being read or worked on.
    bytes: Semaphore,
    changes: Semaphore,
    tenants_changes: Mutex<HashMap<Arc<str>, Arc<Semaphore>>>,
}

impl Admission {
    pub fn network() -> Self {
        Self::new(64 * MIB, 256 * MIB)
    }

    /// The owner is held only to the limits of a template.
    pub fn owner() -> Self {
        Self::new(1024 * MIB, 2048 * MIB)
    }

    fn new(max_body: usize, max_bodies: usize) -> Self {
        let (bytes, changes) = (Semaphore::new(max_bodies), Semaphore::new(MAX_CHANGES));
        let max_items = (max_bodies - max_body) / JSON_ITEM_BYTES;
        Self { max_body, max_items, bytes, changes, tenants_changes: Mutex::default() }
    }

    fn place_for(&self, tenant: &Tenant) -> Result<OwnedSemaphorePermit, Problem> {
        let mut all = self.tenants_changes.lock().unwrap_or_else(PoisonError::into_inner);
        let own = all.entry(tenant.name.clone()).or_insert_with(|| Semaphore::new(MAX_TENANT_CHANGES).into());
        own.clone().try_acquire_owned().map_err(|_| {
            let detail = format!(
                "{MAX_TENANT_CHANGES} changes and previews of tenant `{}` are under way",
                tenant.name
            );
            ProblemKind::Overloaded.because(detail)
        })
    }

    async fn read(&self, body: Body) -> Result<(Vec<u8>, SemaphorePermit<'_>), Problem> {
        let too_large =
            || ProblemKind::TooLarge.because(format!("a body has at most {} MiB", self.max_body / MIB));
        if body.size_hint().lower() > self.max_body as u64 {
            return Err(too_large());
        }
        let room = |size: usize| {
            let permit = u32::try_from(size).ok().and_then(|size| self.bytes.try_acquire_many(size).ok());
            permit.ok_or_else(|| ProblemKind::Overloaded.because("too many large requests are under way"))
        };
        let (mut bytes, mut held) = (Vec::new(), room(0)?);
        let (mut chunks, start) = (body.into_data_stream(), Instant::now());
        loop {
            let earned = start + Duration::from_secs_f64(bytes.len() as f64 / SLOWEST_RATE);
            let chunk = match timeout_at(earned.min(Instant::now()) + PATIENCE, chunks.next()).await {
                Ok(None) => break,
                Ok(Some(Ok(chunk))) => chunk,
                Ok(Some(Err(why))) => {
                    return Err(ProblemKind::Malformed.because(format!("cannot read the body: {why}")));
                }
                Err(_) => return Err(ProblemKind::TooSlow.because("the body did not arrive in time")),
            };
            if bytes.len() + chunk.len() > self.max_body {
                return Err(too_large());
            }
            held.merge(room(chunk.len())?);
            bytes.extend_from_slice(&chunk);
        }
        let items = json_items(&bytes);
        if items > self.max_items {
            let detail = format!("a body has at most {} items in its lists and objects", self.max_items);
            return Err(ProblemKind::TooLarge.because(detail));
        }
        held.merge(room(items * JSON_ITEM_BYTES)?);
        Ok((bytes, held))
    }
}

pub async fn admit(State(api): State<Arc<Api>>, request: Request, next: Next) -> Result<Response, Failure> {
    if request.method().is_safe() {
        return Ok(next.run(request).await);
    }
    let (mut parts, body) = request.into_parts();
    let (bytes, _room) = api.admission.read(body).await?;
    // A body may take minutes, in which a reload may have revoked the token.
    let access = identify(&api, &parts)?.access;
    parts.extensions.insert(access);
    // A registration only waits for its resource, and a heartbeat must always get through.
    let counts = !parts.uri.path().starts_with("/v1/runs/");
    let tenant = parts.extensions.get::<Arc<Tenant>>().filter(|_| counts);
    let _place = tenant.map(|tenant| api.admission.place_for(tenant)).transpose()?;
    let _turn = counts.then(|| api.admission.changes.try_acquire()).transpose().map_err(|_| {
        ProblemKind::Overloaded.because(format!("{MAX_CHANGES} changes and previews are under way"))
    })?;
    Ok(next.run(Request::from_parts(parts, bytes.into())).await)
}
