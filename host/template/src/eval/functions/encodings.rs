//! The functions that encode, decode and hash text.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD, STANDARD};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};
use miniz_oxide::inflate::TINFLStatus;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sha2::{Digest, Sha256, Sha512};
use sinter_model::weight::Excess;
use sinter_model::{Value, limits};
use uuid::Uuid;

use super::Row;
use crate::eval::call::{Call, Outcome};

const IN_QUERY: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~').remove(b' ');

/// As Go's, it does not mind what the unused bits at the end are.
const DECODER: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));

/// Deflate, with no name, time or system.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

pub(super) const ROWS: &[Row] = &[
    ("base64encode", 1..=1, |call, args| call.made(STANDARD.encode(&*call.string(&args[0])?))),
    ("base64decode", 1..=1, |call, args| utf_8(call, &bytes(call, &args[0])?)),
    ("base64gzip", 1..=1, gzip),
    ("base64gunzip", 1..=1, gunzip),
    ("textencodebase64", 2..=2, encode),
    ("textdecodebase64", 2..=2, decode),
    ("urlencode", 1..=1, |call, args| {
        call.made(utf8_percent_encode(&call.string(&args[0])?, IN_QUERY).to_string().replace(' ', "+"))
    }),
    ("urldecode", 1..=1, |call, args| {
        let text = call.string(&args[0])?.replace('+', " ");
        if !text
            .split('%')
            .skip(1)
            .all(|rest| rest.get(..2).is_some_and(|digits| hex::decode(digits).is_ok()))
        {
            return Err("a `%` is not followed by two hexadecimal digits".into());
        }
        utf_8(call, &percent_decode_str(&text).collect::<Vec<_>>())
    }),
    ("md5", 1..=1, |call, args| call.made(hex::encode(digest::<md5::Md5>(call, &args[0])?))),
    ("sha1", 1..=1, |call, args| call.made(hex::encode(digest::<sha1::Sha1>(call, &args[0])?))),
    ("sha256", 1..=1, |call, args| call.made(hex::encode(digest::<Sha256>(call, &args[0])?))),
    ("sha512", 1..=1, |call, args| call.made(hex::encode(digest::<Sha512>(call, &args[0])?))),
    ("base64sha256", 1..=1, |call, args| call.made(STANDARD.encode(digest::<Sha256>(call, &args[0])?))),
    ("base64sha512", 1..=1, |call, args| call.made(STANDARD.encode(digest::<Sha512>(call, &args[0])?))),
    ("uuidv5", 2..=2, uuid),
];

fn digest<D: Digest>(call: &Call, text: &Value) -> Outcome<Vec<u8>> {
    Ok(D::digest(&*call.string(text)?).to_vec())
}

fn bytes(call: &Call, base64: &Value) -> Outcome<Vec<u8>> {
    Ok(DECODER
        .decode(call.string(base64)?.replace(['\r', '\n'], ""))
        .map_err(|_| "the text is not Base64")?)
}

fn utf_8(call: &Call, bytes: &[u8]) -> Outcome {
    call.made(str::from_utf8(bytes).map_err(|_| "the result is not UTF-8 text")?)
}

fn gzip_trailer(plain: &[u8]) -> Vec<u8> {
    [crc32fast::hash(plain).to_le_bytes(), (plain.len() as u32).to_le_bytes()].concat()
}

fn gzip(call: &Call, args: &[Value]) -> Outcome {
    let text = call.string(&args[0])?;
    call.spend((16 << 10) + 4 * text.len())?;
    let deflated = miniz_oxide::deflate::compress_to_vec(text.as_bytes(), 6);
    call.made(STANDARD.encode([&GZIP_HEADER[..], &deflated, &gzip_trailer(text.as_bytes())].concat()))
}

fn gunzip(call: &Call, args: &[Value]) -> Outcome {
    const DAMAGED: &str = "the data is not gzip";
    let packed = bytes(call, &args[0])?;
    let (deflated, trailer) = gzip_body(&packed).and_then(<[u8]>::split_last_chunk::<8>).ok_or(DAMAGED)?;
    let plain = miniz_oxide::inflate::decompress_to_vec_with_limit(deflated, limits::VALUE_WEIGHT);
    call.spend(plain.as_ref().map_or_else(|error| error.output.len(), Vec::len))?;
    match plain {
        Ok(plain) if gzip_trailer(&plain) == trailer => utf_8(call, &plain),
        Err(error) if error.status == TINFLStatus::HasMoreOutput => Err(Excess::Size.into()),
        _ => Err(DAMAGED.into()),
    }
}

