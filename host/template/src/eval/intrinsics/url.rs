//! `make_url`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sinter_model::Value;

use super::{Call, Outcome};
use crate::ir::{port, spelling};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');
const IN_HOST: &AsciiSet = &RESERVED.remove(b':');
const IN_PATH: &AsciiSet = &RESERVED.remove(b'/');
const IN_QUERY: &AsciiSet = &IN_PATH.remove(b' ');

/// The schemes that get `//` even with no host.
const HIERARCHICAL: [&str; 12] =
    ["file", "ftp", "git", "http", "https", "imap", "nfs", "rsync", "sftp", "svn", "ws", "wss"];

pub(super) fn make_url(call: &Call, argument: &Value) -> Outcome {
    call.read(argument)?;
    let fields = call.map(argument, "the argument")?;
    let text = |name| {
        fields.get(name).map_or(Ok(""), |value| call.text(value, &format!("`{name}`")).map(|it| &**it))
    };
    let escaped = |text: &str, set| utf8_percent_encode(text, set).to_string();
    let after = |mark: &str, part: String| if part.is_empty() { part } else { format!("{mark}{part}") };

    let scheme = text("scheme")?;
    if scheme.contains(':') {
        return Err("`scheme` must not hold `:`".into());
    }
    let mut authority =
        escaped(text("username")?, RESERVED) + &after(":", escaped(text("password")?, RESERVED));
    if !authority.is_empty() {
        authority.push('@');
    }
    let host = text("host")?;
    let host =
        escaped(host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host), IN_HOST);
    authority += &if host.contains(':') { format!("[{host}]") } else { host };
    if let Some(given) = fields.get("port") {
        authority += &format!(":{}", port(given.exposed()).ok_or("`port` must be from 1 to 65535")?);
    }

    let query = call.map(fields.get("query").unwrap_or(&Value::Null), "`query`")?;
    let in_query = |text: &str| escaped(text, IN_QUERY).replace(' ', "+");
    let pair = |(key, value): (&_, _)| {
        format!(
            "{}={}",
            in_query(std::sync::Arc::as_ref(key)),
            in_query(&spelling::text(value, call.semantics))
        )
    };
    let query = query.iter().map(pair).collect::<Vec<_>>().join("&");

    let mut url = escaped(text("path")?, IN_PATH);
    if !authority.is_empty() || HIERARCHICAL.contains(&scheme) {
        url = format!("//{authority}{}", if url.starts_with('/') { url } else { after("/", url) });
    }
    if !scheme.is_empty() {
        url = format!("{scheme}:{url}");
    }
    Ok((url + &after("?", query) + &after("#", escaped(text("fragment")?, IN_PATH))).as_str().into())
}
