//! Protected names that no mount can cover: those that do not exist yet, and links.

use std::path::{Path, PathBuf};

use cap_std::{ambient_authority, fs::Dir};

pub(super) struct Vacancy {
    /// Held open, so that the command cannot point the name's folder somewhere else.
    folder: Dir,
    name: PathBuf,
    link: Option<PathBuf>,
}

impl Vacancy {
    /// A name whose folder is missing is not watched, so that `git init` works.
    pub fn note(path: impl AsRef<Path>) -> Option<Self> {
        let (parent, name) = path.as_ref().parent().zip(path.as_ref().file_name())?;
        let folder = Dir::open_ambient_dir(parent, ambient_authority()).ok()?;
        let link = folder.read_link_contents(name).ok();
        (link.is_some() || !folder.exists(name)).then(|| Self { folder, name: name.into(), link })
    }

    /// Renames whatever the command put there, and says so.
    pub fn restore(&self) -> Option<String> {
        let Self { folder, name, link } = self;
        let is_taken = |name: &Path| folder.symlink_metadata(name).is_ok();
        if !is_taken(name) || link.is_some() && folder.read_link_contents(name).ok() == *link {
            return None;
        }
        let numbered = (2..).map(|number| format!("blocked-{number}"));
        let endings = ["blocked".to_owned()].into_iter().chain(numbered);
        let aside = endings.map(|ending| name.with_added_extension(ending)).find(|aside| !is_taken(aside))?;
        let outcome = match folder.rename(name, folder, &aside) {
            Ok(()) => format!("it was renamed to {}", aside.display()),
            Err(error) => format!("it could not be renamed ({error}) and the owner should look at it"),
        };
        if let Some(link) = link {
            let _ = folder.symlink_contents(link, name);
        }
        Some(format!("The command made {}, which the `protected_paths` setting forbids, so {outcome}.", name.display()))
    }
}
