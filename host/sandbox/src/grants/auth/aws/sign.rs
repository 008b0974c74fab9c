//! Signs a request with SigV4, in place of any signature that it has.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings,
    UriPathNormalizationMode, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use http::{HeaderName, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use tracing::Dispatch;

use crate::grants::auth::sensitive;
use crate::grants::exchange::Outgoing;
use crate::text::causes;

/// What services with no region in their name, such as IAM, are signed for.
pub const GLOBAL_REGION: &str = "us-east-1";

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const CONTENT_HASH: &str = "x-amz-content-sha256";
/// The headers and the query parameters of a signature.
const SIGNATURE_PARTS: [&str; 8] = [
    "authorization",
    "x-amz-algorithm",
    "x-amz-credential",
    "x-amz-date",
    "x-amz-expires",
    "x-amz-security-token",
    "x-amz-signature",
    "x-amz-signedheaders",
];

pub struct Signer {
    pub keys: Credentials,
    /// The operator's choices, which hold for every request.
    pub region: Option<String>,
    pub service: Option<String>,
    /// That of the environment or the profile, for a request that suggests none.
    pub usual_region: Option<String>,
}

#[derive(Debug, PartialEq)]
struct Scope {
    region: String,
    service: String,
}

impl Signer {
    pub fn secrets(&self) -> Vec<String> {
        let (keys, token) = (&self.keys, self.keys.session_token());
        // S3 repeats a request whose signature it refuses, also as a list of bytes.
        let listed =
            token.map(|token| token.bytes().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" "));
        [keys.access_key_id(), keys.secret_access_key()]
            .into_iter()
            .chain(token)
            .map(String::from)
            .chain(listed)
            .collect()
    }

    /// Gives the signature.
    pub fn sign(&self, request: &mut Outgoing) -> Result<String, String> {
        // The library's own logs hold the session token, at their most detailed level.
        tracing::dispatcher::with_default(&Dispatch::none(), || self.sign_at(request, SystemTime::now()))
    }

    fn sign_at(&self, request: &mut Outgoing, time: SystemTime) -> Result<String, String> {
        let Scope { region, service } = self.scope(request)?;
        remove_signature(request);
        let mut settings = SigningSettings::default();
        let claimed_hash = request.headers.remove(CONTENT_HASH);
        let is_s3 = matches!(&*service, "s3" | "s3-object-lambda" | "s3-outposts" | "s3express");
        if is_s3 {
            settings.percent_encoding_mode = PercentEncodingMode::Single;
            settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
            request.url.set_path(&canonical(request.url.path()));
        }
        if is_s3 || claimed_hash.is_some() {
            settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        }
        let body = match claimed_hash.as_ref().and_then(|value| value.to_str().ok()) {
            Some("STREAMING-UNSIGNED-PAYLOAD-TRAILER") => SignableBody::StreamingUnsignedPayloadTrailer,
            Some(other) if other.starts_with("STREAMING-") => {
                return Err("a body whose chunks are signed one by one cannot be signed again".into());
            }
            _ => SignableBody::Bytes(&request.body),
        };
        // The client sets it again after this.
        request.headers.remove(header::CONTENT_LENGTH);
        let headers = request.headers.iter().map(|(name, value)| match str::from_utf8(value.as_bytes()) {
            Ok(value) => Ok((name.as_str(), value)),
            Err(_) => Err(format!("the header {name} cannot be signed, as it is not UTF-8")),
        });
        let headers = headers.collect::<Result<Vec<_>, _>>()?;

        let identity = self.keys.clone().into();
        let parameters =
            SigningParams::builder().identity(&identity).region(&region).name(&service).time(time);
        let parameters = parameters.settings(settings).build().map_err(|error| error.to_string())?.into();
        let signed =
            SignableRequest::new(request.method.as_str(), request.url.as_str(), headers.into_iter(), body)
                .and_then(|signable| sign(signable, &parameters));
        let (additions, signature) =
            signed.map_err(|error| format!("cannot sign the request: {}", causes(&error)))?.into_parts();
        for (name, value) in additions.headers() {
            let name = HeaderName::try_from(name).map_err(|error| error.to_string())?;
            let value = sensitive(&name, value)?;
            request.headers.insert(name, value);
        }
        Ok(signature)
    }

    fn scope(&self, request: &Outgoing) -> Result<Scope, String> {
        let suggested = signed_scope(request).or_else(|| named_scope(request.url.domain()?));
        let (region, service) = suggested.map(|scope| (scope.region, scope.service)).unzip();
        let unknown =
            |key: &str| format!("the request does not tell its AWS {key}; add `{key}` to `auth.aws`");
        Ok(Scope {
            service: self.service.clone().or(service).ok_or_else(|| unknown("service"))?,
            region: self
                .region
                .clone()
                .or(region)
                .or(self.usual_region.clone())
                .ok_or_else(|| unknown("region"))?,
        })
    }
}

/// The scope of the signature that a provider made with a dummy key. Its SDK knows every service's rules.
fn signed_scope(request: &Outgoing) -> Option<Scope> {
    let in_header = request.headers.get(header::AUTHORIZATION).and_then(|value| {
        Some(value.to_str().ok()?.split_once("Credential=")?.1.split([',', ' ']).next()?.into())
    });
    let in_query =
        || request.url.query_pairs().find(|(name, _)| name == "X-Amz-Credential").map(|(_, value)| value);
    let credential = in_header.or_else(in_query)?;
    let [_, _, region, service, "aws4_request"] = credential.split('/').collect::<Vec<_>>()[..] else {
        return None;
    };
    let plain = |word: &str| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    (plain(region) && plain(service)).then(|| Scope { region: region.into(), service: service.into() })
}

