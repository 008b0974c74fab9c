//! The system calls that would lead past the namespaces, as a seccomp program that refuses them.

use std::fs::File;
use std::io::{self, Seek, Write};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::Errno;
use rustix::net::AddressFamily;

/// One processor's numbers.
struct Calls {
    architecture: u32,
    socket: u32,
    /// Those of the keyrings, which are inherited.
    keys: [u32; 3],
    /// Each takes a file's mode, at this index.
    modes: &'static [(u32, u32)],
}

const X86_64: Calls = Calls {
    architecture: 0xc000_003e,
    socket: 41,
    keys: [248, 249, 250],
    modes: &[(2, 2), (85, 1), (90, 1), (91, 1), (133, 1), (257, 3), (259, 2), (268, 2), (452, 2)],
};
const AARCH64: Calls = Calls {
    architecture: 0xc000_00b7,
    socket: 198,
    keys: [217, 218, 219],
    modes: &[(33, 2), (52, 1), (53, 2), (56, 3), (452, 2)],
};
/// `io_uring_setup` and `openat2`, whose requests a filter cannot see.
const OPAQUE: [u32; 2] = [425, 437];
/// The other families, such as that which reaches a virtual machine's host, may ignore the network's namespace.
const FAMILIES: [AddressFamily; 4] =
    [AddressFamily::UNIX, AddressFamily::INET, AddressFamily::INET6, AddressFamily::NETLINK];
/// A file in a granted folder must not run with the operator's rights for whoever finds it.
const SET_ID_BITS: u32 = 0o6000;
const X32_BIT: u32 = 0x4000_0000;

const LOAD: u16 = 0x20;
const IF_EQUAL: u16 = 0x15;
const IF_ANY_BIT: u16 = 0x45;
const RETURN: u16 = 0x06;

/// Its code, how many to skip if its test holds and if not, and its operand.
type Instruction = (u16, u8, u8, u32);

const ALLOW: Instruction = (RETURN, 0, 0, 0x7fff_0000);

fn refuse(error: Errno) -> Instruction {
    (RETURN, 0, 0, 0x0005_0000 | error.raw_os_error() as u32)
}

fn load_argument(index: u32) -> Instruction {
    (LOAD, 0, 0, 16 + 8 * index)
}

fn program(calls: &Calls) -> Vec<Instruction> {
    let absent = refuse(Errno::NOSYS);
    let mut program = vec![(LOAD, 0, 0, 4), (IF_EQUAL, 1, 0, calls.architecture), absent];
    program.extend([(LOAD, 0, 0, 0), (IF_ANY_BIT, 0, 1, X32_BIT), absent]);
    let mut on = |call: u32, verdict: &[Instruction]| {
        program.push((IF_EQUAL, 0, verdict.len() as u8, call));
        program.extend(verdict);
    };
    calls.keys.into_iter().chain(OPAQUE).for_each(|call| on(call, &[absent]));
    for &(call, index) in calls.modes {
        on(call, &[load_argument(index), (IF_ANY_BIT, 0, 1, SET_ID_BITS), refuse(Errno::PERM), ALLOW]);
    }
    let families = FAMILIES.iter().flat_map(|family| [(IF_EQUAL, 0, 1, family.as_raw().into()), ALLOW]);
    let verdict: Vec<_> =
        [load_argument(0)].into_iter().chain(families).chain([refuse(Errno::AFNOSUPPORT)]).collect();
    on(calls.socket, &verdict);
    program.push(ALLOW);
    program
}

/// The program in a file that bubblewrap inherits.
pub fn file() -> io::Result<File> {
    let calls = match std::env::consts::ARCH {
        "x86_64" => X86_64,
        "aarch64" => AARCH64,
        other => return Err(io::Error::other(format!("sinter does not know the system calls of {other}"))),
    };
    let mut file = File::from(memfd_create("filter", MemfdFlags::empty())?);
    for (code, if_true, if_false, operand) in program(&calls) {
        file.write_all(&[&code.to_ne_bytes()[..], &[if_true, if_false], &operand.to_ne_bytes()].concat())?;
    }
    file.rewind().map(|()| file)
}
