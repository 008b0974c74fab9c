//! Ctrl-C and SIGTERM. The first asks the command to wind down, and the second exits at once.

use std::sync::LazyLock;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Exit};
use crate::terminal;

static INTERRUPTED: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);

/// Takes the signals over. `farewell` runs on the second one.
pub fn listen(farewell: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let listen =
        |kind| signal(kind).map_err(|why| Error::rejected(format!("cannot listen for signals: {why}")));
    let (mut interrupts, mut terminations) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    tokio::spawn(async move {
        for _ in 0..2 {
            tokio::select! {
                _ = interrupts.recv() => {}
                _ = terminations.recv() => {}
            }
            INTERRUPTED.cancel();
        }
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
    result.unwrap_or_else(|| Err(Error::cancelled("interrupted; nothing was changed")))
}
