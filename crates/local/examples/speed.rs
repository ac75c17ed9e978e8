//! pagu's side of `bench/local.py`: `speed MODEL THREADS DECODED_TOKENS PROMPT_FILE`, a JSON list of tokens.
//!
//! It times the prompt, and then the likeliest reply twice: token by token, and with guesses from the prompt.

use std::{fs, time::Instant};

use anyhow::{Context, Result, ensure};
use pagu_local::Decoder;
use pagu_math::Isa;
use serde_json::json;

fn main() -> Result<()> {
    let argument = |index| std::env::args().nth(index).context("give MODEL THREADS DECODED_TOKENS PROMPT_FILE");
    let (path, threads, decoded) = (argument(1)?, argument(2)?.parse()?, argument(3)?.parse()?);
    let prompt: Vec<u32> = serde_json::from_slice(&fs::read(argument(4)?)?)?;
    rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.install(|| {
        let mut decoder = Decoder::open(path.as_ref(), Isa::detect(), 0)?;
        let started = Instant::now();
        decoder.read(&prompt, &|| false)?;
        let prefill = started.elapsed().as_secs_f64();
        let mut reply = |guesses: bool| {
            let known = decoder.rewind(&prompt);
            let mut logits = decoder.read(&prompt[known..], &|| false)?;
            let (started, mut tokens) = (Instant::now(), Vec::new());
            while tokens.len() < decoded {
                let best = (0..).zip(logits.iter().flatten()).max_by(|a, b| a.1.total_cmp(b.1));
                let token = best.context("there are no logits")?.0;
                let read = if guesses { Decoder::read_guessing } else { Decoder::read };
                logits = read(&mut decoder, &[token], &|| false)?;
                tokens.push(token);
            }
            anyhow::Ok((started.elapsed().as_secs_f64(), tokens))
        };
        let ((decode, tokens), (guessing, same)) = (reply(false)?, reply(true)?);
        ensure!(tokens == same, "guessing changed the reply");
        println!("{}", json!({"prefill": prefill, "decode": decode, "guessing": guessing, "reply": tokens}));
        Ok(())
    })
}
