//! How one HTTP grant is served in one call: its server, its credentials and its connections.

use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderMap, HeaderName, HeaderValue, header};
use sinter_model::{Secrets, Value};
use url::Url;

use super::auth::{Keeper, Source, sensitive};
use super::client::{Endpoint, Guard, Pool};
use super::exchange::Outgoing;
use super::kubeconfig::{Cluster, User};
use super::scrub::MIN_SCRUBBED;
use crate::config::{self, Credential, HttpGrant, Placement, Table};

#[derive(Default)]
pub struct Route {
    pub place: String,
    pub endpoint: Endpoint,
    pub pool: Arc<Pool>,
    pub keeper: Option<Arc<Keeper>>,
    pub placement: Placement,
    /// What a response must not bring back, besides what the keeper obtains.
    pub secrets: Vec<String>,
    headers: HeaderMap,
    /// A kubeconfig's server, which takes the place of the granted origin.
    server: Option<Url>,
    /// That of a kubeconfig's context.
    namespace: Option<String>,
}

/// What a provider's calls share: the connections and the credentials of its grants.
#[derive(Default)]
pub struct Clients(Mutex<Kept>);

/// For each grant, in their order.
type Kept = Vec<(Arc<Pool>, Option<Arc<Keeper>>)>;

impl Clients {
    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Looks up the variables and files of every grant, and adds the secret ones to `secrets`.
    pub fn routes(&self, table: &Table, secrets: &mut Secrets) -> Result<Vec<Route>, String> {
        let mut routes = Vec::new();
        for (index, grant) in table.allow.http.iter().enumerate() {
            let mut route = Route { place: grant.place.clone(), ..Route::default() };
            let source =
                route.look_up(grant, secrets).map_err(|reason| format!("{reason}, for {}", grant.place))?;

            let mut grants = self.kept();
            if grants.len() == index {
                let guard = Guard { addresses: grant.addresses.clone(), place: grant.place.clone() };
                grants.push((Arc::new(Pool::guarded(guard)), None));
            }
            // A token is kept while all that it was obtained with stays the same, and is shared by such grants.
            route.keeper = source.map(|source| {
                let mut keepers = grants.iter().filter_map(|(_, keeper)| keeper.as_ref());
                keepers.find(|keeper| keeper.source == source).cloned().unwrap_or_else(|| Keeper::new(source))
            });
            grants[index].1 = route.keeper.clone();
            route.pool = grants[index].0.clone();
            routes.push(route);
        }
        Ok(routes)
    }

    /// Unlike kubectl, the built-in provider does not put objects into the context's namespace.
    pub fn unused_namespace(&self, table: &Table, routes: &[Route]) -> Option<String> {
        let namespace =
            routes.iter().find_map(|route| route.namespace.as_ref().filter(|name| *name != "default"))?;
        let built_in = matches!(&table.source, config::Source::Builtin(name) if name == "kubernetes");
        if !built_in || table.settings.has("namespace") {
            return None;
        }
        Some(format!(
            "the kubeconfig's context has the namespace `{namespace}`, but objects that name none go to `default`; \
             to choose, add `config.namespace = \"{namespace}\"` or `\"default\"` to {}",
            table.whereabouts()
        ))
    }
}

impl Route {
    /// Gives the source of the credential, if one has to be obtained.
    fn look_up(&mut self, grant: &HttpGrant, secrets: &mut Secrets) -> Result<Option<Source>, String> {
        self.headers = grant.plain_headers.iter().cloned().collect();
        let mut source = None;
        if let Some(kubeconfig) = &grant.kubeconfig {
            let Cluster { server, endpoint, user, impersonation, namespace } = Cluster::read(kubeconfig)?;
            (self.server, self.endpoint, self.namespace) = (Some(server), endpoint, namespace);
            self.headers.extend(impersonation);
            match user {
                User::None => {}
                User::Token(token) => self.add(header::AUTHORIZATION, "Bearer ", &token, secrets)?,
                User::Basic { name, password } => {
                    let encoded = STANDARD.encode(format!("{name}:{password}"));
                    self.add(header::AUTHORIZATION, "Basic ", &encoded, secrets)?;
                    self.secrets.push(password);
                }
                User::Plugin(plugin) => source = Some(Source::Plugin(plugin)),
            }
        } else {
            let parts = grant.identity.iter().map(Credential::look_up).collect::<Result<Vec<_>, _>>()?;
            self.endpoint.identity = (!parts.is_empty()).then(|| parts.join("\n").into());
            self.endpoint.ca_bundle =
                grant.ca_bundle.as_ref().map(Credential::look_up).transpose()?.map(Arc::from);
        }
        if let Some(auth) = &grant.auth {
            let mut found = Vec::new();
            source = Some(Source::look_up(auth, &grant.origin, &self.endpoint, &mut found)?);
            self.placement = auth.placement.clone();
            for secret in found.into_iter().filter(|secret| secret.len() >= MIN_SCRUBBED) {
                secrets.extend(&Value::from(secret.as_str()).into_secret());
                self.secrets.push(secret);
            }
        }
        for (name, credential) in &grant.secret_headers {
            self.add(name.clone(), &credential.prefix, &credential.look_up_line()?, secrets)?;
        }
        Ok(source)
    }

    fn add(
        &mut self,
        name: HeaderName,
        prefix: &str,
        secret: &str,
        secrets: &mut Secrets,
    ) -> Result<(), String> {
        let whole = format!("{prefix}{secret}");
        let value = sensitive(&name, &whole)?;
        self.headers.insert(name, value);
        secrets.extend(&Value::from(secret).into_secret());
        match secret.len() {
            0 => {}
            1..MIN_SCRUBBED => self.secrets.push(whole),
            _ => self.secrets.push(secret.into()),
        }
        Ok(())
    }

    /// Gives a request the grant's server and headers.
    pub fn address(&self, mut request: Outgoing) -> Outgoing {
        if let Some(server) = &self.server {
            let asked = std::mem::replace(&mut request.url, server.clone());
            request.url.set_path(&format!("{}{}", server.path().trim_end_matches('/'), asked.path()));
            request.url.set_query(asked.query());
        }
        let headers = &mut request.headers;
        // The provider must not add a group to the user whom the operator chose.
        if self.headers.contains_key("impersonate-user") {
            let own = headers.keys().filter(|name| name.as_str().starts_with("impersonate-"));
            for name in own.cloned().collect::<Vec<_>>() {
                headers.remove(name);
            }
        }
        // An echoed credential could not be found in a compressed answer.
        if self.keeper.is_some() || !self.secrets.is_empty() {
            headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            headers.remove(header::TE);
        }
        headers.extend(self.headers.clone());
        request
    }
}

/// Counts the range that AWS's metadata services have in IPv6.
pub fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => {
            address.is_unicast_link_local() || matches!(address.segments(), [0xfd00, 0xec2, ..])
        }
    }
}
