//! A copy of the caps in `config.toml`, so that a failed save or a stray `rm` does not lift them.

use std::{fs, io, path::PathBuf};

use serde_json::{Map, Value};

use crate::{
    Error, Home,
    layer::{self, Layer},
    load::HOME_CAPS,
    write_atomically,
};

impl Home {
    /// The settings in `config.toml` or, while that is blank or gone, the caps that it last had.
    pub(crate) fn settings(&self) -> Result<Layer, Error> {
        let mut layer = Layer::from_toml(&self.config(), &[])?;
        let kept = self.kept_caps();
        if layer.values.is_empty() && !kept.is_empty() && self.is_config_blank()? {
            let caps = Vec::from_iter(kept.iter().map(|(key, value)| format!("`{key} = {value}`"))).join(", ");
            layer.warnings.push(format!(
                "{} is empty or gone, so its last caps still hold: {caps}. `pagu config unset KEY` drops one",
                layer.origin
            ));
            kept.into_iter().try_for_each(|(key, value)| layer.set(&key, &key, value))?;
        } else {
            // A home that cannot be written can still be read.
            let _ = self.keep_caps(&layer, &kept);
        }
        Ok(layer)
    }

    /// Makes `edit` to a `config.toml` that has its caps back, and notes the caps that it leaves.
    pub(crate) fn edit_settings(&self, edit: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
        let unsaved = |error| Error(format!("cannot save the caps in {}: {error}", self.path().display()));
        let kept = self.kept_caps();
        if !kept.is_empty() && self.is_config_blank()? {
            let lines = String::from_iter(kept.iter().map(|(key, value)| format!("{key} = {value}\n")));
            write_atomically(&self.config(), lines.as_bytes()).map_err(unsaved)?;
        }
        edit()?;
        // Another setting may be broken, and be the next to be mended.
        Layer::from_toml(&self.config(), &[]).map_or(Ok(()), |layer| self.keep_caps(&layer, &kept).map_err(unsaved))
    }

    fn is_config_blank(&self) -> Result<bool, Error> {
        Ok(layer::read(&self.config())?.is_none_or(|text| text.trim().is_empty()))
    }

    fn caps_file(&self) -> PathBuf {
        self.path().join("caps.json")
    }

    fn kept_caps(&self) -> Map<String, Value> {
        fs::read(self.caps_file()).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    fn keep_caps(&self, settings: &Layer, kept: &Map<String, Value>) -> io::Result<()> {
        let mut caps = settings.values.clone();
        caps.retain(|key, _| HOME_CAPS.contains(&key.as_str()) || key == "crab_usd_per_day");
        if caps == *kept { Ok(()) } else { write_atomically(&self.caps_file(), &serde_json::to_vec(&caps)?) }
    }
}
