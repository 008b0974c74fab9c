//! Tells a request that only reads, which `plan` and `read` may send, from one that may write.

use std::borrow::Cow;

use http::{Method, header};
use percent_encoding::percent_decode_str;
use url::form_urlencoded;

use super::exchange::Outgoing;
use super::scrub::is_compressed;
use crate::config::{AWS_READS, HttpGrant, Part, ReadRule};

/// A server that stops parsing a long query would not come to the parameter that makes a request harmless.
const MAX_QUERY_PARAMETERS: usize = 100;

#[derive(Debug, PartialEq)]
pub enum Verdict<'a> {
    Reads,
    WritesByMethod,
    /// The header or parameter of this name has a value that no rule lists.
    WritesByValue(&'a str),
}

/// `method` is the request's own, or one that a header puts in its place.
pub fn judge<'a>(grant: &'a HttpGrant, method: &Method, request: &Outgoing) -> Verdict<'a> {
    for rule in &grant.reads {
        let alike = |other: &&ReadRule| {
            other.name == rule.name && (other.part == Part::Header) == (rule.part == Part::Header)
        };
        let listed = |value: &str| grant.reads.iter().filter(alike).any(|rule| lists(rule, value));
        let mut values: Box<dyn Iterator<Item = Cow<'_, str>>> = match rule.part {
            Part::Header => Box::new(possible_headers(request, &rule.name)),
            Part::Query | Part::Form => Box::new(possible_parameters(request, &rule.name)),
        };
        if !values.all(|value| listed(&value)) {
            return Verdict::WritesByValue(&rule.name);
        }
    }
    let by_rule = |rule: &ReadRule| {
        let values = certain_values(request, rule.part, &rule.name);
        let is_clear = rule.part == Part::Header || !may_hide_parameters(request);
        rule.methods.contains(method)
            && is_clear
            && !values.is_empty()
            && values.iter().all(|value| lists(rule, value))
    };
    let reads = matches!(*method, Method::GET | Method::HEAD)
        || grant.read_methods.contains(method)
        || grant.reads.iter().any(by_rule)
        || (grant.kubeconfig.is_some() && is_dry_run(method, request))
        || (grant.signs_for_aws() && *method == Method::POST && path_names_aws_read(request));
    if reads { Verdict::Reads } else { Verdict::WritesByMethod }
}

/// Every value that some server would take for this header's. CGI and its heirs read `_` as `-`.
pub fn possible_headers<'a>(request: &'a Outgoing, wanted: &str) -> impl Iterator<Item = Cow<'a, str>> {
    let wanted = wanted.replace('_', "-");
    let found = request.headers.iter().filter(move |(name, _)| name.as_str().replace('_', "-") == wanted);
    found.map(|(_, value)| String::from_utf8_lossy(value.as_bytes()))
}

/// Every value that some server would take for this parameter's. Many merge the query with the form, ignore the
/// case of a name or the type of a body, or split at `;`.
fn possible_parameters<'a>(request: &'a Outgoing, wanted: &str) -> impl Iterator<Item = Cow<'a, str>> {
    let texts = [request.url.query().unwrap_or_default().as_bytes(), &request.body];
    let pairs =
        texts.into_iter().flat_map(|text| text.split(|&byte| byte == b';')).flat_map(form_urlencoded::parse);
    pairs.filter(move |(name, _)| name.trim().eq_ignore_ascii_case(wanted)).map(|(_, value)| value)
}

/// The methods that a `_method` parameter names, on which Rails, Laravel and WordPress act.
pub fn tunnelled_methods(request: &Outgoing) -> impl Iterator<Item = Method> {
    let body: &[u8] = if is_form(request) { &request.body } else { &[] };
    let texts = [request.url.query().unwrap_or_default().as_bytes(), body];
    let values: Vec<_> = texts.into_iter().flat_map(|text| named(text, "_method")).collect();
    let writing = [Method::POST, Method::PUT, Method::PATCH, Method::DELETE].into_iter();
    writing
        .filter(move |method| values.iter().any(|value| value.trim().eq_ignore_ascii_case(method.as_str())))
}

/// Whether a server could find parameters in the body that [`possible_parameters`] does not.
fn may_hide_parameters(request: &Outgoing) -> bool {
    let mut types = possible_headers(request, "content-type");
    is_compressed(&request.headers) || types.any(|it| it.to_ascii_lowercase().contains("multipart/"))
}

/// The values that stand exactly where the rule says.
fn certain_values<'a>(request: &'a Outgoing, part: Part, name: &str) -> Vec<Cow<'a, str>> {
    match part {
        Part::Header => {
            let values = request.headers.get_all(name).iter();
            values.map(|value| String::from_utf8_lossy(value.as_bytes())).collect()
        }
        Part::Query => query_values(request, name),
        Part::Form if is_form(request) => named(&request.body, name),
        Part::Form => Vec::new(),
    }
}

