//! JSON Pointers (RFC 6901), which name a part of a value.

/// The keys that a pointer leads through.
pub fn keys(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"))
}

/// Leads a pointer one key further.
pub fn push(pointer: &mut String, key: &str) {
    pointer.push('/');
    pointer.push_str(&key.replace('~', "~0").replace('/', "~1"));
}

/// The pointer to `key` in the value at `parent`.
pub fn child(parent: &str, key: &str) -> String {
    let mut pointer = parent.to_owned();
    push(&mut pointer, key);
    pointer
}

/// What is left of `pattern` below `pointer`, if it leads through there. In a pattern, `*` stands for any key.
pub fn rest_of<'a>(pattern: &'a str, pointer: &str) -> Option<&'a str> {
    pointer.split('/').skip(1).try_fold(pattern, |rest, key| {
        let rest = rest.strip_prefix('/')?;
        let (own, below) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        (own == key || own == "*").then_some(below)
    })
}

/// Whether one of the patterns ends at `pointer`.
pub fn is_among(pointer: &str, patterns: &[String]) -> bool {
    patterns.iter().any(|pattern| rest_of(pattern, pointer) == Some(""))
}
