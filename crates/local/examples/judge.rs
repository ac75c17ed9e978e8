//! pagu's side of `bench/encoders.py`: reads a JSON list of `[passage, claim]`, and prints the CPU seconds that the
//! checker took for them, with the chance that each follows.

use anyhow::{Context, Result};
use pagu_config::{Config, Sources};
use pagu_llm::LocalModels;
use rustix::time::{ClockId, clock_gettime};
use serde_json::json;

#[tokio::main]
async fn main() -> Result<()> {
    let pairs: Vec<(String, String)> = serde_json::from_reader(std::io::stdin())?;
    let engine = pagu_local::Engine::new(&Config::load(Sources::from_process())?);
    let checker = engine.checker(None).context("there is no checker")?;
    // The first call loads the model.
    checker.judge(&pairs[..1]).await?;
    let before = clock_gettime(ClockId::ProcessCPUTime);
    let chances = Vec::from_iter(checker.judge(&pairs).await?.iter().map(|it| it.follows));
    let used = clock_gettime(ClockId::ProcessCPUTime) - before;
    println!("{}", json!({"seconds": used.tv_sec as f64 + used.tv_nsec as f64 / 1e9, "chances": chances}));
    Ok(())
}
