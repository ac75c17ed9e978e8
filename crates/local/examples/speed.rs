//! Times a prompt and the tokens after it: `speed MODEL THREADS PROMPT_TOKENS DECODED_TOKENS`. See `bench/local.py`.

use std::time::Instant;

use anyhow::{Context, Result};
use pagu_local::{Backend, Decoder};
use rustix::time::{ClockId, clock_gettime};
use serde_json::{Value, json};

fn timed(work: impl FnOnce() -> Result<()>) -> Result<Value> {
    let (started, used) = (Instant::now(), clock_gettime(ClockId::ProcessCPUTime));
    work()?;
    let used = clock_gettime(ClockId::ProcessCPUTime) - used;
    Ok(json!({"wall": started.elapsed().as_secs_f64(), "cpu": used.tv_sec as f64 + used.tv_nsec as f64 / 1e9}))
}

fn main() -> Result<()> {
    let argument = |index| std::env::args().nth(index).context("give MODEL THREADS PROMPT_TOKENS DECODED_TOKENS");
    let (path, threads) = (argument(1)?, argument(2)?.parse()?);
    let (prompt, decoded): (u32, u32) = (argument(3)?.parse()?, argument(4)?.parse()?);
    rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.install(|| {
        let mut decoder = Decoder::open(path.as_ref(), Backend::Fastest, 0)?;
        let mut read = |tokens: &[u32]| decoder.read(tokens, &|| false).map(drop);
        let prefill = timed(|| read(&(0..prompt).collect::<Vec<_>>()))?;
        let decode = timed(|| (0..decoded).try_for_each(|token| read(&[token])))?;
        println!("{}", json!({"prefill": prefill, "decode": decode}));
        Ok(())
    })
}
