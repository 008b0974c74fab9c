//! The names of the files in a bundle. They are only ever compared, never opened by the library.

/// Whether a resource's type, or a stack's `template`, names a file.
pub(crate) fn is_template_file(name: &str) -> bool {
    !name.contains('\n') && TEMPLATE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

pub(crate) const TEMPLATE_ENDINGS: [&str; 4] = [".yaml", ".yml", ".json", ".template"];

/// The folder at which the relative names in this file start.
pub(crate) fn folder(name: &str) -> &str {
    name.rfind('/').map_or("", |slash| &name[..slash.max(1)])
}

/// `name` as seen from the folder `base`, without `.` and needless `..`.
pub(crate) fn join(base: &str, name: &str) -> String {
    if name.contains("://") {
        return name.to_owned();
    }
    let base = if name.starts_with('/') { "" } else { base };
    let (origin, base) = base.split_at(base.find("://").map_or(0, |colon| colon + 3));
    let mut parts = Vec::new();
    for part in base.split('/').chain(name.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    let root = if name.starts_with('/') || base.starts_with('/') { "/" } else { "" };
    format!("{origin}{root}{}", parts.join("/"))
}
