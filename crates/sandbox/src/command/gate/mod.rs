//! The one way out for a workspace's commands.
//!
//! The session opens listeners on the commands' loopback and hands them to pagu, which answers them from outside for
//! as long as the workspace lasts. Nothing starts until a command connects.

mod authority;
mod mirrors;
mod proxy;
mod registry;
mod upstream;

use std::{collections::BTreeSet, future::poll_fn, io, path::Path, sync::Arc, task::Poll, time::Duration};

use pagu_config::{CommandNetwork, Config};
use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::OnceCell,
    task::{AbortHandle, JoinSet},
};

use self::{authority::Authority, upstream::Upstream};
pub(super) use self::{authority::VARIABLES as CERTIFICATE_VARIABLES, mirrors::Mirrors};
use crate::{describe, is_public, network::Place, workspace::refusal};

/// Each holds two of pagu's descriptors. Further ones wait their turn.
const MAX_CONNECTIONS: usize = 100;
const MAX_FORWARDS: usize = crate::helper::MAX_DESCRIPTORS - 1;
const MAX_NOTES: usize = 20;
const TIME_TO_CONNECT: Duration = Duration::from_secs(15);

/// Where a workspace's commands may connect.
pub(super) struct Gate {
    /// These can only be read, unless they are also trusted.
    registries: Vec<Place>,
    trusted: Vec<Place>,
    authority: Authority,
    client: OnceCell<reqwest::Client>,
    enforces: bool,
    upstream: Upstream,
    /// Allowed ports of this machine. Programs use no proxy for `localhost`, so the same port opens inside.
    forwards: Vec<Place>,
}

/// The gate in use.
pub(super) struct Passage {
    gate: Gate,
    notes: Mutex<BTreeSet<String>>,
}

impl Gate {
    pub fn new(config: &Config, mirrors: &Mirrors) -> io::Result<Self> {
        let (registries, trusted) = (mirrors.places(), trusted(config)?);
        let mut forwards: Vec<_> =
            trusted.iter().chain(&registries).filter(|it| it.is_localhost() && it.port > Some(0)).cloned().collect();
        forwards.sort_by_key(|place| place.port);
        forwards.dedup_by_key(|place| place.port);
        forwards.truncate(MAX_FORWARDS);
        let enforces = config.sandbox.command_network != CommandNetwork::Log;
        let (authority, upstream) = (Authority::open(config, &mirrors.certificates)?, Upstream::new(config));
        Ok(Self { registries, trusted, authority, client: OnceCell::new(), enforces, upstream, forwards })
    }

    /// The file of the certificates that commands are to trust.
    pub fn certificates(&self) -> &Path {
        &self.authority.bundle
    }

    fn is_trusted(&self, place: &Place) -> bool {
        self.trusted.iter().any(|trusted| trusted.covers(place))
    }

    fn is_read_only(&self, place: &Place) -> bool {
        self.registries.iter().any(|registry| registry.covers(place)) && !self.is_trusted(place)
    }

    /// For the registries. It passes their answers on as they are.
    async fn client(&self) -> io::Result<&reqwest::Client> {
        let build = async || {
            #[allow(deprecated, reason = "the other provider needs cmake to build")]
            let _ = rustls::crypto::ring::default_provider().install_default();
            let mut direct = Vec::new();
            for place in self.registries.iter().filter(|place| self.upstream.url_for(place, true).is_some()) {
                let mut addresses = tokio::net::lookup_host(place.to_string()).await.into_iter().flatten();
                direct.extend(addresses.any(|address| !is_public(address.ip())).then(|| place.clone()));
            }
            let upstream = self.upstream.clone();
            let through = reqwest::Proxy::custom(move |url| {
                let place = Place::of(url)
                    .filter(|place| !place.is_localhost() && !direct.iter().any(|it| it.covers(place)))?;
                upstream.url_for(&place, url.scheme() == "https").cloned()
            });
            let client =
                reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).no_gzip().proxy(through);
            // Where no certificate is trusted, a mirror without TLS still works.
            let client = match self.authority.client() {
                Ok(settings) => client.tls_backend_preconfigured(settings),
                Err(_) => client.tls_certs_only([]),
            };
            client.connect_timeout(TIME_TO_CONNECT).build().map_err(describe)
        };
        self.client.get_or_try_init(build).await
    }

    /// The ports for pagu to answer. The last, 0, stands for any free one, and is the proxy's.
    pub fn ports(&self) -> Vec<u16> {
        self.forwards.iter().filter_map(|place| place.port).chain([0]).collect()
    }
}

fn trusted(config: &Config) -> io::Result<Vec<Place>> {
    Place::list("trusted_hosts", &config.sandbox.trusted_hosts)
}

