//! The limits that the system sets on this process. Left alone, they end it with no word, or look like a
//! provider's fault.

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

const MIB: u64 = 1 << 20;

/// Below these even a small run may fail: the flag of `ulimit`, what it limits, the least, and its unit.
const NEEDS: [(Resource, &str, &str, u64, u64); 3] = [
    (Resource::As, "-v", "MiB of address space", 2048, MIB),
    (Resource::Fsize, "-f", "MiB in a file", 64, MIB),
    (Resource::Nofile, "-n", "open files", 256, 1),
];

/// Takes as many files as the system allows, and gives a warning for each limit that is still too low.
pub fn raise() -> Vec<String> {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let warning = |(resource, flag, what, least, unit)| {
        let allowed = getrlimit(resource).current.map(|limit| limit / unit).filter(|it| *it < least)?;
        Some(format!("`ulimit {flag}` allows {allowed} {what}, and sinter may fail with less than {least}"))
    };
    NEEDS.into_iter().filter_map(warning).collect()
}

/// Makes a write past `ulimit -f` an error like a full disk, where it would kill the process. Needs a runtime.
pub fn survive_large_writes() {
    // The handler stays when its stream is dropped.
    let _ = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()));
}
