//! The confinement of a browser. It must leave room for the browser's own sandbox, which makes namespaces.

use std::{io, path::Path};

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus, path_beneath_rules,
};
use rustix::{
    process::geteuid,
    thread::{CapabilitySet, CapabilitySets, set_capabilities},
};

use crate::kernel::DEVICES;

const SYSTEM: [&str; 11] = [
    "/usr",
    "/lib",
    "/lib64",
    "/bin",
    "/etc",
    "/opt",
    "/nix/store",
    "/sys",
    "/proc",
    "/var/cache/fontconfig",
    "/var/lib/dbus",
];

/// From now on this process can read the system and the program's own folder, write in `folder`, and connect nowhere.
pub(crate) fn shut_in(program: &Path, folder: &Path) -> io::Result<()> {
    let (abi, program) = (ABI::V3, program.canonicalize()?);
    // A program that lies straight in the owner's home must not open all of that.
    let own = program.parent().filter(|own| own.join("resources.pak").exists()).unwrap_or(&program);
    // Entering a user namespace means writing in /proc. For root, that would reach the kernel's settings.
    let namespaces = (!geteuid().is_root()).then_some(Path::new("/proc"));
    let restrict = || -> Result<RulesetStatus, RulesetError> {
        let readable = path_beneath_rules(SYSTEM.map(Path::new).into_iter().chain([own]), AccessFs::from_read(abi));
        let writable = DEVICES.map(Path::new).into_iter().chain([folder]).chain(namespaces);
        let ruleset = Ruleset::default().handle_access(AccessFs::from_all(abi))?.create()?.add_rules(readable)?;
        Ok(ruleset.add_rules(path_beneath_rules(writable, AccessFs::from_all(abi)))?.restrict_self()?.ruleset)
    };
    if restrict().map_err(io::Error::other)? == RulesetStatus::NotEnforced {
        return Err(io::Error::other("this kernel offers no Landlock to confine it. See `pagu doctor`"));
    }
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    super::filter::for_browser()
}
