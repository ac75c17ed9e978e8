//! A copy of the caps in `config.toml` and `.env`, so that a failed save or a stray `rm` does not lift them.

use std::{collections::BTreeMap, fs, io, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    Error, Home, SetBy,
    layer::{self, Layer},
    load::HOME_CAPS,
    write_atomically,
};

/// By the name of the file.
type Copies = BTreeMap<String, Kept>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Kept {
    /// What the file said when it was last read.
    had: Map<String, Value>,
    /// What it said before it was blank. These outlast the owner's writing a key into it again.
    lost: Map<String, Value>,
}

impl Home {
    /// Notes the caps in the home's own files, and puts back those that went when one was emptied or deleted.
    pub(crate) fn keep_caps(&self, files: &mut [Layer]) -> Result<(), Error> {
        let before = self.kept_caps();
        let mut copies = before.clone();
        for layer in files {
            let SetBy::File(path) = &layer.origin else { continue };
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let Kept { had, lost } = copies.entry(name.into()).or_default();
            let is_blank = || Ok::<_, Error>(layer::read(path)?.is_none_or(|text| text.trim().is_empty()));
            if layer.values.is_empty() && !had.is_empty() && is_blank()? {
                lost.append(had);
            }
            had.clone_from(&layer.values);
            had.retain(|key, _| HOME_CAPS.contains(&key.as_str()) || key == "crab_usd_per_day");
            lost.retain(|key, _| !had.contains_key(key));
            if !lost.is_empty() {
                let caps = Vec::from_iter(lost.iter().map(|(key, value)| format!("`{key} = {value}`"))).join(", ");
                layer.warnings.push(format!(
                    "{} was emptied or deleted, so its last caps still hold: {caps}. `pagu config unset KEY` drops one",
                    layer.origin
                ));
                lost.iter().try_for_each(|(key, value)| layer.set(key, key, value.clone()))?;
            }
        }
        // A home that cannot be written can still be read.
        let _ = self.save_caps(copies, &before);
        Ok(())
    }

    /// Makes `edit` to `key` in `config.toml`. It is the owner's last word, so no lost cap of that name holds after it.
    pub(crate) fn edit_settings(&self, key: &str, edit: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
        let note = || {
            // Another setting may be broken, and be the next to be mended.
            let _ = self.own_layers(&Default::default());
        };
        note();
        edit()?;
        let (before, key) = (self.kept_caps(), layer::normal(key.trim()));
        let mut copies = before.clone();
        for Kept { had, lost } in copies.values_mut() {
            had.remove(&key);
            lost.remove(&key);
        }
        self.save_caps(copies, &before)
            .map_err(|error| Error(format!("cannot save the caps in {}: {error}", self.path().display())))?;
        note();
        Ok(())
    }

    fn caps_file(&self) -> PathBuf {
        self.path().join("caps.json")
    }

    fn kept_caps(&self) -> Copies {
        fs::read(self.caps_file()).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    fn save_caps(&self, mut copies: Copies, before: &Copies) -> io::Result<()> {
        copies.retain(|_, kept| *kept != Kept::default());
        if copies == *before { Ok(()) } else { write_atomically(&self.caps_file(), &serde_json::to_vec(&copies)?) }
    }
}
