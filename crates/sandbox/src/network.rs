//! Which addresses the web tools may reach.

use std::{
    collections::VecDeque,
    error::Error,
    fmt, io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    time::Duration,
};

use pagu_config::Config;
use parking_lot::Mutex;
use reqwest::{Client, Method, RequestBuilder, Response, header, redirect};
use url::{Host, Url};

use crate::workspace::refusal;

const MAX_REDIRECTS: usize = 10;
/// Its address is public, and no page can change that.
const KNOWN_NAME: &str = "example.com";
const LOCAL_ENDINGS: [&str; 8] = ["localhost", "local", "localdomain", "lan", "home", "internal", "corp", "arpa"];
const MAX_CLIENTS: usize = 16;
const USER_AGENT: &str = concat!("pagu/", env!("CARGO_PKG_VERSION"));

/// Makes HTTP requests that reach only public addresses, or only the hosts in `allow_hosts`.
#[derive(Clone)]
pub struct NetworkGuard {
    allowed: Vec<Place>,
    service: Option<Place>,
}

#[derive(Clone)]
pub(crate) struct Place {
    pub host: Host,
    pub port: Option<u16>,
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.host).and_then(|()| self.port.map_or(Ok(()), |port| write!(out, ":{port}")))
    }
}

impl Place {
    /// The entries of the setting `key`.
    pub fn list(key: &str, entries: &[String]) -> io::Result<Vec<Self>> {
        let parse = |written: &String| {
            Self::parse(written).ok_or_else(|| {
                refusal(format!("`{key}` lists `{written}`, but takes only `host` or `host:port`, with no `*`"))
            })
        };
        entries.iter().map(parse).collect()
    }

    pub fn is_localhost(&self) -> bool {
        ["localhost", "127.0.0.1"].contains(&self.host.to_string().as_str())
    }

    /// Reads `host`, `host:port` or `[::1]:port`, and forgives a scheme in front.
    pub fn parse(written: &str) -> Option<Self> {
        let bare = written.trim().rsplit("://").next()?.trim_end_matches('/');
        let (host, port) = match bare.rsplit_once(':') {
            Some((host, port)) if !bare.ends_with(']') => (host, Some(port.parse().ok()?)),
            _ => (bare, None),
        };
        Host::parse(host.trim_end_matches('.')).ok().filter(|_| !host.contains('*')).map(|host| Self { host, port })
    }

    pub fn of(url: &Url) -> Option<Self> {
        Some(Self { host: Host::parse(url.host_str()?.trim_end_matches('.')).ok()?, port: url.port_or_known_default() })
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.host == other.host && (self.port.is_none() || self.port == other.port)
    }
}

impl NetworkGuard {
    pub fn new(config: &Config) -> io::Result<Self> {
        Ok(Self { allowed: Place::list("allow_hosts", &config.sandbox.allow_hosts)?, service: None })
    }

    /// Whether the settings decide about this address, whoever made it up: its host is in `trusted_hosts`, or
    /// `allow_hosts` lets through only what it lists.
    pub fn settles(config: &Config, url: &Url) -> bool {
        let mut trusted = config.sandbox.trusted_hosts.iter().filter_map(|written| Place::parse(written));
        !config.sandbox.allow_hosts.is_empty() || Place::of(url).is_some_and(|it| trusted.any(|host| host.covers(&it)))
    }

    /// For a service that the owner chose and no model can: it may be private. `allow_hosts` still applies.
    pub fn for_service(&self, url: &Url) -> Self {
        Self { allowed: self.allowed.clone(), service: Place::of(url) }
    }

    /// One request, bound to the addresses that were checked. It follows no redirect, so a key stays with its host.
    pub async fn request(&self, method: Method, url: Url) -> io::Result<RequestBuilder> {
        let place = Place::of(&url).filter(|_| ["http", "https"].contains(&url.scheme()));
        let Some(place @ Place { port: Some(port), .. }) = place else {
            return Err(refusal(format!("only http and https addresses can be fetched, not {}:", url.scheme())));
        };
        let host = &place.host;
        let listed = self.allowed.iter().any(|allowed| allowed.covers(&place));
        if !listed && !self.allowed.is_empty() {
            return Err(refusal(format!("{host}:{port} is not in the `allow_hosts` setting")));
        }
        let chosen = listed || self.service.as_ref().is_some_and(|service| service.covers(&place));
        let name = url.host_str().unwrap_or_default();
        let mut addresses: Vec<SocketAddr> = match tokio::net::lookup_host(format!("{name}:{port}")).await {
            Ok(addresses) => addresses.collect(),
            // A proxy may know the name. For any other host, that would be an address that nobody checked.
            Err(_) if chosen => Vec::new(),
            Err(_) => {
                return Err(io::Error::other(format!("cannot find the host {host}. Check the name, and the network")));
            }
        };
        let is_stand_in = !chosen && addresses.iter().any(|address| is_fake(address.ip())) && {
            let known = tokio::net::lookup_host((KNOWN_NAME, port)).await;
            stands_for_a_public_name(&url, known.into_iter().flatten().map(|address| address.ip()))?
        };
        addresses.retain(|address| !is_stand_in || is_fake(address.ip()));
        let is_private = !is_stand_in && addresses.iter().any(|address| !is_public(address.ip()));
        if is_private && !chosen {
            return Err(refusal(format!(
                "{host} is a private address. The owner can list {host}:{port} in the `allow_hosts` setting, with every \
                 other host that is wanted: once that is set, only the hosts in it are reached"
            )));
        }

        let client = client(&url, addresses, is_private)?;
        Ok(client.request(method, url))
    }

