//! Who a crab is, and how its folder comes to be.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use jiff::Timestamp;
use pagu_config::{Home, write_atomically};
use pagu_protocol::{Clock, Event, SystemClock, text};
use serde::{Deserialize, Serialize};

use crate::{Crab, Error, Genome, Result, Traits, journal};

const MAX_NAME_CHARS: usize = 40;
const MAX_ABOUT_CHARS: usize = 300;

/// What the owner decides about a crab before it hatches.
#[derive(Clone, Debug, Default)]
pub struct Hatching {
    pub name: String,
    /// A subject to work on, ahead of the crab's own curiosities.
    pub about: Option<String>,
    /// Random when absent.
    pub genome: Option<Genome>,
    /// A folder that the crab also works in, and only when asked.
    pub project: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// The name of the crab's folder, so that a copied folder is a crab of its own.
    #[serde(skip_deserializing)]
    pub id: String,
    pub name: String,
    pub genome: Genome,
    pub traits: Traits,
    pub about: Option<String>,
    pub project: Option<PathBuf>,
    pub born: Timestamp,
}

/// Makes a whole crab or none. It needs no model.
pub fn hatch(home: &Home, egg: Hatching, clock: &dyn Clock) -> Result<Identity> {
    lay(home, egg.checked(home, clock.now())?)
}

/// The same for a crab that has lived in another program, and keeps its traits and its birthday.
pub fn rehatch(home: &Home, egg: Hatching, traits: Traits, born: Timestamp) -> Result<Identity> {
    lay(home, Identity { traits, ..egg.checked(home, born)? })
}

fn lay(home: &Home, identity: Identity) -> Result<Identity> {
    let folder = home.crabs().join(&identity.id);
    if folder.exists() {
        return Err(Error::Taken(identity.id));
    }
    fs::create_dir_all(home.crabs())?;
    let draft = tempfile::Builder::new().prefix(".egg").tempdir_in(home.crabs())?;
    fs::create_dir(draft.path().join("box"))?;
    write_atomically(&draft.path().join("crab.toml"), identity.to_toml().as_bytes())?;
    fs::write(draft.path().join("OPERATOR.md"), include_str!("../prompts/operator.md"))?;
    fs::write(draft.path().join("HEARTBEAT.md"), include_str!("../prompts/checklist.md"))?;
    fs::write(draft.path().join("knowledge-schema.md"), include_str!("../prompts/knowledge-schema.md"))?;
    pagu_store::create(&draft.path().join("state.db"))?;
    let (db, _) = Crab::open_state(draft.path(), Arc::new(SystemClock))?;
    db.write(|tx| journal::append(tx, identity.born, None, &Event::Hatched { name: identity.name.clone() }))?;
    drop(db);
    match fs::rename(draft.path(), &folder) {
        Err(_) if folder.exists() => Err(Error::Taken(identity.id)),
        renamed => Ok(renamed.map(|()| identity)?),
    }
}

/// The id of every crab in the home, sorted.
pub fn crab_ids(home: &Home) -> Result<Vec<String>> {
    let entries = match fs::read_dir(home.crabs()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let crabs = entries.flatten().filter(|entry| entry.path().join("crab.toml").is_file());
    let mut ids: Vec<_> = crabs.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    ids.retain(|id| !id.starts_with('.'));
    ids.sort();
    Ok(ids)
}

impl Hatching {
    fn checked(self, home: &Home, born: Timestamp) -> Result<Identity> {
        let name = self.name.trim().to_owned();
        let id = slug(&name);
        let is_odd = |letter: char| letter.is_control() || matches!(letter, '/' | '\\');
        if id.is_empty() || name.chars().count() > MAX_NAME_CHARS || name.contains(is_odd) {
            return Err(Error::Invalid(format!(
                "a crab's name needs a letter or digit, at most {MAX_NAME_CHARS} characters, and no slash"
            )));
        }
        let about = self.about.map(|about| text::one_line(&about, usize::MAX)).filter(|about| !about.is_empty());
        if about.as_ref().is_some_and(|about| about.chars().count() > MAX_ABOUT_CHARS) {
            return Err(Error::Invalid(format!(
                "a subject is at most {MAX_ABOUT_CHARS} characters. Put longer orders in the crab's OPERATOR.md"
            )));
        }
        let project = self.project.map(|project| checked_project(&project, home)).transpose()?;
        let genome = self.genome.map_or_else(Genome::random, Ok)?;
        Ok(Identity { id, name, genome, traits: genome.traits(), about, project, born })
    }
}

fn checked_project(project: &Path, home: &Home) -> Result<PathBuf> {
    let refuse = |why: &str| Error::Invalid(format!("a crab cannot work in {}: {why}", project.display()));
    let folder = project.canonicalize().ok().filter(|folder| folder.is_dir() && folder.to_str().is_some());
    let folder = folder.ok_or_else(|| refuse("there is no such folder"))?;
    if home.path().starts_with(&folder) || folder.starts_with(home.path()) {
        return Err(refuse("it overlaps pagu's home, which holds keys. Choose another folder, or move PAGU_HOME"));
    }
    Ok(folder)
}

/// The id that goes with a name.
pub fn slug(name: &str) -> String {
    let words = name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

impl Identity {
    /// `id` may also be the crab's name.
    pub(crate) fn load(home: &Home, id: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct File {
            identity: Option<Identity>,
        }
        let missing = || Error::NoSuchCrab(text::one_line(id, 60));
        if id.is_empty() || id.starts_with('.') || id.contains(['/', '\0']) {
            return Err(missing());
        }
        let path_of = |id: &str| home.crabs().join(id).join("crab.toml");
        let id = [slug(id), id.into()].into_iter().rfind(|id| path_of(id).is_file()).ok_or_else(missing)?;
        let path = path_of(&id);
        let file: File = toml::from_str(&text::decode(&fs::read(&path)?))
            .map_err(|error| Error::Invalid(format!("{} needs mending: {error}", path.display())))?;
        let identity = file.identity.ok_or_else(|| {
            Error::Invalid(format!(
                "{} has lost its `identity` lines. Copy them from a backup, or from a newly hatched crab's file. \
                 The crab's memories and files do not depend on them",
                path.display()
            ))
        })?;
        Ok(Self { id, ..identity })
    }

    /// Dotted keys, so that a setting added at the end of the file does not land inside a table.
    fn to_toml(&self) -> String {
        let mut table = toml::Table::try_from(self).unwrap_or_default();
        table.remove("id");
        let lines: String = table.iter().map(|(key, value)| format!("identity.{key} = {value}\n")).collect();
        format!("{lines}\n# This crab's own settings go here, such as:\n# pace = \"1m\"\n")
    }
}
