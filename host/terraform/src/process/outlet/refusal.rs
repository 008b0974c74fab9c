//! What a provider tried to reach in vain. Nothing here stops it, for nothing is there to reach. This only sees the
//! attempts, so that the audit has them, with the line that would allow them.

use std::net::SocketAddr;
use std::os::fd::AsFd;

use rustix::net::{RecvFlags, recvfrom};

/// So many packets are read at a time, so that a flood of them holds up no call.
const BATCH: usize = 4096;
const RESET_AND_ACKNOWLEDGE: u8 = 0x14;
const DNS_HEADER: usize = 12;

/// The addresses that have refused a connection, and whether no more packets are waiting.
pub fn connections(packets: &impl AsFd) -> (Vec<SocketAddr>, bool) {
    let mut refused = Vec::new();
    for _ in 0..BATCH {
        let mut packet = [0; 80];
        let Ok((length, _, from)) = recvfrom(packets, &mut packet, RecvFlags::DONTWAIT) else {
            return (refused, true);
        };
        let Some(from) = from.and_then(|from| SocketAddr::try_from(from).ok()) else { continue };
        // Only IPv4 comes with its own header.
        let start = if from.is_ipv4() { usize::from(packet[0] & 0xf) * 4 } else { 0 };
        // A reset that answers a first packet has the sequence number 0.
        if let Some(&[high, low, _, _, 0, 0, 0, 0, _, _, _, _, _, RESET_AND_ACKNOWLEDGE, ..]) =
            packet.get(start..length)
        {
            refused.push(SocketAddr::new(from.ip(), u16::from_be_bytes([high, low])));
        }
    }
    (refused, false)
}

/// The name that a DNS query asks for, and the answer that there is no such name.
pub fn look_up(query: &[u8]) -> Option<(String, Vec<u8>)> {
    let (mut at, mut labels) = (DNS_HEADER, Vec::new());
    while let length @ 1.. = usize::from(*query.get(at)?) {
        labels.push(String::from_utf8_lossy(query.get(at + 1..=at + length)?));
        at += 1 + length;
    }
    // The empty label, the type and the class.
    let question = query.get(DNS_HEADER..at + 5)?;
    let no_such_name = [0x85, 0x83, 0, 1, 0, 0, 0, 0, 0, 0];
    Some((labels.join("."), [&query[..2], &no_such_name, question].concat()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_is_answered_only_if_it_is_whole() {
        let query = b"ID\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x02db\x04test\x00\x00\x01\x00\x01";
        let (name, answer) = look_up(query).unwrap();
        assert_eq!(
            (&*name, &answer[..2], answer[3] & 0xf, &answer[12..]),
            ("db.test", &b"ID"[..], 3, &query[12..])
        );
        assert!((0..query.len()).all(|length| look_up(&query[..length]).is_none()));
    }
}
