//! What a host and a warden say to each other. A frame is a head in JSON, and a payload.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::{BufMut, Bytes};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sinter_sandbox::Access;
use sinter_sandbox::native::{PortableTable, Reach};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::Ticket;

/// How many denials a failure's message repeats. The audit has them all.
const DENIALS_SHOWN: usize = 3;

/// The first thing that a warden is told. It answers with a `Result<u8, String>`: the protocol, or why not.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub table: PortableTable,
    pub binary: PathBuf,
    pub own_name: Option<String>,
    pub reach: Reach,
}

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// The payload is the request. With a journal's folder and a ticket, the call is durable.
    Call {
        id: u64,
        method: String,
        secrets: Vec<Arc<str>>,
        durable: Option<(PathBuf, Ticket)>,
    },
    Cancel {
        id: u64,
    },
}

/// Each call is answered once, by its id.
#[derive(Serialize, Deserialize)]
pub enum Report {
    Ended(u64, Ending),
    Begun(u64, Result<super::Begun, String>),
    /// The provider is dead. This comes before the calls that it took along have ended.
    Dying,
}

/// All that came of a call. Its texts are free of the secrets that the calls were given.
#[derive(Clone, Debug)]
pub struct Called {
    pub answer: Result<Bytes, Fault>,
    /// What the process reached and was denied during the call, whichever of its calls that was for.
    pub audit: Vec<Access>,
    /// Why the last request that failed in that time had no response.
    pub remark: Option<String>,
    /// Where the table is, if it confines the process.
    pub(super) confined_by: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Fault {
    /// The provider never saw the call.
    #[error("{0}")]
    NotSent(String),
    /// The provider answered with one of gRPC's errors. The code 12 says that it has no such method.
    #[error("{message}")]
    Status { code: u32, message: String },
    /// The call may have taken effect.
    #[error("{0}")]
    Lost(String),
}

/// A [`Called`] without its answer, which is the payload.
#[derive(Serialize, Deserialize)]
pub struct Ending {
    fault: Option<Fault>,
    audit: Vec<Access>,
    remark: Option<String>,
    confined_by: Option<String>,
}

impl Called {
    /// Whether a request was denied or got no response.
    pub fn was_hindered(&self) -> bool {
        self.remark.is_some() || self.audit.iter().any(|access| access.denial.is_some())
    }

    /// A failure's message, followed by what the host knows of its cause.
    pub fn explain(&self, message: &str) -> String {
        let mut denials: Vec<_> = self.audit.iter().filter(|access| access.denial.is_some()).collect();
        denials.dedup_by_key(|access| &access.denial);
        let denials = denials.into_iter().take(DENIALS_SHOWN).map(Access::to_string);
        // The host does not see what a process fails to open, so this is only ever a hint.
        let is_about_files =
            ["no such file or directory", "read-only file system"].iter().any(|it| message.contains(it));
        let hint = self.confined_by.as_ref().filter(|_| is_about_files).map(|place| {
            format!(
                "the provider sees only the folders that it is granted; to allow one, add \
                 `allow.dirs = [{{ host = \"PATH\", guest = \"/data\", write = true }}]` to {place}"
            )
        });
        let causes = denials.chain(self.remark.clone()).chain(hint);
        causes.fold(message.into(), |text, cause| format!("{text} ({cause})"))
    }

    pub(super) fn split(self) -> (Ending, Bytes) {
        let Self { answer, audit, remark, confined_by } = self;
        (
            Ending { fault: answer.as_ref().err().cloned(), audit, remark, confined_by },
            answer.unwrap_or_default(),
        )
    }

    pub(super) fn join(Ending { fault, audit, remark, confined_by }: Ending, payload: Bytes) -> Self {
        Self { answer: fault.map_or(Ok(payload), Err), audit, remark, confined_by }
    }
}

impl From<Fault> for Called {
    fn from(fault: Fault) -> Self {
        Self { answer: Err(fault), audit: Vec::new(), remark: None, confined_by: None }
    }
}

pub fn frame(head: &impl Serialize, payload: &[u8]) -> io::Result<Vec<u8>> {
    let head = serde_json::to_vec(head)?;
    let mut frame = Vec::with_capacity(8 + head.len() + payload.len());
    for part in [&head[..], payload] {
        frame.put_u32(part.len().try_into().map_err(|_| io::Error::other("it is larger than 4GiB"))?);
        frame.put_slice(part);
    }
    Ok(frame)
}

pub async fn read<T: DeserializeOwned>(from: &mut (impl AsyncRead + Unpin)) -> io::Result<(T, Bytes)> {
    let mut parts = [Vec::new(), Vec::new()];
    for part in &mut parts {
        part.resize(from.read_u32().await? as usize, 0);
        from.read_exact(part).await?;
    }
    let [head, payload] = parts;
    Ok((serde_json::from_slice(&head)?, payload.into()))
}
