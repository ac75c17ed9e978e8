//! Collections: folders of notes and documents, kept in the vault section by section.

use std::{
    collections::{HashMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use globset::{GlobBuilder, GlobMatcher};
use jiff::Timestamp;
use pagu_documents::Label;
use pagu_protocol::text;
use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};

use crate::{
    Document, Error, Memory, Result, Source, Vault, add,
    index::Batch,
    markdown::{self, Section},
    marks, mask_secrets, rows,
    transfer::parse_time,
    words::{self, fingerprint},
};

pub const MAX_FILE_BYTES: u64 = 8 << 20;
const MAX_FILES: usize = 200_000;
/// Other writers get their turn after this many files or bytes. Each turn rewrites a block of the index for every word.
const AT_ONCE: (usize, u64) = (4_000, 4 << 20);
/// The rest of the front matter goes with a file's first section, but for what became its title and its date.
const OF_EVERY_SECTION: [&str; 2] = ["tags", "review_by"];
const READ: [&str; 4] = ["title", "authored_at", "date", "created"];
const NEVER_ENTERED: [&str; 6] = ["node_modules", "vendor", "dist", "build", "target", "_PRIVATE"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Collection {
    pub name: String,
    pub path: PathBuf,
    /// A glob over paths relative to the folder. Letter case is ignored.
    pub pattern: String,
    /// The project that its sections belong to.
    pub project: Option<String>,
}

/// What tells that a file has changed without reading it.
#[derive(Clone, Debug)]
pub struct FileStamp {
    /// Relative to the collection's folder.
    pub path: String,
    pub size: u64,
    pub modified: SystemTime,
}

/// What indexing did. The counts are of sections.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Indexed {
    pub added: usize,
    pub changed: usize,
    pub removed: usize,
    /// Each file that could not be read, and why.
    pub skipped: Vec<String>,
}

impl Collection {
    pub const DEFAULT_PATTERN: &str = "**/*.{md,markdown,txt,pdf,docx,doc,xlsx,xls,pptx,ppt,odt,ods,odp,epub,rtf,eml}";

    fn matcher(&self) -> Result<GlobMatcher> {
        let glob = GlobBuilder::new(&self.pattern).case_insensitive(true).literal_separator(true).build();
        Ok(glob.map_err(|error| Error::Invalid(format!("{error}. A pattern looks like `**/*.md`")))?.compile_matcher())
    }

    pub(crate) fn read(&self, path: &Path) -> io::Result<String> {
        let bytes = fs::read(self.path.join(path))?;
        Ok(pagu_documents::read_blocking(&bytes, Label::file(&path.to_string_lossy()))?.main_text().into())
    }

    /// Links, hidden names and what `.gitignore` names are left out.
    fn files(&self) -> Result<Vec<FileStamp>> {
        // A disk that is not mounted must not read as a folder whose files were all deleted.
        fs::read_dir(&self.path).map_err(|error| {
            let (name, path) = (&self.name, self.path.display());
            Error::Invalid(format!("cannot read {path}: {error}. Bring it back, or remove the collection `{name}`"))
        })?;
        let matcher = self.matcher()?;
        let mut walk = ignore::WalkBuilder::new(&self.path);
        walk.parents(false).git_global(false).require_git(false).sort_by_file_name(Ord::cmp);
        walk.filter_entry(|entry| !NEVER_ENTERED.iter().any(|name| entry.file_name() == *name));
        let stamp = |entry: ignore::DirEntry| {
            let path = entry.path().strip_prefix(&self.path).ok()?.to_str().filter(|path| matcher.is_match(path))?;
            let file = entry.metadata().ok().filter(fs::Metadata::is_file)?;
            Some(FileStamp { path: path.into(), size: file.len(), modified: file.modified().ok()? })
        };
        let files: Vec<_> = walk.build().flatten().filter_map(stamp).take(MAX_FILES + 1).collect();
        if files.len() > MAX_FILES {
            return Err(Error::Invalid(format!("a collection holds at most {MAX_FILES} files. Narrow its pattern")));
        }
        Ok(files)
    }
}

impl Vault {
    pub fn collections(&self) -> Result<Vec<Collection>> {
        self.db.read(|db| {
            let mut all =
                db.prepare_cached("SELECT name, path, pattern, project FROM memory_collections ORDER BY name")?;
            let read = |row: &rusqlite::Row| {
                let (name, path, pattern, project): (_, String, _, _) = row.try_into()?;
                Ok(Collection { name, path: path.into(), pattern, project })
            };
            Ok(all.query_map([], read)?.collect::<Result<_, _>>()?)
        })
    }

    /// Registers a folder, or changes the one of that name. [`Vault::index_collection`] then reads it.
    pub fn put_collection(&self, collection: &Collection) -> Result<()> {
        let name = &collection.name;
        if !(1..=64).contains(&name.len()) || !name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
            return Err(Error::Invalid(format!("`{name}` cannot name a collection: use letters, digits, _ and -")));
        }
        collection.matcher()?;
        let row = (name, collection.path.to_string_lossy(), &collection.pattern, &collection.project);
        self.db.write(|db| {
            db.execute("REPLACE INTO memory_collections VALUES (?, ?, ?, ?)", row)?;
            db.execute(
                "UPDATE memories SET project = ?2 WHERE collection = ?1 AND project IS NOT ?2",
                (name, &collection.project),
            )?;
            Ok(())
        })
    }

    /// Takes its sections out of the vault. The folder is not touched.
    pub fn remove_collection(&self, name: &str) -> Result<Indexed> {
        if self.db.write(|db| db.execute("DELETE FROM memory_collections WHERE name = ?", [name]))? == 0 {
            return Err(Error::Invalid(format!("there is no collection `{name}`. List them to see their names")));
        }
        let indexed = self.index_files(name, &[], |_| Ok(String::new()))?;
        self.db.write(|db| db.execute("DELETE FROM memory_marks WHERE collection = ?", [name]))?;
        Ok(indexed)
    }

    /// Brings the vault in line with the folder, reading only the files that changed.
    pub fn index_collection(&self, collection: &Collection) -> Result<Indexed> {
        self.index_files(&collection.name, &collection.files()?, |path| collection.read(path))
    }

    /// Makes the sections kept under `collection` those of `files`, wherever their text is read from.
    pub fn index_files(
        &self,
        collection: &str,
        files: &[FileStamp],
        read: impl Fn(&Path) -> io::Result<String>,
    ) -> Result<Indexed> {
        self.index_over(self.db.read(|db| known_files(db, collection))?, collection, files, read)
    }

    /// Like [`Vault::index_files`], but only for the `changed` paths. Those that are not among `files` are gone.
    pub fn index_changes(
        &self,
        collection: &str,
        changed: &[String],
        files: &[FileStamp],
        read: impl Fn(&Path) -> io::Result<String>,
    ) -> Result<Indexed> {
        self.index_over(changed.iter().map(|path| (path.clone(), (-1, -1))).collect(), collection, files, read)
    }

    fn index_over(
        &self,
        mut known: HashMap<String, (i64, i64)>,
        collection: &str,
        files: &[FileStamp],
        read: impl Fn(&Path) -> io::Result<String>,
    ) -> Result<Indexed> {
        let stale: Vec<_> = files.iter().filter(|file| known.remove(&file.path) != Some(file.key())).collect();
        let mut indexed = Indexed::default();
        // First, so that a file that was moved finds its marks.
        for gone in known.keys() {
            self.db.write(|db| {
                db.execute("DELETE FROM memory_files WHERE collection = ? AND path = ?", (collection, gone))?;
                replace(db, &mut Batch::default(), (collection, gone), Vec::new(), &mut indexed)
            })?;
        }
        let mut stale = stale.into_iter().peekable();
        while stale.peek().is_some() {
            let (mut texts, mut bytes) = (Vec::new(), 0);
            while let Some(file) = stale.next_if(|_| texts.len() < AT_ONCE.0 && bytes < AT_ONCE.1) {
                bytes += file.size;
                let text = file.text(&read);
                indexed.skipped.extend(text.as_ref().err().map(|error| format!("{}: {error}", file.path)));
                // One that can never be indexed counts as empty, and is not read again until it changes.
                if text.as_ref().err().is_none_or(|error| error.kind() == io::ErrorKind::InvalidData) {
                    texts.push((file, text.unwrap_or_default()));
                }
            }
            self.db.write(|db| {
                let mut batch = Batch::default();
                for (file, text) in &texts {
                    let sections = self.sections(db, collection, file, text)?;
                    replace(db, &mut batch, (collection, &file.path), sections, &mut indexed)?;
                    let row = (collection, &file.path, file.key().0, file.key().1);
                    db.prepare_cached("REPLACE INTO memory_files VALUES (?, ?, ?, ?)")?.execute(row)?;
                }
                batch.write(db)
            })?;
        }
        Ok(indexed)
    }

    /// The memories that indexing this text would store.
    pub fn split(&self, collection: &str, file: &FileStamp, text: &str) -> Result<Vec<Memory>> {
        self.db.read(|db| self.sections(db, collection, file, text))
    }

    /// Keeps these sections out of the vault. Unlike [`Vault::forget`], it leaves their words alone in other files.
    pub fn bar_sections(&self, collection: &str, ids: &[String]) -> Result<()> {
        self.db.write(|db| {
            for id in ids {
                rows::find(db, id)?.map(|stored| rows::delete(db, &stored)).transpose()?;
                db.execute("REPLACE INTO memory_forgotten VALUES (?, ?)", (words::hash(&[id]), collection))?;
            }
            Ok(())
        })
    }

    /// A section's id comes from its file and headings, so it survives edits to its text and to other sections.
    fn sections(&self, db: &Connection, collection: &str, file: &FileStamp, text: &str) -> Result<Vec<Memory>> {
        // Before splitting, so that a key of many lines is not cut into harmless-looking pieces.
        let text = mask_secrets(text);
        let document = Document::parse(&text);
        let stem = Path::new(&file.path).file_stem().unwrap_or_default().to_string_lossy();
        let written = document.field(&["authored_at", "date", "created"]);
        let written = written.and_then(|date| parse_time(date, &self.clock.zone()));
        let mut project = db.prepare_cached("SELECT project FROM memory_collections WHERE name = ?")?;
        let like = Memory {
            kind: text::one_line(document.field(&["content_type", "type", "kind"]).unwrap_or(""), 40),
            source: Source::File,
            timestamp: written.or(Timestamp::try_from(file.modified).ok()).unwrap_or(self.clock.now()),
            collection: Some(collection.into()),
            path: Some(file.path.clone()),
            project: project.query_row([collection], |row| row.get(0)).optional()?.flatten(),
            ..Memory::default()
        };
        let may_be_forgotten = db.prepare_cached("SELECT 1 FROM memory_forgotten")?.exists([])?;
        let (mut sections, mut seen, title) = (Vec::<Memory>::new(), HashMap::new(), document.title().unwrap_or(&stem));
        let mut parts = document.sections();
        if parts.is_empty() && !document.front_matter.is_empty() {
            parts.push(Section { headings: Vec::new(), paragraphs: vec![text.trim().trim_matches('-').trim()] });
        }
        for section in parts {
            let trail = section.headings.join(" > ");
            let mut titles = vec![title];
            titles.extend(section.headings.iter().skip_while(|heading| **heading == title));
            for passage in markdown::passages(&section.paragraphs) {
                let place = seen.entry(trail.clone()).and_modify(|count| *count += 1).or_insert(0).to_string();
                let id = format!("{:012x}", words::hash(&[collection, &file.path, &trail, &place]) as u64 >> 16);
                let mut kept = Vec::new();
                for paragraph in passage.split("\n\n") {
                    if !may_be_forgotten || !add::is_forgotten(db, fingerprint(paragraph))? {
                        kept.push(paragraph);
                    }
                }
                let content = kept.join("\n\n");
                if !content.trim().is_empty() && !add::is_forgotten(db, words::hash(&[&id]))? {
                    let title = Some(text::one_line(&titles.join(" > "), 300));
                    let is_kept =
                        |key: &str| OF_EVERY_SECTION.contains(&key) || sections.is_empty() && !READ.contains(&key);
                    let extra = document.front_matter.clone().into_iter().filter(|(key, _)| is_kept(key)).collect();
                    sections.push(add::checked(Memory { id, content, title, extra, ..like.clone() })?);
                }
            }
        }
        Ok(sections)
    }
}

