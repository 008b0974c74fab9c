//! A host's life: it opens the state, serves it, drains, and lets go.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::from_fn_with_state;
use axum::response::Response;
use sinter_runtime::service::Service;
use sinter_runtime::{CarryOn, Runtime};
use sinter_sandbox::{Config, Sandbox};
use sinter_server::{Address, Listener};
use sinter_store::{Location, Store};
use sinter_terraform::Router as Providers;
use sinter_terraform::process::Journal;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use super::gate::{self, Gate};
use super::socket::SocketPath;
use crate::client::{self, Backoff, Request};
use crate::error::Error;
use crate::options::Global;
use crate::terminal;

/// How long a host whose own command is over looks for a moment without calls before it drains.
const LINGER: Duration = Duration::from_secs(10);
/// A wait that is longer than this is explained.
const NOTICEABLE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rank {
    /// Steps down for any process that needs providers.
    Reader,
    /// Carries on the stacks that somebody changes or waits for.
    Worker,
    /// Carries on all stacks.
    Server,
}

pub struct Host {
    runtime: Runtime,
    /// Those of the config that is in force.
    providers: watch::Sender<Providers>,
    service: Service,
    router: Router,
    leave: CancellationToken,
    gone: CancellationToken,
}

/// What a host holds until it has gone.
#[derive(Default)]
struct Holdings {
    socket: Option<(Listener, SocketPath)>,
    /// The folders that were made for the state, the innermost first.
    made: Vec<PathBuf>,
}

impl Host {
    /// Becomes the host for `sinter serve`. Waits for a command that has the state, but not for a server.
    pub async fn claim(global: &Global, config: Config) -> Result<Self, Error> {
        let (location, sandbox) = (global.location()?, Sandbox::growing(config));
        let mut request = Request::new(Method::GET, "/healthz".into());
        request.headers.insert(gate::CLAIM, HeaderValue::from_static("server"));
        let mut backoff = Backoff::new();
        loop {
            if let Some(host) = Self::open(&location, providers(&sandbox, &location), Rank::Server).await? {
                return Ok(host);
            }
            match SocketPath::send(&location, request.clone()).await {
                Ok(answer) if answer.status() == StatusCode::CONFLICT => {
                    return Err(client::refusal(answer).await);
                }
                _ => backoff.wait(&format!("another process is using the state in {location}")).await,
            }
        }
    }

    /// `None` if another process has the state.
    pub(super) async fn open(
        location: &Location,
        providers: Providers,
        rank: Rank,
    ) -> Result<Option<Self>, Error> {
        let made =
            location.folder().filter(|_| rank == Rank::Worker).map(missing_folders).unwrap_or_default();
        let place = location.clone();
        let store = match spawn_blocking(move || Store::open(&place)).await.map_err(Error::failed)? {
            Err(sinter_store::Error::Locked(_)) => return Ok(None),
            opened => opened.map_err(Error::rejected)?,
        };
        let mut holdings = Holdings { socket: None, made };
        if let Some(folder) = location.folder() {
            let bind = async {
                let socket = SocketPath::new(folder)?;
                Ok((Listener::bind(&Address::Unix(socket.path.clone()), true).await?, socket))
            };
            // Some file systems have no sockets. There other commands wait for their turn.
            let bound: std::io::Result<_> = bind.await;
            holdings.socket =
                bound.inspect_err(|why| tracing::warn!(%why, "cannot serve other commands")).ok();
        }
        Ok(Some(Self::start(store, providers, rank, holdings)))
    }

    /// A host with no stacks, which leaves no trace.
    pub(super) fn of_nothing(providers: Providers) -> Result<Self, Error> {
        Ok(Self::start(
            Store::in_memory().map_err(Error::rejected)?,
            providers,
            Rank::Reader,
            Holdings::default(),
        ))
    }

