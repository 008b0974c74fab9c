//! Messages between a warden and the helpers in its jail, each perhaps with a socket. All of it blocks.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A provider can take over its launcher, so what comes from there is held to a size.
const MAX_MESSAGE: usize = 4 << 20;

pub struct Channel(pub UnixStream);

impl Channel {
    /// A helper's end.
    pub fn inherited() -> io::Result<Self> {
        Ok(Self(io::stdin().as_fd().try_clone_to_owned()?.into()))
    }

    pub fn send(&self, message: &impl Serialize, socket: Option<BorrowedFd>) -> io::Result<()> {
        let message = serde_json::to_vec(message)?;
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if socket.is_some() {
            control.push(SendAncillaryMessage::ScmRights(socket.as_slice()));
        }
        // The socket travels with one byte, which cannot be cut in two.
        retry_on_intr(|| sendmsg(&self.0, &[IoSlice::new(&[0])], &mut control, SendFlags::empty()))?;
        (&self.0).write_all(&[&message.len().to_be_bytes()[..], &message].concat())
    }

    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Option<OwnedFd>)> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        retry_on_intr(|| {
            recvmsg(&self.0, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())
        })?;
        let socket = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
            _ => None,
        });
        socket.iter().try_for_each(|socket| fcntl_setfd(socket, FdFlags::CLOEXEC))?;
        let mut length = [0; size_of::<usize>()];
        (&self.0).read_exact(&mut length)?;
        let length = Some(usize::from_be_bytes(length)).filter(|&length| length <= MAX_MESSAGE);
        let mut message = vec![0; length.ok_or(ErrorKind::InvalidData)?];
        (&self.0).read_exact(&mut message)?;
        Ok((serde_json::from_slice(&message)?, socket))
    }
}
