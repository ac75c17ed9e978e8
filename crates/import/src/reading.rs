//! Reading a source's files without changing them.

use std::{
    fs,
    io::{self, BufRead, BufReader, ErrorKind, Read},
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use pagu_protocol::text::decode;
use rusqlite::Connection;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, Result, collected::Collected, damaged, unreadable, workbench::Workbench};

const MOST_WHOLE_BYTES: u64 = 256 << 20;
const MOST_LINE_BYTES: u64 = 8 << 20;
/// How many places in a torn line are tried as the start of the next record.
const MOST_RESTARTS: usize = 20;
const COPY_TRIES: usize = 5;

/// Sorted. A folder that is not there has none.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = match fs::read_dir(folder) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(Vec::new()),
        listed => listed.and_then(|all| all.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()),
    };
    let mut paths = listed.map_err(unreadable(folder))?;
    paths.sort();
    Ok(paths)
}

pub(crate) fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub(crate) fn modified(path: &Path) -> Option<Timestamp> {
    fs::metadata(path).and_then(|file| file.modified()).ok()?.try_into().ok()
}

/// `None` when there is no such file.
pub(crate) fn bytes(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Err(unreadable(path)(error)),
        Ok(file) if file.len() > MOST_WHOLE_BYTES => {
            Err(Error::Refused(format!("{} is over 256 MiB, the limit for such a file. Move it away", path.display())))
        }
        Ok(file) if file.is_file() => fs::read(path).map(Some).map_err(unreadable(path)),
        _ => Ok(None),
    }
}

pub(crate) fn text(path: &Path) -> Result<Option<String>> {
    Ok(bytes(path)?.map(|bytes| decode(&bytes)))
}

/// JSON, with comments and the like if need be. Null when there is no such file.
pub(crate) fn json(path: &Path) -> Result<Value> {
    let text = text(path)?.unwrap_or_default();
    jsonc_parser::parse_to_serde_value(&text, &Default::default()).map_err(|why| damaged(path, why))
}

/// Null when there is no such file.
pub(crate) fn yaml(path: &Path) -> Result<Value> {
    let Some(text) = text(path)?.filter(|text| !text.trim().is_empty()) else { return Ok(Value::Null) };
    serde_saphyr::from_str(&text).map_err(|why| damaged(path, why.to_string().lines().next().unwrap_or_default()))
}

/// A value that is text or a number, as text.
pub(crate) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => Some(text.trim().into()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn without_comments(markdown: &str) -> String {
    let text = format!("-->{markdown}");
    text.split("<!--").filter_map(|piece| Some(piece.split_once("-->")?.1)).collect()
}

/// The value on a line such as `- **Name:** Coral`.
pub(crate) fn labelled<'a>(markdown: &'a str, label: &str) -> Option<&'a str> {
    let is_mark = |letter: char| letter.is_whitespace() || "-*".contains(letter);
    let mut fields = markdown.lines().filter_map(|line| line.split_once(':'));
    let (_, value) = fields.find(|(name, _)| name.trim_matches(is_mark).eq_ignore_ascii_case(label))?;
    Some(value.trim_matches(is_mark)).filter(|value| !value.is_empty())
}

/// `~/notes` as the user means it.
pub(crate) fn expanded(path: &str, user: Option<&Path>) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), user) {
        (Ok(rest), Some(user)) => user.join(rest),
        _ => path.into(),
    }
}

impl Collected {
    /// The records of a JSON Lines file. A line that cannot be read is skipped, and costs nothing else.
    pub fn json_lines<T: DeserializeOwned>(&mut self, path: &Path) -> Result<Vec<T>> {
        let mut records = Vec::new();
        if !path.is_file() {
            return Ok(records);
        }
        let mut file = BufReader::new(fs::File::open(path).map_err(unreadable(path))?);
        for number in 1.. {
            let mut bytes = Vec::new();
            if file.by_ref().take(MOST_LINE_BYTES).read_until(b'\n', &mut bytes).map_err(unreadable(path))? == 0 {
                break;
            }
            if !bytes.ends_with(b"\n") {
                file.skip_until(b'\n').map_err(unreadable(path))?;
            }
            let line = decode(&bytes);
            match serde_json::from_str(&line) {
                Ok(record) => records.push(record),
                Err(_) if line.trim().is_empty() => {}
                Err(error) => {
                    let why = if error.is_data() { error.to_string() } else { "it is torn, or not JSON".into() };
                    self.skip(
                        format!("{}, line {number}", name_of(path)),
                        why.split(" at line ").next().unwrap_or(&why),
                    );
                    // After a crash, a program appends its next record to the half line that it left.
                    let starts = line.match_indices("{\"").map(|(at, _)| at).filter(|at| *at > 0);
                    records
                        .extend(starts.take(MOST_RESTARTS).find_map(|at| serde_json::from_str::<T>(&line[at..]).ok()));
                }
            }
        }
        Ok(records)
    }
}

/// Opens a copy of a database, since even reading one in WAL mode writes beside it.
pub(crate) fn database(path: &Path, bench: &Workbench) -> Result<Connection> {
    let copy = bench.path("source.sqlite");
    let beside = |file: &Path, ending: &str| PathBuf::from(format!("{}{ending}", file.display()));
    let parts = ["", "-wal", "-journal"].map(|ending| (beside(path, ending), beside(&copy, ending)));
    let stamps =
        || parts.each_ref().map(|(part, _)| fs::metadata(part).ok().map(|file| (file.len(), file.modified().ok())));
    for _ in 0..COPY_TRIES {
        let before = stamps();
        for (part, copy) in &parts {
            let _ = fs::remove_file(copy);
            match fs::File::open(part) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                file => drop(io::copy(&mut file.map_err(unreadable(part))?, &mut fs::File::create(copy)?)?),
            }
        }
        if stamps() == before {
            return Connection::open(copy).map_err(|why| damaged(path, why));
        }
    }
    Err(Error::Refused(format!("{} keeps changing. Stop the program that writes it, and import again", path.display())))
}

/// Each row as an object, so that a column which an older version lacks reads as null.
pub(crate) fn rows(db: &Connection, query: &str) -> rusqlite::Result<Vec<Value>> {
    use rusqlite::types::ValueRef;
    let mut select = db.prepare(query)?;
    let names: Vec<String> = select.column_names().map(Into::into).collect();
    let rows = select.query_map([], |row| {
        let fields = names.iter().enumerate().map(|(column, name)| {
            let value = match row.get_ref(column)? {
                ValueRef::Null => Value::Null,
                ValueRef::Integer(number) => number.into(),
                ValueRef::Real(number) => number.into(),
                ValueRef::Text(text) | ValueRef::Blob(text) => String::from_utf8_lossy(text).into(),
            };
            Ok((name.clone(), value))
        });
        fields.collect::<rusqlite::Result<_>>().map(Value::Object)
    })?;
    rows.collect()
}
