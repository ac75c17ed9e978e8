//! Landlock: which files a command may open. It also keeps the command from tracing any process outside.

use std::{io, path::Path};

use landlock::{
    ABI, Access as _, AccessFs, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    RulesetStatus, Scope,
};

use crate::{
    kernel::{DEVICES, Walls},
    reach::Access,
};

/// Private to the command when it has namespaces.
const OWN: [(&str, Access); 4] =
    [("/proc", Access::Read), ("/dev/shm", Access::Write), ("/dev/pts", Access::Write), ("/dev/ptmx", Access::Write)];

/// `lsm=` replaces the whole list, so `landlock` alone there would switch off AppArmor or SELinux.
const SWITCHED_OFF: &str = "this kernel offers no Landlock, because it was not switched on at boot. Boot with \
                            `lsm=landlock,` followed by all that /sys/kernel/security/lsm lists now";
const NOT_BUILT: &str = "this kernel offers no Landlock, and no boot option adds it. It takes Linux 5.13 or later, built \
                         with CONFIG_SECURITY_LANDLOCK; in a container, the seccomp profile must allow its calls";

/// Confines this process, and gives the version of Landlock that does it.
pub(super) fn restrict(walls: &Walls) -> io::Result<ABI> {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory.
    let offered = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) } as i32;
    let is_switched_off = offered < 0 && io::Error::last_os_error().raw_os_error() == Some(libc::EOPNOTSUPP);
    let abi = ABI::from(offered.min(walls.landlock.map_or(i32::MAX, i32::from)));
    if abi == ABI::Unsupported || apply(walls, abi).map_err(io::Error::other)? == RulesetStatus::NotEnforced {
        return Err(io::Error::other(if is_switched_off { SWITCHED_OFF } else { NOT_BUILT }));
    }
    Ok(abi)
}

fn apply(walls: &Walls, abi: ABI) -> Result<RulesetStatus, RulesetError> {
    let mut ruleset = Ruleset::default().handle_access(AccessFs::from_all(abi))?;
    if abi >= ABI::V6 {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }
    let mut ruleset = ruleset.create()?;
    let own =
        OWN.into_iter().filter(|(path, _)| walls.covers(path)).chain(DEVICES.map(|device| (device, Access::Write)));
    let grants = walls.grants.iter().map(|(path, access)| (path.as_path(), *access));
    for (path, access) in own.map(|(path, access)| (Path::new(path), access)).chain(grants) {
        let rights = match access {
            Access::List => AccessFs::ReadDir.into(),
            Access::Read => AccessFs::from_read(abi),
            Access::Write => AccessFs::from_all(abi) & !(AccessFs::MakeChar | AccessFs::MakeBlock),
        };
        if let Ok(opened) = PathFd::new(path) {
            ruleset = ruleset.add_rule(PathBeneath::new(opened, rights))?;
        }
    }
    Ok(ruleset.restrict_self()?.ruleset)
}
