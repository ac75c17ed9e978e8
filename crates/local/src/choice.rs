//! Which language model to run when none is named, and whether a model is a small one.

use std::{fs, path::PathBuf, time::Duration};

use crate::hub::Hub;

const GIB: u64 = 1 << 30;
/// Best first, each with the least memory of a machine that runs it beside its owner's own work.
const DEFAULTS: [(&str, u64); 3] = [
    ("unsloth/Qwen3-4B-Instruct-2507-GGUF", 7 * GIB),
    ("unsloth/Qwen3-1.7B-GGUF", 7 * GIB / 2),
    ("HuggingFaceTB/SmolLM2-360M-Instruct", 0),
];
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(7 * 86_400);
const SMALL_PARAMETERS: f64 = 3.9e9;

/// The default models that are worth trying, best first. There is always one.
pub fn candidates(hub: &Hub) -> Vec<String> {
    let memory = memory().unwrap_or(u64::MAX);
    let worth_trying = |(name, needs): &&(&str, u64)| {
        *needs == 0 || *needs <= memory && (hub.find(name).is_some() || !recently_refused(hub, name))
    };
    DEFAULTS.iter().filter(worth_trying).map(|(name, _)| (*name).into()).collect()
}

fn refusal(hub: &Hub, name: &str) -> Option<PathBuf> {
    Some(hub.folder_of(name)?.join("refused.txt"))
}

fn recently_refused(hub: &Hub, name: &str) -> bool {
    let age = || fs::metadata(refusal(hub, name)?).ok()?.modified().ok()?.elapsed().ok();
    age().is_some_and(|age| age < ASK_AGAIN_AFTER)
}

/// Spares the next start the question. Where the note cannot be saved, the hub is merely asked again.
pub fn note_refusal(hub: &Hub, name: &str, why: &str) {
    let Some(path) = refusal(hub, name) else { return };
    let note = format!("{why}\npagu asks again after a week, or at its next start if you delete this file.\n");
    let _ = path.parent().map(fs::create_dir_all);
    let _ = fs::write(&path, note);
}

/// The machine's memory, or its container's if that is less.
#[cfg(target_os = "linux")]
fn memory() -> Option<u64> {
    let system = rustix::system::sysinfo();
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let limits = limits.iter().filter_map(|path| fs::read_to_string(path).ok()?.trim().parse().ok());
    limits.chain([system.totalram as u64 * u64::from(system.mem_unit)]).min()
}

#[cfg(not(target_os = "linux"))]
fn memory() -> Option<u64> {
    let output = std::process::Command::new("/usr/sbin/sysctl").args(["-n", "hw.memsize"]).output().ok()?;
    String::from_utf8(output.stdout).ok()?.trim().parse().ok()
}

/// By the size in its name, such as `360M` or `1.7B`, or else by the size of its files.
pub fn is_small(hub: &Hub, name: &str) -> bool {
    let size = |word: &str| {
        let unit = if word.ends_with(['b', 'B']) { 1e9 } else { 1e6 };
        Some(word.strip_suffix(['b', 'B', 'm', 'M'])?.parse::<f64>().ok()? * unit)
    };
    let file = name.trim_end_matches('/').rsplit('/').next().unwrap_or_default().trim_end_matches(".gguf");
    let weighed = || {
        let path = hub.find(name)?;
        let bytes = |path: PathBuf| fs::metadata(path).map_or(0.0, |file| file.len() as f64);
        // About 5 bits a weight in a GGUF file, and 16 in safetensors.
        match fs::read_dir(&path) {
            Ok(files) => Some(files.flatten().map(|file| bytes(file.path())).sum::<f64>() / 2.0),
            Err(_) => Some(bytes(path) * 1.6),
        }
    };
    file.split(['-', '_']).find_map(size).or_else(weighed).is_some_and(|parameters| parameters < SMALL_PARAMETERS)
}
