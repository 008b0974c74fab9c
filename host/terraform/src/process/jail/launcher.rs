//! The helper beside the provider. It starts it, connects to it, and hands the connection out. So the warden
//! never opens a path that the provider chose.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode, Stdio};
use std::{fs, thread};

use rustix::process::{Signal, kill_current_process_group};
use serde::{Deserialize, Serialize};

use super::channel::Channel;

const MAX_HANDSHAKE: u64 = 8 * 1024;

#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub program: PathBuf,
    pub environment: Vec<(String, String)>,
    pub files: Vec<(PathBuf, String)>,
}

#[derive(Serialize, Deserialize)]
pub enum Notice {
    /// The launcher runs, so the jail stands.
    Inside,
    /// With the protocol's version. The connection comes with it.
    Connected(u8),
    Failed(String),
}

pub fn run() -> io::Result<ExitCode> {
    let channel = Channel::inherited()?;
    channel.send(&Notice::Inside, None)?;
    let (launch, _) = channel.receive::<Launch>()?;
    let mut warden = channel.0.try_clone()?;
    thread::spawn(move || {
        let _ = io::copy(&mut warden, &mut io::sink());
        kill_current_process_group(Signal::KILL)
    });
    let mut provider = match start(launch) {
        Ok(provider) => provider,
        Err(reason) => return channel.send(&Notice::Failed(reason), None).map(|()| ExitCode::FAILURE),
    };
    match connect(&mut provider) {
        Ok(Some((protocol, stream))) => channel.send(&Notice::Connected(protocol), Some(stream.as_fd()))?,
        // Its status and its last words say why.
        Ok(None) => {}
        Err(reason) => channel.send(&Notice::Failed(reason), None)?,
    }
    let status = provider.wait()?;
    Ok(ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8))
}

fn start(Launch { program, environment, files }: Launch) -> Result<Child, String> {
    for (path, text) in files {
        fs::write(&path, text).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    }
    let mut command = Command::new(program);
    command.env_clear().envs(environment).stdin(Stdio::null()).stdout(Stdio::piped());
    command.spawn().map_err(|error| match error.kind() {
        ErrorKind::NotFound => "it needs an interpreter or a loader that it cannot see".into(),
        _ => format!("it cannot be executed: {error}"),
    })
}

/// `None` if the provider printed nothing.
fn connect(provider: &mut Child) -> Result<Option<(u8, UnixStream)>, String> {
    let Some(mut output) = provider.stdout.take().map(BufReader::new) else { return Ok(None) };
    let mut line = Vec::new();
    if output.by_ref().take(MAX_HANDSHAKE).read_until(b'\n', &mut line).unwrap_or(0) == 0 {
        return Ok(None);
    }
    thread::spawn(move || io::copy(&mut output, &mut io::sink()));
    let line = String::from_utf8_lossy(&line);
    let (protocol, path) = handshake(line.trim_end())?;
    let stream =
        UnixStream::connect(path).map_err(|error| format!("its socket cannot be reached: {error}"))?;
    Ok(Some((protocol, stream)))
}

fn handshake(line: &str) -> Result<(u8, &str), String> {
    match line.split('|').collect::<Vec<_>>()[..] {
        ["1", "5", "unix", path, "grpc", ..] => Ok((5, path)),
        ["1", "6", "unix", path, "grpc", ..] => Ok((6, path)),
        ["1", version, _, _, ..] if !matches!(version, "5" | "6") => {
            Err(format!("it speaks version {version} of the plugin protocol, and sinter speaks 5 and 6"))
        }
        _ => Err(format!("it does not begin as a Terraform provider does, but prints `{line}`")),
    }
}
