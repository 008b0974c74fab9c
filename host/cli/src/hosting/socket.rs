//! The Unix socket in the state folder.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use axum::response::Response;
use sinter_store::Location;

use crate::client::{Remote, Request, Undelivered};

const NAME: &str = "host.sock";
/// What fits in a socket's address on every system.
const LONGEST_PATH: usize = 100;

/// A name for the socket that is short enough, for as long as this value lives.
pub struct SocketPath {
    pub path: PathBuf,
    _folder: Option<File>,
}

impl SocketPath {
    pub fn new(folder: &Path) -> io::Result<Self> {
        let path = folder.join(NAME);
        if path.as_os_str().len() <= LONGEST_PATH || !cfg!(target_os = "linux") {
            return Ok(Self { path, _folder: None });
        }
        let folder = File::open(folder)?;
        Ok(Self {
            path: format!("/proc/self/fd/{}/{NAME}", folder.as_raw_fd()).into(),
            _folder: Some(folder),
        })
    }

    /// Sends a request to the process that holds the lock, which may not listen yet, or any more.
    pub async fn send(location: &Location, request: Request) -> Result<Response, Undelivered> {
        let absent = || Undelivered::NotSent(format!("another process is using the state in {location}"));
        let socket = location.folder().and_then(|folder| Self::new(folder).ok()).ok_or_else(absent)?;
        match Remote::unix(&socket.path).map_err(Undelivered::Fatal)?.send(request).await {
            Err(Undelivered::NotSent(_)) => Err(absent()),
            other => other,
        }
    }
}
