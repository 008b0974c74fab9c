//! `sinter serve`: a host that other software hands desired states to.

use std::path::PathBuf;
use std::time::Duration;

use sinter_engine::limits::KEPT_EVENTS;
use sinter_runtime::{Runtime, Stopped};
use sinter_server::{Address, Keyring, Listener, Schedule, Sidecar};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use crate::error::{Error, Exit};
use crate::hosting::{Files, Host, Keys, Reloader};
use crate::options::Global;
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// HOST:PORT, or unix:PATH
    #[arg(long, value_name = "ADDRESS")]
    listen: Address,
    /// More tokens than the one in SINTER_TOKEN
    #[arg(long, value_name = "FILE")]
    tokens: Option<PathBuf>,
    /// Speak TLS, with this chain of certificates in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Look for drift this often, and log it. STACK may end in `*`
    #[arg(long, value_name = "STACK=INTERVAL")]
    drift: Vec<Schedule>,
    /// Look for drift this often, and repair it. STACK may end in `*`
    #[arg(long, value_name = "STACK=INTERVAL")]
    repair: Vec<Schedule>,
    /// How many of each stack's latest events to keep
    #[arg(long, value_name = "N", default_value_t = KEPT_EVENTS, value_parser = clap::value_parser!(u64).range(1..))]
    keep_events: u64,
    /// How long to keep the outcomes and events of a deleted stack
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = humantime::parse_duration)]
    keep_deleted: Duration,
}

pub async fn serve(args: Args, global: &Global) -> Result<Exit, Error> {
    start_logging();
    crate::ulimits::raise().iter().for_each(|warning| tracing::warn!("{warning}"));
    // Before anything slow, since the signal would otherwise end the process.
    let hangups = signal(SignalKind::hangup()).map_err(Error::rejected)?;
    let files = Files {
        config: global.config.clone(),
        first_token: std::env::var_os("SINTER_TOKEN").map(|token| token.to_string_lossy().into_owned()),
        tokens: args.tokens,
        tls: args.tls_cert.zip(args.tls_key),
    };
    let config = global.load_config()?;
    let Keys { tokens, tls } = files.read_keys(&config).map_err(Error::rejected)?;
    let fingerprint = config.portable_fingerprint();
    if tokens.is_empty() && matches!(args.listen, Address::Tcp(_)) {
        return Err(Error::rejected(
            "a server on TCP needs a token: set SINTER_TOKEN, or give --tokens FILE",
        ));
    }
    let cannot_listen = |why| Error::rejected(format!("cannot listen on {}: {why}", args.listen));
    let listener = Listener::bind(&args.listen, tokens.is_empty()).await.map_err(cannot_listen)?;
    let url = listener.url(tls.is_some()).map_err(cannot_listen)?;

    let mut terminate = signal(SignalKind::terminate()).map_err(Error::rejected)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::rejected)?;
    let mut told_to_stop = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    let host = tokio::select! {
        host = Host::claim(global, config) => host?,
        () = told_to_stop() => return Ok(Exit::Complete),
    };
    host.runtime().keep_events(args.keep_events);
    let (config, keyring) = (host.runtime().publish_config(&fingerprint), Keyring::default());
    keyring.replace(tokens);
    let sidecar = Sidecar {
        files: Box::new(Reloader::new(files, &host, keyring.clone(), tls.clone())),
        tokens: keyring,
        hangups,
        drift: args.drift,
        repair: args.repair,
        keep_deleted: args.keep_deleted,
    };
    let (router, chores) = sidecar.start(host.service().clone());
    let deaf = CancellationToken::new();
    let serving = tokio::spawn(sinter_server::accept(listener, tls, router, deaf.clone()));
    tracing::info!(url, config, version = env!("CARGO_PKG_VERSION"), "listening");

    let exit = tokio::select! {
        () = told_to_stop() => Exit::Complete,
        Stopped(reason) = breakdown(host.runtime()) => {
            tracing::error!(reason, "cannot go on");
            Exit::Failed
        }
    };
    tracing::info!("draining");
    drop(chores);
    let drain = async {
        // Until the calls under way have ended, reads are answered and changes get 503.
        host.runtime().drain().await;
        host.service().close();
        deaf.cancel();
        let _ = serving.await;
        host.close().await;
    };
    tokio::select! {
        () = drain => tracing::info!("stopped"),
        () = told_to_stop() => tracing::warn!("stopped with calls under way, which the next host repeats"),
    }
    Ok(exit)
}

/// Waits for the runtime to stop by itself, which only a restart can mend.
async fn breakdown(runtime: &Runtime) -> Stopped {
    let mut commits = runtime.watch_announcements();
    loop {
        if let Err(stopped) = commits.changed().await {
            return stopped;
        }
    }
}

fn start_logging() {
    let wanted = ["SINTER_LOG", "RUST_LOG"].into_iter().find_map(|name| std::env::var(name).ok());
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .with_env_filter(EnvFilter::new(wanted.as_deref().unwrap_or("warn,sinter=info")))
        .with_writer(|| terminal::Stderr)
        .init();
}
