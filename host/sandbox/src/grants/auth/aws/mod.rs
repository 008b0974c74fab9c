//! `auth.aws`: finds the keys as AWS's own tools do.

mod sign;

use std::path::PathBuf;
use std::time::{Duration, SystemTime};
use std::{env, fmt};

use aws_config::Region;
use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use bytes::Bytes;
use tracing::Dispatch;
use tracing::instrument::WithSubscriber;
use url::Host;

use super::issuer::{MAX_ANSWER, TIMEOUT};
use super::{ASSUMED_LIFE, Issuer, Obtained, Proof};
use crate::config::{Aws, read_bounded};
use crate::grants::client::Way;
use crate::grants::exchange::Outgoing;
use crate::grants::route::is_link_local;
use crate::text::causes;
pub use sign::Signer;

/// For the whole chain, whose `credential_process` has no limit of its own.
const CHAIN_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) async fn obtain(settings: &Aws<String>, issuer: &Issuer) -> Result<Obtained, String> {
    // The library's own logs hold keys, at their most detailed levels.
    let finding = Box::pin(find(settings, issuer)).with_subscriber(Dispatch::none());
    let found =
        tokio::time::timeout(CHAIN_TIMEOUT, finding).await.map_err(|_| "AWS's chain gave no keys in time")?;
    let (keys, usual_region) = found.map_err(|error| {
        // What a failed `credential_process` wrote comes last, and nobody can tell what in it is secret.
        let text = causes(&error);
        let cause = issuer.redact(text.split(" Stderr:").next().unwrap_or_default());
        let whose = settings.profile.as_ref().map(|name| format!(" for the profile `{name}`"));
        let files = [file("AWS_CONFIG_FILE", "config"), file("AWS_SHARED_CREDENTIALS_FILE", "credentials")];
        format!("no AWS keys{}, with {}: {cause}", whose.unwrap_or_default(), files.join(" and "))
    })?;
    let expires = keys.expiry().unwrap_or_else(|| SystemTime::now() + ASSUMED_LIFE);
    let signer =
        Signer { keys, region: settings.region.clone(), service: settings.service.clone(), usual_region };
    Ok(Obtained::new(Proof::Aws(signer), Some(expires)))
}

/// Names one of AWS's files and what is plainly wrong with it, neither of which the library tells.
fn file(variable: &str, usual: &str) -> String {
    let written = env::var_os(variable).map_or_else(|| format!("~/.aws/{usual}").into(), PathBuf::from);
    let in_home = written.strip_prefix("~").ok().and_then(|rest| Some(env::home_dir()?.join(rest)));
    let fault = match read_bounded(in_home.as_ref().unwrap_or(&written), MAX_ANSWER as u64) {
        Ok(bytes) if bytes.starts_with("\u{feff}".as_bytes()) => {
            " (it begins with a byte-order mark, which AWS's format does not allow)".into()
        }
        Ok(_) => String::new(),
        Err(error) => format!(" ({error})"),
    };
    format!("{}{fault}", written.display())
}

async fn find(
    settings: &Aws<String>,
    issuer: &Issuer,
) -> Result<(Credentials, Option<String>), CredentialsError> {
    let issuer = issuer.clone();
    let config = ProviderConfig::without_region().with_http_client(http_client_fn(move |limits, _| {
        let timeout =
            limits.connect_timeout().zip(limits.read_timeout()).map(|(connect, read)| connect + read);
        SharedHttpConnector::new(Connector { issuer: issuer.clone(), timeout: timeout.unwrap_or(TIMEOUT) })
    }));
    let mut in_profile = ProfileFileRegionProvider::builder().configure(&config);
    if let Some(profile) = &settings.profile {
        in_profile = in_profile.profile_name(profile);
    }
    let regions = RegionProviderChain::first_try(settings.region.clone().map(Region::new))
        .or_else(EnvironmentVariableRegionProvider::new())
        .or_else(in_profile.build());
    let region = regions.region().await;
    // Where a role is assumed if nothing names a region.
    let sts_region = region.clone().unwrap_or(Region::from_static(sign::GLOBAL_REGION));
    let config = config.with_region(Some(sts_region.clone()));

    let keys = match (&settings.access_key_id, &settings.secret_access_key, &settings.profile) {
        (Some(id), Some(secret), _) => {
            Credentials::new(id, secret, settings.session_token.clone(), None, "sinter")
        }
        // As with `aws --profile`, keys in the environment do not count.
        (_, _, Some(profile)) => {
            let provider =
                ProfileFileCredentialsProvider::builder().configure(&config).profile_name(profile).build();
            provider.provide_credentials().await?
        }
        _ => {
            let chain = DefaultCredentialsChain::builder().configure(config).region(sts_region).build().await;
            chain.provide_credentials().await?
        }
    };
    Ok((keys, region.map(|region| region.to_string())))
}

/// Lets the library reach STS, SSO and the metadata services with the host's own client.
#[derive(Clone)]
struct Connector {
    issuer: Issuer,
    timeout: Duration,
}

impl Connector {
    async fn send(mut self, request: HttpRequest) -> Result<HttpResponse, String> {
        let request = request.try_into_http1x().map_err(|error| error.to_string())?;
        let request = request.map(|body| Bytes::copy_from_slice(body.bytes().unwrap_or_default()));
        let request = Outgoing::new(request).ok_or("the endpoint is not a URL")?;
        if request.url.host().is_some_and(is_metadata_service) {
            self.issuer.endpoint.way = Way::Direct;
        }
        let response = self.issuer.send(request, self.timeout).await?;
        response.map(SdkBody::from).try_into().map_err(|_| "the response has a malformed header".into())
    }
}

/// A proxy would reach its own, and bring back another machine's keys.
fn is_metadata_service(host: Host<&str>) -> bool {
    match host {
        Host::Ipv4(address) => is_link_local(address.into()),
        Host::Ipv6(address) => is_link_local(address.into()),
        Host::Domain(_) => false,
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let sending = self.clone().send(request);
        HttpConnectorFuture::new(async { sending.await.map_err(|cause| ConnectorError::io(cause.into())) })
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Connector").finish_non_exhaustive()
    }
}
