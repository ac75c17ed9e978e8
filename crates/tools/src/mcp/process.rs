//! A server's process: what it last said, and making sure that it ends.

use std::{io, process::Stdio, time::Duration};

use pagu_protocol::text::one_line;
use rmcp::transport::TokioChildProcess;
use tokio::{
    io::AsyncReadExt,
    process::{Child, ChildStderr, Command},
    sync::watch,
};

const LOG_BYTES: usize = 400;

/// Runs in the server's process group until its input closes, which even a killed pagu does. A server that has not
/// taken the end of its own input as the sign to stop is then stopped, with all that it started.
const REAPER: &str = "trap '' TERM; read -r _; sleep 2; kill -TERM 0; sleep 3; kill -KILL 0";

/// The server ends soon after this is dropped.
#[derive(Default)]
pub(super) struct Process {
    /// The end of its standard error, which usually says why it stopped.
    log: Option<watch::Receiver<Vec<u8>>>,
    _reaper: Option<Child>,
}

impl Process {
    pub fn start(mut command: Command) -> io::Result<(Self, TokioChildProcess)> {
        command.process_group(0);
        let builder = TokioChildProcess::builder(command).process_tree_cleanup(false);
        let (transport, stderr) = builder.stderr(Stdio::piped()).spawn()?;
        // Joining the group fails only if the server has ended already.
        let _reaper = transport.id().and_then(|group| {
            let mut reaper = Command::new("/bin/sh");
            reaper.args(["-c", REAPER]).process_group(group.try_into().ok()?).env_clear().current_dir("/");
            reaper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
        });
        Ok((Self { log: stderr.map(keep_end), _reaper }, transport))
    }

    pub async fn with_last_words(&self, why: String) -> String {
        let Some(mut log) = self.log.clone() else { return why };
        // They may still be in the pipe. The wait ends when that closes.
        let _ = tokio::time::timeout(Duration::from_secs(2), async { while log.changed().await.is_ok() {} }).await;
        match one_line(String::from_utf8_lossy(&log.borrow()).trim_start_matches('\u{FFFD}'), LOG_BYTES) {
            last if last.is_empty() => why,
            last => format!("{why}. It last wrote: {last}"),
        }
    }
}

fn keep_end(mut stderr: ChildStderr) -> watch::Receiver<Vec<u8>> {
    let (end, log) = watch::channel(Vec::new());
    tokio::spawn(async move {
        let mut buffer = [0; 4_096];
        while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
            end.send_modify(|end| {
                end.extend(&buffer[..length]);
                end.drain(..end.len().saturating_sub(LOG_BYTES));
            });
        }
    });
    log
}
