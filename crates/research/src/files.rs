//! The owner's files and folders as sources.

use std::path::{Path, PathBuf};

use pagu_documents::{Label, MAX_BYTES, Reader};
use pagu_protocol::text::counted;
use pagu_sandbox::{DiskWorkspace, Kind, Workspace};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::{Error, Research, Result, project::Source};

const MOST_FILES: usize = 5_000;
const MOST_TEXT_BYTES: usize = 200 << 20;
const CLUTTER: [&str; 4] = ["node_modules", "__pycache__", "target", "venv"];
const UNSAFE_IN_LINK: &AsciiSet =
    &CONTROLS.add(b' ').add(b'(').add(b')').add(b'#').add(b'%').add(b'<').add(b'>').add(b'|').add(b'?').add(b'\\');

pub(crate) fn link(path: &str) -> String {
    utf8_percent_encode(path, UNSAFE_IN_LINK).to_string()
}

impl Research {
    /// Reads and keeps a file, or all the documents in a folder.
    pub(crate) async fn read_given(&mut self, given: &Path, reports: &[String]) -> Result<()> {
        let own = self.scope.files().clone();
        let whole = own.root().join(given);
        let whole = whole.canonicalize().ok().filter(|_| self.asked.is_typed).unwrap_or(whole);
        // Only a person may name what lies outside the task's reach.
        let is_beyond = self.asked.is_typed && !whole.starts_with(own.root()) && whole.exists();
        let beyond = is_beyond.then(|| self.reaching(&whole)).transpose()?;
        let workspace = beyond.as_ref().map_or(&own as &dyn Workspace, |beyond| beyond);
        let (paths, reader) = (files_in(workspace, &whole)?, Reader::in_home(self.scope.config().home.path()));
        self.show(&format!("Reading {} in {}", counted(paths.len(), "file"), given.display()));
        let (mut bytes, mut failure) = (0, None);
        for path in paths {
            let inside = path.strip_prefix(own.root()).ok();
            let name = inside.unwrap_or(&path).to_string_lossy().trim_start_matches('/').to_owned();
            // A report is no evidence for the next.
            if path != whole && reports.contains(&name) {
                continue;
            }
            let document = match workspace.read(&path, MAX_BYTES) {
                Ok(content) => reader.read(&content, Label { name: &name, content_type: "" }).await,
                Err(error) => Err(error),
            };
            match document {
                Ok(document) if document.is_only_pictures() => {
                    self.trouble(format!("Not read: {name}: it has no text"))
                }
                Ok(document) => {
                    bytes += document.text.len();
                    if bytes > MOST_TEXT_BYTES {
                        let limit = MOST_TEXT_BYTES >> 20;
                        return Err(Error::Invalid(format!(
                            "{} holds over {limit} MiB of text. Name a part of it",
                            given.display()
                        )));
                    }
                    self.scope.runtime().evidence.keep_file(&name, &document)?;
                    let link = format!("{}{}", if inside.is_some() { "" } else { "file:///" }, link(&name));
                    self.shelve(Source { name, link, read: self.today(), ..Source::default() }, &document);
                }
                Err(error) => self.trouble(format!("Not read: {name}: {}", failure.insert(error))),
            }
        }
        match failure.map_or("it holds no text".into(), |error| error.to_string()) {
            why if bytes == 0 => Err(Error::Invalid(format!("nothing in {} can be read: {why}", given.display()))),
            _ => Ok(()),
        }
    }

    fn reaching(&self, path: &Path) -> std::io::Result<DiskWorkspace> {
        let (config, folder) = (self.scope.config(), path.ancestors().find(|it| it.is_dir()).unwrap_or(path));
        // A folder that holds pagu's home may be no workspace, but a file that lies beside the home may be read.
        match path.is_file() && config.home.path().starts_with(folder) {
            true => DiskWorkspace::open(self.scope.files().root(), config)?.with_file(path),
            false => DiskWorkspace::open(folder, config),
        }
    }
}

/// Leaves out what is hidden, and follows no link inside a folder.
fn files_in(workspace: &dyn Workspace, top: &Path) -> Result<Vec<PathBuf>> {
    if workspace.stat(top)?.kind != Kind::Folder {
        return Ok(vec![top.into()]);
    }
    let (mut files, mut folders) = (Vec::new(), vec![top.to_owned()]);
    while let Some(folder) = folders.pop() {
        let entries =
            workspace.list(&folder).or_else(|error| if folder == top { Err(error) } else { Ok(Vec::new()) })?;
        for entry in entries.into_iter().filter(|it| !it.name.starts_with(['.', '~']) && !CLUTTER.contains(&&*it.name))
        {
            match entry.stat.kind {
                Kind::File => files.push(folder.join(entry.name)),
                Kind::Folder => folders.push(folder.join(entry.name)),
                Kind::Link | Kind::Other => {}
            }
        }
        if files.len() + folders.len() > MOST_FILES {
            return Err(Error::Invalid(format!("{} holds over {MOST_FILES} files. Name a part of it", top.display())));
        }
    }
    Ok(files)
}
