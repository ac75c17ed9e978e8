//! Storing what was collected, all or nothing.
//!
//! A new crab is put together on the workbench and arrives by one rename. A repeat, and the shared vault, take one
//! transaction. A dry run is the same work, done on the workbench and thrown away.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    path::{Path, PathBuf},
};

use pagu_config::{Home, write_atomically};
use pagu_crab::{Crab, Hatching, crab_ids};
use pagu_llm::{Meter, Reported};
use pagu_memory::{Memory, NewMemory, Source, Vault};
use pagu_store::Db;

use crate::{
    Error, Importer, Report, Result, Skipped,
    collected::{Collected, Item, digest, numbered},
    files::{File, Placed, digest_of},
    held::{self, Held},
    workbench::Workbench,
};

/// In a crab's folder: a digest for each place and state in which its source was seen.
const MARKS: &str = ".imported";

/// Each key that has been imported. For a file, with the digest of what it held then.
type Seen = HashMap<String, String>;

pub(crate) fn migrate(db: &Db) -> Result<()> {
    Ok(db.migrate("import", &["CREATE TABLE imported (key TEXT PRIMARY KEY, digest TEXT NOT NULL, held TEXT)"])?)
}

/// Reads without migrating, so that a dry run changes nothing.
fn seen_in(file: &Path) -> Result<Seen> {
    if !pagu_store::existed(file) {
        return Ok(Seen::new());
    }
    Db::open(file)?.read(|db| {
        if !db.table_exists(None, "imported")? {
            return Ok(Seen::new());
        }
        let mut select = db.prepare("SELECT key, digest FROM imported")?;
        Ok(select.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?)
    })
}

fn marks_of(folder: &Path) -> BTreeSet<String> {
    fs::read_to_string(folder.join(MARKS)).unwrap_or_default().lines().map(Into::into).collect()
}

/// The crab with the first of these marks that any has.
fn marked(home: &Home, marks: &[String]) -> Result<Option<String>> {
    let crabs: Vec<_> = crab_ids(home)?.into_iter().map(|id| (marks_of(&home.crabs().join(&id)), id)).collect();
    Ok(marks.iter().find_map(|mark| crabs.iter().find(|(has, _)| has.contains(mark))).map(|(_, id)| id.clone()))
}

/// A second crab from a retired one's source would take its id, and bring back what it was told to forget.
fn refuse_retired(home: &Home, marks: &[String]) -> Result<()> {
    let mut folders = fs::read_dir(home.retired()).into_iter().flatten().flatten();
    let Some(folder) = folders.find(|folder| marks_of(&folder.path()).iter().any(|mark| marks.contains(mark))) else {
        return Ok(());
    };
    Err(Error::Refused(format!(
        "its crab is retired. Run `pagu revive {}` first or, to start afresh, move {} out of the home",
        folder.file_name().to_string_lossy(),
        folder.path().display()
    )))
}

