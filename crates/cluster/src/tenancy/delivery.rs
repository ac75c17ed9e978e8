//! Taking a crab's mail into its folder.

use std::{
    net::Ipv4Addr,
    sync::{Arc, atomic::Ordering},
};

use async_trait::async_trait;
use jiff::Timestamp;
use pagu_config::Secret;
use pagu_crab::{Crab, Driver, Error, Hatching, Identity, Result, Status};
use pagu_protocol::{Input, Live};
use pagu_server::App;
use tokio::sync::broadcast;

use super::Tenancy;
use crate::{
    head::{Head, id_of},
    mail::{Forwarded, Letter, Mailbox, Reply, is_abandoned},
    random_name,
};

impl Tenancy {
    /// For mail that comes while the crab is at work.
    pub async fn deliver(self) -> Result<()> {
        self.ward.wind_up.fetch_or(self.turn.wind_up, Ordering::Relaxed);
        self.read_mail().await
    }

    pub(super) async fn read_mail(&self) -> Result<()> {
        let tenancy = self.clone();
        self.to_the_end(async move { tenancy.take_in_letters().await }).await
    }

    /// A letter's effect, its name and its reply are in one checkpoint, so it takes effect exactly once.
    async fn take_in_letters(&self) -> Result<()> {
        let (mailbox, mut mirror) =
            (Mailbox::of(&self.worker.node.store, &self.turn.id), self.ward.mirror.lock().await);
        let (mut names, head) = (mailbox.names().await?, mirror.head()?);
        head.delivered.retain(|name, _| names.binary_search(name).is_ok());
        names.retain(|name| !head.delivered.contains_key(name));
        if names.is_empty() {
            // An idle crab makes no checkpoint, so nothing else would show that it has moved.
            mirror.confirm().await?;
        } else {
            let crab = self.ungated_crab()?;
            for name in names {
                let reply = match mailbox.open(&name).await? {
                    Some(Letter::Input { input, key }) => crab.inbox().send(input, key.as_deref()).map(|_| None)?,
                    Some(Letter::Request(_)) if is_abandoned(&name) => None,
                    Some(Letter::Request(request)) => Some(self.answer(request, head).await?),
                    None => continue,
                };
                head.delivered.insert(name, reply);
            }
            self.push(&mut mirror, Some(crab.status()?), true).await?;
            crab.journal().ring();
        }
        let done = mirror.head()?.delivered.iter().filter(|(name, reply)| reply.is_none() || is_abandoned(name));
        let done = done.map(|(name, _)| name.clone()).collect();
        drop(mirror);
        // Those that stay are known by their names.
        let _ = mailbox.take_out(done).await;
        Ok(())
    }

    async fn answer(&self, request: Forwarded, head: &mut Head) -> Result<Reply> {
        let (node, token, is_deletion) = (&self.worker.node, Secret::new(random_name()), request.method == "DELETE");
        let (config, driver) = ((*node.config).clone(), Arc::new(Lone { tenancy: self.clone(), saves: false }));
        let address = (Ipv4Addr::LOCALHOST, 0).into();
        let routes = pagu_server::router(App::new(config, driver, node.providers.clone(), token.clone(), address));
        let reply = request.answer(routes, &token).await?;
        if is_deletion && reply.is_success() {
            // What the owner deletes must not live on in older layers.
            head.rewritten = Timestamp::default();
        }
        Ok(reply)
    }
}

/// The driver of one crab, for the routes and the channels that run beside its steps.
pub(super) struct Lone {
    tenancy: Tenancy,
    /// False inside a delivery, whose own checkpoint follows.
    saves: bool,
}

impl Lone {
    pub fn saving(tenancy: Tenancy) -> Self {
        Self { tenancy, saves: true }
    }
}

#[async_trait]
impl Driver for Lone {
    fn crabs(&self) -> Result<Vec<Status>> {
        Ok(vec![self.tenancy.ungated_crab()?.status()?])
    }

    fn crab(&self, id: &str) -> Result<Crab> {
        match id_of(id)? {
            id if id != self.tenancy.turn.id => Err(Error::NoSuchCrab(id)),
            _ if self.saves => self.tenancy.crab(),
            _ => self.tenancy.ungated_crab(),
        }
    }

    async fn hatch(&self, _: Hatching) -> Result<Identity> {
        Err(Error::Invalid("a worker hatches nothing. Ask the cluster's front".into()))
    }

    async fn send(&self, id: &str, input: Input, key: Option<&str>) -> Result<()> {
        let crab = self.crab(id)?;
        crab.inbox().send(input, key)?;
        if self.saves {
            let saved = self.tenancy.save(Some(crab.status()?), true).await;
            saved.map_err(|error| Error::Unreachable(error.to_string()))?;
        }
        crab.journal().ring();
        Ok(())
    }

    fn watch(&self) -> broadcast::Receiver<Live> {
        broadcast::channel(1).1
    }
}
