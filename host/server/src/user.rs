//! The user whose process this is, who is the actor where no token names one.

use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;
use std::{env, fs};

pub fn name() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        let named =
            ["USER", "LOGNAME"].into_iter().find_map(|it| env::var(it).ok().filter(|name| !name.is_empty()));
        named.or_else(account).unwrap_or_else(|| "owner".into())
    });
    &NAME
}

/// Containers and services often start with neither variable.
fn account() -> Option<String> {
    let id = fs::metadata("/proc/self").ok()?.uid().to_string();
    let accounts = fs::read_to_string("/etc/passwd").unwrap_or_default();
    let own = accounts.lines().find(|line| line.split(':').nth(2) == Some(&id));
    Some(own.and_then(|line| line.split(':').next()).map_or_else(|| format!("uid {id}"), String::from))
}
