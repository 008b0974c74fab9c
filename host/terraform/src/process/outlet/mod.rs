//! A provider's only way to the network: sockets inside its jail, which its warden serves from outside.

mod authority;
mod door;
mod proxy;
mod refusal;

use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use sinter_sandbox::native::{Gateway, Reach, Table, is_link_local};
use sinter_sandbox::{Access, Capability};
use tokio::io::{Interest, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::Semaphore;

use super::journal::random;
use super::witness::Witness;
use authority::Authority;
use door::{Door, Doors, Kind};

const MAX_CONNECTIONS: usize = 1024;

/// What a socket inside the jail is for.
#[derive(Serialize, Deserialize)]
pub enum Socket {
    Proxy,
    Door(usize),
    /// Gets the DNS queries. The granted names need none.
    Names,
    /// Sees the TCP packets.
    Packets,
}

pub struct Outlet {
    table: Arc<Table>,
    gateway: Gateway,
    witness: Arc<Witness>,
    authority: Authority,
    doors: Doors,
    /// Other users can reach the proxy of a provider that is not confined, so it has a password.
    password: String,
    authorization: String,
    connections: Arc<Semaphore>,
    /// A permit for each byte of the requests that are held.
    buffer: Semaphore,
    has_been_answered: AtomicBool,
    packets: Mutex<Vec<Arc<UdpSocket>>>,
}

impl Outlet {
    pub fn new(table: Arc<Table>, reach: Reach, witness: Arc<Witness>) -> Result<Arc<Self>, String> {
        let gateway = Gateway::new(table.clone(), reach);
        let doors = match reach {
            Reach::Nothing => Doors::default(),
            Reach::ReadOnly | Reach::Full => gateway.check().map(|()| Doors::new(&table))?,
        };
        let password = hex::encode(random::<16>().map_err(|error| error.to_string())?);
        Ok(Arc::new(Self {
            gateway,
            witness,
            authority: Authority::new().map_err(|error| format!("cannot make a certificate: {error}"))?,
            doors,
            authorization: format!("Basic {}", STANDARD.encode(format!("sinter:{password}"))),
            password,
            connections: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
            buffer: Semaphore::new(table.limits.memory),
            has_been_answered: false.into(),
            packets: Mutex::default(),
            table,
        }))
    }

    /// Where [`Socket::Door`] must listen, by its index.
    pub fn doors(&self) -> Vec<SocketAddr> {
        self.doors.all.iter().map(|door| door.address).collect()
    }

    /// The jail's `/etc/hosts`.
    pub fn hosts(&self) -> String {
        let names = self.doors.names.iter().map(|(name, address)| format!("{address} {name}\n"));
        std::iter::once("127.0.0.1 localhost\n".to_owned()).chain(names).collect()
    }

    pub fn authority(&self) -> String {
        self.authority.pem()
    }

    pub fn environment(&self, proxy: SocketAddr) -> Vec<(&'static str, String)> {
        let proxy = format!("http://sinter:{}@{proxy}", self.password);
        let direct: Vec<_> =
            self.doors.all.iter().filter(|it| it.kind == Kind::Tcp).map(Door::target).collect();
        let mut variables = vec![
            ("HTTP_PROXY", proxy.clone()),
            ("HTTPS_PROXY", proxy),
            ("NO_PROXY", direct.join(",")),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
        ];
        // AWS's SDK sends nothing that it has not signed. The host signs again.
        if self.table.allow.http.iter().any(|grant| grant.signs_for_aws()) {
            variables
                .extend(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(|name| (name, "dummy".into())));
        }
        variables
    }

    /// Serves the sockets until the process ends. Gives the proxy's address.
    pub fn serve(self: &Arc<Self>, sockets: Vec<(Socket, OwnedFd)>) -> io::Result<SocketAddr> {
        let mut proxy = None;
        for (role, socket) in sockets {
            rustix::io::ioctl_fionbio(&socket, true)?;
            let outlet = self.clone();
            match role {
                Socket::Proxy => {
                    let listener = TcpListener::from_std(socket.into())?;
                    proxy = Some(listener.local_addr()?);
                    tokio::spawn(outlet.accept(listener, None))
                }
                Socket::Door(index) => {
                    tokio::spawn(outlet.accept(TcpListener::from_std(socket.into())?, Some(index)))
                }
                Socket::Names => tokio::spawn(outlet.refuse_names(UdpSocket::from_std(socket.into())?)),
                Socket::Packets => {
                    // It is a raw socket, of which only the readiness is asked through this type.
                    let packets = Arc::new(UdpSocket::from_std(socket.into())?);
                    self.packets.lock().unwrap_or_else(PoisonError::into_inner).push(packets.clone());
                    tokio::spawn(outlet.watch(packets))
                }
            };
        }
        proxy.ok_or_else(|| io::Error::other("its network has no proxy"))
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, door: Option<usize>) {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // As when descriptors have run out.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let Ok(place) = self.connections.clone().try_acquire_owned().map(Arc::new) else {
                self.witness.remark(format!("it passed the limit of {MAX_CONNECTIONS} open connections"));
                continue;
            };
            let _ = stream.set_nodelay(true);
            let outlet = self.clone();
            tokio::spawn(async move {
                let Some(door) = door.and_then(|index| outlet.doors.all.get(index)) else {
                    return outlet.serve_http(stream, None, place).await;
                };
                match door.kind {
                    Kind::Http => outlet.clone().serve_http(stream, Some("http"), place).await,
                    Kind::Https => outlet.clone().serve_https(stream, &door.host.to_string(), place).await,
                    Kind::Tcp => outlet.relay(stream, door).await,
                }
            });
        }
    }

    async fn relay(&self, mut stream: TcpStream, door: &Door) {
        match door.connect().await {
            Ok(mut server) => {
                self.record(door.target(), None);
                let _ = copy_bidirectional(&mut stream, &mut server).await;
            }
            Err(error) => self.witness.remark(format!("cannot connect to {}: {error}", door.target())),
        }
    }

    async fn refuse_names(self: Arc<Self>, socket: UdpSocket) {
        let mut query = [0; 512];
        while let Ok((length, from)) = socket.recv_from(&mut query).await {
            let Some((name, answer)) = refusal::look_up(&query[..length]) else { continue };
            let remedy =
                format!("to allow it, add `allow.tcp = [\"{name}:PORT\"]` to {}", self.table.whereabouts());
            self.record(format!("look up {name}"), Some(remedy));
            let _ = socket.send_to(&answer, from).await;
        }
    }

    async fn watch(self: Arc<Self>, packets: Arc<UdpSocket>) {
        while packets.readable().await.is_ok() {
            let _ = packets.try_io(Interest::READABLE, || self.note_refusals(&packets));
            tokio::task::yield_now().await;
        }
    }

    /// Records the refusals that have happened, and are not yet known.
    pub fn catch_up(&self) {
        for packets in &*self.packets.lock().unwrap_or_else(PoisonError::into_inner) {
            let _ = self.note_refusals(packets);
        }
    }

    /// Fails once no more packets are waiting.
    fn note_refusals(&self, packets: &UdpSocket) -> io::Result<()> {
        let (refused, is_all) = refusal::connections(packets);
        for address in refused.into_iter().filter(|it| self.doors.all.iter().all(|door| door.address != *it))
        {
            let (target, place) = (self.doors.name(address), self.table.whereabouts());
            let remedy = match is_link_local(address.ip()) {
                true => {
                    format!("the machine's own credentials are there; give the provider an `auth` in {place}")
                }
                false => format!(
                    "to allow it, add `allow.tcp = [\"{target}\"]`, or for HTTP \
                     `allow.http = [{{ origin = \"http://{target}\" }}]`, to {place}"
                ),
            };
            self.record(target, Some(remedy));
        }
        if is_all { Err(io::ErrorKind::WouldBlock.into()) } else { Ok(()) }
    }

    fn record(&self, target: String, denial: Option<String>) {
        self.witness.record(Access { capability: Capability::Tcp, target, count: 1, denial });
    }
}
