//! The process that owns a provider and its outlet, so that a call can end after its host has.
//!
//! It exits, with its provider, once its host has let go and its durable calls have ended, or the provider has died.

use std::collections::HashMap;
use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit, setsid};
use sinter_sandbox::native::{Table, presentable, size};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::OwnedWriteHalf;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc, watch};
use tokio::task::{AbortHandle, JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};

use super::grpc::{Client, Failure};
use super::jail::Jail;
use super::journal::Entry;
use super::message::{self, Called, Fault, Order, Report, Setup};
use super::outlet::Outlet;
use super::witness::Witness;
use super::{Begun, Ticket};

/// A provider that hangs must not be left running for ever.
const LONGEST_DURABLE_CALL: Duration = Duration::from_secs(24 * 60 * 60);
/// For so long the host is not told that a durable call has begun, unless it has ended too. So nobody polls for a
/// quick one, and the engine stores no further checkpoint.
const QUICK_CALL: Duration = Duration::from_secs(1);
/// How long a call whose connection broke waits to hear that its provider has died, and why.
const INQUEST: Duration = Duration::from_secs(5);
/// An answer that cannot be written, as to a full disk, is tried again each second for so long.
const TRIES_TO_KEEP: u32 = 600;

type Orders = mpsc::UnboundedReceiver<(Order, Bytes)>;

struct Warden {
    table: Arc<Table>,
    client: Client,
    outlet: Arc<Outlet>,
    witness: Arc<Witness>,
    reports: mpsc::UnboundedSender<Vec<u8>>,
    room: Semaphore,
    /// How the provider ended, once it has.
    death: watch::Sender<Option<String>>,
}

pub fn run() -> io::Result<ExitCode> {
    // Neither Ctrl-C nor the end of the host's terminal is meant for a call under way.
    setsid()?;
    // A program that renews a credential may write to this pipe, and would die of it if the host's end were the last.
    let _complaints = std::fs::File::open("/proc/self/fd/2");
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    // One thread, since the jail dies with the thread that made it.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(attend());
    runtime.shutdown_background();
    result.map(|()| ExitCode::SUCCESS)
}

async fn attend() -> io::Result<()> {
    let host = std::os::unix::net::UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    host.set_nonblocking(true)?;
    let (from_host, to_host) = UnixStream::from_std(host)?.into_split();
    let mut from_host = BufReader::new(from_host);
    let Ok((setup, _)) = message::read::<Setup>(&mut from_host).await else { return Ok(()) };
    let (inbox, mut orders) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Ok(order) = message::read(&mut from_host).await
            && inbox.send(order).is_ok()
        {}
    });
    let (reports, outbox) = mpsc::unbounded_channel();
    let writing = tokio::spawn(write(outbox, to_host));
    let greet =
        |greeting: Result<u8, String>| message::frame(&greeting, &[]).map(|it| drop(reports.send(it)));

    let witness = Arc::new(Witness::default());
    let starting = async {
        let table = setup.table.open()?;
        let outlet = Outlet::new(table.clone(), setup.reach, witness.clone())?;
        let started = Jail::start(&table, &setup, &outlet).await?;
        Ok((table, outlet, started))
    };
    let started = tokio::select! {
        started = starting => started,
        // No order comes before the greeting, so the host is gone.
        _ = orders.recv() => return Ok(()),
    };
    match started {
        Err(reason) => greet(Err(reason))?,
        Ok((table, outlet, (jail, protocol, stream))) => {
            let (client, connection) = Client::new(stream).await?;
            greet(Ok(protocol))?;
            let (room, death) = (Semaphore::new(table.limits.parallel), watch::Sender::new(None));
            let reports = reports.clone();
            let warden = Arc::new(Warden { table, client, outlet, witness, reports, room, death });
            tokio::select! {
                () = warden.serve(orders) => {}
                () = warden.supervise(jail, connection) => {}
            }
        }
    }
    drop(reports);
    let _ = timeout(INQUEST, writing).await;
    Ok(())
}

/// No call waits for a host that has stopped reading.
async fn write(mut frames: mpsc::UnboundedReceiver<Vec<u8>>, mut host: OwnedWriteHalf) {
    while let Some(frame) = frames.recv().await
        && host.write_all(&frame).await.is_ok()
    {}
}

impl Warden {
    /// Never ends. Dropping it kills the provider.
    async fn supervise(&self, mut jail: Jail, connection: impl Future<Output = ()>) {
        let listening = async { tokio::join!(connection, self.client.discard_output()) };
        tokio::select! {
            _ = listening => {}
            () = jail.exited() => {}
        }
        let cause = presentable(&jail.end().await, &self.witness.secrets());
        self.report(&Report::Dying, &[]);
        self.death.send_replace(Some(format!("provider `{}` {cause}", self.table.name)));
        std::future::pending().await
    }