    fn start(store: Store, providers: Providers, rank: Rank, holdings: Holdings) -> Self {
        let (leave, gone, deaf) =
            (CancellationToken::new(), CancellationToken::new(), CancellationToken::new());
        let in_force = watch::Sender::new(providers.clone());
        let gate = Gate { rank, providers: in_force.subscribe(), leave: leave.clone() };
        let carry_on = if rank == Rank::Server { CarryOn::All } else { CarryOn::Asked };
        let runtime = Runtime::start(store, providers, carry_on);
        let service = Service::new(runtime.clone());
        let router = sinter_server::router(service.clone());
        let Holdings { socket, made } = holdings;
        let serving = socket.map(|(listener, path)| {
            let (router, deaf) = (router.clone().layer(from_fn_with_state(gate, gate::admit)), deaf.clone());
            tokio::spawn(async move {
                sinter_server::accept(listener, None, router, deaf).await;
                drop(path);
            })
        });
        let host = Self {
            runtime: runtime.clone(),
            providers: in_force,
            service: service.clone(),
            router,
            leave,
            gone,
        };
        let (leave, gone) = (host.leave.clone(), host.gone.clone().drop_guard());
        tokio::spawn(async move {
            leave.cancelled().await;
            // Reads are answered for as long as the calls take.
            runtime.drain().await;
            service.close();
            deaf.cancel();
            // The socket must be gone before the lock is, or it might be the next host's that is removed.
            if let Some(serving) = serving {
                let _ = serving.await;
            }
            let _ = spawn_blocking(move || release(runtime.store(), &made)).await;
            drop(gone);
        });
        host
    }

    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    pub(super) fn providers(&self) -> &watch::Sender<Providers> {
        &self.providers
    }

    pub fn service(&self) -> &Service {
        &self.service
    }

    /// Answers a request of this process.
    pub(super) async fn answer(&self, request: Request) -> Response {
        let Ok(response) = self.router.clone().oneshot(axum::extract::Request::from(request)).await;
        response
    }

    pub(super) fn is_leaving(&self) -> bool {
        self.leave.is_cancelled()
    }

    /// Lets a watch that began before the first `up` see it.
    pub(super) fn leave_when_state_appears(&self, location: Location) {
        let leave = self.leave.clone();
        tokio::spawn(self.leave.clone().run_until_cancelled_owned(async move {
            while !location.has_state() {
                sleep(Duration::from_millis(200)).await;
            }
            leave.cancel();
        }));
    }

    /// Goes on working for others while calls are under way. A drain would hold up all their work until
    /// the slowest call had ended.
    pub(super) async fn linger(&self) {
        if timeout(NOTICEABLE, self.runtime.quiet()).await.is_err() {
            terminal::note("Waiting for the calls under way to end.");
            let _ = timeout(LINGER, self.runtime.quiet()).await;
        }
    }

    /// Lets the calls under way end, and frees the state for the next host.
    pub async fn close(&self) {
        self.leave.cancel();
        self.gone.cancelled().await;
    }
}

/// The journal of calls lies beside a local state. For a shared one it is the account's, on this machine.
pub(super) fn providers(sandbox: &Sandbox, location: &Location) -> Providers {
    let journal = location.folder().map(|state| Journal::new(state.join("calls"))).unwrap_or_else(|| {
        let chosen = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
        let own = chosen.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".local/state"));
        Journal::for_shared_state(own.join("sinter/calls"))
    });
    Providers::new(sandbox.clone(), journal)
}

/// The folders that opening the state will make, the innermost first.
fn missing_folders(state: &Path) -> Vec<PathBuf> {
    let is_missing =
        |path: &&Path| path.symlink_metadata().is_err_and(|why| why.kind() == ErrorKind::NotFound);
    let missing: Vec<_> = state.ancestors().filter(|path| *path != "").take_while(is_missing).collect();
    // `new/..` is missing too, and yet it names a folder that exists.
    if missing.iter().any(|path| path.file_name().is_none()) {
        return Vec::new();
    }
    missing.into_iter().map(PathBuf::from).collect()
}

/// Closes the store. Folders that were made for nothing, as for a rejected `up`, go while the lock is held.
fn release(store: &Store, made: &[PathBuf]) {
    if let Some((state, parents)) = made.split_first()
        && store.is_unused()
    {
        // In one step, so that no other process opens half of it.
        let unused = state.with_added_extension(format!("{}.unused", std::process::id()));
        let _ = fs::rename(state, &unused)
            .and_then(|()| fs::remove_dir_all(unused))
            .and_then(|()| parents.iter().try_for_each(fs::remove_dir));
    }
    store.close();
}
