//! Where a provider runs: with no environment, no file and no network but what its warden gives it.

mod bubblewrap;
mod channel;
#[cfg(target_os = "linux")]
mod filter;
pub mod launcher;
#[cfg(target_os = "linux")]
pub mod network;

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};
use sinter_model::Secrets;
use sinter_sandbox::native::{Table, presentable_line};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr, Command};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::timeout;

use super::HIDDEN_COMMAND;
use super::message::Setup;
use super::outlet::{Outlet, Socket};
use channel::Channel;
use launcher::{Launch, Notice};

/// By this, a provider knows that it was not started by hand.
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const START_LIMIT: Duration = Duration::from_secs(120);
/// How long a provider that has hung up is given to exit, and its last words to arrive.
const GRACE: Duration = Duration::from_secs(2);
const MAX_LINE: u64 = 4096;
/// By how many percent Go lets a heap grow between collections. A provider keeps little and discards much, and at
/// Go's own 100 it may spend a quarter of its time collecting.
const HEAP_GROWTH: &str = "200";

/// What the helper that furnishes the network is told.
#[derive(Serialize, Deserialize)]
struct Furnishing {
    doors: Vec<SocketAddr>,
    bubblewrap: PathBuf,
    arguments: Vec<OsString>,
}

/// Dropping it kills all that runs in it.
pub struct Jail {
    process: Child,
    group: Option<Pid>,
    /// The launcher kills its provider when this closes.
    channel: Arc<Channel>,
    last_words: JoinHandle<Option<String>>,
    /// That of a provider which is not confined.
    scratch: Option<TempDir>,
}

/// Why a provider did not start.
enum Setback {
    Unconfinable,
    Silent,
    Said(String),
}

impl Jail {
    /// Gives the provider's protocol, and the connection to it. The outlet is served from then on.
    pub async fn start(
        table: &Table,
        setup: &Setup,
        outlet: &Arc<Outlet>,
    ) -> Result<(Self, u8, tokio::net::UnixStream), String> {
        let refusal = |why: String| {
            format!(
                "it cannot be confined here: {why}; to run it with all that this account can do, add \
                 `allow.unconfined = true` to {}",
                table.whereabouts()
            )
        };
        let sinter = env::current_exe().map_err(|error| error.to_string())?;
        let binary = fs::canonicalize(&setup.binary)
            .map_err(|error| format!("cannot find {}: {error}", setup.binary.display()))?;
        let (command, furnishing) = if table.allow.unconfined {
            let mut command = Command::new(sinter);
            command.args([HIDDEN_COMMAND, "launcher"]).current_dir(&setup.table.folder);
            (command, None)
        } else {
            let bubblewrap = bubblewrap::find().map_err(refusal)?;
            let mut command = Command::new(&bubblewrap);
            command.args(bubblewrap::outer(&sinter)).env_clear().current_dir("/");
            let arguments = bubblewrap::inner(&sinter, &binary, table, setup.reach)?;
            (command, Some(Furnishing { doors: outlet.doors(), bubblewrap, arguments }))
        };
        let mut jail = Self::spawn(command, furnishing.is_none()).map_err(|error| error.to_string())?;
        let launching = jail.launch(furnishing, binary, setup.own_name.as_deref(), outlet);
        let reason = match timeout(START_LIMIT, launching).await {
            Ok(Ok((protocol, stream))) => return Ok((jail, protocol, stream)),
            Ok(Err(Setback::Said(reason))) => reason,
            Ok(Err(Setback::Unconfinable)) if !table.allow.unconfined => {
                refusal(format!("bubblewrap {}", jail.end().await))
            }
            Ok(Err(_)) => format!("it {}", jail.end().await),
            Err(_) => format!("it was not ready within {}", humantime::format_duration(START_LIMIT)),
        };
        Err(presentable_line(&reason, &Secrets::default()))
    }