impl FileStamp {
    pub(crate) fn key(&self) -> (i64, i64) {
        (self.size as i64, Timestamp::try_from(self.modified).map_or(0, |time| time.as_nanosecond() as i64))
    }

    fn text(&self, read: impl Fn(&Path) -> io::Result<String>) -> io::Result<String> {
        let unfit = |why: &str| Err(io::Error::new(io::ErrorKind::InvalidData, why));
        if self.size > pagu_documents::MAX_BYTES {
            return unfit("it is over 64 MiB, the limit for one file");
        } else if self.path.len() > add::MAX_LABEL_BYTES {
            return unfit("its path is over 4 KiB");
        }
        let text = read(Path::new(&self.path))?;
        if text.len() as u64 > MAX_FILE_BYTES {
            unfit("its text is over 8 MiB, the limit for one file")
        } else {
            Ok(text)
        }
    }
}

/// The hashes by which a forgotten section is known again: its place, and each of its paragraphs wherever they move.
pub(crate) fn traces(section: &Memory) -> impl Iterator<Item = i64> {
    // A rule or a lone word is not the section's own.
    let paragraphs = section.content.split("\n\n").filter(|paragraph| paragraph.len() > 12);
    paragraphs.map(fingerprint).chain([words::hash(&[&section.id])])
}

