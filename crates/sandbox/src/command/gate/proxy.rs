//! One connection to the proxy: a `CONNECT` tunnel, or one plain HTTP request.

use std::io;

use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::TcpStream,
};
use url::{Host, Position, Url};

use super::{Passage, Route, registry};
use crate::network::Place;

const MAX_HEAD_BYTES: u64 = 32 * 1024;
const MAX_HEADERS: usize = 100;
const MAX_HOST_BYTES: usize = 253;
pub(super) const TLS_HANDSHAKE: u8 = 22;
const CONNECTED: &[u8] = b"HTTP/1.1 200 Connected\r\n\r\n";
const OWN_HEADERS: [&str; 5] = ["host", "connection", "keep-alive", "proxy-connection", "proxy-authorization"];

pub(super) struct Request {
    pub method: String,
    pub target: String,
    version: u8,
    /// The names are in small letters.
    pub headers: Vec<(String, Vec<u8>)>,
    pub body_bytes: u64,
}

impl Request {
    /// Up to its body.
    pub async fn read(client: &mut BufReader<impl AsyncRead + Unpin>) -> io::Result<Self> {
        let (head, mut headers) = (head(client).await?, [httparse::EMPTY_HEADER; MAX_HEADERS]);
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&head).ok().filter(httparse::Status::is_complete).ok_or_else(bad)?;
        let (method, target) = request.method.zip(request.path).ok_or_else(bad)?;
        let headers: Vec<_> = request.headers.iter().map(|it| (it.name.to_lowercase(), it.value.to_vec())).collect();
        let named = |name: &str| headers.iter().filter(|(it, _)| it == name).collect::<Vec<_>>();
        let body_bytes = match (&named("content-length")[..], &named("transfer-encoding")[..]) {
            ([], []) => Some(0),
            ([(_, length)], []) => String::from_utf8_lossy(length).parse().ok(),
            _ => None,
        };
        let unmeasured = || io::Error::new(io::ErrorKind::InvalidInput, "a body needs one Content-Length");
        let (body_bytes, version) = (body_bytes.ok_or_else(unmeasured)?, request.version.unwrap_or(1));
        Ok(Self { method: method.into(), target: target.into(), version, headers, body_bytes })
    }

    pub fn keeps_alive(&self) -> bool {
        self.version == 1
            && !self.headers.iter().any(|(name, it)| name == "connection" && it.eq_ignore_ascii_case(b"close"))
    }

    /// Where it goes, and its address unless it asks for a tunnel.
    fn destination(&self) -> io::Result<(Place, Option<Url>)> {
        let is_tunnel = self.method == "CONNECT";
        let url = Url::parse(&self.target).ok().filter(|url| !is_tunnel && url.scheme() == "http");
        let place = if is_tunnel { Place::parse(&self.target) } else { url.as_ref().and_then(Place::of) };
        Ok((place.filter(|it| it.port.is_some() && it.host.to_string().len() <= MAX_HOST_BYTES).ok_or_else(bad)?, url))
    }
}

fn bad() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, "the proxy takes `CONNECT host:port` or an http:// address")
}

pub(super) async fn refuse(client: &mut (impl AsyncWrite + Unpin), error: io::Error) -> io::Result<()> {
    let status = match error.kind() {
        io::ErrorKind::PermissionDenied => "403 Forbidden",
        io::ErrorKind::InvalidInput => "400 Bad Request",
        _ => "502 Bad Gateway",
    };
    let body = format!("{error}\n");
    let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    client.write_all((head + &body).as_bytes()).await.and(client.flush().await)
}

pub(super) async fn answer(client: TcpStream, passage: &Passage) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let (server, purpose) = loop {
        let asked = Request::read(&mut client).await.and_then(|request| Ok((request.destination()?, request)));
        let opened = match asked {
            Ok(((place, Some(url)), request)) if passage.gate.is_read_only(&place) => {
                let goes_on = registry::relay(&mut client, &request, url.as_str(), &place, passage).await?;
                match goes_on && !client.fill_buf().await?.is_empty() {
                    true => continue,
                    false => return Ok(()),
                }
            }
            Ok(((place, None), _)) if passage.gate.is_read_only(&place) => {
                client.write_all(CONNECTED).await?;
                return registry::answer(client, &place, passage).await;
            }
            Ok(((place, url), request)) => open(request, place, url, passage).await,
            Err(error) => Err(error),
        };
        match opened {
            Ok(opened) => break opened,
            Err(error) => return refuse(&mut client, error).await,
        }
    };
    let (from_client, mut to_client) = tokio::io::split(client);
    let mut from_client = BufReader::new(from_client);
    if let Purpose::Tunnel(_) = purpose {
        to_client.write_all(CONNECTED).await?;
    }
    let (mut from_server, mut to_server) = server.into_split();
    let outward = async {
        let body_bytes = match &purpose {
            Purpose::Request { body_bytes } => *body_bytes,
            Purpose::Tunnel(place) => {
                to_server.write_all(&greeting(&mut from_client, place, passage).await?).await?;
                u64::MAX
            }
        };
        // A server that has stopped reading may still have an answer on its way.
        let _ = tokio::io::copy(&mut (&mut from_client).take(body_bytes), &mut to_server).await;
        // A second request would pass unjudged, so it ends the connection.
        if !from_client.fill_buf().await?.is_empty() {
            return Ok(());
        }
        let _ = to_server.shutdown().await;
        std::future::pending().await
    };
    tokio::select! {
        refused = outward => refused,
        copied = tokio::io::copy(&mut from_server, &mut to_client) => copied.map(drop),
    }
}

