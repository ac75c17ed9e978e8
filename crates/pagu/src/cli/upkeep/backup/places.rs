//! What each path inside a home is, for a backup.

use std::path::Path;

/// Folders of crabs.
pub const NESTS: [&str; 2] = ["crabs", "retired"];
/// What a restore took out of the way.
pub const REPLACED: &str = "replaced";
/// How the name of a scratch folder begins.
pub const SCRATCH: &str = "pagu-unfinished-";

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// Made again when it is needed.
    Passing,
    Key,
    Database,
    /// Only pagu and its owner write here, so a link is the owner's and is followed.
    Owners,
    /// A tool may have made it, so a link stays a link.
    Work,
}

impl Place {
    pub fn of(path: &Path) -> Self {
        let names: Vec<_> = path.iter().map(|name| name.to_str().unwrap_or("?")).collect();
        match names[..] {
            ["sandbox" | "cache" | "cluster" | "output" | "models" | REPLACED] => Self::Passing,
            [name] if name.starts_with(SCRATCH) || name.ends_with(".lock") || name.ends_with(".log") => Self::Passing,
            ["token"] | [.., ".env"] => Self::Key,
            ["crabs", hatching] if hatching.starts_with('.') => Self::Passing,
            ["crabs" | "retired", _, ".bell"] | ["crabs" | "retired", _, "box", ".venv"] => Self::Passing,
            ["crabs" | "retired", _, "connections.db"] => Self::Key,
            [name] | ["crabs" | "retired", _, name] => Self::of_own_file(name),
            ["crabs" | "retired" | "skills", _] => Self::Owners,
            _ => Self::Work,
        }
    }

    fn of_own_file(name: &str) -> Self {
        let is_beside_database = [".db-wal", ".db-shm", ".db-journal"].iter().any(|end| name.ends_with(end));
        match name.ends_with(".db") {
            true => Self::Database,
            false if is_beside_database || pagu_store::is_upgrade_copy(name) || pagu_store::is_mark(name) => {
                Self::Passing
            }
            false => Self::Owners,
        }
    }
}

pub fn is_database(path: &Path) -> bool {
    let place = Place::of(path);
    place == Place::Database || place == Place::Key && path.ends_with("connections.db")
}

pub fn may_be_link(path: &Path) -> bool {
    // A `.env` is judged as any other file in its folder would be.
    Place::of(&if path.ends_with(".env") { path.with_file_name("env") } else { path.into() }) == Place::Work
}
