//! What to tell the model when a program prints a refusal of the kernel's, which names no cause.

use super::Confinement;
use crate::{Exit, Finished};

pub(super) const LINGERS: &str = "Its background processes go on until the end of this work. What they print from now on \
                                  is lost, unless it goes to a file.";
pub(super) const TOO_MANY_LINGER: &str = "Its background processes were killed, as those of 16 commands are running.";
pub(super) const RELEASED: &str = "The command had run, and the files that waited for a yes now hold what git wrote.";
pub(super) const UNSEEN: &str = "This system does not tell pagu what a command writes, so undo cannot take it back.";

const FILES: &str = "The sandbox lets commands write only in the workspace and $TMPDIR, and read only those, system \
                     folders and toolchains. The owner can grant more with the `sandbox_read` and `sandbox_write` settings.";
const NO_TMP: &str = "Commands have no /tmp on this machine. Use $TMPDIR.";
const PROXY: &str = "Commands reach only their own TCP servers on localhost and, through the proxy in $HTTPS_PROXY, \
                     package registries and `trusted_hosts`. web_fetch reads pages.";
const OFFLINE: &str = "Commands have no network here, so no package can be installed. web_fetch reads pages.";

/// `full` says why a box has no room, if that is what limits a file's size.
pub(super) fn on(finished: &Finished, confinement: Confinement, is_online: bool, full: Option<String>) -> Vec<String> {
    let Finished { exit, output, notes, refused } = finished;
    let line_with = |signs: &[&str]| output.lines().find(|line| signs.iter().any(|sign| line.contains(sign)));
    let mut advice = Vec::new();
    // The guard's own refusals are explained already.
    let denied = line_with(&["Permission denied", "Read-only file system", "Operation not permitted"]);
    if let Some(line) = denied.filter(|_| notes.is_empty() && refused.is_empty()) {
        let wants_tmp = line.contains(" /tmp/") || line.contains("'/tmp/");
        advice.push(FILES.into());
        advice.extend((wants_tmp && confinement == Confinement::Basic).then(|| NO_TMP.into()));
    }
    let unreachable =
        ["Network is unreachable", "ENETUNREACH", "name resolution", "Could not resolve", "EAI_AGAIN", "dns error"];
    advice.extend(line_with(&unreachable).map(|_| if is_online { PROXY } else { OFFLINE }.into()));
    let memory = ["Cannot allocate memory", "MemoryError", "out of memory", "memory allocation of", "memory exhausted"];
    advice.extend(line_with(&memory).map(|_| "The `command_memory_mb` setting limits a command's memory.".into()));
    if [Exit::Signal(libc::SIGXFSZ), Exit::Code(128 + libc::SIGXFSZ)].contains(exit)
        || line_with(&["File size limit exceeded", "File too large", "EFBIG"]).is_some()
    {
        let limited = || "The `command_file_mb` setting limits the size of a file.".into();
        advice.push(full.map_or_else(limited, |full| format!("A file could not grow because {full}.")));
    }
    advice
}