fn query_values<'a>(request: &'a Outgoing, name: &str) -> Vec<Cow<'a, str>> {
    let query = request.url.query().filter(|query| query.split('&').count() <= MAX_QUERY_PARAMETERS);
    named(query.unwrap_or_default().as_bytes(), name)
}

fn named<'a>(encoded: &'a [u8], wanted: &str) -> Vec<Cow<'a, str>> {
    form_urlencoded::parse(encoded).filter(|(name, _)| name == wanted).map(|(_, value)| value).collect()
}

fn is_form(request: &Outgoing) -> bool {
    let types: Vec<_> = request.headers.get_all(header::CONTENT_TYPE).iter().collect();
    let [only] = types[..] else { return false };
    let essence = only.to_str().unwrap_or_default().split(';').next().unwrap_or_default().trim();
    essence.eq_ignore_ascii_case("application/x-www-form-urlencoded")
}

fn lists(rule: &ReadRule, value: &str) -> bool {
    // No action has a longer name, and this bounds the time that a match takes.
    value.len() <= 256 && rule.values.iter().any(|pattern| matches(pattern.as_bytes(), value.as_bytes()))
}

/// A `*` crosses no punctuation, so that it cannot cover a second action after a comma or a dot.
fn matches(pattern: &[u8], value: &[u8]) -> bool {
    // For each length, whether the pattern so far matches that much of the value.
    let mut matched: Vec<bool> = (0..=value.len()).map(|length| length == 0).collect();
    for &wanted in pattern {
        if wanted == b'*' {
            for (at, byte) in value.iter().enumerate() {
                matched[at + 1] |= matched[at] && (byte.is_ascii_alphanumeric() || *byte == b'_');
            }
        } else {
            for (at, &byte) in value.iter().enumerate().rev() {
                matched[at + 1] = matched[at] && byte == wanted;
            }
            matched[0] = false;
        }
    }
    matched[value.len()]
}

/// AWS's newer APIs name the action in the path. With a query, it could be the key of an object in S3.
fn path_names_aws_read(request: &Outgoing) -> bool {
    let segments: Vec<&str> = request.url.path().split('/').skip(1).collect();
    let ([action] | ["service", _, "operation", action]) = segments[..] else { return false };
    let capital =
        |word: &str| word.get(..1).unwrap_or_default().to_uppercase() + word.get(1..).unwrap_or_default();
    let action: String = action.split('-').map(capital).collect();
    request.url.query().is_none()
        && !may_hide_parameters(request)
        && AWS_READS.iter().any(|pattern| matches(pattern.as_bytes(), action.as_bytes()))
}

