//! `pagu serve --cluster`: the usual routes, which read copies of the crabs and send every change to their workers.

mod forward;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use axum::middleware;
use pagu_config::Secret;
use pagu_crab::{Crab, Driver, Error, Hatching, Identity, Result, Status, check_input};
use pagu_protocol::{Input, Live, SystemClock};
use pagu_server::App;
use parking_lot::Mutex;
use tokio::{
    net::TcpListener,
    runtime::Handle,
    sync::{OwnedRwLockReadGuard, RwLock, broadcast, mpsc},
    time::{sleep, timeout},
};

use crate::{
    Node,
    head::{HEADS, Head, id_of},
    mail::{Letter, Mailbox},
    mirror::Mirror,
    moving,
    shelf::Shelf,
    store::Tag,
    wait_for,
};

const MOST_LISTED: usize = 10_000;
const LOOK_EVERY: Duration = Duration::from_millis(300);
/// An open socket reads its crab more often than this.
const WATCHED_FOR: Duration = Duration::from_secs(30);
/// A copy that stays in use for this long is served as it is.
const RENEWAL_WAIT: Duration = Duration::from_secs(2);

struct Front {
    node: Node,
    runtime: Handle,
    replicas: Shelf<Replica>,
    statuses: Mutex<HashMap<String, (Tag, Status)>>,
    /// When each crab was last read.
    read: Mutex<HashMap<String, Instant>>,
    live: broadcast::Sender<Live>,
}

/// A copy, with the serial that it has reached. Whoever has the folder open holds a read lock.
struct Replica(Arc<RwLock<(Mirror, Option<u64>)>>);

impl From<Mirror> for Replica {
    fn from(mirror: Mirror) -> Self {
        Self(Arc::new(RwLock::new((mirror, None))))
    }
}

impl Node {
    /// Serves the API and the room for the cluster's crabs, until `stop`.
    pub async fn serve(&self, listener: TcpListener, token: Secret, stop: impl Future<Output = ()>) -> Result<()> {
        let front = Arc::new(Front {
            node: self.clone(),
            runtime: Handle::current(),
            replicas: Shelf::new(self.clone()),
            statuses: Mutex::default(),
            read: Mutex::default(),
            live: broadcast::channel(1024).0,
        });
        let (config, providers, address) = ((*self.config).clone(), self.providers.clone(), listener.local_addr()?);
        let app = App::new(config, front.clone(), providers, token.clone(), address);
        let forwarding = middleware::from_fn_with_state((front.clone(), token), forward::changes);
        let routes = pagu_server::router_with(app, |routes| routes.route_layer(forwarding));
        let serving = pagu_server::listen(listener, routes);
        let serving = async {
            tokio::select! {
                served = serving => Ok(served?),
                () = front.keep_watch() => Ok(()),
                () = stop => Ok(()),
            }
        };
        self.sharing_spending(serving).await
    }
}

impl Front {
    /// Tells open sockets of each new checkpoint of the crabs that were read lately.
    async fn keep_watch(&self) {
        let mut told = HashMap::new();
        loop {
            sleep(LOOK_EVERY).await;
            self.read.lock().retain(|_, at| at.elapsed() < WATCHED_FOR);
            let ids = self.read.lock().keys().filter(|_| self.live.receiver_count() > 0).cloned().collect();
            let Ok(heads) = Head::fetch_all(&self.node.store, ids).await else { continue };
            let serials: HashMap<_, _> = heads.into_iter().map(|(id, head)| (id, head.serial)).collect();
            for (id, _) in serials.iter().filter(|(id, serial)| told.get(*id) != Some(*serial)) {
                let _ = self.live.send(Live::Journal { crab: id.clone() });
            }
            told = serials;
        }
    }

