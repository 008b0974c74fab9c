//! Pushes and pulls components in the CNCF's layout for Wasm artifacts: one `application/wasm` layer.

use std::collections::BTreeMap;
use std::time::SystemTime;

use bytes::Bytes;
use futures::TryStreamExt;
use http::HeaderValue;
use oci_client::Reference;
use oci_client::client::{self, AsLayerDescriptor, ImageLayer};
use oci_client::errors::OciDistributionError;
use oci_client::errors::OciErrorCode::{BlobUnknown, NameUnknown, NotFound};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use serde_json::json;
use sinter_model::provider::Build;
use wasmparser::{Parser, Payload};

use super::login;
use super::session::Session;
use crate::component::{MAX_SIZE, digest};
use crate::manifest::Manifest;
use crate::text::causes;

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

/// Gives the pinned component for as long as the registry has it, wherever the tag has moved. The error
/// continues a sentence about the reference.
pub async fn pull(reference: &str, pinned: Option<Build>) -> Result<Vec<u8>, String> {
    let reference = parse_reference(reference)?;
    let login = login::find(reference.registry()).map_err(unpullable)?;
    let session = Session::open(&reference, &login, "pull").await.map_err(unpullable)?;
    if let Some(pinned) = pinned
        && let Some(bytes) = blob(&session, &reference, pinned.to_string().as_str()).await?
    {
        return Ok(bytes);
    }
    let manifest = match session.client.pull_image_manifest(&reference, &session.auth).await {
        Ok((manifest, _)) => manifest,
        Err(error) => {
            // The digest may be the component's own, as sinter.lock has it.
            if let Some(digest) = reference.digest()
                && let Ok(Some(bytes)) = blob(&session, &reference, digest).await
            {
                return Ok(bytes);
            }
            return Err(unpullable(session.explain(&error)));
        }
    };
    let layers: Vec<_> = manifest.layers.iter().filter(|layer| layer.media_type == LAYER_TYPE).collect();
    let [layer] = layers[..] else {
        return Err(format!(
            "is not a Wasm artifact, which has one layer of type {LAYER_TYPE}; publish it with `sinter provider push`"
        ));
    };
    blob(&session, &reference, layer)
        .await?
        .ok_or_else(|| unpullable("the registry lacks the layer that its manifest names".into()))
}

fn unpullable(reason: String) -> String {
    format!("cannot be pulled: {reason}")
}

/// `None` if the registry has no such blob to give.
async fn blob(
    session: &Session,
    reference: &Reference,
    layer: impl AsLayerDescriptor,
) -> Result<Option<Vec<u8>>, String> {
    let layer = &layer.as_layer_descriptor();
    let mut stream = match session.client.pull_blob_stream(reference, layer).await {
        Ok(sized) => sized.stream,
        Err(OciDistributionError::ServerError { code: 404, .. }) => return Ok(None),
        Err(OciDistributionError::RegistryError { envelope, .. })
            if envelope
                .errors
                .iter()
                .all(|error| matches!(error.code, BlobUnknown | NameUnknown | NotFound)) =>
        {
            return Ok(None);
        }
        Err(error) => return Err(unpullable(session.explain(&error))),
    };
    let mut bytes = Vec::new();
    while let Some(chunk) = stream.try_next().await.map_err(|error| unpullable(causes(&error)))? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() as u64 > MAX_SIZE {
            return Err(format!("is larger than {} MiB", MAX_SIZE >> 20));
        }
    }
    if digest(&bytes).to_string() != layer.digest {
        return Err("does not match the digest that the registry gives for it".into());
    }
    Ok(Some(bytes))
}

/// Publishes a component as `HOST/NAME:TAG`, and gives the digest of its manifest.
pub async fn push(reference: &str, component: Bytes, described: &Manifest) -> Result<String, String> {
    let reference = parse_reference(reference)?;
    let failed = |reason: String| format!("cannot push to oci://{reference}: {reason}");
    if reference.digest().is_some() {
        return Err(failed("give a tag, and no digest".into()));
    }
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
    let text = serde_json::to_vec(&manifest).map_err(|error| error.to_string())?;
    let published = digest(&text).to_string();

    // A token may last only a minute, so each upload gets its own.
    let login = login::find(reference.registry()).map_err(failed)?;
    let open = async || Session::open(&reference, &login, "pull,push").await.map_err(failed);
    let [layer] = layers;
    for (data, descriptor) in [(layer.data, &manifest.layers[0]), (config.data, &manifest.config)] {
        let session = open().await?;
        let pushed = session.client.push_blob(&reference, data, &descriptor.digest).await;
        pushed.map_err(|error| failed(session.explain(&error)))?;
    }
    let session = open().await?;
    let pushed = session
        .client
        .push_manifest_raw(&reference, text, HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE))
        .await;
    pushed.map(|_| published).map_err(|error| failed(session.explain(&error)))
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
