//! Without `--server`, the first process to open the state hosts the engine for all the others.
//!
//! The store's lock decides who that is. Each request first tries the lock, and goes to the holder's
//! socket if it is taken, so a process takes over by doing nothing more than sending a request again.

mod files;
mod gate;
mod host;
mod socket;

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::HeaderValue;
use axum::response::Response;
use sinter_runtime::Health;
use sinter_sandbox::{Config, Sandbox};
use sinter_store::Location;
use tokio::sync::Mutex;

use crate::client::{Request, Undelivered};
use crate::error::Error;
use crate::options::Global;
use crate::progress;
pub use files::{Files, Keys, Reloader};
pub use host::Host;
use host::Rank;
use socket::SocketPath;

/// How long a reader that has stepped down leaves the lock to the process that asked for it.
const ABSTENTION: Duration = Duration::from_millis(300);

/// What a command needs of a host.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The providers, and no state.
    Validate,
    /// The state, if there is any, and no providers.
    Read,
    /// The providers, and the state if there is any.
    Work,
    /// The providers and the state, which is made if there is none.
    Create,
}

/// Reaches whichever process hosts the state, this one included.
pub struct Local {
    location: Location,
    purpose: Purpose,
    sandbox: Sandbox,
    seat: Mutex<Seat>,
}

#[derive(Default)]
struct Seat {
    host: Option<Arc<Host>>,
    stepped_down: Option<Instant>,
}

impl Local {
    pub fn new(global: &Global, purpose: Purpose) -> Result<Self, Error> {
        let config = if purpose == Purpose::Read { Config::default() } else { global.load_config()? };
        let sandbox = Sandbox::new(config);
        Ok(Self { location: global.location()?, purpose, sandbox, seat: Mutex::default() })
    }

    pub async fn send(&self, mut request: Request) -> Result<Response, Undelivered> {
        if let Some(host) = self.host().await.map_err(Undelivered::Fatal)? {
            let response = host.answer(request).await;
            if response.status().is_server_error()
                && let Health::Stopped(why) = host.runtime().health()
                && !host.is_leaving()
            {
                return Err(Undelivered::Fatal(Error::failed(why)));
            }
            return match response.status().is_server_error() && host.is_leaving() {
                true => Err(Undelivered::Broken("the state is changing hands".into())),
                false => Ok(response),
            };
        }
        if request.needs_providers {
            let fingerprint = HeaderValue::from_str(&self.sandbox.config().fingerprint());
            request.headers.insert(gate::CONFIG, fingerprint.expect("a fingerprint is hexadecimal"));
        }
        SocketPath::send(&self.location, request).await
    }

    /// This process's own host, unless another process has the state.
    async fn host(&self) -> Result<Option<Arc<Host>>, Error> {
        let mut seat = self.seat.lock().await;
        if let Some(host) = seat.host.as_ref().filter(|host| host.is_leaving()) {
            host.close().await;
            *seat = Seat { host: None, stepped_down: Some(Instant::now()) };
        }
        if seat.host.is_none() && seat.stepped_down.is_none_or(|when| when.elapsed() > ABSTENTION) {
            seat.host = self.open().await?.map(Arc::new);
        }
        Ok(seat.host.clone())
    }

    async fn open(&self) -> Result<Option<Host>, Error> {
        let rank = if self.purpose == Purpose::Read { Rank::Reader } else { Rank::Worker };
        let providers = host::providers(&self.sandbox, &self.location);
        providers.on_progress(progress::loading);
        if self.purpose == Purpose::Create || self.purpose != Purpose::Validate && self.location.has_state() {
            return Host::open(&self.location, providers, rank).await;
        }
        let host = Host::of_nothing(providers)?;
        if rank == Rank::Reader {
            host.leave_when_state_appears(self.location.clone());
        }
        Ok(Some(host))
    }

    /// No other process can be at work on the state.
    pub async fn is_alone(&self) -> bool {
        self.location.folder().is_some() && self.seat.lock().await.host.is_some()
    }

    /// Hands the state on, if this process hosts it.
    pub async fn close(&self) {
        if let Some(host) = self.seat.lock().await.host.take() {
            host.linger().await;
            host.close().await;
        }
    }
}
