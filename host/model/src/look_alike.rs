//! Characters that come with pasted text, and look like those that a parser wants.

/// What to add to a syntax error in this line of TOML. It quotes nothing, as the line may hold a secret.
pub fn toml_hint(line: &str) -> String {
    let is_alike = |it: &char| !it.is_ascii() && (it.is_whitespace() || "\u{200b}‘’“”".contains(*it));
    let found = line.chars().find(is_alike).map(u32::from);
    found.map_or_else(String::new, |it| {
        format!("; the line holds U+{it:04X}, where TOML wants a plain space or quote")
    })
}
