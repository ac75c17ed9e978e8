//! What starting a sandboxed command costs beside a bare `sh -c true`.
//!
//! `cargo run --release -p pagu-sandbox --example start`

use std::time::{Duration, Instant};

use pagu_config::{Config, Sources};
use pagu_sandbox::{DiskWorkspace, Exit, Workspace};

const RUNS: usize = 200;
/// Commands come between model calls, so the kernel has time to dismantle the last one's namespaces.
const PAUSE: Duration = Duration::from_millis(20);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let scratch = tempfile::tempdir()?;
    let project = scratch.path().join("project");
    std::fs::create_dir_all(project.join(".git/hooks"))?;
    [".git/config", ".env"].iter().try_for_each(|name| std::fs::write(project.join(name), ""))?;
    for mode in ["on", "basic", "off"] {
        let mut sources = Sources { flags: vec![("sandbox".into(), mode.into())], ..Sources::from_process() };
        sources.environment.insert("PAGU_HOME".into(), scratch.path().join("home").display().to_string());
        let workspace = DiskWorkspace::open(&project, &Config::load(sources)?)?;
        let confinement = workspace.confinement().await?;
        let (mut bare, mut confined) = (Vec::new(), Vec::new());
        for _ in 0..RUNS {
            tokio::time::sleep(PAUSE).await;
            let started = Instant::now();
            tokio::process::Command::new("/bin/sh").args(["-c", "true"]).output().await?;
            bare.push(started.elapsed());
            let started = Instant::now();
            assert_eq!(workspace.execute("true", Duration::from_secs(60)).await?.exit, Exit::Code(0));
            confined.push(started.elapsed());
        }
        bare.sort();
        confined.sort();
        for (name, rank) in [("median", RUNS / 2), ("best", 0)] {
            println!("{confinement:?}, {name}: {:.2?} against {:.2?} for sh", confined[rank], bare[rank]);
        }
    }
    Ok(())
}