enum Purpose {
    Tunnel(Place),
    Request { body_bytes: u64 },
}

/// Connects as the request asks.
async fn open(request: Request, place: Place, url: Option<Url>, passage: &Passage) -> io::Result<(TcpStream, Purpose)> {
    let Request { method, version, headers, body_bytes, .. } = request;
    let Route { mut server, upstream_headers } = passage.reach(&place, url.is_none()).await?;
    let Some(url) = url else {
        if let Some(sign_in) = upstream_headers {
            tunnel_through(&mut server, &place, &sign_in).await?;
        }
        return Ok((server, Purpose::Tunnel(place)));
    };
    // `Host` is made anew, so that it cannot name another site at the same address.
    let (host, path) =
        (&url[Position::BeforeHost..Position::AfterPort], &url[Position::BeforePath..Position::AfterQuery]);
    let target = if upstream_headers.is_some() { format!("http://{host}{path}") } else { path.into() };
    let sign_in = upstream_headers.unwrap_or_default();
    let mut sent =
        format!("{method} {target} HTTP/1.{version}\r\nHost: {host}\r\nConnection: close\r\n{sign_in}").into_bytes();
    for (name, value) in headers.iter().filter(|(name, _)| !OWN_HEADERS.contains(&name.as_str())) {
        sent.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
    }
    sent.extend(b"\r\n");
    server.write_all(&sent).await?;
    Ok((server, Purpose::Request { body_bytes }))
}

/// The lines up to the first empty one.
async fn head(reader: &mut BufReader<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let (mut head, mut reader) = (Vec::new(), reader.take(MAX_HEAD_BYTES));
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        if reader.read_until(b'\n', &mut head).await? == 0 {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "the headers do not end within 32 KiB"));
        }
    }
    Ok(head)
}

async fn tunnel_through(proxy: &mut TcpStream, place: &Place, sign_in: &str) -> io::Result<()> {
    proxy.write_all(format!("CONNECT {place} HTTP/1.1\r\nHost: {place}\r\n{sign_in}\r\n").as_bytes()).await?;
    // Byte by byte, because what follows belongs to the tunnel.
    let head = head(&mut BufReader::with_capacity(1, proxy)).await?;
    match String::from_utf8_lossy(&head).split_whitespace().nth(1) {
        Some("200") => Ok(()),
        status => Err(io::Error::other(format!("the owner's proxy answered {}", status.unwrap_or_default()))),
    }
}

/// The start of a tunnel. Many sites share an address, so a TLS greeting must name the host that was allowed.
async fn greeting(
    client: &mut BufReader<impl AsyncRead + Unpin>,
    place: &Place,
    passage: &Passage,
) -> io::Result<Vec<u8>> {
    let (mut heard, mut acceptor) = (Vec::new(), rustls::server::Acceptor::default());
    if client.fill_buf().await?.first() != Some(&TLS_HANDSHAKE) {
        return Ok(heard);
    }
    loop {
        let mut bytes = client.fill_buf().await?;
        let start = heard.len();
        heard.extend(bytes);
        // It gives up by itself on a greeting that has no end.
        let size = acceptor.read_tls(&mut bytes)?;
        heard.truncate(start + size);
        client.consume(size);
        let name = match acceptor.accept() {
            Ok(None) if size > 0 => continue,
            Ok(Some(accepted)) => accepted.client_hello().server_name().map(str::to_owned),
            _ => return Err(passage.refuse(format!("The sandbox could not read a TLS greeting to {place}."))),
        };
        return match name.filter(|name| Host::Domain(name.trim_end_matches('.').to_lowercase()) != place.host) {
            Some(name) => {
                Err(passage.refuse(format!("The sandbox cut a connection to {place} that asked for {name}.")))
            }
            None => Ok(heard),
        };
    }
}
