//! A copy of the caps in `config.toml` and `.env`, so that a failed save or a stray `rm` does not lift them.

use std::{collections::BTreeMap, fs, io, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Number;

use crate::{
    Error, Home, SetBy,
    layer::{self, Layer},
    load::HOME_CAPS,
    write_atomically,
};

type Caps = BTreeMap<String, Number>;
/// By the name of the file.
type Copies = BTreeMap<String, Kept>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Kept {
    /// What the file said when it was last read.
    had: Caps,
    /// What it said before it was blank. These outlast the owner's writing a key into it again.
    lost: Caps,
}

impl Home {
    /// Notes the caps in the home's own files, and puts back those that went when one was emptied or deleted, unless
    /// one of the others has a stricter one or outranks it.
    pub(crate) fn keep_caps(&self, files: &mut [Layer]) -> Result<(), Error> {
        let (before, stated) = (self.kept_caps(), Vec::from_iter(files.iter().map(caps_in)));
        let (mut copies, strongest) = (before.clone(), files.last().map(|layer| layer.values.clone()));
        for (layer, own) in files.iter_mut().zip(&stated) {
            let SetBy::File(path) = layer.origin.clone() else { continue };
            let Some(name) = path.file_name().filter(|_| path.parent() == Some(self.path())) else { continue };
            let Kept { had, lost } = copies.entry(name.to_string_lossy().into()).or_default();
            let is_blank = || Ok::<_, Error>(layer::read(&path)?.is_none_or(|text| text.trim().is_empty()));
            if layer.values.is_empty() && !had.is_empty() && is_blank()? {
                lost.append(had);
            }
            had.clone_from(own);
            lost.retain(|key, _| !layer.values.contains_key(key));
            let is_needed = |(key, cap): &(&String, &Number)| {
                strongest.iter().all(|values| !values.contains_key(*key))
                    && stated.iter().filter_map(|caps| caps.get(*key)).all(|other| other.as_f64() > cap.as_f64())
            };
            for (key, cap) in lost.iter().filter(is_needed) {
                layer.warnings.push(format!(
                    "{} was emptied or deleted, so its `{key} = {cap}` still holds. `pagu config unset {key}` drops it",
                    layer.origin
                ));
                layer.set(key, key, cap.clone().into())?;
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
            let _ = self.files(None, &Default::default());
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

    pub(crate) fn caps_file(&self) -> PathBuf {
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

/// `off` is no cap.
fn caps_in(layer: &Layer) -> Caps {
    let cap = |key: &str| Some((key.into(), layer.values.get(key)?.to_string().trim_matches('"').parse().ok()?));
    HOME_CAPS.into_iter().chain(["crab_usd_per_day"]).filter_map(cap).collect()
}