/// Whether Kubernetes stores nothing for this request. A DELETE takes its options from its body, and a
/// subresource such as `exec` or `proxy` hands the request on without looking at `dryRun`.
fn is_dry_run(method: &Method, request: &Outgoing) -> bool {
    let Ok(path) = percent_decode_str(request.url.path()).decode_utf8() else { return false };
    let segments: Vec<&str> = path.split('/').skip(1).collect();
    let (["api", _, rest @ ..] | ["apis", _, _, rest @ ..]) = segments.as_slice() else { return false };
    let rest = match rest {
        ["namespaces", _, inside @ ..] if !inside.is_empty() => inside,
        cluster_wide => cluster_wide,
    };
    matches!(*method, Method::POST | Method::PUT | Method::PATCH)
        && matches!(rest, [kind] | [kind, _] | [kind, _, "status" | "scale"] if !matches!(*kind, "proxy" | "watch"))
        && !segments.iter().any(|segment| matches!(*segment, "" | "." | ".."))
        && query_values(request, "dryRun") == ["All"]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;

    const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded; charset=utf-8");

    /// `line` is a method, a path and perhaps a body.
    fn reads(grant: &str, line: &str, headers: &[(&str, &str)]) -> bool {
        let text = format!("[providers.a]\nsource = \"./a.wasm\"\nallow.http = [{{ {grant} }}]");
        let config = Config::parse("sinter.toml", &text, "/".as_ref()).unwrap();
        let words: Vec<&str> = line.split(' ').collect();
        let request = http::Request::builder().method(words[0]).uri(format!("https://a.test{}", words[1]));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let request = Outgoing::new(request.body(words[2..].concat().into()).unwrap()).unwrap();
        judge(&config.providers["a"].allow.http[0], &request.method, &request) == Verdict::Reads
    }

    #[test]
    fn a_header_reads_only_if_each_of_its_values_is_listed() {
        let grant = r#"origin = "https://a.test", reads = [{ header = "X-Target", values = ["*.Get*"] }]"#;
        let target = |value| ("x-target", value);
        assert!(reads(grant, "POST /", &[target("Db_2012.GetItem")]) && reads(grant, "GET /", &[]));
        assert!(!reads(grant, "POST /", &[]) && !reads(grant, "DELETE /", &[target("Db.Get")]));
        for value in ["Db.PutItem", "Db.PutItem,Db.GetItem", "Db.GetItem.Put", "Db.getItem", ""] {
            assert!(!reads(grant, "POST /", &[target(value)]), "{value}");
        }
        assert!(!reads(grant, "POST /", &[target("Db.GetItem"), target("Db.PutItem")]));
        assert!(!reads(grant, "POST /", &[target("Db.GetItem"), ("x_target", "Db.PutItem")]));
    }

    #[test]
    fn a_parameter_reads_only_if_no_server_could_find_another_value() {
        let grant = r#"origin = "https://a.test", reads = [{ form = "Action", values = ["List*", "Get"] }]"#;
        assert!(reads(grant, "POST / Version=1&Action=List%55sers", &[FORM]));
        assert!(reads(grant, "GET /?Action=Get", &[]));
        for line in [
            "POST / Action=GetAndDrop",
            "POST / Action=Get&Action=Drop",
            "POST / Action=Get&%61ction=Drop",
            "POST / Action=Get&a=b;Action=Drop",
            "POST /?Action=Drop Action=Get",
            "POST /?Action=Get",
            "GET /?Action=Drop",
            "PUT / Action=Get",
        ] {
            assert!(!reads(grant, line, &[FORM]), "{line}");
        }
        for headers in [&[("content-type", "text/plain")][..], &[FORM, ("content-encoding", "gzip")], &[]] {
            assert!(!reads(grant, "POST / Action=Get", headers), "{headers:?}");
        }
        let grant =
            r#"origin = "https://a.test", reads = [{ query = "check", values = ["1"], methods = ["PUT"] }]"#;
        assert!(reads(grant, "PUT /a?check=1", &[]));
        assert!(!reads(grant, "PUT /a?check=0", &[]) && !reads(grant, "POST /a?check=1", &[]));
        for header in [("content-type", "Multipart/form-data; boundary=a"), ("content-encoding", "gzip")] {
            assert!(!reads(grant, "PUT /a?check=1 a", &[header]), "{header:?}");
        }
    }

    #[test]
    fn a_grant_that_signs_for_aws_knows_which_of_its_actions_read() {
        let grant =
            r#"origin = "https://a.test", auth.aws = {}, reads = [{ form = "Action", values = ["Test*"] }]"#;
        for (action, expected) in [("DescribeVpcs", true), ("CreateVpc", false), ("AssumeRole", false)] {
            assert_eq!(reads(grant, &format!("POST / Action={action}"), &[FORM]), expected);
            assert_eq!(reads(grant, "POST /", &[("x-amz-target", &format!("Ec2_2016.{action}"))]), expected);
            assert_eq!(reads(grant, &format!("POST /service/Ec2/operation/{action}"), &[]), expected);
        }
        assert!(reads(grant, "POST / Action=TestRule", &[FORM]) && reads(grant, "POST /list-tags", &[]));
        assert!(!reads(grant, "POST /list?uploads", &[]) && !reads(grant, "PUT /list", &[]));
        assert!(!reads(grant, "POST /ListVpcs Action=CreateVpc", &[FORM]));
        assert!(!reads(r#"origin = "https://a.test""#, "POST / Action=DescribeVpcs", &[FORM]));
    }

    #[test]
    fn a_dry_run_reads_only_where_kubernetes_honours_it() {
        let grant = r#"kubeconfig = "config""#;
        for line in [
            "POST /api/v1/namespaces?dryRun=All",
            "PATCH /api/v1/namespaces/a?force=true&dryRun=All",
            "POST /api/v1/namespaces/a/pods?dryRun=All",
            "PATCH /api/v1/namespaces/a/services/proxy?dryRun=All",
            "PUT /apis/apps/v1/namespaces/a/deployments/b/scale?dryRun=All",
            "PATCH /apis/rbac.authorization.k8s.io/v1/clusterroles/a%3Ab?dryRun=All",
        ] {
            assert!(reads(grant, line, &[]), "{line}");
            assert!(!reads(r#"origin = "https://a.test""#, line, &[]), "{line}");
        }
        for line in [
            "POST /api/v1/namespaces",
            "POST /api/v1/namespaces?dryRun=",
            "POST /api/v1/namespaces?dryrun=All",
            "POST /api/v1/namespaces?a=b;dryRun=All",
            "POST /api/v1/namespaces dryRun=All",
            &format!("POST /api/v1/namespaces?{}dryRun=All", "a=b&".repeat(MAX_QUERY_PARAMETERS)),
            "DELETE /api/v1/namespaces/a?dryRun=All",
            "POST /api/v1/namespaces/a/pods/b/exec?dryRun=All",
            "POST /api/v1/namespaces/a/pods/b%2Fexec?dryRun=All",
            "POST /api/v1/namespaces/a/pods/b/eviction?dryRun=All",
            "POST /api/v1/namespaces/a/services/b/proxy/status?dryRun=All",
            "POST /api/v1/nodes/a/proxy?dryRun=All",
            "POST /api/v1/proxy/nodes/status?dryRun=All",
            "PUT /debug/flags/v?dryRun=All",
        ] {
            assert!(!reads(grant, line, &[]), "{line}");
        }
    }
}