impl Importer<'_> {
    pub(crate) fn land(&self, mut collected: Collected, bench: &Workbench) -> Result<Report> {
        let (reasons, notes) = (std::mem::take(&mut collected.skipped), std::mem::take(&mut collected.notes));
        let report = Report { source: collected.source, reasons, notes, dry_run: self.dry_run, ..Report::default() };
        let report = match collected.egg.clone() {
            Some(egg) => self.land_crab(egg, collected, bench, report)?,
            None => self.land_in_vault(collected, bench, report)?,
        };
        Ok(Report { skipped: report.reasons.len(), ..report })
    }

    fn land_in_vault(&self, collected: Collected, bench: &Workbench, report: Report) -> Result<Report> {
        let seen = seen_in(&self.config.vault_file())?;
        let db = Db::open(&if self.dry_run { &bench.config } else { self.config }.vault_file())?;
        let vault = Vault::open(db.clone(), self.clock.clone())?;
        migrate(&db)?;
        let mut landing = Landing { importer: self, db: db.clone(), vault, crab: None, seen, report };
        db.write_synced(|_| landing.store(collected.memories, collected.items))?;
        Ok(landing.report)
    }

    fn land_crab(&self, egg: Hatching, collected: Collected, bench: &Workbench, mut report: Report) -> Result<Report> {
        let home = &self.config.home;
        let marks = [&collected.mark, &collected.content_mark()].map(|mark| digest(&[collected.source, mark]));
        let known = marked(home, &marks)?;
        if known.is_none() {
            refuse_retired(home, &marks)?;
        }
        let crab = match &known {
            Some(id) if !self.dry_run => Crab::open(self.config, id, self.clock.clone())?,
            _ => self.hatch(egg, &collected, bench, &mut report)?,
        };
        let is_free = |id: &String| !home.crabs().join(id).exists();
        let id = known.clone().or_else(|| numbered(&crab.identity().id).find(is_free)).unwrap_or_default();
        let (db, built, folder) = (crab.database().clone(), crab.folder(), home.crabs().join(&id));
        let (seen, mut placed) = (seen_in(&folder.join("state.db"))?, Placed::new(bench));
        migrate(&db)?;
        report.crab = Some(id.clone());
        let mut landing = Landing {
            importer: self,
            db: db.clone(),
            vault: crab.vault().clone(),
            crab: Some(crab.clone()),
            seen,
            report,
        };
        db.write_synced(|_| {
            landing.store(collected.memories, collected.items)?;
            landing.count_costs(&collected.costs)?;
            let in_box = landing.place(&collected.files, &folder, &built, &mut placed)?;
            crab.adopt_files(&in_box)?;
            crab.notes().index_box()?;
            landing.report.waiting = held::waiting(&crab)?;
            let all_marks = marks_of(&built).into_iter().chain(marks).collect::<BTreeSet<_>>();
            write_atomically(
                &built.join(MARKS),
                all_marks.into_iter().map(|mark| mark + "\n").collect::<String>().as_bytes(),
            )?;
            if built == folder { self.book(&collected.costs, &id, || Ok(())) } else { Ok(()) }
        })?;
        crab.journal().ring();
        let report = std::mem::take(&mut landing.report);
        // SQLite finds a database's log by its path, so the file is closed before it moves.
        drop((landing, crab, db));
        if built != folder && !self.dry_run {
            fs::create_dir_all(home.crabs())?;
            self.book(&collected.costs, &id, || Ok(fs::rename(&built, &folder)?))?;
        }
        placed.keep();
        Ok(report)
    }

    fn hatch(&self, mut egg: Hatching, collected: &Collected, bench: &Workbench, report: &mut Report) -> Result<Crab> {
        if let Some(project) = egg.project.take_if(|project| self.config.home.path().starts_with(project)) {
            let project = project.display();
            report
                .notes
                .push(format!("The crab cannot work in {project}, which holds pagu's home. It has only its box"));
        }
        report
            .notes
            .extend(egg.project.iter().map(|project| format!("The crab works in {}, when asked", project.display())));
        let home = &bench.config.home;
        let identity = match collected.past.clone() {
            Some((traits, born)) => pagu_crab::rehatch(home, egg, traits, born)?,
            None => pagu_crab::hatch(home, egg, &*self.clock)?,
        };
        for (key, value) in &collected.settings {
            if let Err(why) = home.save_for_crab(&identity.id, key, Some(value)) {
                report.reasons.push(Skipped::new(format!("the setting {key} = {value}"), why));
            }
        }
        Ok(Crab::open(&bench.config, &identity.id, self.clock.clone())?)
    }

    /// The costs enter the ledger only if `arrive` succeeds. The ledger knows their keys, so a repeat is harmless.
    fn book(&self, costs: &[Reported], crab: &str, arrive: impl FnOnce() -> Result<()>) -> Result<()> {
        if costs.is_empty() {
            return arrive();
        }
        let db = Db::open(&self.config.home.database())?;
        let meter = Meter::open(db.clone(), self.clock.clone())?;
        db.write_synced(|_| {
            for cost in costs {
                meter.report(&Reported { crab: Some(crab.into()), ..cost.clone() })?;
            }
            arrive()
        })
    }
}

struct Landing<'a> {
    importer: &'a Importer<'a>,
    db: Db,
    vault: Vault,
    crab: Option<Crab>,
    seen: Seen,
    report: Report,
}

