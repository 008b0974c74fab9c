//! The `Link` header (RFC 8288).

/// The target of the first link in `line` that has `relation`.
pub(super) fn find<'a>(line: &'a str, relation: &str) -> Option<&'a str> {
    parts(line, ',').find_map(|link| {
        let (target, parameters) = link.trim_start().strip_prefix('<')?.split_once('>')?;
        let (_, relations) = parts(parameters, ';')
            .filter_map(|parameter| parameter.split_once('='))
            .find(|(name, _)| name.trim().eq_ignore_ascii_case("rel"))?;
        let mut relations = relations.trim().trim_matches('"').split_whitespace();
        relations.any(|it| it.eq_ignore_ascii_case(relation)).then_some(target)
    })
}

/// Splits at each `separator` that is neither in quotes nor in angle brackets.
fn parts(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut closer, mut escaped) = (None, false);
    text.split(move |character| {
        match (closer, character) {
            _ if escaped => escaped = false,
            (Some('"'), '\\') => escaped = true,
            (Some(end), _) if character == end => closer = None,
            (Some(_), _) => {}
            (None, '"') => closer = Some('"'),
            (None, '<') => closer = Some('>'),
            (None, _) => return character == separator,
        }
        false
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separators_in_a_target_or_in_quotes_are_text() {
        for line in [
            r#"</a?f=x,y;z>; rel="next""#,
            r#"</b>; rel=prev, </a?f=x,y;z> ; REL = "last Next""#,
            r#"</b>; title="\", </c>; rel=next"; rel=prev,</a?f=x,y;z>;rel=next"#,
        ] {
            assert_eq!(find(line, "next"), Some("/a?f=x,y;z"), "{line}");
        }
    }

    #[test]
    fn only_the_relation_itself_counts() {
        for line in ["</a>; rel=next-archive", "</a?rel=next>; rel=prev", "</a>; title=next", "<", ""] {
            assert_eq!(find(line, "next"), None, "{line}");
        }
    }
}
