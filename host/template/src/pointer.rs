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