    /// Follows redirects, checking each as it checked the first address.
    pub async fn get(&self, mut url: Url, prepare: impl Fn(RequestBuilder) -> RequestBuilder) -> io::Result<Response> {
        for hop in 0..=MAX_REDIRECTS {
            let request = self.request(Method::GET, url.clone()).await.map_err(|error| match hop {
                0 => error,
                _ => io::Error::new(error.kind(), format!("the page redirects elsewhere, and {error}")),
            });
            let response = prepare(request?).send().await.map_err(describe)?;
            let location = response.headers().get(header::LOCATION).filter(|_| response.status().is_redirection());
            let Some(location) = location else { return Ok(response) };
            let next = url.join(&String::from_utf8_lossy(location.as_bytes()));
            url = next.map_err(|error| io::Error::other(format!("the page redirects to a bad address: {error}")))?;
        }
        Err(io::Error::other(format!("the page redirects more than {MAX_REDIRECTS} times")))
    }
}

/// A client that connects only to these addresses. The last few are kept, and with them their open connections.
fn client(url: &Url, mut addresses: Vec<SocketAddr>, is_private: bool) -> io::Result<Client> {
    // A connection lives on the runtime that opened it.
    type Key = (tokio::runtime::Id, url::Origin, Vec<SocketAddr>);
    static KEPT: Mutex<VecDeque<(Key, Client)>> = Mutex::new(VecDeque::new());
    let (name, in_order) = (url.host_str().unwrap_or_default(), addresses.clone());
    addresses.sort();
    let key = (tokio::runtime::Handle::current().id(), url.origin(), addresses);
    if let Some((_, client)) = KEPT.lock().iter().find(|(kept, _)| *kept == key) {
        return Ok(client.clone());
    }
    #[allow(deprecated, reason = "the other provider needs cmake to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut client = Client::builder().redirect(redirect::Policy::none()).user_agent(USER_AGENT);
    if !in_order.is_empty() {
        client = client.resolve_to_addrs(name, &in_order);
    }
    if is_private {
        client = client.no_proxy();
    }
    // Loading the system's certificates takes longer than a request nearby, and fails where there are none.
    if is_private && url.scheme() == "http" {
        client = client.tls_certs_only([]);
    }
    let client = client.connect_timeout(Duration::from_secs(15)).build().map_err(describe)?;
    let mut kept = KEPT.lock();
    kept.truncate(MAX_CLIENTS - 1);
    kept.push_front((key, client.clone()));
    Ok(client)
}

/// A failed request as its host and its root cause. The rest of the address may hold a password.
pub fn describe(error: reqwest::Error) -> io::Error {
    let host = error.url().and_then(Url::host_str).unwrap_or("the server").to_owned();
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    let kind = if error.is_timeout() { io::ErrorKind::TimedOut } else { io::ErrorKind::Other };
    io::Error::new(kind, format!("the request to {host} failed: {}", causes.last().unwrap_or(&error)))
}

/// The block from which proxies such as Clash and Surge give out an address for every name, to learn which is meant.
fn is_fake(address: IpAddr) -> bool {
    matches!(address, IpAddr::V4(address) if matches!(address.octets(), [198, 18 | 19, ..]))
}

/// Whether a fake address for `url` may be used, given the addresses that this machine finds for a `known` public name.
///
/// Only the proxy learns where the name really leads. So it must be no local name, and prove itself by a certificate,
/// which a router or a metadata service that it was pointed at cannot.
pub fn stands_for_a_public_name(url: &Url, known: impl IntoIterator<Item = IpAddr>) -> io::Result<bool> {
    let ending = url.domain().and_then(|name| name.trim_end_matches('.').rsplit_once('.')).map(|(_, ending)| ending);
    let is_stand_in = ending.is_some_and(|ending| !LOCAL_ENDINGS.contains(&ending)) && known.into_iter().any(is_fake);
    match is_stand_in && url.scheme() != "https" {
        true => Err(refusal(
            "this network's proxy hides where a name leads, so use https:// in place of http://".to_owned(),
        )),
        false => Ok(is_stand_in),
    }
}

/// Whether an address belongs to the internet at large, and not to this machine, its network or a reserved block.
pub fn is_public(address: IpAddr) -> bool {
    let v4 = |high: u16, low: u16| is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into());
    match address {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [168, 63, 129, 16]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 0, 0 | 2, _]
                | [192, 88, 99, _]
                | [192, 168, ..]
                | [198, 18 | 19, ..]
                | [198, 51, 100, _]
                | [203, 0, 113, _]
        ),
        IpAddr::V6(address) => match address.segments() {
            // Mapped, NAT64 and 6to4 addresses lead to the IPv4 address inside them.
            [0, 0, 0, 0, 0, 0xFFFF, high, low] | [0x64, 0xFF9B, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                v4(high, low)
            }
            [0x2001, 0..0x200 | 0xDB8, ..] | [0x3FFF, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}
