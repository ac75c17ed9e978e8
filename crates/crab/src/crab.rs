//! A handle on one crab's folder.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use jiff::Timestamp;
use pagu_config::Config;
use pagu_llm::{Budget, Providers};
use pagu_memory::Vault;
use pagu_protocol::{Clock, Event, Location, Origin, State};
use pagu_runtime::{Gate, Place, Runtime, Scope};
use pagu_sandbox::Hold;
use pagu_store::Db;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use crate::{
    Identity, Journal, Rest, Result,
    journal::{self, Slot},
    life::Life,
};

/// Any number of handles, in any process, may read a crab and send it inputs. Only its driver steps it.
#[derive(Clone)]
pub struct Crab {
    pub(crate) identity: Arc<Identity>,
    pub(crate) config: Arc<Config>,
    pub(crate) db: Db,
    pub(crate) vault: Vault,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) runtime: Runtime,
    pub(crate) journal: Journal,
    /// Cycles up to this number are in a step of their own, and this handle leaves them alone.
    pub(crate) busy_with: u64,
    pub(crate) breakdowns: Arc<crate::local_driver::Breakdowns>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status {
    pub id: String,
    pub name: String,
    pub genome: String,
    pub state: State,
    pub location: Location,
    pub focus_mode: bool,
    pub paused: bool,
    pub cycles: u64,
    pub last_seq: u64,
    /// Summed since the last reflection, which comes at `reflect_at`.
    pub importance: u32,
    pub reflect_at: u32,
    pub listening_until: Option<Timestamp>,
    pub resting: Option<Rest>,
    /// What keeps the crab from thinking, and how to mend it.
    pub problem: Option<String>,
    /// What monitors and the heartbeat have raised in the last day, newest first.
    #[serde(default)]
    pub alerts: Vec<crate::RecentAlert>,
    #[serde(default)]
    pub attention: crate::Attention,
    /// How often a text has been forgotten. When it rises, copies of old events are out of date.
    #[serde(default)]
    pub erasures: u64,
}

impl Crab {
    pub fn open(config: &Config, id: &str, clock: Arc<dyn Clock>) -> Result<Self> {
        let identity = Identity::load(&config.home, id)?;
        let folder = config.home.crabs().join(&identity.id);
        let config = config.for_crab(&folder.join("crab.toml"))?;
        let (db, mut vault) = Self::open_state(&folder, clock.clone())?;
        if config.memory.shared_vault {
            vault = vault.also_reading(Vault::shared(&config, clock.clone())?);
        }
        let (vault, config) = (vault.configured(&config), Arc::new(config));
        let journal = Journal::new(db.clone(), clock.clone(), &identity.id, &folder);
        let (id, the_box, project) = (identity.id.clone(), folder.join("box"), identity.project.clone());
        let runtime =
            Runtime::open(config.clone(), db.clone(), clock.clone(), Place::Crab { id, folder, the_box, project })?;
        Ok(Self {
            identity: identity.into(),
            config,
            db,
            vault,
            clock,
            runtime,
            journal,
            busy_with: 0,
            breakdowns: Arc::default(),
        })
    }

    pub(crate) fn open_state(folder: &Path, clock: Arc<dyn Clock>) -> Result<(Db, Vault)> {
        let db = Db::open_existing(&folder.join("state.db"))?;
        crate::schema::migrate(&db, clock.clone())?;
        Ok((db.clone(), Vault::open(db, clock)?))
    }

    /// Lets the crab's vault use its models, and makes [`Journal::ring`] ring `bell`.
    pub fn driven(mut self, providers: &Providers, bell: mpsc::UnboundedSender<PathBuf>) -> Self {
        self.journal.bell = Some(bell);
        Self { vault: self.vault_served_by(providers), ..self }
    }

    /// Its vault with the models that its settings name. What they cost counts against this crab's cap.
    pub fn vault_served_by(&self, providers: &Providers) -> Vault {
        self.vault.clone().served_by(providers, &self.config).charged_to(&self.budget("embed"))
    }

    /// See [`Runtime::gate`].
    pub fn with_gate(mut self, gate: Gate) -> Self {
        self.runtime.gate = Some(gate);
        self
    }

    /// The same crab, whose commands stand still apart from those of its other work.
    pub(crate) fn held_by(mut self, hold: &Hold) -> Self {
        self.runtime.hold = hold.clone();
        self
    }

    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// The same crab, whose events now belong to this task.
    pub(crate) fn in_task(&self, task: &str) -> Self {
        let mut crab = self.clone();
        crab.journal.task = Some(task.into());
        crab
    }

    /// The scope of one of the crab's tasks. A `lasting` one keeps its workspace from step to step.
    pub(crate) fn scope(&self, task: &str, origin: &Origin, lasting: bool) -> Result<Scope> {
        let mut runtime = self.runtime.clone();
        (runtime.vault, runtime.on_change) = (Some(self.vault.clone()), Some(self.expects_change()));
        let mut scope = if lasting { runtime.lasting_scope(task, origin) } else { runtime.scope(task, origin) }?;
        scope.advisor = Some(Arc::new(self.in_task(task)));
        Ok(scope)
    }

    /// For what the crab does of its own accord outside any task.
    pub(crate) fn budget(&self, purpose: &str) -> Budget {
        Budget { crab: Some(self.identity.id.clone()), purpose: purpose.into(), for_owner: false, allowance: None }
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// The home's settings with this crab's own on top.
    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn vault(&self) -> &Vault {
        &self.vault
    }

    /// For a part that keeps a table of its own there. The crab's changes join a transaction that is open on it.
    pub fn database(&self) -> &Db {
        &self.db
    }

    pub fn folder(&self) -> PathBuf {
        self.config.home.crabs().join(&self.identity.id)
    }

    pub fn box_path(&self) -> PathBuf {
        self.folder().join("box")
    }

    pub fn status(&self) -> Result<Status> {
        self.db.read(|tx| {
            let life: Life = Slot::Life.get(tx)?;
            let paused = Slot::Paused.get(tx)?;
            Ok(Status {
                id: self.identity.id.clone(),
                name: self.identity.name.clone(),
                genome: self.identity.genome.to_string(),
                state: match life.state {
                    _ if paused => State::Paused,
                    State::Idle | State::Resting if self.is_on_a_job()? => State::Working,
                    state => state,
                },
                location: life.location,
                focus_mode: Slot::Focus.get(tx)?,
                paused,
                cycles: life.cycles,
                last_seq: journal::last_seq(tx)?,
                importance: life.importance,
                reflect_at: self.config.life.reflect_at,
                listening_until: self.open_cycle()?.and_then(|cycle| cycle.listening_until),
                resting: life.rest.filter(|_| life.state == State::Resting),
                problem: self.breakdowns.problem(&self.identity.id).or(life.problem),
                alerts: self.alerts_since(self.clock.now() - crate::alerts::SHOWN_FOR)?,
                attention: self.attention(tx)?,
                erasures: Slot::Erasures.get(tx)?,
            })
        })
    }

    /// Moves the write-ahead log into the database, and gives back the space that expired records left.
    pub fn compact(&self) -> Result<()> {
        Ok(self.db.read(|tx| tx.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"))?)
    }

    /// Commits a change of life together with its events.
    pub(crate) fn save(&self, life: &Life, events: impl IntoIterator<Item = Event>) -> Result<()> {
        self.journal.commit(|tx| {
            events.into_iter().try_for_each(|event| self.journal.log(event))?;
            Slot::Life.set(tx, life)
        })
    }
}
