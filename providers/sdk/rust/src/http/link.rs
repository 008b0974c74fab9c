//! Links: the `Link` header (RFC 8288), and references to other URLs (RFC 3986).

use super::split;

/// `link` as an absolute URL, where it was found at `base`.
pub(super) fn resolve(base: &str, link: &str) -> Option<String> {
    let link = link.trim().split('#').next()?;
    let (scheme, authority, rest) = split(base)?;
    let (path, _) = part_query(rest);
    let url = match link.as_bytes() {
        _ if split(link).is_some() => link.to_owned(),
        [] => base.to_owned(),
        [b'/', b'/', ..] => format!("{scheme}:{link}"),
        [b'/', ..] => format!("{scheme}://{authority}{link}"),
        [b'?', ..] => format!("{scheme}://{authority}{path}{link}"),
        _ => format!("{scheme}://{authority}{}/{link}", path.rsplit_once('/').map_or("", |it| it.0)),
    };
    let (scheme, authority, rest) = split(&url)?;
    let (path, query) = part_query(rest);
    Some(format!("{scheme}://{authority}{}{query}", without_dots(path)))
}

fn part_query(rest: &str) -> (&str, &str) {
    rest.split_at(rest.find('?').unwrap_or(rest.len()))
}

fn without_dots(path: &str) -> String {
    let mut kept = String::new();
    for segment in path.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => kept.truncate(kept.rfind('/').unwrap_or(0)),
            _ => kept.extend(["/", segment]),
        }
    }
    if path.ends_with("/.") || path.ends_with("/..") { kept + "/" } else { kept }
}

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
    fn a_reference_is_resolved_as_a_browser_does() {
        for (link, url) in [
            ("../jobs/1", "http://api/jobs/1"),
            ("./7#state", "http://api/v1/7"),
            ("../../..", "http://api/"),
            ("?page=../2", "http://api/v1/things?page=../2"),
            ("", "http://api/v1/things?a=b"),
            ("//other/a//b/", "http://other/a//b/"),
            ("https://other", "https://other"),
        ] {
            assert_eq!(resolve("http://api/v1/things?a=b", link).unwrap(), url);
        }
    }

    #[test]
    fn only_the_relation_itself_counts() {
        for line in ["</a>; rel=next-archive", "</a?rel=next>; rel=prev", "</a>; title=next", "<", ""] {
            assert_eq!(find(line, "next"), None, "{line}");
        }
    }
}
