//! Runs a program that declares a stack's resources.

mod relay;

use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use sinter_runtime::api::{OpenedRun, ProblemKind, Run};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::time::timeout;

use crate::client::Client;
use crate::error::Error;
use crate::{interrupt, terminal};
use relay::Relay;

/// How long a program has to end by itself once its run is over, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(3);
const LONGEST_LINE: u64 = 16 << 10;
/// What gives access to all stacks. A program gets the token of its run instead.
const WITHHELD: [&str; 2] = ["SINTER_KEY", "SINTER_STATE"];

/// Runs the program until it exits or `over` is ready. If it exits and has not finished its run, the run
/// fails. After an interrupt the run is left open, for the caller to cancel.
pub async fn run(
    client: &Arc<Client>,
    command: &str,
    opened: &OpenedRun,
    over: impl Future<Output = ()>,
) -> Result<Run, Error> {
    let ending = match supervise(client, command, opened, over).await {
        Ok(None) => return client.run(&opened.id).await,
        Ok(Some(status)) if status.success() => "it exited without finishing its run".into(),
        Ok(Some(status)) => format!("it ended with {status}").replace(": ", " "),
        Err(error) => error.reason,
    };
    let run = client.run(&opened.id).await?;
    if !run.open {
        return Ok(run);
    }
    match client.fail_run(&opened.id, ending).await {
        Ok(_) | Err(Error { problem: Some(ProblemKind::Conflict), .. }) => client.run(&opened.id).await,
        Err(error) => Err(error),
    }
}

/// `None` if the program had to be stopped.
async fn supervise(
    client: &Arc<Client>,
    command: &str,
    run: &OpenedRun,
    over: impl Future<Output = ()>,
) -> Result<Option<ExitStatus>, Error> {
    let relay = Relay::start(client.clone(), run.clone()).await?;
    let failed = |why| Error::failed(format!("it could not be run: {why}"));
    let (mut child, output) = spawn(command, &relay, run).map_err(failed)?;
    let echo = tokio::spawn(echo(output));
    let overdue = async {
        over.await;
        tokio::time::sleep(GRACE).await;
    };
    let status = tokio::select! {
        biased;
        () = interrupt::first() => None,
        status = child.wait() => Some(status.map_err(failed)?),
        () = overdue => None,
    };
    // A program that is told to stop may report that as its failure, and the run is cancelled, not failed.
    drop(relay);
    for signal in [Signal::TERM, Signal::KILL] {
        if let Some(group) = child.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process_group(group, signal);
            let _ = timeout(GRACE, child.wait()).await;
        }
    }
    // Something that the program left running may keep the pipe open.
    let _ = timeout(Duration::from_millis(500), echo).await;
    Ok(status)
}

fn spawn(line: &str, relay: &Relay, run: &OpenedRun) -> std::io::Result<(Child, pipe::Receiver)> {
    let (output, input) = std::io::pipe()?;
    let mut command = Command::new("sh");
    for name in WITHHELD {
        command.env_remove(name);
    }
    let exempt = std::env::var("no_proxy").or_else(|_| std::env::var("NO_PROXY")).unwrap_or_default();
    let exempt = format!("127.0.0.1,{exempt}");
    command
        .args(["-c", line])
        .envs([("SINTER_SERVER", &relay.url), ("SINTER_TOKEN", &run.token), ("SINTER_RUN", &run.id)])
        .envs(["no_proxy", "NO_PROXY"].map(|name| (name, exempt.trim_end_matches(','))))
        .envs(run.traversal.is_none().then_some(("SINTER_PREVIEW", "1")))
        .stdin(Stdio::null())
        .stdout(input.try_clone()?)
        .stderr(input)
        // Ctrl-C must reach this process alone, or a cancelled program would race to look like a failed one.
        .process_group(0)
        .kill_on_drop(true);
    Ok((command.spawn()?, pipe::Receiver::from_owned_fd(output.into())?))
}

/// Stdout is for the result, so all that the program prints goes to stderr.
async fn echo(output: pipe::Receiver) {
    let (mut output, mut line) = (BufReader::new(output), Vec::new());
    while let Ok(1..) = (&mut output).take(LONGEST_LINE).read_until(b'\n', &mut line).await {
        let text = String::from_utf8_lossy(&line).trim_end().replace('\t', "    ");
        terminal::note(&terminal::plain(&console::strip_ansi_codes(&text)));
        line.clear();
    }
}
