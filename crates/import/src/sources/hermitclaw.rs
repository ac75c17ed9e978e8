//! A HermitClaw box becomes the same crab.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use pagu_crab::{Genome, Hatching, Traits};
use pagu_memory::Memory;
use serde::Deserialize;

use super::Setting;
use crate::{
    Error, Result,
    collected::Collected,
    damaged,
    reading::{self, name_of, scalar},
};

const IDENTITY: &str = "identity.json";
const STREAM: &str = "memory_stream.jsonl";
/// Each key of `config.yaml` that is a crab's own setting here, with the value that both programs start from.
const SETTINGS: [(&str, &str, &str); 3] = [
    ("thinking_pace_seconds", "5", "pace"),
    ("reflection_threshold", "50", "reflect_at"),
    ("max_tool_rounds", "15", "cycle_rounds"),
];

#[derive(Deserialize)]
struct Identity {
    name: String,
    genome: Genome,
    traits: Traits,
    born: Option<String>,
}

#[derive(Deserialize)]
struct Entry {
    id: String,
    content: String,
    timestamp: Option<String>,
    kind: Option<String>,
    importance: Option<f64>,
    depth: Option<u32>,
    references: Option<Vec<String>>,
}

pub(super) fn read(path: &Path, setting: &Setting) -> Result<Option<Collected>> {
    let Some(folder) = the_box(path)? else { return Ok(None) };
    let file = folder.join(IDENTITY);
    let Identity { name, genome, traits, born } =
        Identity::deserialize(reading::json(&file)?).map_err(|why| damaged(&file, why))?;
    let born = born.and_then(|born| setting.time(&born)).unwrap_or(setting.clock.now());
    let mut collected = Collected::at("hermitclaw", &folder);
    collected.assistant(Some(&name), "Crab");
    collected.settings.clear();
    collected.egg = collected.egg.take().map(|egg| Hatching { genome: Some(genome), ..egg });
    (collected.mark, collected.past) = (format!("{genome} {name}"), Some((traits, born)));

    // Having lost its memories to a torn line, HermitClaw gives their ids out again. A reference means the latest.
    let (mut uses, mut time) = (HashMap::<String, usize>::new(), born);
    for entry in collected.json_lines::<Entry>(&folder.join(STREAM))? {
        let latest = |id: &String, uses: &HashMap<String, usize>| match uses.get(id) {
            Some(count) if *count > 1 => format!("{id}-{count}"),
            _ => id.clone(),
        };
        let sources = entry.references.iter().flatten().map(|id| latest(id, &uses)).collect();
        *uses.entry(entry.id.clone()).or_default() += 1;
        time = entry.timestamp.as_deref().and_then(|text| setting.time(text)).unwrap_or(time);
        let memory = Memory {
            id: latest(&entry.id, &uses),
            content: entry.content.clone(),
            kind: entry.kind.unwrap_or("thought".into()),
            importance: entry.importance.map_or(0, |importance| importance.clamp(1.0, 10.0) as u8),
            timestamp: time,
            depth: entry.depth.unwrap_or_default(),
            sources,
            ..Memory::default()
        };
        collected.remember(&["memory", &entry.id, &entry.content], memory);
    }
    collected.copy_rest(&folder, "box", |name| [IDENTITY, STREAM].contains(&name))?;
    read_config(&folder.with_file_name("config.yaml"), &mut collected);
    collected.notes.push("pagu makes its own embeddings and Python environment, so those were left".into());
    Ok(Some(collected))
}

/// The path may be a box, one of its two files, or the project that holds one box.
fn the_box(path: &Path) -> Result<Option<PathBuf>> {
    let is_box = |folder: &Path| {
        let names_genome = || {
            reading::text(&folder.join(IDENTITY)).is_ok_and(|text| text.is_some_and(|text| text.contains("\"genome\"")))
        };
        folder.join(STREAM).is_file() || names_genome()
    };
    let path = path.parent().filter(|_| [IDENTITY, STREAM].contains(&name_of(path))).unwrap_or(path);
    if is_box(path) && !path.join(IDENTITY).is_file() {
        return Err(Error::Refused(format!(
            "{} has no {IDENTITY}. Put the crab's own back, and import again",
            path.display()
        )));
    } else if is_box(path) {
        return Ok(Some(path.into()));
    }
    let mut boxes = reading::entries(path)?;
    boxes.retain(|folder| (name_of(folder).ends_with("_box") || name_of(folder) == "environment") && is_box(folder));
    if boxes.len() > 1 {
        let commands: String = boxes.iter().map(|folder| format!("\n  pagu import '{}'", folder.display())).collect();
        return Err(Error::Refused(format!("{} holds {} crabs. Import each:{commands}", path.display(), boxes.len())));
    }
    boxes.pop().map_or(Ok(None), |folder| the_box(&folder))
}

fn read_config(file: &Path, collected: &mut Collected) {
    let config = match reading::yaml(file) {
        Ok(config) => config,
        Err(why) => return collected.skip("its settings", why),
    };
    for (theirs, usual, ours) in SETTINGS {
        collected.settings.extend(scalar(&config[theirs]).filter(|value| value != usual).map(|value| (ours, value)));
    }
    if let Some(model) = scalar(&config["model"]) {
        collected.notes.push(format!("It thought with {model}. Models and keys are not imported: see `pagu model`"));
    }
}
