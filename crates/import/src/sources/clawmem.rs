//! A ClawMem vault and its collections go into the shared vault.

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use pagu_memory::{Collection, Document, FileStamp, Memory, Source, Vault};
use pagu_store::Db;
use serde_json::{Value, json};

use super::Setting;
use crate::{
    Result,
    collected::{Collected, Item, numbered},
    damaged,
    reading::{self, scalar},
};

const VAULT: &str = "index.sqlite";
/// What ClawMem wrote itself. It exists only in the vault.
const CAPTURED: &str = "_clawmem";

/// A collection under the name that it has in pagu, with its folder if that is on this machine.
struct Shelf {
    name: String,
    folder: Option<PathBuf>,
}

pub(super) fn read(path: &Path, setting: &Setting) -> Result<Option<Collected>> {
    let Some(file) = the_vault(path, setting) else { return Ok(None) };
    let db = reading::database(&file, setting.bench)?;
    let has = |table| db.table_exists(None, table).map_err(|why| damaged(&file, why));
    if !has("documents")? || !has("content")? {
        return Ok(None);
    }
    let rows = |query| reading::rows(&db, query).map_err(|why| damaged(&file, why));
    let documents = rows("SELECT documents.*, doc FROM documents LEFT JOIN content USING (hash) ORDER BY id")?;
    let sessions = if has("session_log")? { rows("SELECT * FROM session_log")? } else { Vec::new() };
    let handoffs = sessions.iter().filter_map(|row| scalar(&row["handoff_path"]).zip(scalar(&row["session_id"])));
    let handoffs: HashMap<_, _> = handoffs.collect();

    let shared = setting.config.vault_file();
    let ours = Vault::open(
        if pagu_store::existed(&shared) { Db::open(&shared)? } else { Db::in_memory()? },
        setting.clock.clone(),
    )?;
    let mut collected = Collected::at("clawmem", &file);
    let shelves = shelves(&documents, [path, file.parent().unwrap_or(path)], &ours, setting, &mut collected)?;
    for row in &documents {
        let text = |column: &str| row[column].as_str().unwrap_or_default();
        let (collection, path) = (text("collection"), text("path"));
        let place = format!("{collection}/{path}");
        let is_gone = row["active"] == 0 && row["archived_at"].is_null() || !row["invalidated_at"].is_null();
        let shelf = shelves.get(collection);
        if is_gone {
            collected.skip(&place, "it was deleted, forgotten or found wrong");
            shelf.map(|shelf| bar(row, shelf, &ours, &mut collected)).transpose()?;
            continue;
        }
        let memories = match shelf {
            _ if text("doc").trim().is_empty() => Err("it has no text".into()),
            Some(shelf) => sections(&shelf.name, path, &as_file(row), &ours),
            None => Ok(vec![captured(row, &place, handoffs.get(path))]),
        };
        let mut memories = match memories {
            Ok(memories) if memories.is_empty() => continue,
            Ok(memories) => memories,
            Err(why) => {
                collected.skip(place, why);
                continue;
            }
        };
        // pagu follows a folder's edits itself.
        let version = shelf.and_then(|shelf| shelf.folder.as_ref()?.to_str()).unwrap_or(text("hash"));
        let key = collected.key(&["note", &place, version]);
        for memory in &mut memories {
            if memory.id.is_empty() {
                memory.id = key[..12].into();
            }
            let date = ["authored_at", "modified_at"].into_iter().find_map(|column| setting.time(text(column)));
            memory.timestamp = date.unwrap_or(setting.clock.now());
            memory.pinned = row["pinned"] == 1;
            memory.snoozed_until = setting.time(text("snoozed_until"));
            memory.archived_at =
                (row["active"] == 0).then(|| setting.time(text("archived_at")).unwrap_or(memory.timestamp));
            memory.uses = row["access_count"].as_u64().and_then(|uses| uses.try_into().ok()).unwrap_or_default();
        }
        collected.memories.push((key, memories));
    }
    collected
        .notes
        .push("Vectors, relations, entities and old versions of notes were left; pagu makes its own vectors".into());
    Ok(Some(collected))
}

/// The path may be a vault, its folder, or ClawMem's config folder.
fn the_vault(path: &Path, setting: &Setting) -> Option<PathBuf> {
    let mut start = [0; 15];
    if path.is_file() {
        let is_database = File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
        return (is_database && start == *b"SQLite format 3").then(|| path.into());
    }
    let cache = setting.path("XDG_CACHE_HOME").or_else(|| Some(setting.path("HOME")?.join(".cache")));
    let usual = setting.path("INDEX_PATH").or_else(|| Some(cache?.join("clawmem").join(VAULT)));
    let is_config = config_folder(setting).and_then(|folder| folder.canonicalize().ok()).as_deref() == Some(path);
    [Some(path.join(VAULT)), usual.filter(|_| is_config)].into_iter().flatten().find(|file| file.is_file())
}

