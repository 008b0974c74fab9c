//! libpq's file of passwords, `~/.pgpass`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// The password of the first line that matches the host, port, database and user.
pub(super) fn password(path: &Path, wanted: [&str; 4]) -> Option<String> {
    let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    if metadata.permissions().mode() & 0o077 != 0 {
        tracing::warn!("{} is not used, as others have access to it: give it mode 600", path.display());
        return None;
    }
    let text = fs::read_to_string(path)
        .inspect_err(|error| tracing::warn!("cannot read {}: {error}", path.display()));
    find(&text.ok()?, wanted)
}

fn find(text: &str, wanted: [&str; 4]) -> Option<String> {
    let mut lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#'));
    lines.find_map(|line| {
        let rest = wanted.into_iter().try_fold(line, |rest, wanted| {
            rest.strip_prefix("*:").or_else(|| match field(rest) {
                (given, rest) if given == wanted => rest,
                _ => None,
            })
        })?;
        Some(field(rest).0)
    })
}

/// The text up to a colon that is not escaped, and what follows the colon.
fn field(text: &str) -> (String, Option<&str>) {
    let (mut field, mut letters) = (String::new(), text.chars());
    while let Some(letter) = letters.next() {
        match letter {
            ':' => return (field, Some(letters.as_str())),
            '\\' => field.push(letters.next().unwrap_or(letter)),
            _ => field.push(letter),
        }
    }
    (field, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_that_matches_gives_the_password() {
        let text = "\u{feff}db:5432:state:you:first\r\n#*:*:*:*:no\r\n\\:\\:1:*:*:me:a\\:b\\\\\r\ndb:*:*:me\r\n*:5432:*:*:last";
        let found = |host, port, user| find(text, [host, port, "state", user]);
        assert_eq!(found("db", "5432", "you").unwrap(), "first");
        assert_eq!(found("::1", "1", "me").unwrap(), "a:b\\");
        assert_eq!(found("db", "5432", "me").unwrap(), "last");
        assert_eq!(found("db", "1", "me"), None);
    }
}
