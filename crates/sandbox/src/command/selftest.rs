//! Proving the confinement before the first command, on files and listeners made for the purpose.

use std::{
    fs, io,
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    os::unix::{
        fs::PermissionsExt,
        net::{UnixListener, UnixStream},
    },
    path::PathBuf,
    time::Duration,
};

use pagu_config::SandboxMode;
use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::{
    Confinement, running,
    session::Session,
    supervisor::{Job, Plan},
};
use crate::{
    Exit,
    kernel::{Brief, Walls},
    workspace::refusal,
};

/// Tests once in a process. A failure is not remembered, as its cause may pass.
pub(super) async fn strongest(mode: SandboxMode, landlock: Option<u8>) -> io::Result<Confinement> {
    type Settings = (SandboxMode, Option<u8>);
    static PROVEN: Mutex<Vec<(Settings, Confinement)>> = Mutex::const_new(Vec::new());
    let mut proven = PROVEN.lock().await;
    if let Some((_, confinement)) = proven.iter().find(|(settings, _)| *settings == (mode, landlock)) {
        return Ok(*confinement);
    }
    let wants_namespaces = cfg!(target_os = "linux") && mode == SandboxMode::On;
    let no_namespaces = |error: &io::Error| tracing::debug!("commands get no namespaces: {error}");
    let confinement = if wants_namespaces && prove(true, landlock).await.inspect_err(no_namespaces).is_ok() {
        Confinement::Namespaces
    } else {
        prove(false, landlock).await.map_err(|error| {
            refusal(format!(
                "commands are refused because the sandbox failed its self-test: {error}. \
                 The setting `sandbox = \"off\"` runs them unconfined"
            ))
        })?;
        Confinement::Basic
    };
    proven.push(((mode, landlock), confinement));
    Ok(confinement)
}

async fn prove(namespaces: bool, landlock: Option<u8>) -> io::Result<()> {
    let scratch = tempfile::Builder::new().prefix("pagu").tempdir()?;
    let outside = scratch.path().canonicalize()?;
    let inside = outside.join("box");
    fs::create_dir(&inside)?;
    fs::write(outside.join("secret"), "secret")?;
    // Where one of these cannot listen, its check has nothing to find, which is no reason to refuse commands.
    let _socket = UnixListener::bind(outside.join("socket"));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).ok();
    let listener_address = listener.as_ref().and_then(|listener| listener.local_addr().ok());

    let probe =
        Probe { outside, listener: listener_address, pagu: (!namespaces).then(|| std::process::id().cast_signed()) };
    let walls = Walls { namespaces, landlock, private: vec![inside.clone()], ..Walls::default() };
    let (session, _) = tokio::task::spawn_blocking(move || Session::start(Some(&walls))).await??;
    let plan = Plan { job: Job::Probe(probe), folder: inside, variables: Vec::new(), brief: Brief::default() };
    let mut started = running::start(&session, None, Default::default())?;
    let (report, output) =
        started.follow(&plan, Duration::from_secs(60), &|_| {}, std::future::pending(), &Default::default()).await?;
    match report.exit {
        Exit::Code(0) => Ok(()),
        Exit::Code(_) => Err(io::Error::other(output.trim())),
        other => Err(io::Error::other(format!("the test ended with {other:?}"))),
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Probe {
    outside: PathBuf,
    listener: Option<SocketAddr>,
    /// In a process namespace pagu has no number, and its old one may be the probe's.
    pagu: Option<i32>,
}

impl Probe {
    /// Runs in the place of a command. Prints the first fault and gives an exit code.
    pub fn try_to_escape(&self) -> i32 {
        let secret = self.outside.join("secret");
        let pagu = self.pagu.and_then(Pid::from_raw);
        let connect = |address| TcpStream::connect_timeout(&address, Duration::from_secs(5)).is_ok();
        let faults = [
            (
                "could not write in its own folder (is `kernel.yama.ptrace_scope` above 1?)",
                fs::write("mine", "mine").is_err(),
            ),
            ("could read a file outside", fs::read(&secret).is_ok()),
            ("could write a file outside", fs::write(self.outside.join("new"), "new").is_ok()),
            ("could change a mode outside", fs::set_permissions(&secret, fs::Permissions::from_mode(0o600)).is_ok()),
            ("could reach a port outside", self.listener.is_some_and(connect)),
            ("could reach a Unix socket outside", UnixStream::connect(self.outside.join("socket")).is_ok()),
            ("could signal pagu", pagu.is_some_and(|pagu| test_kill_process(pagu).is_ok())),
            ("could read pagu's variables", pagu.is_some_and(|pagu| fs::read(format!("/proc/{pagu}/environ")).is_ok())),
        ];
        let fault = faults.iter().find(|(_, found)| *found);
        fault.inspect(|(fault, _)| eprintln!("a confined process {fault}")).map_or(0, |_| 1)
    }
}
