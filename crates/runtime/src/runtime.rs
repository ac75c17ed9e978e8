//! A place to work, with the stores that its tasks share.

use std::{collections::HashMap, io, path::PathBuf, sync::Arc};

use futures_util::future::BoxFuture;
use pagu_config::Config;
use pagu_evidence::Evidence;
use pagu_llm::Meter;
use pagu_memory::Vault;
use pagu_protocol::{Clock, Origin};
use pagu_sandbox::{DiskWorkspace, Hold, Workspace};
use pagu_store::Db;
use pagu_undo::{History, Recorded};
use parking_lot::Mutex;

use crate::{Files, KnownAddresses, Result, Scope, Tasks};

/// Says when a tool that is about to change something may run, or why it may not.
pub type Gate = Arc<dyn Fn() -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

/// Hears the id of a task before one of its tools or commands first changes a file.
pub type OnChange = Arc<dyn Fn(&str) -> io::Result<()> + Send + Sync>;

#[derive(Clone)]
pub enum Place {
    /// A folder of the owner's, for one-off tasks.
    Folder(PathBuf),
    /// A crab's box, and the project that it may also work in. Undo's copies lie in `folder`.
    Crab { id: String, folder: PathBuf, the_box: PathBuf, project: Option<PathBuf> },
    /// A workspace that an embedding program brings, and looks after itself.
    Given(Arc<dyn Workspace>),
}

#[derive(Clone)]
pub struct Runtime {
    pub config: Arc<Config>,
    pub clock: Arc<dyn Clock>,
    pub tasks: Tasks,
    pub evidence: Evidence,
    pub addresses: KnownAddresses,
    pub vault: Option<Vault>,
    /// Passed after a tool's intent is stored and before the tool changes anything. There a driver whose disk may be
    /// lost copies the intent to a safer place.
    pub gate: Option<Gate>,
    pub on_change: Option<OnChange>,
    /// Makes the commands of its tasks stand still.
    pub hold: Hold,
    pub(crate) place: Arc<Place>,
    /// A task keeps its workspace from step to step, and with it whatever runs there in the background.
    kept: Arc<Mutex<HashMap<String, Files>>>,
}

impl Runtime {
    pub fn open(config: Arc<Config>, db: Db, clock: Arc<dyn Clock>, place: Place) -> Result<Self> {
        let evidence = Evidence::open(db.clone(), clock.clone())?;
        Ok(Self {
            tasks: Tasks::open(db.clone(), clock.clone())?,
            evidence: match &place {
                Place::Crab { .. } => evidence,
                Place::Folder(root) => evidence.read_in(&root.canonicalize().unwrap_or(root.clone())),
                Place::Given(workspace) => evidence.read_in(workspace.root()),
            },
            addresses: KnownAddresses::open(db)?,
            config,
            clock,
            vault: None,
            gate: None,
            on_change: None,
            hold: Hold::default(),
            place: place.into(),
            kept: Arc::default(),
        })
    }

    /// For one-off tasks, whose records lie beside the ledger. With two connections, each commit would empty the
    /// other's cache.
    pub fn beside_ledger(config: Arc<Config>, meter: &Meter, place: Place) -> Result<Self> {
        Self::open(config, meter.db().clone(), meter.clock(), place)
    }

    /// Lets its tasks remember and recall.
    pub fn with_vault(self, vault: Option<Vault>) -> Self {
        Self { vault, ..self }
    }

    /// The scope of a task, or of work too small for the history, such as one call by hand.
    pub fn scope(&self, id: &str, origin: &Origin) -> io::Result<Scope> {
        Ok(Scope::new(self.clone(), id, origin, self.files(id)?))
    }

    /// The same for a task that gets a new scope at each step. Its workspace lasts until [`Runtime::release`].
    pub fn lasting_scope(&self, id: &str, origin: &Origin) -> io::Result<Scope> {
        let mut kept = self.kept.lock();
        let files = kept.get(id).cloned().map_or_else(|| self.files(id), Ok)?;
        kept.insert(id.into(), files.clone());
        Ok(Scope::new(self.clone(), id, origin, files))
    }

    pub fn release(&self, id: &str) {
        // Its end waits for its processes to die, which other tasks need not.
        let files = self.kept.lock().remove(id);
        drop(files);
    }

    /// What tasks have changed here.
    pub fn history(&self) -> History {
        let (folder, roots) = match &*self.place {
            Place::Folder(root) => (self.config.home.path(), vec![root.as_path()]),
            Place::Crab { folder, the_box, project, .. } => {
                (folder.as_path(), project.iter().chain([the_box]).map(AsRef::as_ref).collect())
            }
            Place::Given(workspace) => (self.config.home.path(), vec![workspace.root()]),
        };
        History::new(folder, &roots, &self.config, self.clock.clone())
    }

    fn files(&self, task: &str) -> io::Result<Files> {
        let disk = match &*self.place {
            Place::Given(workspace) => return Ok(Files::given(workspace.clone())),
            Place::Folder(root) => DiskWorkspace::open(root, &self.config)?,
            Place::Crab { the_box, project, .. } => {
                DiskWorkspace::open(project.as_ref().unwrap_or(the_box), &self.config)?.with_box(the_box)?
            }
        };
        let (name, on_change) = (task.to_owned(), self.on_change.clone());
        let work = move || on_change.iter().try_for_each(|hear| hear(&name)).map(|()| name.clone());
        Ok(Files::recorded(Recorded::new(disk.held_by(self.hold.clone()), self.history(), work)))
    }

    pub(crate) fn crab(&self) -> Option<&str> {
        if let Place::Crab { id, .. } = &*self.place { Some(id) } else { None }
    }
}