/// What follows the header, whose flags say which of an extra field, a name, a comment and a sum it has.
fn gzip_body(packed: &[u8]) -> Option<&[u8]> {
    let (header, mut rest) =
        packed.split_first_chunk::<10>().filter(|(it, _)| it[..3] == GZIP_HEADER[..3])?;
    for flag in [4, 8, 16, 2].into_iter().filter(|flag| header[3] & flag != 0) {
        let length = match flag {
            4 => 2 + usize::from(u16::from_le_bytes(*rest.first_chunk()?)),
            2 => 2,
            _ => 1 + rest.iter().position(|byte| *byte == 0)?,
        };
        rest = rest.get(length..)?;
    }
    Some(rest)
}

enum Charset {
    /// Each character up to this one is a byte. The web's standard takes these names for Windows-1252.
    Direct(u8),
    /// UTF-16 with a byte-order mark, and else big-endian.
    Marked,
    Other(&'static Encoding),
}

fn charset(call: &Call, name: &Value) -> Outcome<Charset> {
    let name = call.string(name)?.to_lowercase();
    match Encoding::for_label_no_replacement(name.as_bytes()) {
        Some(_) if name == "utf-16" => Ok(Charset::Marked),
        Some(found) if found == WINDOWS_1252 && !name.contains("1252") => {
            Ok(Charset::Direct(if name.contains("ascii") { 0x7f } else { 0xff }))
        }
        Some(found) => Ok(Charset::Other(found)),
        None => {
            Err(format!("{} is not an encoding such as `UTF-16LE` or `ISO-8859-1`", call.quote(&name)).into())
        }
    }
}

fn encode(call: &Call, args: &[Value]) -> Outcome {
    let text = call.string(&args[0])?;
    let bytes: Option<Vec<u8>> = match charset(call, &args[1])? {
        Charset::Direct(last) => {
            text.chars().map(|it| u8::try_from(it).ok().filter(|byte| *byte <= last)).collect()
        }
        Charset::Marked => {
            Some([0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_be_bytes).collect())
        }
        Charset::Other(it) if it == UTF_16LE => {
            Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect())
        }
        Charset::Other(it) if it == UTF_16BE => {
            Some(text.encode_utf16().flat_map(u16::to_be_bytes).collect())
        }
        Charset::Other(encoding) => {
            let (bytes, _, is_lossy) = encoding.encode(&text);
            (!is_lossy).then(|| bytes.into_owned())
        }
    };
    call.made(STANDARD.encode(bytes.ok_or("the text has characters that the encoding lacks")?))
}

fn decode(call: &Call, args: &[Value]) -> Outcome {
    let bytes = bytes(call, &args[0])?;
    let text: Option<String> = match charset(call, &args[1])? {
        Charset::Direct(last) => {
            bytes.iter().map(|byte| (*byte <= last).then_some(char::from(*byte))).collect()
        }
        Charset::Marked => {
            let (text, _, is_lossy) = UTF_16BE.decode(&bytes);
            (!is_lossy).then(|| text.into_owned())
        }
        Charset::Other(it) => it.decode_without_bom_handling_and_without_replacement(&bytes).map(Into::into),
    };
    call.made(text.ok_or("the bytes are not text in that encoding")?)
}

fn uuid(call: &Call, args: &[Value]) -> Outcome {
    let namespace = match &*call.string(&args[0])? {
        "dns" => Uuid::NAMESPACE_DNS,
        "url" => Uuid::NAMESPACE_URL,
        "oid" => Uuid::NAMESPACE_OID,
        "x500" => Uuid::NAMESPACE_X500,
        other => other.parse().map_err(|_| "the namespace must be `dns`, `url`, `oid`, `x500` or a UUID")?,
    };
    let hash = sha1::Sha1::new().chain_update(namespace).chain_update(&*call.string(&args[1])?).finalize();
    call.made(
        uuid::Builder::from_sha1_bytes(std::array::from_fn(|index| hash[index])).into_uuid().to_string(),
    )
}
