//! Landlock, in two layers. The session's says what may be opened at all, and binds the supervisors too. A command's
//! own takes away the right to write in the workspace, which it then has only through its supervisor. It also keeps
//! the command from tracing any other process.

use std::{io, path::Path};

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    RulesetStatus, Scope,
};

use crate::{
    kernel::{DEVICES, Walls},
    reach::Access,
};

/// The supervisor keeps a command from the terminals of others.
const TERMINALS: [&str; 2] = ["/dev/pts", "/dev/ptmx"];

/// `lsm=` replaces the whole list, so `landlock` alone there would switch off AppArmor or SELinux.
const SWITCHED_OFF: &str = "this kernel offers no Landlock, because it was not switched on at boot. Boot with \
                            `lsm=landlock,` followed by all that /sys/kernel/security/lsm lists now";
const NOT_BUILT: &str = "this kernel offers no Landlock, and no boot option adds it. It takes Linux 5.13 or later, built \
                         with CONFIG_SECURITY_LANDLOCK; in a container, the seccomp profile must allow its calls";

fn offered() -> io::Result<libc::c_long> {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory.
    super::checked(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) })
}

pub(super) fn version(walls: &Walls) -> ABI {
    ABI::from((offered().unwrap_or_default() as i32).min(walls.landlock.map_or(i32::MAX, i32::from)))
}

pub(super) fn restrict_session(walls: &Walls) -> io::Result<()> {
    let abi = version(walls);
    let grants = walls.grants.iter().map(|(path, access)| (path.as_path(), *access));
    let rules = grants.chain([(Path::new("/proc"), Access::Read)]).map(|(path, access)| match access {
        Access::List => (path, AccessFs::ReadDir.into()),
        Access::Read => (path, AccessFs::from_read(abi)),
        Access::Write => (path, writing(abi)),
    });
    let scopes = if abi >= ABI::V6 { Scope::from_all(abi) } else { BitFlags::empty() };
    restrict(walls, AccessFs::from_all(abi), scopes, rules)
}

pub(super) fn restrict_command(walls: &Walls) -> io::Result<()> {
    let abi = version(walls);
    let sockets = walls.grants.iter().filter(|(path, access)| *access == Access::Write && path.is_dir());
    let rules = sockets.map(|(path, _)| (path.as_path(), AccessFs::MakeSock.into()));
    restrict(walls, AccessFs::from_write(abi), BitFlags::empty(), rules)
}

fn writing(abi: ABI) -> BitFlags<AccessFs> {
    AccessFs::from_all(abi) & !(AccessFs::MakeChar | AccessFs::MakeBlock)
}

/// Adds to `rules` what every command may write.
fn restrict<'a>(
    walls: &'a Walls,
    handled: BitFlags<AccessFs>,
    scopes: BitFlags<Scope>,
    rules: impl Iterator<Item = (&'a Path, BitFlags<AccessFs>)>,
) -> io::Result<()> {
    let abi = version(walls);
    let own = walls.own().chain(DEVICES.into_iter().chain(TERMINALS).map(Path::new));
    let apply = || -> Result<_, RulesetError> {
        let ruleset = Ruleset::default().handle_access(handled)?;
        let mut ruleset = if scopes.is_empty() { ruleset } else { ruleset.scope(scopes)? }.create()?;
        for (path, rights) in own.map(|path| (path, writing(abi) & handled)).chain(rules) {
            if let Ok(opened) = PathFd::new(path) {
                ruleset = ruleset.add_rule(PathBeneath::new(opened, rights))?;
            }
        }
        Ok(ruleset.restrict_self()?.ruleset)
    };
    if abi == ABI::Unsupported || apply().map_err(io::Error::other)? == RulesetStatus::NotEnforced {
        let is_switched_off = offered().is_err_and(|error| error.raw_os_error() == Some(libc::EOPNOTSUPP));
        return Err(io::Error::other(if is_switched_off { SWITCHED_OFF } else { NOT_BUILT }));
    }
    Ok(())
}
