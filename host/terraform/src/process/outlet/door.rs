//! The listeners that stand, inside the jail, for the servers that the grants name.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use sinter_sandbox::native::{Table, is_link_local};
use tokio::net::{TcpStream, lookup_host};
use url::Host;

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// The granted names get the addresses that follow this.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 200, 0, 0);

#[derive(Default)]
pub struct Doors {
    pub all: Vec<Door>,
    pub names: BTreeMap<String, IpAddr>,
}

pub struct Door {
    /// Inside the jail.
    pub address: SocketAddr,
    pub host: Host,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Go sends no request for a loopback address to a proxy, and some providers send none at all.
    Http,
    Https,
    Tcp,
}

impl Doors {
    /// Where both grants name a server, that for HTTP counts.
    pub fn new(table: &Table) -> Self {
        let origins = table.allow.http.iter().filter_map(|grant| {
            let url = grant.origin.url()?;
            let kind = if url.scheme() == "https" { Kind::Https } else { Kind::Http };
            Some((url.host()?.to_owned(), url.port_or_known_default()?, kind))
        });
        let endpoints = table.allow.tcp.iter().map(|grant| (grant.host.clone(), grant.port, Kind::Tcp));
        let mut doors = Self::default();
        for (host, port, kind) in origins.chain(endpoints) {
            let address = SocketAddr::new(doors.place(&host), port);
            if doors.all.iter().all(|door| door.address != address) {
                doors.all.push(Door { address, host, kind });
            }
        }
        doors
    }

    fn place(&mut self, host: &Host) -> IpAddr {
        match host {
            Host::Ipv4(address) => (*address).into(),
            Host::Ipv6(address) => address.to_canonical(),
            Host::Domain(name) if name == "localhost" => Ipv4Addr::LOCALHOST.into(),
            Host::Domain(name) => {
                let next = Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + 1 + self.names.len() as u32);
                *self.names.entry(name.clone()).or_insert(next.into())
            }
        }
    }

    /// An address inside the jail, as a grant would name it.
    pub fn name(&self, address: SocketAddr) -> String {
        let named = self.names.iter().find(|(_, given)| **given == address.ip());
        named.map_or_else(|| address.to_string(), |(name, _)| format!("{name}:{}", address.port()))
    }
}

impl Door {
    pub fn target(&self) -> String {
        format!("{}:{}", self.host, self.address.port())
    }

    /// Connects to the server that it stands for.
    pub async fn connect(&self) -> io::Result<TcpStream> {
        let connecting = async {
            let mut addresses: Vec<_> = lookup_host(self.target()).await?.collect();
            // Whoever controls a name in DNS must not be able to point it at the metadata service.
            addresses
                .retain(|it| !matches!(self.host, Host::Domain(_)) || !is_link_local(it.ip().to_canonical()));
            TcpStream::connect(&addresses[..]).await
        };
        let stream = tokio::time::timeout(CONNECT_LIMIT, connecting).await??;
        stream.set_nodelay(true)?;
        Ok(stream)
    }
}