    fn spawn(mut command: Command, needs_scratch: bool) -> io::Result<Self> {
        let scratch = needs_scratch.then(private_folder).transpose()?;
        let (ours, theirs) = UnixStream::pair()?;
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::piped()).process_group(0);
        let mut process = command.spawn()?;
        let group = process.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let last_words = tokio::spawn(last_words(process.stderr.take()));
        Ok(Self { process, group, channel: Arc::new(Channel(ours)), last_words, scratch })
    }

    async fn launch(
        &self,
        furnishing: Option<Furnishing>,
        binary: PathBuf,
        own_name: Option<&str>,
        outlet: &Arc<Outlet>,
    ) -> Result<(u8, tokio::net::UnixStream), Setback> {
        let said = |error: io::Error| Setback::Said(error.to_string());
        let sockets = self.converse(|channel| gather_sockets(channel, furnishing)).await;
        let proxy = outlet.serve(sockets.map_err(|_| Setback::Unconfinable)?).map_err(said)?;

        let scratch = self.scratch.as_ref().map_or(Path::new(bubblewrap::SCRATCH), TempDir::path);
        let authority = scratch.join("authority.pem");
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let own_log = own_name.and_then(log_variable);
        let mut environment = vec![
            ("TF_PLUGIN_MAGIC_COOKIE", COOKIE.into()),
            ("PLUGIN_PROTOCOL_VERSIONS", "5,6".into()),
            ("TF_LOG_SDK", "off".into()),
            ("GOGC", HEAP_GROWTH.into()),
            ("TMPDIR", text(scratch)),
            ("SSL_CERT_FILE", text(&authority)),
        ];
        environment.extend(own_log.as_deref().map(|name| (name, "off".into())));
        environment.extend(outlet.environment(proxy));
        let mut files = vec![(authority, outlet.authority())];
        let program = if self.scratch.is_some() {
            let own = ["HOME", "PATH", "USER"].into_iter();
            environment.extend(own.filter_map(|name| Some((name, env::var(name).ok()?))));
            binary
        } else {
            let own = [
                ("HOME", bubblewrap::SCRATCH),
                ("LD_LIBRARY_PATH", bubblewrap::LIBRARIES),
                ("USER", "sinter"),
            ];
            environment.extend(own.map(|(name, value)| (name, value.into())));
            files.extend([
                ("/etc/hosts".into(), outlet.hosts()),
                ("/etc/resolv.conf".into(), "nameserver 127.0.0.1\n".into()),
                ("/etc/nsswitch.conf".into(), "passwd: files\nhosts: files dns\n".into()),
                ("/etc/passwd".into(), format!("sinter:x:1000:1000::{}:\n", bubblewrap::SCRATCH)),
            ]);
            bubblewrap::PROVIDER.into()
        };
        let environment = environment.into_iter().map(|(name, value)| (name.into(), value)).collect();
        let launch = Launch { program, environment, files };
        let launched =
            self.converse(move |channel| channel.send(&launch, None).and_then(|()| channel.receive()));
        match launched.await {
            Ok((Notice::Connected(protocol @ (5 | 6)), Some(socket))) => {
                let stream = UnixStream::from(socket);
                stream.set_nonblocking(true).map_err(said)?;
                Ok((protocol, tokio::net::UnixStream::from_std(stream).map_err(said)?))
            }
            Ok((Notice::Failed(reason), _)) => Err(Setback::Said(reason)),
            _ => Err(Setback::Silent),
        }
    }

    async fn converse<T: Send + 'static>(
        &self,
        talk: impl FnOnce(&Channel) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let channel = self.channel.clone();
        spawn_blocking(move || talk(&channel)).await?
    }

    pub async fn exited(&mut self) {
        let _ = self.process.wait().await;
    }

    /// Makes sure that it is over, and says how it ended, as the end of a sentence about it. That may hold secrets.
    pub async fn end(&mut self) -> String {
        let status = timeout(GRACE, self.process.wait()).await.ok().and_then(Result::ok);
        self.kill();
        // Each helper passes on a signal as a shell does.
        let how = match status.and_then(|status| status.code().or_else(|| Some(128 + status.signal()?))) {
            Some(code @ 129..=192) => format!("was killed by signal {}", code - 128),
            Some(code) => format!("exited with status {code}"),
            None => "stopped answering".into(),
        };
        match timeout(GRACE, &mut self.last_words).await {
            Ok(Ok(Some(words))) => format!("{how}; it last wrote: {words}"),
            _ => how,
        }
    }

    fn kill(&mut self) {
        let _ = self.channel.0.shutdown(std::net::Shutdown::Both);
        let _ = self.group.take().map(|group| kill_process_group(group, Signal::KILL));
    }
}

impl Drop for Jail {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The level of a provider's own log, which unless it is set has every request and response. Nobody reads it.
fn log_variable(own_name: &str) -> Option<String> {
    let is_plain = own_name.len() <= 64 && own_name.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_plain.then(|| format!("TF_LOG_PROVIDER_{}", own_name.to_ascii_uppercase()))
}

/// Whoever can open the provider's socket can use its grants.
fn private_folder() -> io::Result<TempDir> {
    tempfile::Builder::new().permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700)).tempdir()
}

/// The sockets of the outlet. Returns once the launcher runs.
fn gather_sockets(channel: &Channel, furnishing: Option<Furnishing>) -> io::Result<Vec<(Socket, OwnedFd)>> {
    let mut sockets = Vec::new();
    match furnishing {
        Some(furnishing) => {
            channel.send(&furnishing, None)?;
            while let (Some(role), Some(socket)) = channel.receive()? {
                sockets.push((role, socket));
            }
        }
        None => sockets.push((Socket::Proxy, TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.into())),
    }
    channel.receive::<Notice>().map(|_| sockets)
}

/// Reads standard error to its end. Gives the line that says why Go gave up, or else the last that is no log.
async fn last_words(stream: Option<ChildStderr>) -> Option<String> {
    let mut stream = BufReader::new(stream?);
    let (mut fatal, mut last, mut line, mut is_cut) = (None, None, Vec::new(), false);
    while (&mut stream).take(MAX_LINE).read_until(b'\n', &mut line).await.is_ok_and(|length| length > 0) {
        // A long line is left out whole, since a part of a secret would not be recognised.
        let was_cut = std::mem::replace(&mut is_cut, line.len() as u64 == MAX_LINE && !line.ends_with(b"\n"));
        let text = String::from_utf8_lossy(&line).trim().to_owned();
        line.clear();
        let is_log = text.starts_with(|first: char| first == '{' || first.is_ascii_digit());
        if was_cut || is_cut || is_log || text.is_empty() {
            continue;
        }
        if text.starts_with("panic: ") || text.starts_with("fatal error: ") {
            fatal.get_or_insert(text);
        } else {
            last = Some(text);
        }
    }
    fatal.or(last)
}
