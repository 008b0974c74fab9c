//! Pushes and pulls components in the CNCF's layout for Wasm artifacts: one `application/wasm` layer.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::TryStreamExt;
use oci_client::client::{self, Client, ClientConfig, ClientProtocol, ImageLayer};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use oci_client::{Reference, secrets::RegistryAuth};
use serde_json::json;
use wasmparser::{Parser, Payload};

use super::login;
use crate::component::{MAX_SIZE, digest};
use crate::manifest::Manifest;
use crate::text::{causes, printable};

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";

pub fn parse_reference(text: &str) -> Result<Reference, String> {
    // Without a host, the library would choose Docker Hub.
    let has_host =
        text.split_once('/').is_some_and(|(host, _)| host.contains(['.', ':']) || host == "localhost");
    let reference = text.parse().ok().filter(|_| has_host);
    reference.ok_or_else(|| {
        format!("`oci://{text}` is not of the form `oci://HOST/NAME:TAG`, with NAME in lower case")
    })
}

fn connect(reference: &Reference) -> Result<(Client, RegistryAuth), String> {
    crate::grants::install_cryptography();
    let registry = reference.registry();
    let host = registry.rsplit_once(':').map_or(registry, |(host, _)| host);
    // As with Docker, only a registry on this machine is spoken to without TLS.
    let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    let config = ClientConfig {
        protocol: if is_local {
            ClientProtocol::HttpsExcept(vec![registry.into()])
        } else {
            ClientProtocol::Https
        },
        use_monolithic_push: true,
        connect_timeout: Some(Duration::from_secs(10)),
        read_timeout: Some(Duration::from_secs(120)),
        user_agent: concat!("sinter/", env!("CARGO_PKG_VERSION")),
        ..ClientConfig::default()
    };
    Ok((Client::try_from(config).map_err(|error| causes(&error))?, login::find(registry)?))
}

fn explain(error: &OciDistributionError, reference: &Reference) -> String {
    let refused = matches!(
        error,
        OciDistributionError::UnauthorizedError { .. }
            | OciDistributionError::AuthenticationFailure(_)
            | OciDistributionError::ServerError { code: 401 | 403, .. }
    );
    match refused {
        true => format!(
            "the registry says it is unauthorized; log in with `docker login {}`",
            reference.registry()
        ),
        false => printable(&causes(error)),
    }
}

/// The error continues a sentence about the reference.
pub async fn pull(reference: &str) -> Result<Vec<u8>, String> {
    let reference = parse_reference(reference)?;
    let (client, login) = connect(&reference).map_err(|reason| format!("cannot be pulled: {reason}"))?;
    let failed = |error| format!("cannot be pulled: {}", explain(&error, &reference));
    let (manifest, _) = client.pull_image_manifest(&reference, &login).await.map_err(failed)?;
    let layers: Vec<_> = manifest.layers.iter().filter(|layer| layer.media_type == LAYER_TYPE).collect();
    let [layer] = layers[..] else {
        return Err(format!(
            "is not a Wasm artifact, which has one layer of type {LAYER_TYPE}; publish it with `sinter provider push`"
        ));
    };

    let mut stream = client.pull_blob_stream(&reference, layer).await.map_err(failed)?.stream;
    let mut bytes = Vec::new();
    while let Some(chunk) =
        stream.try_next().await.map_err(|error| format!("cannot be pulled: {}", causes(&error)))?
    {
        bytes.extend_from_slice(&chunk);
        if bytes.len() as u64 > MAX_SIZE {
            return Err(format!("is larger than {} MiB", MAX_SIZE >> 20));
        }
    }
    if digest(&bytes).to_string() != layer.digest {
        return Err("does not match the digest that the registry gives for it".into());
    }
    Ok(bytes)
}

/// Publishes a component as `HOST/NAME:TAG`.
pub async fn push(reference: &str, component: Bytes, described: &Manifest) -> Result<(), String> {
    let reference = parse_reference(reference)?;
    let (client, login) = connect(&reference)?;
    let (imports, exports) = interfaces(&component).map_err(|error| error.to_string())?;
    let config = json!({
        "created": humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [described.build.to_string()],
        "component": {"imports": imports, "exports": exports},
    });
    let config = client::Config::new(config.to_string(), CONFIG_TYPE.into(), None);
    let annotation = |key: &str, value: &str| {
        Some(BTreeMap::from([(format!("org.opencontainers.image.{key}"), value.into())]))
    };
    let layers = [ImageLayer::new(component, LAYER_TYPE.into(), annotation("title", "provider.wasm"))];
    let mut manifest = OciImageManifest::build(&layers, &config, annotation("version", &described.version));
    manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.into());
    let pushed = client.push(&reference, &layers, config, &login, Some(manifest)).await;
    pushed
        .map(drop)
        .map_err(|error| format!("cannot push to oci://{reference}: {}", explain(&error, &reference)))
}

/// The names of the outermost component's imports and exports.
fn interfaces(component: &[u8]) -> wasmparser::Result<(Vec<String>, Vec<String>)> {
    let (mut imports, mut exports, mut depth) = (Vec::new(), Vec::new(), 0);
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(section) if depth == 1 => {
                for import in section {
                    imports.push(import?.name.name.into());
                }
            }
            Payload::ComponentExportSection(section) if depth == 1 => {
                for export in section {
                    exports.push(export?.name.name.into());
                }
            }
            _ => {}
        }
    }
    Ok((imports, exports))
}