/// The scope that a name such as `sqs.eu-west-1.amazonaws.com` implies.
fn named_scope(host: &str) -> Option<Scope> {
    let name =
        [".amazonaws.com", ".amazonaws.com.cn", ".api.aws"].iter().find_map(|end| host.strip_suffix(end))?;
    let is_region = |label: &str| matches!(label.split('-').collect::<Vec<_>>()[..], [area, _, .., number] if area.len() == 2 && number.parse::<u8>().is_ok());
    let (region, service) = match name.rsplit('.').filter(|label| *label != "dualstack").collect::<Vec<_>>()[..]
    {
        [region, service, ..] if is_region(region) => (region, service),
        // A bucket may be named like a region.
        [service, region, ..] if is_region(region) && service != "s3" => (region, service),
        [service, ..] => (GLOBAL_REGION, service),
        [] => return None,
    };
    Some(Scope { region: region.into(), service: service.trim_end_matches("-fips").into() })
}

/// S3 decodes a path and encodes it again before it checks, and the library signs it as it stands.
fn canonical(path: &str) -> String {
    let encode = |segment: &str| {
        percent_encode(&percent_decode_str(segment).collect::<Vec<_>>(), RESERVED).to_string()
    };
    path.split('/').map(encode).collect::<Vec<_>>().join("/")
}

fn remove_signature(request: &mut Outgoing) {
    for name in SIGNATURE_PARTS {
        request.headers.remove(name);
    }
    let signs = |pair: &&str| {
        let name = pair.split('=').next().unwrap_or_default();
        SIGNATURE_PARTS[1..].iter().any(|part| name.eq_ignore_ascii_case(part))
    };
    let rest = request
        .url
        .query()
        .map(|query| query.split('&').filter(|pair| !signs(pair)).collect::<Vec<_>>().join("&"));
    request.url.set_query(rest.as_deref().filter(|rest| !rest.is_empty()));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signed(url: &str, headers: &[(&str, &str)]) -> Result<Outgoing, String> {
        let request = http::Request::builder().method("PUT").uri(url);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let mut request = Outgoing::new(request.body("text".into()).unwrap()).unwrap();
        let keys = Credentials::new("HOSTKEY", "secret", None, None, "test");
        let signer = Signer { keys, region: None, service: None, usual_region: None };
        signer.sign_at(&mut request, SystemTime::UNIX_EPOCH).map(|_| request)
    }

    #[test]
    fn a_name_tells_the_region_and_the_service() {
        for (host, region, service) in [
            ("sqs.eu-west-1.amazonaws.com", "eu-west-1", "sqs"),
            ("iam.amazonaws.com", "us-east-1", "iam"),
            ("my.bucket.s3.dualstack.us-gov-west-1.amazonaws.com", "us-gov-west-1", "s3"),
            ("my-own-1.s3.amazonaws.com", "us-east-1", "s3"),
            ("search-a.eu-north-1.es.amazonaws.com", "eu-north-1", "es"),
            ("kms-fips.cn-north-1.amazonaws.com.cn", "cn-north-1", "kms"),
        ] {
            assert_eq!(named_scope(host), Some(Scope { region: region.into(), service: service.into() }));
        }
        assert!(signed("https://a.test/", &[]).err().unwrap().contains("add `service`"));
    }

    #[test]
    fn the_key_of_an_object_is_sent_and_signed_in_its_one_spelling() {
        let path = |host| signed(&format!("https://{host}/day=1//a:b%7e%c3%a9"), &[]).unwrap().url;
        assert_eq!(path("b.s3.amazonaws.com").path(), "/day%3D1//a%3Ab~%C3%A9");
        assert_eq!(path("lambda.eu-west-1.amazonaws.com").path(), "/day=1//a:b%7e%c3%a9");
    }

    #[test]
    fn a_providers_own_signature_leaves_only_its_scope() {
        let clean = signed("https://b.s3.eu-west-1.amazonaws.com/a%20b?tagging", &[]).unwrap();
        let own = [
            (
                "authorization",
                "AWS4-HMAC-SHA256 Credential=dummy/20200101/eu-west-1/s3/aws4_request, Signature=0",
            ),
            ("x-amz-security-token", "dummy"),
            ("x-amz-date", "20200101T000000Z"),
            (CONTENT_HASH, "UNSIGNED-PAYLOAD"),
        ];
        let again =
            signed("https://b.s3.eu-west-1.amazonaws.com/a%20b?X-Amz-Signature=0&tagging", &own).unwrap();
        assert_eq!((&again.url, &again.headers), (&clean.url, &clean.headers));

        let elsewhere = signed("https://a.test/", &own).unwrap();
        let authorization = elsewhere.headers["authorization"].to_str().unwrap();
        assert!(
            authorization.contains("Credential=HOSTKEY/19700101/eu-west-1/s3/aws4_request"),
            "{authorization}"
        );
        let chunked = [own[0], (CONTENT_HASH, "STREAMING-AWS4-HMAC-SHA256-PAYLOAD")];
        assert!(signed("https://a.test/", &chunked).is_err());
    }
}
