//! The host's hold on one provider process.

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sinter_model::Secrets;
use sinter_sandbox::Config;
use sinter_sandbox::native::{Reach, Table};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::process::Command;
use tokio::sync::{mpsc, oneshot};

use super::message::{self, Called, Fault, Order, Report, Setup};
use super::{HIDDEN_COMMAND, Journal, Ticket};

/// Once this is dropped, or the host dies, the process finishes its durable calls and ends.
pub struct Plugin {
    name: Arc<str>,
    protocol: u8,
    orders: mpsc::UnboundedSender<Vec<u8>>,
    waiting: Arc<Waiting>,
    next_id: AtomicU64,
    is_dying: Arc<AtomicBool>,
    /// The granted folders that did not exist when it started. It sees them empty for good.
    unmade: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Begun {
    /// Now or earlier, here or elsewhere. The journal tells the rest.
    Yes,
    /// Nothing was sent, since `limits.parallel` durable calls are under way.
    NoRoom,
}

type Waiters = HashMap<u64, oneshot::Sender<(Report, Bytes)>>;

/// Who waits for which report. `None` once the warden is gone.
struct Waiting(Mutex<Option<Waiters>>);

impl Waiting {
    fn lock(&self) -> MutexGuard<'_, Option<Waiters>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Plugin {
    /// Runs `binary` within the table's grants, and waits for its handshake. The program that calls this must
    /// call [`run_helper`](super::run_helper) first thing in its `main`. `own_name` is what the provider calls
    /// itself, once that is known. The error is a whole sentence.
    pub async fn start(
        config: &Config,
        table: &Table,
        binary: &Path,
        own_name: Option<&str>,
        reach: Reach,
    ) -> Result<Self, String> {
        let unmade = table.allow.dirs.iter().map(|grant| grant.host.clone());
        let unmade = unmade.filter(|folder| reach == Reach::ReadOnly && !folder.exists()).collect();
        let starting = async {
            let own_name = own_name.map(Into::into);
            let setup = Setup { table: config.portable(table), binary: binary.into(), own_name, reach };
            let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
            // As its standard output, the socket is the one thing that no program for a credential inherits.
            let mut warden = warden()?
                .stdin(Stdio::null())
                .stdout(OwnedFd::from(theirs))
                .stderr(Stdio::piped())
                .spawn()?;
            // If the warden held the host's own stream, whoever reads that would wait for it.
            tokio::spawn(async move {
                if let Some(mut complaints) = warden.stderr.take() {
                    let _ = tokio::io::copy(&mut complaints, &mut tokio::io::stderr()).await;
                }
                warden.wait().await
            });
            ours.set_nonblocking(true)?;
            let (reports, mut orders) = UnixStream::from_std(ours)?.into_split();
            orders.write_all(&message::frame(&setup, &[])?).await?;
            let mut reports = BufReader::new(reports);
            let (protocol, _) = message::read::<Result<u8, String>>(&mut reports)
                .await
                .map_err(|_| io::Error::other("its warden ended at once"))?;
            let plugin = Self::attach(table, protocol.map_err(io::Error::other)?, orders, reports);
            Ok::<_, io::Error>(Self { unmade, ..plugin })
        };
        starting.await.map_err(|error| format!("cannot start provider `{}`: {error}", table.name))
    }

    fn attach(
        table: &Table,
        protocol: u8,
        mut pipe: OwnedWriteHalf,
        mut reports: BufReader<OwnedReadHalf>,
    ) -> Self {
        // A task writes, so that a call which is dropped leaves no half of a frame.
        let (orders, mut queue) = mpsc::unbounded_channel::<Vec<u8>>();
        tokio::spawn(async move {
            while let Some(frame) = queue.recv().await
                && pipe.write_all(&frame).await.is_ok()
            {}
        });
        let waiting = Arc::new(Waiting(Mutex::new(Some(Waiters::new()))));
        let is_dying = Arc::new(AtomicBool::new(false));
        let plugin = Self {
            name: table.name.clone(),
            protocol,
            orders,
            waiting: waiting.clone(),
            next_id: 0.into(),
            is_dying: is_dying.clone(),
            unmade: Vec::new(),
        };
        tokio::spawn(async move {
            while let Ok((report, payload)) = message::read(&mut reports).await {
                let (Report::Ended(id, _) | Report::Begun(id, _)) = report else {
                    is_dying.store(true, Ordering::Relaxed);
                    continue;
                };
                let waiter = waiting.lock().as_mut().and_then(|waiters| waiters.remove(&id));
                if let Some(waiter) = waiter {
                    let _ = waiter.send((report, payload));
                }
            }
            *waiting.lock() = None;
        });
        plugin
    }

    /// 5 or 6.
    pub fn protocol(&self) -> u8 {
        self.protocol
    }