    /// Brings the crab's copy up to its latest checkpoint, and holds it there.
    async fn hold(&self, id: &str) -> Result<(Arc<Replica>, OwnedRwLockReadGuard<(Mirror, Option<u64>)>)> {
        let (head, _) = Head::fetch(&self.node.store, id).await?;
        self.read.lock().insert(id.into(), Instant::now());
        let (replica, wanted) = (self.replicas.get(id), Some(head.serial));
        let mut held = replica.0.clone().read_owned().await;
        if held.1 < wanted {
            drop(held);
            held = match timeout(RENEWAL_WAIT, replica.0.clone().write_owned()).await {
                Ok(mut alone) => {
                    if alone.1 < wanted {
                        alone.1 = None;
                        alone.1 = Some(alone.0.follow(head).await?);
                    }
                    alone.downgrade()
                }
                Err(_) => replica.0.clone().read_owned().await,
            };
        }
        if held.1.is_none() {
            return Err(Error::Unreachable(format!("{id} could not be fetched from the store. Try again")));
        }
        Ok((replica, held))
    }

    async fn list(&self) -> Result<Vec<Status>> {
        let listed = self.node.store.list(HEADS, MOST_LISTED).await?;
        let mut known = self.statuses.lock().clone();
        known.retain(|id, (tag, _)| listed.binary_search(&(id.clone(), tag.clone())).is_ok());
        let changed = listed.iter().map(|(id, _)| id.clone()).filter(|id| !known.contains_key(id)).collect();
        let fetched: HashMap<_, _> = Head::fetch_all(&self.node.store, changed).await?.into_iter().collect();
        known.extend(
            listed.iter().filter_map(|(id, tag)| Some((id.clone(), (tag.clone(), fetched.get(id)?.status(id))))),
        );
        let statuses = listed.iter().filter_map(|(id, _)| Some(known.get(id)?.1.clone())).collect();
        *self.statuses.lock() = known;
        Ok(statuses)
    }

    /// Once this returns, the letter is in the store and the crab's workflow knows of it.
    async fn post(&self, id: &str, letter: &Letter) -> Result<String> {
        let mailbox = Mailbox::of(&self.node.store, id);
        let name = mailbox.post(letter).await?;
        // Looking after posting means that a crab that moves out takes every acknowledged letter along.
        let rung = match Head::fetch(&self.node.store, id).await {
            Ok(_) => self.node.temporal.ring(id).await,
            Err(error) => Err(error),
        };
        if rung.is_err() {
            let _ = mailbox.take_out(vec![name.clone()]).await;
        }
        rung.map(|()| name)
    }
}

#[async_trait]
impl Driver for Front {
    fn crabs(&self) -> Result<Vec<Status>> {
        wait_for(&self.runtime, self.list())
    }

    fn crab(&self, id: &str) -> Result<Crab> {
        let id = id_of(id)?;
        let held = wait_for(&self.runtime, self.hold(&id))?;
        let crab = Crab::open(&self.node.config, &id, Arc::new(SystemClock))?;
        // The gate lives as long as any clone of the handle, and so does the hold.
        Ok(crab.driven(&self.node.providers, mpsc::unbounded_channel().0).with_gate(Arc::new(move || {
            let _held = &held;
            Box::pin(async { Err("only a worker may change a crab".to_owned()) })
        })))
    }

    async fn hatch(&self, egg: Hatching) -> Result<Identity> {
        let (nest, mut config) = (tempfile::tempdir_in(self.node.config.home.crabs())?, (*self.node.config).clone());
        config.home = config.home.with_crabs_in(nest.path().into());
        let identity = pagu_crab::hatch(&config.home, egg, &SystemClock)?;
        let (id, _) = moving::upload(&config, &self.node.store, &self.node.temporal, &identity.id).await?;
        self.node.temporal.ring(&id).await?;
        Ok(Identity { id, ..identity })
    }

    async fn send(&self, id: &str, input: Input, key: Option<&str>) -> Result<()> {
        check_input(&input, key)?;
        self.post(&id_of(id)?, &Letter::Input { input, key: key.map(Into::into) }).await.map(drop)
    }

    fn watch(&self) -> broadcast::Receiver<Live> {
        self.live.subscribe()
    }
}
