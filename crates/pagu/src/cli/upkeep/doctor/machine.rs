//! The checks of the machine and of the home's own files.

use std::{fs, os::unix::fs::MetadataExt, path::Path};

use pagu_config::{Config, Home, SandboxMode};
use pagu_crab::HomeLock;
use pagu_sandbox::{Confinement, DiskWorkspace};

use super::{Report, unset};
use crate::cli::upkeep::{
    HOW_TO_START,
    backup::SCRATCH,
    damage::stores_in,
    service::{LINGER, Service},
    size,
};

const NEARLY_FULL: u64 = 100 << 20;
const LOW: u64 = 1 << 30;

pub fn files(home: &Home, report: &mut Report) {
    let (path, me) = (home.path(), rustix::process::geteuid().as_raw());
    for (file, mode) in [(path.into(), 700), (path.join(".env"), 600), (path.join("token"), 600)] {
        if file.metadata().is_ok_and(|about| about.mode() & 0o077 != 0) {
            let file = file.display();
            report.warn("files", format!("{file} is open to other users"), format!("chmod {mode} '{file}'"));
        }
    }
    let own_files = || fs::read_dir(path).into_iter().flatten().flatten().map(|file| file.path());
    let is_foreign = |file: &std::path::PathBuf| me != 0 && file.metadata().is_ok_and(|about| about.uid() != me);
    if let Some(file) = own_files().filter(|file| !file.ends_with("lost+found")).find(is_foreign) {
        let fix = format!("sudo chown -R {me} '{}', and run pagu without sudo", path.display());
        report.fail("files", format!("{} belongs to another user", file.display()), fix);
    }
    for scratch in
        own_files().filter(|file| file.file_name().is_some_and(|name| name.to_string_lossy().starts_with(SCRATCH)))
    {
        let scratch = scratch.display();
        report.warn(
            "files",
            format!("{scratch} is left from a backup or a restore"),
            format!("if none runs now: rm -r '{scratch}'"),
        );
    }
    if let Err(error) = tempfile::tempfile_in(path) {
        report.fail(
            "files",
            format!("cannot write in {}: {error}", path.display()),
            "set PAGU_HOME to a folder of your own",
        );
    }
    report.ok("files", format!("{} is yours alone", path.display()));
}

pub fn disk(home: &Home, report: &mut Report) {
    let fix = "free some space; shorter `keep_prompts` and `keep_tool_output` make crabs need less";
    match rustix::fs::statvfs(home.path()).map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize)) {
        Ok(free) if free < NEARLY_FULL => report.fail("disk", format!("only {} is free", size(free)), fix),
        Ok(free) if free < LOW => report.warn("disk", format!("only {} is free", size(free)), fix),
        Ok(free) => report.ok("disk", format!("{} free", size(free))),
        Err(error) => report.warn("disk", format!("its free space is unknown: {error}"), "look at it with `df`"),
    }
}

/// Checks the databases in one folder, and counts them.
pub fn databases(folder: &Path, report: &mut Report) -> usize {
    let files = stores_in(folder);
    for file in &files {
        match pagu_store::check(file) {
            Ok(()) => {}
            Err(pagu_store::Error::Damaged { cause, .. }) => {
                let fix = format!(
                    "stop pagu, then `pagu restore BACKUP --damaged`; with no backup, `pagu doctor --start-afresh '{}'`",
                    file.display()
                );
                report.fail("databases", format!("{} is damaged: {cause}", file.display()), fix);
            }
            Err(error) => report.fail("databases", error, format!("let this user read and write {}", file.display())),
        }
    }
    files.len()
}

pub fn service(home: &Home, report: &mut Report) {
    let (service, is_running) = (Service::of(home, None).ok().filter(Service::is_installed), HomeLock::is_held(home));
    let Some(service) = service else {
        return match is_running {
            true => report.ok("service", "pagu is running, though not as a service"),
            false => report.warn("service", "pagu is not running, so no crab thinks and no job runs", HOW_TO_START),
        };
    };
    if !is_running {
        let fix = format!("`pagu service start`; if it stops again, `{}` says why", service.log_command());
        report.warn("service", format!("{} is installed, but not running", service.name), fix);
    }
    if !service.runs_this_program() {
        let text = format!("{} starts another pagu than this one", service.file.display());
        report.warn("service", text, "`pagu service install` makes it start this one");
    }
    if service.ends_at_logout() {
        report.warn("service", "systemd stops it when you log out", LINGER);
    }
    report.ok("service", format!("pagu is running, and {} is installed", service.name));
}

const WITHOUT_NAMESPACES: &str =
    "without namespaces: your files are as safe, but commands have no /tmp and no UDP, and share this machine's ports";

fn way_to_namespaces() -> String {
    let is =
        |name: &str, value: &str| fs::read_to_string(format!("/proc/sys/{name}")).is_ok_and(|it| it.trim() == value);
    let step = if ["/.dockerenv", "/run/.containerenv"].iter().any(|mark| Path::new(mark).exists()) {
        "run pagu outside the container".into()
    } else if is("kernel/apparmor_restrict_unprivileged_userns", "1") {
        let pagu = std::env::current_exe().unwrap_or_default();
        let profile = format!("abi <abi/4.0>, profile pagu \"{}\" flags=(unconfined) {{ userns, }}", pagu.display());
        format!("echo '{profile}' | sudo tee /etc/apparmor.d/pagu && sudo apparmor_parser -r /etc/apparmor.d/pagu")
    } else if is("kernel/unprivileged_userns_clone", "0") {
        "sudo sysctl kernel.unprivileged_userns_clone=1".into()
    } else if is("user/max_user_namespaces", "0") {
        "sudo sysctl user.max_user_namespaces=10000".into()
    } else {
        "allow unprivileged user namespaces".to_owned()
    };
    format!("{step}, or accept it with `pagu config set sandbox basic`")
}

pub async fn sandbox(config: &Config, report: &mut Report) {
    let tested = async {
        let folder = tempfile::tempdir()?;
        DiskWorkspace::open(folder.path(), config)?.confinement().await
    };
    match tested.await {
        Ok(Confinement::Namespaces) => report.ok("sandbox", "passed its self-test, with namespaces"),
        Ok(Confinement::Basic) if !cfg!(target_os = "linux") => report.warn(
            "sandbox",
            "passed its self-test, but commands have no network here, and undo does not cover them",
            "run pagu on Linux, or in a Linux container",
        ),
        Ok(Confinement::Basic) if config.sandbox.sandbox == SandboxMode::On => {
            report.warn("sandbox", format!("passed its self-test, {WITHOUT_NAMESPACES}"), way_to_namespaces());
        }
        Ok(Confinement::Basic) => report.ok("sandbox", format!("passed its self-test, {WITHOUT_NAMESPACES}")),
        Ok(Confinement::Off) => sandbox_is_off("the sandbox", config, report),
        Err(error) => report.fail(
            "sandbox",
            error,
            "use a 64-bit Linux with Landlock on, or run commands unconfined: `pagu config set sandbox off`",
        ),
    }
}

pub fn sandbox_is_off(whose: &str, config: &Config, report: &mut Report) {
    let text = format!("{whose} is off: commands can read your keys, change your files and use the network");
    report.warn("sandbox", text, unset(config, "sandbox"));
}