/// Sections that came by import have no stamp, so their files are read again.
fn known_files(db: &Connection, collection: &str) -> Result<HashMap<String, (i64, i64)>> {
    let mut all = db.prepare_cached(
        "SELECT DISTINCT path, -1, -1 FROM memories WHERE collection = ?1 AND path NOTNULL
         UNION ALL SELECT path, size, modified FROM memory_files WHERE collection = ?1",
    )?;
    Ok(all.query_map([collection], |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?))))?.collect::<Result<_, _>>()?)
}

/// A section keeps what was done to it, through changes to its text, its heading or both.
fn replace(
    db: &Connection,
    batch: &mut Batch,
    file: (&str, &str),
    new: Vec<Memory>,
    indexed: &mut Indexed,
) -> Result<()> {
    let old = rows::select(db, "WHERE collection = ? AND path = ?", file)?;
    let (old_ids, ids): (HashSet<_>, HashSet<_>) =
        (old.iter().map(|old| &old.memory.id).collect(), new.iter().map(|section| &section.id).collect());
    for gone in old.iter().filter(|old| !ids.contains(&old.memory.id)) {
        marks::keep(db, gone, new.iter().filter(|section| !old_ids.contains(&section.id)))?;
        rows::delete(db, gone)?;
        indexed.removed += 1;
    }
    for mut section in new {
        let in_file = fingerprint(&section.content);
        if let Some(stored) = rows::find(db, &section.id)? {
            let old = &stored.memory;
            // An edit that the owner made here stands until the file's own text changes.
            if stored.fingerprint == in_file && fingerprint(&old.content) != in_file {
                section.content.clone_from(&old.content);
            }
            if (&old.content, &old.title, &old.kind, &old.extra)
                == (&section.content, &section.title, &section.kind, &section.extra)
            {
                continue;
            }
            rows::delete(db, &stored)?;
            let Memory { content, title, kind, extra, timestamp, .. } = section;
            section = Memory { content, title, kind, extra, timestamp, ..stored.memory };
            indexed.changed += 1;
        } else {
            marks::take(db, &mut section, in_file)?;
            indexed.added += 1;
        }
        rows::insert(db, batch, &section, in_file)?;
    }
    Ok(())
}
