//! The file of a recording: JSON, to be read and committed by a provider's author.

use std::path::Path;
use std::{fs, io};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, StatusCode};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sinter_sandbox::registry::write_whole;
use sinter_sandbox::tap::{Exchange, Fault, Outcome};

use super::Calls;
use super::masks::Masks;

const FORMAT: u32 = 1;
const MAX_FILE: usize = 256 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: u32,
    seed: String,
    calls: IndexMap<String, Vec<Entry>>,
}

/// It has either a status or a fault. The request's headers are never kept.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Entry {
    /// `METHOD URL`.
    request: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    sent: Option<Body>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fault: Option<Fault>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    /// Each is `NAME: VALUE`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    headers: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<Body>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Body {
    Text(String),
    Binary { base64: String },
}

/// A slip on the command line must not cost a file that is no recording.
pub fn check_replaceable(path: &Path) -> Result<(), String> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    if let Some(folder) = folder.filter(|folder| !folder.is_dir()) {
        return Err(format!("cannot record to {}: there is no folder {}", path.display(), folder.display()));
    }
    if fs::metadata(path).is_ok_and(|file| file.len() > 0) && read(path).is_err() {
        return Err(format!(
            "{} exists and is not a recording; delete it, or choose another name",
            path.display()
        ));
    }
    Ok(())
}

pub fn read(path: &Path) -> Result<(String, Calls), String> {
    let name = path.display();
    let text = fs::File::open(path)
        .and_then(|file| io::read_to_string(io::Read::take(file, MAX_FILE as u64 + 1)))
        .map_err(|error| format!("cannot read {name}: {error}"))?;
    if text.len() > MAX_FILE {
        return Err(format!("{name} is larger than {} MiB", MAX_FILE >> 20));
    }
    let file: File = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("{name} is not a recording: {error}"))?;
    if file.format != FORMAT {
        return Err(format!("{name} has format {}, and this sinter reads {FORMAT}", file.format));
    }
    let call = |(label, entries): (String, Vec<Entry>)| {
        let exchanges = entries.into_iter().map(Entry::open).collect::<Result<_, _>>();
        Ok((label.clone(), exchanges.map_err(|fault| format!("{name}: in `{label}`, {fault}"))?))
    };
    Ok((file.seed, file.calls.into_iter().map(call).collect::<Result<_, String>>()?))
}

pub fn write(path: &Path, seed: &str, calls: &Calls, masks: &Masks) -> Result<(), String> {
    let call = |(label, exchanges): (&String, &Vec<Exchange>)| {
        let entries = exchanges.iter().map(|it| Entry::new(it, masks)).collect::<Result<_, _>>();
        Ok((label.clone(), entries.map_err(|fault| format!("in `{label}`, {fault}"))?))
    };
    let calls = calls.iter().map(call).collect::<Result<_, String>>()?;
    let file = File { format: FORMAT, seed: seed.into(), calls };
    let text = serde_json::to_string_pretty(&file).map_err(|error| error.to_string())? + "\n";
    if text.len() > MAX_FILE {
        return Err(format!("it would be larger than {} MiB", MAX_FILE >> 20));
    }
    write_whole(path, text.as_bytes()).map_err(|error| error.to_string())
}

impl Entry {
    fn new(exchange: &Exchange, masks: &Masks) -> Result<Self, &'static str> {
        let request = format!("{} {}", exchange.method, masks.apply(&exchange.url));
        let entry = Self { request, sent: Body::new(&exchange.body, masks)?, ..Self::default() };
        let (status, headers, body) = match &exchange.outcome {
            Outcome::Fault(fault) => return Ok(Self { fault: Some(*fault), ..entry }),
            Outcome::Response { status, headers, body } => (status, headers, body),
        };
        if !body.is_empty() && headers.get(header::CONTENT_ENCODING).is_some_and(|it| it != "identity") {
            return Err("the server compressed an answer unasked, so it cannot be searched for secrets");
        }
        let is_kept = |name: &HeaderName| match *name {
            header::CONTENT_LENGTH => exchange.method == Method::HEAD,
            header::CONNECTION | header::TRANSFER_ENCODING => false,
            _ => true,
        };
        let line = |(name, value): (_, &HeaderValue)| {
            format!("{name}: {}", masks.apply(&String::from_utf8_lossy(value.as_bytes())))
        };
        let headers = headers.iter().filter(|(name, _)| is_kept(name)).map(line).collect();
        Ok(Self { status: Some(status.as_u16()), headers, body: Body::new(body, masks)?, ..entry })
    }

    fn open(self) -> Result<Exchange, String> {
        let request =
            self.request.split_once(' ').and_then(|(method, url)| Some((method.parse().ok()?, url)));
        let (method, url) = request.ok_or_else(|| format!("{:?} is not `METHOD URL`", self.request))?;
        let header = |line: &String| {
            let parsed = line.split_once(':').and_then(|(name, value)| {
                Some((
                    name.parse::<HeaderName>().ok()?,
                    HeaderValue::from_bytes(value.trim().as_bytes()).ok()?,
                ))
            });
            parsed.ok_or_else(|| format!("{line:?} is not a header"))
        };
        let outcome = match (self.fault, self.status) {
            (Some(fault), None) => Outcome::Fault(fault),
            (None, Some(status)) => {
                let mut headers = HeaderMap::new();
                for line in &self.headers {
                    let (name, value) = header(line)?;
                    headers.try_append(name, value).map_err(|_| "there are too many headers")?;
                }
                let status = StatusCode::from_u16(status).map_err(|_| format!("{status} is not a status"))?;
                Outcome::Response { status, headers, body: Body::bytes(self.body)? }
            }
            _ => return Err(format!("{:?} must have either a `status` or a `fault`", self.request)),
        };
        let body = Body::bytes(self.sent)?.into();
        Ok(Exchange { method, url: url.into(), body, headers: HeaderMap::new(), outcome })
    }
}

impl Body {
    fn new(bytes: &[u8], masks: &Masks) -> Result<Option<Self>, &'static str> {
        let lossy = || String::from_utf8_lossy(bytes);
        match str::from_utf8(bytes) {
            Ok("") => Ok(None),
            Ok(text) => Ok(Some(Self::Text(masks.apply(text)))),
            Err(_) if masks.apply(&lossy()) != lossy() => Err("a body that is not text holds a secret"),
            Err(_) => Ok(Some(Self::Binary { base64: STANDARD.encode(bytes) })),
        }
    }

    fn bytes(body: Option<Self>) -> Result<Vec<u8>, String> {
        match body {
            None => Ok(Vec::new()),
            Some(Self::Text(text)) => Ok(text.into()),
            Some(Self::Binary { base64 }) => {
                STANDARD.decode(base64).map_err(|_| "a body is not Base64".into())
            }
        }
    }
}
