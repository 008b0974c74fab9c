//! Ctrl-C and SIGTERM. The first asks the command to wind down, and the second exits at once.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Exit};
use crate::terminal;

/// Wrappers such as `timeout` send one signal twice: to their child, and to its group.
const ECHO: Duration = Duration::from_millis(30);

static INTERRUPTED: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);

/// Takes the signals over. `farewell` runs on the second one.
pub fn listen(farewell: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let listen =
        |kind| signal(kind).map_err(|why| Error::rejected(format!("cannot listen for signals: {why}")));
    let (mut interrupts, mut terminations) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    tokio::spawn(async move {
        let mut next = async || {
            tokio::select! {
                _ = interrupts.recv() => {}
                _ = terminations.recv() => {}
            }
            Instant::now()
        };
        let first = next().await;
        INTERRUPTED.cancel();
        while next().await < first + ECHO {}
        let _ = terminal::LIVE.clear();
        farewell();
        // Every step is durable, so this loses no more than `kill -9` does: nothing.
        std::process::exit(Exit::Cancelled as i32);
    });
    Ok(())
}

/// Waits for the first signal.
pub async fn first() {
    INTERRUPTED.cancelled().await;
}

/// Runs work that changes nothing, and so can be dropped at the first signal.
pub async fn or_stop<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let result = INTERRUPTED.run_until_cancelled(work).await;
    result.unwrap_or_else(|| Err(nothing_changed()))
}

/// Sends a change, unless a signal has come. Once it is on its way, only the answer tells what to cancel.
pub async fn or_hold_back<T>(request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    if INTERRUPTED.is_cancelled() {
        return Err(nothing_changed());
    }
    let mut request = std::pin::pin!(request);
    if let Some(answer) = INTERRUPTED.run_until_cancelled(&mut request).await {
        return answer;
    }
    terminal::note("Waiting to learn whether the request was accepted. Press Ctrl-C again to exit now.");
    request.await
}

pub fn nothing_changed() -> Error {
    Error::cancelled("interrupted; nothing was changed")
}
