//! `allow.tcp`: outgoing connections to named hosts and ports, and the lookup of those names alone.

mod connection;

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Semaphore;
use url::Host;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::p2::Network;
use wasmtime_wasi::p2::bindings::sockets::ip_name_lookup::{
    self, HostResolveAddressStream, ResolveAddressStream,
};
use wasmtime_wasi::p2::bindings::sockets::network::{ErrorCode, IpAddress};
use wasmtime_wasi::sockets::{SocketAddrUse, WasiSocketsView};

use super::route::is_link_local;
use super::{NO_GRANTS, Reach, WASI_VERSION};
use crate::audit::Capability;
use crate::guest::{Guest, Visit};

#[derive(Clone)]
pub struct Gate(Arc<Connector>);

struct Connector {
    visit: Arc<Visit>,
    lookups: Mutex<Lookups>,
    /// One permit for each connection that the host may hold for the guest.
    open: Arc<Semaphore>,
}

/// What the guest was told, since a second lookup of the same name may give other addresses.
#[derive(Default)]
struct Lookups {
    /// The name behind each open stream of addresses.
    names: HashMap<u32, Option<Host>>,
    found: HashSet<(Host, IpAddr)>,
}

impl Gate {
    pub fn install(wasi: &mut WasiCtxBuilder, visit: &Arc<Visit>) -> Self {
        let open = Arc::new(Semaphore::new(connection::MAX_OPEN));
        let gate = Self(Arc::new(Connector { visit: visit.clone(), lookups: Mutex::default(), open }));
        let checker = gate.clone();
        wasi.allow_tcp(true).allow_udp(false).allow_ip_name_lookup(true);
        wasi.socket_addr_check(move |address, purpose| {
            let gate = checker.clone();
            Box::pin(async move { gate.permits(address, purpose).await })
        });
        gate
    }

    fn lookups(&self) -> MutexGuard<'_, Lookups> {
        self.0.lookups.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn permits(&self, address: SocketAddr, purpose: SocketAddrUse) -> bool {
        let Visit { table, reach, audit, .. } = &*self.0.visit;
        let (target, reason) = match purpose {
            // Every connection first asks for this.
            SocketAddrUse::TcpBind if address.ip().is_unspecified() && address.port() == 0 => return true,
            SocketAddrUse::TcpConnect if *reach == Reach::Nothing => (address.to_string(), NO_GRANTS.into()),
            SocketAddrUse::TcpConnect if self.grants(address).await => {
                audit.reached(Capability::Tcp, address.to_string());
                return true;
            }
            SocketAddrUse::TcpConnect => (
                address.to_string(),
                format!("to allow it, add `allow.tcp = [\"{address}\"]` to {}", table.whereabouts()),
            ),
            _ => (format!("listen on {address}"), "a provider can only make outgoing connections".into()),
        };
        audit.denied(Capability::Tcp, target, reason);
        false
    }

    async fn grants(&self, address: SocketAddr) -> bool {
        let wanted = address.ip().to_canonical();
        for grant in self.0.visit.table.allow.tcp.iter().filter(|grant| grant.port == address.port()) {
            let matches = match &grant.host {
                Host::Ipv4(granted) => wanted == *granted,
                Host::Ipv6(granted) => wanted == IpAddr::V6(*granted).to_canonical(),
                Host::Domain(_) if is_link_local(wanted) => false,
                name if self.lookups().found.contains(&(name.clone(), wanted)) => true,
                Host::Domain(name) => self.look_up(name.clone()).await.contains(&wanted),
            };
            if matches {
                return true;
            }
        }
        false
    }

    async fn look_up(&self, name: String) -> Vec<IpAddr> {
        let found = tokio::net::lookup_host((name.as_str(), 0)).await;
        let found: Vec<_> = found.into_iter().flatten().map(|found| found.ip().to_canonical()).collect();
        self.lookups().found.extend(found.iter().map(|address| (Host::Domain(name.clone()), *address)));
        found
    }

    /// A query for a name of the guest's choosing would carry data out through DNS.
    fn permits_lookup(&self, name: &str) -> bool {
        let Visit { table, reach, audit, .. } = &*self.0.visit;
        let Ok(host @ Host::Domain(_)) = Host::parse(name) else { return true };
        let reason = match reach {
            Reach::Nothing => NO_GRANTS.into(),
            _ if table.allow.tcp.iter().any(|grant| grant.host == host) => return true,
            _ => format!("to allow it, add `allow.tcp = [\"{host}:PORT\"]` to {}", table.whereabouts()),
        };
        audit.denied(Capability::Tcp, format!("look up {host}"), reason);
        false
    }
}

pub fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    connection::link(linker)?;
    let mut interface = linker.instance(&format!("wasi:sockets/ip-name-lookup@{WASI_VERSION}"))?;
    interface.func_wrap("resolve-addresses", |mut store, (network, name): (Resource<Network>, String)| {
        let guest = store.data_mut();
        if !guest.tcp.permits_lookup(&name) {
            return Ok((Err(ErrorCode::AccessDenied),));
        }
        let host = Host::parse(&name).ok().filter(|host| matches!(host, Host::Domain(_)));
        match ip_name_lookup::Host::resolve_addresses(&mut guest.sockets(), network, name) {
            Ok(stream) => {
                guest.tcp.lookups().names.insert(stream.rep(), host);
                Ok((Ok(stream),))
            }
            Err(error) => Ok((Err(error.downcast()?),)),
        }
    })?;
    let next = "[method]resolve-address-stream.resolve-next-address";
    interface.func_wrap(next, |mut store, (stream,): (Resource<ResolveAddressStream>,)| {
        let guest = store.data_mut();
        let host = guest.tcp.lookups().names.get(&stream.rep()).cloned().flatten();
        let next = match HostResolveAddressStream::resolve_next_address(&mut guest.sockets(), stream) {
            Ok(next) => next,
            Err(error) => return Ok((Err(error.downcast()?),)),
        };
        let address = next.map(|address| match address {
            IpAddress::Ipv4(octets) => IpAddr::from(<[u8; 4]>::from(octets)),
            IpAddress::Ipv6(segments) => IpAddr::from(<[u16; 8]>::from(segments)).to_canonical(),
        });
        guest.tcp.lookups().found.extend(host.zip(address));
        Ok((Ok(next),))
    })
}
