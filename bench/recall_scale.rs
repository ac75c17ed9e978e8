//! Times a vault at scale, on generated conversations and synthetic vectors.
//!
//!     cargo run --release -p pagu-memory --example recall_scale -- FOLDER MEMORIES
//!
//! The first run fills a vault in FOLDER. A second run only searches it, so its peak memory is that of searching.

use std::{error::Error, fmt::Write, fs, path::Path, sync::Arc, time::Instant};

use fastrand::Rng;
use pagu_llm::{Embedder, ModelError, TextRole};
use pagu_memory::{Profile, Vault};
use pagu_protocol::SystemClock;
use pagu_store::Db;

const VOCABULARY: f64 = 60_000.0;
const QUERIES: usize = 300;

/// Zipf's law, with no stop word to drop: the commonest word is in two memories of three.
fn words(dice: &mut Rng, count: usize) -> String {
    let word = |_| {
        let mut letters = Rng::with_seed(VOCABULARY.powf(dice.f64()) as u64);
        (0..letters.usize(4..10)).map(|_| letters.lowercase()).collect::<String>()
    };
    (0..count).map(word).collect::<Vec<_>>().join(" ")
}

struct Synthetic;

#[async_trait::async_trait]
impl Embedder for Synthetic {
    fn name(&self) -> &str {
        "synthetic"
    }

    async fn embed(&self, texts: &[String], _: TextRole) -> Result<Vec<Vec<f32>>, ModelError> {
        let vector = |text: &String| {
            let mut dice = Rng::with_seed(text.bytes().fold(0, |seed, byte| seed.wrapping_mul(131) ^ u64::from(byte)));
            (0..768).map(|_| (dice.f32() - 0.5) * 0.125).collect()
        };
        Ok(texts.iter().map(vector).collect())
    }
}

/// Seconds that this thread has spent on a core, where Linux tells; else seconds since `start`.
fn spent(start: Instant) -> f64 {
    // The kernel brings its count up to date when the thread yields.
    std::thread::yield_now();
    let on_core = fs::read_to_string("/proc/thread-self/schedstat").ok();
    let nanoseconds = on_core.and_then(|text| text.split(' ').next()?.parse::<f64>().ok());
    nanoseconds.map_or_else(|| start.elapsed().as_secs_f64(), |nanoseconds| nanoseconds / 1e9)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().collect();
    let [_, folder, memories] = arguments.as_slice() else { return Err("usage: recall_scale FOLDER MEMORIES".into()) };
    let (memories, start): (i64, _) = (memories.parse()?, Instant::now());
    fs::create_dir_all(folder)?;
    let vault = Vault::open(Db::open(&Path::new(folder).join("vault.db"))?, Arc::new(SystemClock))?;
    let vault = vault.with_models(Some(Arc::new(Synthetic)), None);
    let mut dice = Rng::with_seed(1);

    if vault.count()? == 0 {
        let mut lines = String::new();
        for n in 0..memories {
            let length = dice.usize(6..35);
            let line = serde_json::json!({
                "content": words(&mut dice, length),
                "timestamp": 1_672_531_200 + n * 63_072_000 / memories,
                "session": n / 20,
                "author": if n % 2 == 0 { "Host" } else { "Guest" },
            });
            writeln!(lines, "{line}")?;
        }
        let (cpu, wall) = (spent(start), Instant::now());
        let added = vault.import(lines.as_bytes())?.added;
        println!("import of {added}: {:.1} s of CPU, {:.1} s", spent(start) - cpu, wall.elapsed().as_secs_f64());
        while vault.embed_some(10_000).await? > 0 {}
        println!("file with vectors: {} MiB", vault.stats()?.bytes >> 20);
    }

    for profile in [Profile::Speed, Profile::Balanced] {
        let (vault, mut dice, mut times, mut found) =
            (vault.clone().with_profile(profile), Rng::with_seed(2), vec![], 0);
        for n in 0..QUERIES {
            let length = dice.usize(2..8);
            let (who, when) =
                (["What did Guest say of", "What of"][n % 2], if n % 5 == 0 { " in May 2024" } else { "" });
            let (query, before) = (format!("{who} {}{when}?", words(&mut dice, length)), spent(start));
            found += usize::from(!vault.search(&query.as_str().into()).await?.is_empty());
            times.push((spent(start) - before) * 1e3);
        }
        times.sort_by(f64::total_cmp);
        let (median, p95) = (times[QUERIES / 2], times[QUERIES * 95 / 100]);
        println!("{profile:?}: median {median:.1} ms, p95 {p95:.1} ms of CPU; {found} of {QUERIES} found something");
    }
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    status
        .lines()
        .filter_map(|line| line.strip_prefix("VmHWM:"))
        .for_each(|peak| println!("peak memory: {}", peak.trim()));
    Ok(())
}
