//! The helper that furnishes the jail's network, hands its sockets out, and then becomes the inner bubblewrap.
//!
//! That network has only a loopback device. Every address is made local to it, so that a listener can stand for
//! any granted server, and so that a connection to any other is refused where the warden can see it.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, ipproto, sockopt};

use super::channel::Channel;
use super::{Furnishing, Socket, filter};

pub fn run() -> io::Result<ExitCode> {
    let channel = Channel::inherited()?;
    let (Furnishing { doors, bubblewrap, arguments }, _) = channel.receive()?;
    let hand_out = |role: Socket, socket: OwnedFd| channel.send(&Some(role), Some(socket.as_fd()));
    let failed =
        |what: String| move |error| io::Error::other(format!("cannot {what} in its network: {error}"));

    hand_out(Socket::Packets, take_all(AddressFamily::INET).map_err(failed("set up routes".into()))?)?;
    // A system may have no IPv6.
    if let Ok(packets) = take_all(AddressFamily::INET6) {
        hand_out(Socket::Packets, packets)?;
    }
    for (index, address) in doors.into_iter().enumerate() {
        hand_out(Socket::Door(index), listen(address).map_err(failed(format!("listen on {address}")))?)?;
    }
    hand_out(Socket::Proxy, listen((Ipv4Addr::LOCALHOST, 0).into())?)?;
    hand_out(Socket::Names, UdpSocket::bind((Ipv4Addr::LOCALHOST, 53))?.into())?;
    channel.send(&None::<Socket>, None)?;

    // The one to come is the last, so the provider cannot make itself an administrator of another.
    let _ = std::fs::write("/proc/sys/user/max_user_namespaces", "1");
    let filter = filter::file()?;
    Err(Command::new(bubblewrap).args(["--seccomp", &filter.as_raw_fd().to_string()]).args(arguments).exec())
}

fn listen(address: SocketAddr) -> io::Result<OwnedFd> {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let socket = net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    if address.is_ipv6() {
        sockopt::set_ipv6_freebind(&socket, true)?;
    }
    net::bind(&socket, &address)?;
    net::listen(&socket, 1024)?;
    Ok(socket)
}

/// Does what `ip route add local default dev lo` does, and gives a socket that sees the family's TCP packets.
fn take_all(family: AddressFamily) -> io::Result<OwnedFd> {
    const NEW_ROUTE: u16 = 24;
    const REQUEST_ACKNOWLEDGE_CREATE: u16 = 0x405;
    const OUTPUT_DEVICE: u16 = 4;
    const LOOPBACK: u32 = 1;
    let (local_table, at_boot, host_scope, local_type) = (255, 3, 254, 2);
    let request = [
        &36_u32.to_ne_bytes()[..],
        &NEW_ROUTE.to_ne_bytes(),
        &REQUEST_ACKNOWLEDGE_CREATE.to_ne_bytes(),
        &[0; 8],
        &[family.as_raw() as u8, 0, 0, 0, local_table, at_boot, host_scope, local_type, 0, 0, 0, 0],
        &8_u16.to_ne_bytes(),
        &OUTPUT_DEVICE.to_ne_bytes(),
        &LOOPBACK.to_ne_bytes(),
    ];
    let kernel = net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
    net::send(&kernel, &request.concat(), SendFlags::empty())?;
    // A header of 16 bytes, and then the error's number, negated.
    let mut answer = [0; 20];
    net::recv(&kernel, &mut answer, RecvFlags::empty())?;
    let [.., a, b, c, d] = answer;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(net::socket_with(family, SocketType::RAW, SocketFlags::CLOEXEC, Some(ipproto::TCP))?),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}