impl Landing<'_> {
    fn is_new(&mut self, key: &str) -> bool {
        let is_known = self.seen.contains_key(key);
        self.report.known += usize::from(is_known);
        !is_known
    }

    fn note(&self, key: &str, digest: &str, held: Option<Held>) -> Result<()> {
        let held = held.map(|held| serde_json::json!(held).to_string());
        self.db
            .write(|db| db.prepare_cached("REPLACE INTO imported VALUES (?, ?, ?)")?.execute((key, digest, held)))?;
        Ok(())
    }

    fn count(&mut self, what: &'static str) {
        *self.report.also.entry(what).or_default() += 1;
    }

    fn crab(&self) -> Result<&Crab> {
        self.crab.as_ref().ok_or_else(|| Error::Refused("the shared vault holds only memories".into()))
    }

    fn store(&mut self, memories: Vec<(String, Vec<Memory>)>, items: Vec<(String, Item)>) -> Result<()> {
        self.remember(memories)?;
        for (key, item) in items {
            if !self.is_new(&key) {
                continue;
            }
            let what = item.to_string();
            match self.db.clone().write(|_| self.add(item)) {
                Ok(held) => self.note(&key, "", held)?,
                Err(Error::Crab(pagu_crab::Error::Invalid(why)) | Error::Memory(pagu_memory::Error::Invalid(why))) => {
                    self.report.reasons.push(Skipped::new(what, why));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn remember(&mut self, mut notes: Vec<(String, Vec<Memory>)>) -> Result<()> {
        notes.retain(|(key, _)| self.is_new(key));
        let (mut keys, mut all, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for (key, memories) in notes {
            let is_archived = memories.iter().all(|memory| memory.archived_at.is_some());
            for memory in memories {
                self.carry_flags(&memory)?;
                places.push((keys.len(), memory.path.clone().unwrap_or_else(|| format!("the memory {}", memory.id))));
                all.push(memory);
            }
            keys.push(Some((key, is_archived)));
        }
        let said = all.iter().filter(|memory| matches!(memory.source, Source::Host(_)));
        let said = Vec::from_iter(said.map(|memory| memory.id.clone()));
        let imported = self.vault.import_memories(all)?;
        self.vault.put_in_order(&said)?;
        for (position, why) in imported.skipped {
            let (note, what) = &places[position - 1];
            keys[*note] = None;
            self.report.reasons.push(Skipped::new(what, why));
        }
        for (key, is_archived) in keys.into_iter().flatten() {
            self.note(&key, "", None)?;
            if is_archived { self.count("archived") } else { self.report.memories += 1 }
        }
        self.report.memories = self.report.memories.saturating_sub(imported.forgotten);
        self.report.known += imported.forgotten;
        Ok(())
    }

    /// pagu may have indexed a collection's folder already.
    fn carry_flags(&self, memory: &Memory) -> Result<()> {
        if memory.collection.is_some() && self.vault.get(&memory.id)?.is_some() {
            memory.pinned.then(|| self.vault.pin(&memory.id, true)).transpose()?;
            memory.snoozed_until.map(|until| self.vault.snooze(&memory.id, until)).transpose()?;
            memory.archived_at.map(|_| self.vault.archive(&memory.id)).transpose()?;
        }
        Ok(())
    }

    fn add(&mut self, item: Item) -> Result<Option<Held>> {
        match item {
            Item::Core { key, value } => match self.vault.set_core(&key, &value, Source::Thought) {
                Err(pagu_memory::Error::Invalid(_)) => {
                    self.vault.add(NewMemory { importance: 8, ..format!("{key}: {value}").as_str().into() })?;
                    self.report.notes.push(format!("`{key}` does not fit core memory, and is an ordinary memory"));
                    self.report.memories += 1;
                }
                set => set.map(|()| self.count("core"))?,
            },
            Item::Collection(collection) => {
                self.vault.put_collection(&collection).map(|()| self.count("collections"))?
            }
            Item::Gone { collection, sections } => self.vault.bar_sections(&collection, &sections)?,
            Item::Workflow(workflow) => {
                if self.crab()?.workflows().get(&workflow.name).is_ok() {
                    return Err(pagu_crab::Error::Invalid("the crab has one of that name, which is kept".into()).into());
                }
                self.crab()?.workflows().save(&workflow)?;
                self.report.skills += 1;
            }
            Item::Session(session) => self.crab()?.sessions().adopt(session).map(|()| self.count("sessions"))?,
            Item::Proposal(proposal) => self.crab()?.proposals().adopt(&proposal).map(|()| self.count("proposals"))?,
            Item::Job { job, was_on } => {
                let id = self.crab()?.jobs().add(job)?.id;
                self.crab()?.jobs().pause(&id)?;
                self.report.schedules += 1;
                return Ok(was_on.then_some(Held::Job(id)));
            }
            Item::Webhook(webhook) => {
                self.importer.webhooks.add_paused(self.crab()?, &webhook)?;
                self.count("webhooks");
                return Ok(Some(Held::Webhook { name: webhook.name, url: webhook.url }));
            }
            Item::Held(held) => return Ok(Some(held)),
        }
        Ok(None)
    }

    fn count_costs(&mut self, costs: &[Reported]) -> Result<()> {
        for cost in costs {
            if self.is_new(&cost.key) {
                self.note(&cost.key, "", None)?;
                self.count("costs");
            }
        }
        Ok(())
    }

    /// A file that has changed in the source replaces its earlier copy, unless that has changed too. `folder` is
    /// where the crab lives or will, and `built` where it is now. Returns the paths placed in the box.
    fn place(&mut self, files: &[File], folder: &Path, built: &Path, placed: &mut Placed) -> Result<Vec<PathBuf>> {
        let (home, mut in_box, mut refused) = (self.importer.config.home.path(), Vec::new(), BTreeSet::new());
        let is_skill = |file: &File| file.to.starts_with("skills");
        let is_skill_itself =
            |file: &File| is_skill(file) && file.to.iter().count() == 3 && file.to.ends_with("SKILL.md");
        // A skill's other files follow its `SKILL.md`, so that none is mixed into another skill of the same name.
        let mut files = Vec::from_iter(files);
        files.sort_by_key(|file| (is_skill(file), !is_skill_itself(file)));
        for file in files {
            if refused.iter().any(|skill| file.to.starts_with(skill)) {
                continue;
            }
            let (lives, root) = if is_skill(file) { (home, home) } else { (folder, built) };
            let (key, target) = (digest(&["file", &file.to.to_string_lossy()]), lives.join(&file.to));
            let before = self.seen.get(&key);
            if before == Some(&file.digest) {
                self.report.known += 1;
                continue;
            }
            // The crab writes its box, so a link there must not lead this write out of it.
            let is_link =
                |part: &Path| !is_skill(file) && !part.as_os_str().is_empty() && lives.join(part).is_symlink();
            let is_blocked = file.to.ancestors().any(is_link) || target.exists() && !target.is_file();
            let now = if is_blocked { Some(String::new()) } else { digest_of(&target).ok() };
            match now.as_ref() {
                None if before.is_some() => {
                    self.report.known += 1;
                    continue;
                }
                Some(now) if *now != file.digest && Some(now) != before => {
                    refused.extend(file.to.parent().filter(|_| is_skill_itself(file)));
                    let why = "pagu has another version of it, which is kept. Compare the two yourself";
                    self.report.reasons.push(Skipped::new(target.display(), why));
                    continue;
                }
                _ if self.importer.dry_run => {}
                _ => {
                    placed.place(file, &root.join(&file.to))?;
                    in_box.extend(file.to.strip_prefix("box").map(PathBuf::from));
                }
            }
            self.note(&key, &file.digest, None)?;
            self.report.files += 1;
            self.report.skills += usize::from(is_skill_itself(file));
        }
        Ok(in_box)
    }
}

impl std::fmt::Display for Item {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Core { key, .. } => write!(out, "the core memory {key}"),
            Self::Collection(collection) => write!(out, "the collection {}", collection.name),
            Self::Gone { collection, .. } => write!(out, "a deleted note of {collection}"),
            Self::Job { job, .. } => write!(out, "the job {}", job.id.as_deref().unwrap_or_default()),
            Self::Workflow(workflow) => write!(out, "the skill {}", workflow.name),
            Self::Webhook(webhook) => write!(out, "the webhook to {}", webhook.url),
            Self::Session(session) => write!(out, "the session {}", session.id),
            Self::Proposal(proposal) => write!(out, "the proposal {}", proposal.id),
            Self::Held(_) => write!(out, "something that waits"),
        }
    }
}
