//! Where a provider points, and so which server holds the objects that it makes.

use std::sync::{Arc, PoisonError, RwLock};

/// It holds no secret but in its digest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Server {
    /// The settings that name the server, as a person is shown them.
    pub settings: Arc<str>,
    /// Of those settings in full.
    pub digest: [u8; 16],
    /// The addresses and folders that the provider is granted, sorted.
    pub grants: Vec<Arc<str>>,
}

impl Server {
    pub fn differs_from(&self, other: &Self) -> bool {
        self.contrast(other).is_some()
    }

    /// How each would be named, if they are not the same server. To grant more, or less, leads to no other.
    pub fn contrast(&self, other: &Self) -> Option<[String; 2]> {
        let beyond = |one: &Self, other: &Self| {
            let only = one.grants.iter().filter(|grant| !other.grants.contains(grant));
            only.map(|grant| &**grant).collect::<Vec<_>>().join(", ")
        };
        if self.digest != other.digest {
            let name = |it: &Self| {
                if it.settings.is_empty() { it.grants.join(", ") } else { it.settings.to_string() }
            };
            return Some([name(self), name(other)]);
        }
        Some([beyond(self, other), beyond(other, self)]).filter(|names| names.iter().all(|it| !it.is_empty()))
    }
}

/// Where a provider pointed when it was last loaded. Unlike the rest of a catalog, that can change while a host
/// runs, as a kubeconfig does.
#[derive(Clone, Debug, Default)]
pub struct CurrentServer(Arc<RwLock<Option<Arc<Server>>>>);

impl CurrentServer {
    /// `None` if it reaches nothing, or that could not be found out.
    pub fn get(&self) -> Option<Arc<Server>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn set(&self, server: Option<Server>) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = server.map(Arc::new);
    }
}
