//! Checks an OpenPGP signature with `gpgv`, which trusts only the keys that it is given.

use std::process::{Command, Stdio};
use std::{fs, io};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

pub fn verify<'a>(
    document: &[u8],
    signature: &[u8],
    keys: impl Iterator<Item = &'a str>,
) -> Result<(), String> {
    let keyring: Vec<u8> = keys.filter_map(unarmored).flatten().collect();
    if keyring.is_empty() {
        return Err("none of the registry's keys for it can be read".into());
    }
    let status = gpgv(document, signature, &keyring).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => "its signature is checked with `gpgv`, which is not installed".into(),
        _ => format!("its signature cannot be checked: {error}"),
    })?;
    let has = |word| status.lines().any(|line| line.split(' ').take(2).eq(["[GNUPG:]", word]));
    // A release outlives its key, so one that has expired will do, as it does for OpenTofu.
    let fault = match () {
        () if has("BADSIG") => "does not fit them",
        () if has("REVKEYSIG") => "is by a key that has been revoked",
        () if has("VALIDSIG") && (has("GOODSIG") || has("EXPKEYSIG")) => return Ok(()),
        () if has("NO_PUBKEY") => "is by none of the registry's keys",
        () => "is not valid",
    };
    Err(format!("the signature of its checksums {fault}"))
}

/// Gives the lines that are meant for programs.
fn gpgv(document: &[u8], signature: &[u8], keyring: &[u8]) -> io::Result<String> {
    let folder = tempfile::tempdir()?;
    for (name, content) in [("document", document), ("signature", signature), ("keys.gpg", keyring)] {
        fs::write(folder.path().join(name), content)?;
    }
    let mut command = Command::new("gpgv");
    command.args(["--homedir", ".", "--status-fd", "1", "--keyring", "./keys.gpg", "signature", "document"]);
    let output = command.current_dir(folder.path()).stdin(Stdio::null()).output()?;
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// The packets of an armored key. Headers have a colon, and the checksum starts with `=`.
fn unarmored(key: &str) -> Option<Vec<u8>> {
    let lines =
        key.lines().map(str::trim).skip_while(|line| !line.contains("-----BEGIN PGP PUBLIC KEY")).skip(1);
    let is_checksum = |line: &str| line.len() == 5 && line.starts_with('=');
    let lines = lines.take_while(|line| !line.starts_with("-----") && !is_checksum(line));
    STANDARD.decode(lines.filter(|line| !line.contains(':')).collect::<String>()).ok()
}