    /// False for good once it has died, or its view of the folders is out of date. Another must be started, and configured again.
    pub fn is_alive(&self) -> bool {
        let is_over = self.waiting.lock().is_none() || self.is_dying.load(Ordering::Relaxed);
        !is_over && !self.unmade.iter().any(|folder| folder.exists())
    }

    /// Makes a call that lives and dies with this future, and ends after `limits.call`. `method` is a path such
    /// as `/tfplugin5.Provider/ReadResource`. `secrets` are those of the request and of the provider's `config`.
    pub async fn call(&self, method: &str, request: Bytes, secrets: &Secrets) -> Called {
        match self.order(method, &request, secrets, None).await {
            Ok((Report::Ended(_, ending), payload)) => Called::join(ending, payload),
            Ok(_) => Fault::Lost(self.death()).into(),
            Err(fault) => fault.into(),
        }
    }

    /// Sends a ticket's call, unless it has been sent before, and waits for its end only if that comes soon.
    /// After an error, as after [`Begun::Yes`], only [`Journal::collect`] knows what became of it.
    pub async fn call_durably(
        &self,
        journal: &Journal,
        ticket: &Ticket,
        method: &str,
        request: Bytes,
        secrets: &Secrets,
    ) -> Result<Begun, String> {
        match self.order(method, &request, secrets, Some((journal, ticket))).await {
            Ok((Report::Begun(_, begun), _)) => begun,
            Ok(_) => Err(self.death()),
            Err(fault) => Err(fault.to_string()),
        }
    }

    async fn order(
        &self,
        method: &str,
        request: &[u8],
        secrets: &Secrets,
        durable: Option<(&Journal, &Ticket)>,
    ) -> Result<(Report, Bytes), Fault> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let durable = durable.map(|(journal, ticket)| (journal.folder().into(), ticket.clone()));
        let order =
            Order::Call { id, method: method.into(), secrets: secrets.texts().cloned().collect(), durable };
        let frame = message::frame(&order, request)
            .map_err(|error| Fault::NotSent(format!("cannot call provider `{}`: {error}", self.name)))?;
        let (waiter, report) = oneshot::channel();
        self.waiting.lock().as_mut().ok_or_else(|| Fault::NotSent(self.death()))?.insert(id, waiter);
        let _interest = Interest { plugin: self, id };
        self.orders.send(frame).map_err(|_| Fault::NotSent(self.death()))?;
        report.await.map_err(|_| Fault::Lost(self.death()))
    }

    fn death(&self) -> String {
        format!("the process of provider `{}` has ended", self.name)
    }
}

/// Calls off a call that nobody waits for any more. A durable one goes on.
struct Interest<'a> {
    plugin: &'a Plugin,
    id: u64,
}

impl Drop for Interest<'_> {
    fn drop(&mut self) {
        let Self { plugin, id } = *self;
        if plugin.waiting.lock().as_mut().is_some_and(|waiters| waiters.remove(&id).is_some()) {
            let _ = message::frame(&Order::Cancel { id }, &[]).map(|frame| plugin.orders.send(frame));
        }
    }
}

fn warden() -> io::Result<Command> {
    let program = std::env::current_exe()?;
    if !program.exists() {
        return Err(io::Error::other("sinter's own program was replaced while it ran; start it again"));
    }
    let mut command = match &inherited_descriptors()[..] {
        [] => Command::new(program),
        // They would reach the provider, or keep a lock that is the host's. Rust has no safe way to close them.
        descriptors => {
            let closings: String = descriptors.iter().map(|number| format!(" {number}>&-")).collect();
            // A plain shell may know only descriptors of one digit. With `-p`, bash runs nothing from the environment.
            let has_bash = Path::new("/bin/bash").exists();
            let (shell, flags) = if has_bash { ("/bin/bash", "-pc") } else { ("/bin/sh", "-c") };
            let mut command = Command::new(shell);
            command.args([flags, &format!("exec \"$0\" \"$@\"{closings}")]).arg(program);
            command
        }
    };
    command.args([HIDDEN_COMMAND, "warden"]);
    Ok(command)
}

/// The files, beyond the standard three, that whoever started the host left open for all its children.
fn inherited_descriptors() -> Vec<u32> {
    let open = std::fs::read_dir("/proc/self/fdinfo").into_iter().flatten().flatten();
    let inherited = open.filter_map(|entry| {
        let number = entry.file_name().to_str()?.parse().ok().filter(|&number| number > 2)?;
        let info = std::fs::read_to_string(entry.path()).ok()?;
        let flags =
            info.lines().find_map(|line| u32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok())?;
        (flags & rustix::fs::OFlags::CLOEXEC.bits() == 0).then_some(number)
    });
    inherited.collect()
}
