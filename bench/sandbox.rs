//! What a sandboxed command costs beside a bare shell, with undo recording: to start, as the first in a large project,
//! and for each file that it reads or writes.
//!
//! `cargo run --release -p pagu-undo --example commands [FILES]`

use std::{
    fs,
    path::Path,
    time::{Duration, Instant},
};

use pagu_config::{Config, Sources};
use pagu_sandbox::{DiskWorkspace, Exit, Workspace};
use pagu_undo::{History, Recorded};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const RUNS: usize = 100;
/// Commands come between model calls, so the kernel has time to dismantle the last workspace's namespaces.
const PAUSE: Duration = Duration::from_millis(20);
const WORK: [(&str, &str); 3] = [
    ("read a fifth of the files", "cat d?/* d1?/* | wc -c"),
    ("write and remove 2,000", "mkdir new; for n in {1..2000}; do echo $n > new/$n; done; rm -r new"),
    ("git commit", "date +%N > d0/0; git -c user.name=a -c user.email=a@a commit -qam a"),
];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let project = scratch.path().join("project");
    let files = std::env::args().nth(1).map_or(Ok(50_000), |files| files.parse())?;
    for number in 0..files {
        let folder = project.join(format!("d{}", number % 100));
        fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(number.to_string()), "A line of text.\n"))?;
    }
    bare(&project, "git init -q; git add -A; git -c user.name=a -c user.email=a@a commit -qm a; touch .env").await?;
    for mode in ["on", "basic", "off"] {
        let mut sources = Sources { flags: vec![("sandbox".into(), mode.into())], ..Sources::from_process() };
        sources.environment.insert("PAGU_HOME".into(), scratch.path().join(mode).display().to_string());
        let config = Config::load(sources)?;
        fs::create_dir_all(config.home.path())?;
        let open = || -> Result<_> {
            let history = History::of_runs(&project, &config);
            Ok(Recorded::new(DiskWorkspace::open(&project, &config)?, history, || Ok("bench".into())))
        };
        let workspace = open()?;
        println!("sandbox = {mode}: the very first command, which writes: {:.1?}", time(&workspace, "date > a").await?);
        let (mut shell, mut later, mut first) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..RUNS {
            tokio::time::sleep(PAUSE).await;
            shell.push(bare(&project, "true").await?);
            later.push(time(&workspace, "true").await?);
            tokio::time::sleep(PAUSE).await;
            first.push(time(&open()?, "true").await?);
        }
        let [shell, later, first] = [shell, later, first].map(median);
        println!("  true: {later:.1?}, or {first:.1?} as a workspace's first, against {shell:.1?}");
        for (name, command) in WORK {
            let (mut inside, mut outside) = (Vec::new(), Vec::new());
            for _ in 0..3 {
                inside.push(time(&workspace, command).await?);
                outside.push(bare(&project, command).await?);
            }
            println!("  {name}: {:.0?} against {:.0?}", median(inside), median(outside));
        }
    }
    Ok(())
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

async fn time(workspace: &Recorded, command: &str) -> Result<Duration> {
    let started = Instant::now();
    let finished = workspace.execute(command, Duration::from_secs(600)).await?;
    assert_eq!(finished.exit, Exit::Code(0), "{finished:?}");
    Ok(started.elapsed())
}

async fn bare(folder: &Path, command: &str) -> Result<Duration> {
    let started = Instant::now();
    let said = tokio::process::Command::new("/bin/bash").args(["-c", command]).current_dir(folder).output().await?;
    assert!(said.status.success(), "{said:?}");
    Ok(started.elapsed())
}
