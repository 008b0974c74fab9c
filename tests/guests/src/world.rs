//! WASI with no checks of its own, so that every refusal is the host's.

use std::fmt::Debug;

use serde_json::{Value as Json, json};
use wasip2::filesystem::preopens::get_directories;
use wasip2::filesystem::types::{Descriptor, DescriptorFlags, OpenFlags, PathFlags};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, Method, OutgoingBody, OutgoingRequest, Scheme};
use wasip2::io::streams::InputStream;
use wasip2::sockets::instance_network::instance_network;
use wasip2::sockets::ip_name_lookup::resolve_addresses;
use wasip2::sockets::network::{IpAddress, IpAddressFamily, IpSocketAddress, Ipv4SocketAddress};
use wasip2::sockets::tcp_create_socket::create_tcp_socket;

type Result<T> = std::result::Result<T, String>;

fn told(error: impl Debug) -> String {
    format!("{error:?}")
}

fn drain(stream: &InputStream) -> String {
    let chunks = std::iter::from_fn(|| stream.blocking_read(4096).ok());
    String::from_utf8_lossy(&chunks.flatten().collect::<Vec<_>>()).into()
}

pub fn print(bytes: &[u8]) {
    let _ = wasip2::cli::stdout::get_stdout().blocking_write_and_flush(bytes);
}

fn folder() -> Result<Descriptor> {
    get_directories().pop().map(|(folder, _)| folder).ok_or_else(|| "there is no folder".into())
}

pub fn read(path: &str) -> Result<String> {
    let file = folder()?
        .open_at(PathFlags::SYMLINK_FOLLOW, path, OpenFlags::empty(), DescriptorFlags::READ)
        .map_err(told)?;
    Ok(drain(&file.read_via_stream(0).map_err(told)?))
}

pub fn write(path: &str, text: &str) -> Result<()> {
    let how = OpenFlags::CREATE | OpenFlags::TRUNCATE;
    let file =
        folder()?.open_at(PathFlags::SYMLINK_FOLLOW, path, how, DescriptorFlags::WRITE).map_err(told)?;
    file.write(text.as_bytes(), 0).map(drop).map_err(told)
}

pub fn remove(path: &str) -> Result<()> {
    folder()?.unlink_file_at(path).map_err(told)
}

pub fn link(target: &str, path: &str) -> Result<()> {
    folder()?.symlink_at(target, path).map_err(told)
}

/// Gives all that the server says.
pub fn connect(host: &str, port: u16) -> Result<String> {
    let network = instance_network();
    let found = resolve_addresses(&network, host).map_err(told)?;
    found.subscribe().block();
    let address = loop {
        if let IpAddress::Ipv4(address) = found.resolve_next_address().map_err(told)?.ok_or("no address")? {
            break address;
        }
    };
    let socket = create_tcp_socket(IpAddressFamily::Ipv4).map_err(told)?;
    socket
        .start_connect(&network, IpSocketAddress::Ipv4(Ipv4SocketAddress { address, port }))
        .map_err(told)?;
    socket.subscribe().block();
    let (input, _output) = socket.finish_connect().map_err(told)?;
    Ok(drain(&input))
}

pub fn listen() -> Result<()> {
    let socket = create_tcp_socket(IpAddressFamily::Ipv4).map_err(told)?;
    let address = IpSocketAddress::Ipv4(Ipv4SocketAddress { address: (127, 0, 0, 1), port: 0 });
    socket.start_bind(&instance_network(), address).map_err(told)
}

/// Follows redirects.
pub fn fetch(method: &str, url: &str, headers: &Json, body: &str) -> Result<Json> {
    let (scheme, rest) = url.split_once("://").ok_or("not a URL")?;
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let given = headers.as_object().into_iter().flatten();
    let given: Vec<_> =
        given.map(|(name, value)| (name.clone(), value.as_str().unwrap_or_default().into())).collect();
    let request = OutgoingRequest::new(Fields::from_list(&given).map_err(told)?);
    request
        .set_method(&if method.is_empty() { Method::Get } else { Method::Other(method.into()) })
        .map_err(told)?;
    request.set_scheme(Some(if scheme == "https" { &Scheme::Https } else { &Scheme::Http })).map_err(told)?;
    request.set_authority(Some(authority)).map_err(told)?;
    request.set_path_with_query(Some(path)).map_err(told)?;
    let own_headers = request.headers();
    let sent = listed(&own_headers);
    drop(own_headers);

    let outgoing = request.body().map_err(told)?;
    let answer = outgoing_handler::handle(request, None).map_err(told)?;
    if !body.is_empty() {
        outgoing.write().map_err(told)?.blocking_write_and_flush(body.as_bytes()).map_err(told)?;
    }
    OutgoingBody::finish(outgoing, None).map_err(told)?;
    answer.subscribe().block();
    let response = answer.get().ok_or("no answer")?.map_err(told)?.map_err(told)?;
    if let Some(location) = response.headers().get("location").pop() {
        return fetch(method, &String::from_utf8_lossy(&location), headers, body);
    }
    let body = response.consume().map_err(told)?;
    let text = drain(&body.stream().map_err(told)?);
    Ok(
        json!({"status": response.status(), "sent": sent, "headers": listed(&response.headers()), "body": text}),
    )
}

fn listed(fields: &Fields) -> Json {
    fields
        .entries()
        .into_iter()
        .map(|(name, value)| (name, String::from_utf8_lossy(&value).into_owned()))
        .collect()
}