/// Each `host[:port]` that the proxy lets commands reach: the registries, then `trusted_hosts`.
pub fn command_hosts(config: &Config) -> io::Result<Vec<String>> {
    Ok(Mirrors::find(config).places().iter().chain(&trusted(config)?).map(Place::to_string).collect())
}

/// What makes programs use the proxy, but not for servers of their own.
pub(super) fn variables(port: u16) -> impl Iterator<Item = (String, String)> {
    let through = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"]
        .map(|name| (name, format!("http://127.0.0.1:{port}")));
    let direct = ["no_proxy", "NO_PROXY"].map(|name| (name, "localhost,127.0.0.1,::1".into()));
    through.into_iter().chain(direct).map(|(name, value)| (name.into(), value))
}

impl Passage {
    pub fn new(gate: Gate) -> Arc<Self> {
        Arc::new(Self { gate, notes: Mutex::default() })
    }

    /// Answers the listeners of [`Gate::ports`]. Aborting the task cuts every connection.
    pub fn serve(self: &Arc<Self>, listeners: Vec<std::net::TcpListener>) -> io::Result<AbortHandle> {
        let adopt = |listener: std::net::TcpListener| {
            listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener))
        };
        let listeners = listeners.into_iter().map(adopt).collect::<io::Result<_>>()?;
        Ok(tokio::spawn(self.clone().accept(listeners)).abort_handle())
    }

    async fn accept(self: Arc<Self>, listeners: Vec<TcpListener>) {
        let mut connections = JoinSet::new();
        loop {
            if connections.len() >= MAX_CONNECTIONS {
                connections.join_next().await;
            }
            let (index, accepted) = poll_fn(|context| {
                let mut polled = listeners.iter().map(|listener| listener.poll_accept(context)).enumerate();
                let ready = polled.find(|(_, poll)| poll.is_ready());
                ready.map_or(Poll::Pending, |(index, poll)| poll.map(|accepted| (index, accepted)))
            })
            .await;
            let Ok((mut client, _)) = accepted else {
                // pagu is out of descriptors, which passes.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let passage = self.clone();
            connections.spawn(async move {
                client.set_nodelay(true)?;
                let Some(place) = passage.gate.forwards.get(index) else {
                    return proxy::answer(client, &passage).await;
                };
                if passage.gate.is_read_only(place) {
                    return registry::answer(client, place, &passage).await;
                }
                let mut server = TcpStream::connect(place.to_string()).await?;
                server.set_nodelay(true)?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
            });
        }
    }

    /// Judges the name before it is looked up, since a look-up tells the name to whoever serves it.
    async fn reach(&self, place: &Place, is_tunnel: bool) -> io::Result<Route> {
        let listed = self.gate.is_trusted(place);
        let advice = "The owner can list it in the `trusted_hosts` setting.";
        if !listed && self.gate.enforces {
            return Err(self.refuse(format!("The sandbox refused a connection to {place}. {advice}")));
        }
        let addresses: Vec<_> = tokio::net::lookup_host(place.to_string()).await.into_iter().flatten().collect();
        let is_private = addresses.iter().any(|address| !is_public(address.ip()));
        if is_private && !listed {
            return Err(
                self.refuse(format!("The sandbox refused a connection to {place}, a private address. {advice}"))
            );
        }
        let upstream = self.gate.upstream.for_place(place, is_tunnel).filter(|_| !is_private);
        if addresses.is_empty() && !(listed && upstream.is_some()) {
            return Err(io::Error::other(format!("cannot find the host {}", place.host)));
        }
        if !listed {
            self.note(format!("The command connected to {place}, which only `command_network = \"log\"` allows."));
        }
        let connect = async {
            match &upstream {
                Some((proxy, _)) => TcpStream::connect(proxy.as_str()).await,
                None => TcpStream::connect(&addresses[..]).await,
            }
        };
        let server = tokio::time::timeout(TIME_TO_CONNECT, connect).await??;
        server.set_nodelay(true)?;
        Ok(Route { server, upstream_headers: upstream.map(|(_, headers)| headers) })
    }

    fn refuse(&self, why: String) -> io::Error {
        self.note(why.clone());
        refusal(why)
    }

    fn note(&self, note: String) {
        let mut notes = self.notes.lock();
        // The log has every host that was reached, however many there are.
        if !notes.contains(&note) && (notes.len() < MAX_NOTES || !self.gate.enforces) {
            tracing::info!("{note}");
        }
        if notes.len() < MAX_NOTES {
            notes.insert(note);
        }
    }

    /// Those since the last call.
    pub fn take_notes(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.notes.lock())
    }
}

struct Route {
    server: TcpStream,
    /// Set when `server` is the owner's own proxy: the lines that sign in to it.
    upstream_headers: Option<String>,
}