    async fn serve(self: &Arc<Self>, mut orders: Orders) {
        let (mut calls, mut passing) = (JoinSet::new(), HashMap::<u64, AbortHandle>::new());
        let mut death = self.death.subscribe();
        loop {
            let order = tokio::select! {
                biased;
                Some(ended) = calls.join_next() => {
                    ended.iter().for_each(|id| drop(passing.remove(id)));
                    continue;
                }
                order = orders.recv() => order,
                _ = death.wait_for(Option::is_some), if calls.is_empty() => return,
            };
            let Some((order, request)) = order else { break };
            let warden = self.clone();
            match order {
                Order::Cancel { id } => passing.remove(&id).iter().for_each(AbortHandle::abort),
                Order::Call { id, method, secrets, durable } => {
                    let (is_durable, call) = (durable.is_some(), Call { id, method, request, secrets });
                    let handle = calls.spawn(async move {
                        match durable {
                            Some((folder, ticket)) => warden.call_durably(call, folder, ticket).await,
                            None => warden.call_in_passing(call).await,
                        }
                        id
                    });
                    passing.extend((!is_durable).then_some((id, handle)));
                }
            }
        }
        passing.values().for_each(AbortHandle::abort);
        while calls.join_next().await.is_some() {}
    }

    async fn call_in_passing(&self, call: Call) {
        let id = call.id;
        let called = match self.obituary() {
            Some(reason) => Fault::NotSent(reason).into(),
            None => self.call(call, false).await,
        };
        let (ending, payload) = called.split();
        self.report(&Report::Ended(id, ending), &payload);
    }

    async fn call_durably(&self, call: Call, folder: PathBuf, ticket: Ticket) {
        let id = call.id;
        let answer = |begun| self.report(&Report::Begun(id, begun), &[]);
        if let Some(reason) = self.obituary() {
            return answer(Err(reason));
        }
        let Ok(turn) = self.room.try_acquire() else { return answer(Ok(Begun::NoRoom)) };
        let place = folder.display().to_string();
        let begun = spawn_blocking(move || Entry::begin(&folder, ticket)).await;
        let entry = match begun.unwrap_or_else(|error| Err(error.into())) {
            Err(error) => return answer(Err(format!("cannot record a call in {place}: {error}"))),
            Ok(None) => return answer(Ok(Begun::Yes)),
            Ok(Some(entry)) => entry,
        };
        let mut finishing = pin!(self.finish(call, entry, turn));
        let has_ended = timeout(QUICK_CALL, &mut finishing).await.is_ok();
        answer(Ok(Begun::Yes));
        if !has_ended {
            finishing.await;
        }
    }

    /// Sends the call and keeps its answer.
    async fn finish(&self, call: Call, entry: Entry, _turn: SemaphorePermit<'_>) {
        let ended = Arc::new((entry, self.call(call, true).await));
        for _ in 0..TRIES_TO_KEEP {
            let ended = ended.clone();
            if matches!(spawn_blocking(move || ended.0.keep(&ended.1)).await, Ok(Ok(()))) {
                break;
            }
            sleep(Duration::from_secs(1)).await;
        }
    }

    async fn call(&self, Call { id, method, request, secrets }: Call, is_durable: bool) -> Called {
        let (name, limits, place) = (&self.table.name, self.table.limits, self.table.whereabouts());
        let watch = self.witness.watch(id, secrets);
        let patience = if is_durable { LONGEST_DURABLE_CALL } else { limits.call };
        let lost = |what: String| Fault::Lost(format!("provider `{name}` {what}"));
        let answer = timeout(patience, self.client.call(&method, &request, limits.answer)).await;
        let answer = match answer {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(Failure::Status { code, message })) => {
                Err(Fault::Status { code, message: presentable(&message, &self.witness.secrets()) })
            }
            Ok(Err(Failure::Malformed)) => Err(lost("gave an answer that is not gRPC".into())),
            Ok(Err(Failure::TooLarge)) => Err(lost(format!(
                "gave an answer of more than {}; `limits.answer` in {place} raises that",
                size(limits.answer)
            ))),
            Ok(Err(Failure::Broken(error))) => {
                let _ = timeout(INQUEST, self.death.subscribe().wait_for(Option::is_some)).await;
                let death = self.death.borrow().clone();
                Err(death.map_or_else(|| lost(format!("broke off the call: {error}")), Fault::Lost))
            }
            Err(_) if is_durable => Err(lost("gave no answer within a day".into())),
            Err(_) => Err(lost(format!(
                "timed out: it passed its time limit of {} for one call; `limits.call` in {place} raises it",
                humantime::format_duration(patience)
            ))),
        };
        self.outlet.catch_up();
        let (audit, remark) = watch.finish();
        Called { answer, audit, remark, confined_by: (!self.table.allow.unconfined).then_some(place) }
    }

    /// Why no call can be sent.
    fn obituary(&self) -> Option<String> {
        let closed = || self.client.is_closed().then(|| format!("provider `{}` has ended", self.table.name));
        self.death.borrow().clone().or_else(closed)
    }

    fn report(&self, report: &Report, payload: &[u8]) {
        let _ = message::frame(report, payload).map(|frame| self.reports.send(frame));
    }
}

struct Call {
    id: u64,
    method: String,
    request: Bytes,
    secrets: Vec<Arc<str>>,
}