fn config_folder(setting: &Setting) -> Option<PathBuf> {
    setting.path("CLAWMEM_CONFIG_DIR").or_else(|| Some(setting.path("HOME")?.join(".config/clawmem")))
}

fn shelves(
    documents: &[Value],
    near: [&Path; 2],
    ours: &Vault,
    setting: &Setting,
    collected: &mut Collected,
) -> Result<BTreeMap<String, Shelf>> {
    let folders = near.into_iter().map(PathBuf::from).chain(config_folder(setting));
    let mut files = folders.flat_map(|folder| ["config.yaml", "index.yml"].map(|name| folder.join(name)));
    let config = files.find(|file| file.is_file()).map_or(Ok(Value::Null), |file| reading::yaml(&file))?;
    let (known, mut shelves) = (ours.collections()?, BTreeMap::new());
    for theirs in documents.iter().filter_map(|row| row["collection"].as_str()).filter(|name| *name != CAPTURED) {
        if shelves.contains_key(theirs) {
            continue;
        }
        let entry = &config["collections"][theirs];
        let written = scalar(&entry["path"]).map(|path| reading::expanded(&path, setting.path("HOME").as_deref()));
        let folder = written.as_ref().and_then(|path| path.canonicalize().ok()).filter(|path| path.is_dir());
        let same = known.iter().find(|known| Some(&known.path) == folder.as_ref()).map(|known| known.name.clone());
        let is_free = |name: &String| known.iter().all(|known| known.name != *name);
        let name = same.clone().or_else(|| numbered(theirs).find(is_free)).unwrap_or_default();
        match &folder {
            Some(_) if same.is_some() => {}
            Some(path) => {
                let pattern = scalar(&entry["pattern"]).unwrap_or("**/*.md".into());
                let collection = Collection { name: name.clone(), path: path.clone(), pattern, project: None };
                collected.add(&["collection", &path.to_string_lossy()], Item::Collection(collection));
            }
            None => collected.notes.push(format!(
                "The folder of `{theirs}`{} is not here, so its notes are the vault's copies. To follow the folder \
                 again: pagu memory collection add FOLDER --name {name}",
                written.map(|path| format!(", {},", path.display())).unwrap_or_default()
            )),
        }
        if !entry["update"].is_null() {
            collected.skip(format!("the update command of `{theirs}`"), "pagu runs no command before it indexes");
        }
        shelves.insert(theirs.into(), Shelf { name, folder });
    }
    Ok(shelves)
}

/// The note with the front matter that ClawMem took off it.
fn as_file(row: &Value) -> String {
    let tags = row["tags"].as_str().and_then(|tags| serde_json::from_str::<Value>(tags).ok()).unwrap_or_default();
    let fields =
        ["title", "content_type", "review_by"].map(|key| (key, &row[key])).into_iter().chain([("tags", &tags)]);
    let fields: String =
        fields.filter(|(_, value)| !value.is_null()).map(|(key, value)| format!("{key}: {value}\n")).collect();
    format!("---\n{fields}---\n{}", row["doc"].as_str().unwrap_or_default())
}

/// They get the ids that indexing the file would give, so pins and the like outlast that.
fn sections(collection: &str, path: &str, text: &str, ours: &Vault) -> Result<Vec<Memory>, String> {
    let file = FileStamp { path: path.into(), size: text.len() as u64, modified: std::time::UNIX_EPOCH };
    ours.split(collection, &file, text).map_err(|why| why.to_string())
}

/// A forgotten note's file is still in its folder, from where indexing would bring it back.
fn bar(row: &Value, shelf: &Shelf, ours: &Vault, collected: &mut Collected) -> Result<()> {
    let path = row["path"].as_str().unwrap_or_default();
    let on_disk = shelf.folder.as_ref().map(|folder| reading::text(&folder.join(path))).transpose()?;
    if on_disk == Some(None) {
        return Ok(());
    }
    let texts = on_disk.flatten().into_iter().chain([as_file(row)]);
    let sections = texts.flat_map(|text| sections(&shelf.name, path, &text, ours).unwrap_or_default());
    let gone = Item::Gone { collection: shelf.name.clone(), sections: sections.map(|section| section.id).collect() };
    collected.add(&["gone", &shelf.name, path], gone);
    Ok(())
}

fn captured(row: &Value, place: &str, session: Option<&String>) -> Memory {
    let document = Document::parse(row["doc"].as_str().unwrap_or_default());
    Memory {
        content: document.body.into(),
        kind: scalar(&row["content_type"]).unwrap_or_default(),
        source: Source::Host("clawmem".into()),
        session: session.cloned(),
        path: Some(place.into()),
        title: scalar(&row["title"]),
        extra: document.front_matter.get("tags").map(|tags| ("tags".into(), json!(tags))).into_iter().collect(),
        ..Memory::default()
    }
}
