//! What a confined command sees of the machine.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use pagu_config::CommandNetwork;

use super::{
    Confinement,
    gate::{CERTIFICATE_VARIABLES, Gate, Mirrors},
    home::{self, Home},
    python,
};
use crate::{
    kernel::Walls,
    reach::{Access, Reach, user_home},
};

#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/snap", "/nix/store", "/gnu/store",
    "/home/linuxbrew/.linuxbrew", "/var/cache/fontconfig", "/var/lib/dpkg", "/var/lib/texmf",
    "/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm",
    "/System/Library", "/System/Cryptexes", "/Library/Apple", "/Library/Developer", "/Library/Frameworks",
    "/Library/Java", "/Applications/Xcode.app", "/private/var/db/timezone", "/private/var/select",
];

/// Left out of the system folders. Most are readable by root alone, but pagu may run as root.
#[rustfmt::skip]
const SYSTEM_SECRETS: &[&str] = &[
    "/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/environment", "/etc/krb5.keytab",
    "/etc/ssh/ssh_host_ecdsa_key", "/etc/ssh/ssh_host_ed25519_key", "/etc/ssh/ssh_host_rsa_key", "/etc/ssl/private",
    "/etc/pki/tls/private", "/etc/letsencrypt", "/etc/wireguard", "/etc/NetworkManager/system-connections",
    "/etc/apt/auth.conf", "/etc/apt/auth.conf.d", "/etc/credstore", "/etc/kubernetes", "/etc/pip.conf", "/etc/npmrc",
];

pub(super) struct View {
    /// Absent where the sandbox is off.
    pub walls: Option<Walls>,
    pub variables: Vec<(String, String)>,
    /// Absent where commands have no network.
    pub gate: Option<Gate>,
}

impl View {
    pub fn new(reach: &Reach, confinement: Confinement) -> io::Result<Self> {
        let (config, namespaces) = (&reach.config, confinement == Confinement::Namespaces);
        if confinement == Confinement::Off {
            let mut variables = home::unconfined_variables(config);
            reach.python().map(|it| python::offer(&it, &reach.pagu_home, &mut variables)).transpose()?;
            return Ok(Self { walls: None, variables, gate: None });
        }
        let is_online = cfg!(target_os = "linux") && config.sandbox.command_network != CommandNetwork::Off;
        let mirrors = is_online.then(|| Mirrors::find(config));
        let gate = mirrors.as_ref().map(|mirrors| Gate::new(config, mirrors)).transpose()?;
        let home = Home::prepare(reach, mirrors.as_ref())?;
        let mut secrets: Vec<PathBuf> =
            SYSTEM_SECRETS.iter().flat_map(fs::canonicalize).filter(|path| has_content(path)).collect();
        secrets.extend(user_home(config).filter(|user| user.parent().is_some()));
        secrets.extend(home.credentials.iter().cloned());

        let mut grants = Vec::new();
        let mut shared: Vec<_> = SYSTEM.iter().flat_map(fs::canonicalize).chain(home.toolchains.clone()).collect();
        shared.sort();
        shared.dedup_by(|inner, outer| inner.starts_with(&outer) && !secrets.iter().any(|s| s.starts_with(&outer)));
        for path in shared.iter().filter(|path| !path.starts_with(&reach.pagu_home)) {
            grant_reading(path, &secrets, &reach.pagu_home, &mut grants);
        }
        for (path, access) in &reach.granted {
            match access {
                Access::Write => {}
                _ if path.starts_with(&reach.pagu_home) && reach.exposes_home(path) => {}
                _ => grant_reading(path, &[], &reach.pagu_home, &mut grants),
            }
        }
        grants.extend(reach.guarded().into_iter().map(|path| (path, Access::Write)));
        let private = vec![home.folder.clone(), home.tmp.clone(), home.shm.clone()];

        // Covering /tmp would hide whatever was granted inside it.
        let covers_tmp =
            namespaces && !grants.iter().map(|(path, _)| path).chain(&private).any(|it| it.starts_with("/tmp"));
        let mut variables =
            home.variables(config, if covers_tmp { Path::new("/tmp") } else { &home.tmp }, mirrors.as_ref());
        // A task keeps to the environment that its user has activated.
        let own = config.variable("VIRTUAL_ENV").is_none().then(|| home.folder.join(".venv"));
        if let Some(environment) = reach.python().or(own) {
            grants.extend(python::offer(&environment, &reach.pagu_home, &mut variables)?.map(|it| (it, Access::Read)));
        }
        // cargo reads the settings in every folder above its own, and stops at any that it may not open.
        let unread = Mirrors::cargo_settings(config).into_iter().flat_map(fs::canonicalize);
        let unread = unread.filter(|path| path.is_file() && reach.permit(path, Access::Read).is_err());
        let stand_ins = unread.map(|path| (path, home.blank.clone())).chain([("/dev/shm".into(), home.shm)]).collect();
        grants.push((home.blank, Access::Read));
        if let Some(bundle) = gate.as_ref().map(Gate::certificates) {
            variables.extend(CERTIFICATE_VARIABLES.iter().map(|name| (name.to_string(), bundle.display().to_string())));
            grants.push((bundle.into(), Access::Read));
        }
        let walls = Walls {
            namespaces,
            landlock: config.sandbox.sandbox_landlock,
            grants,
            private,
            tmp: covers_tmp.then_some(home.tmp),
            stand_ins,
            ports: gate.as_ref().map(Gate::ports).unwrap_or_default(),
            hidden: reach.hidden.0.clone(),
            protected: reach.protected.clone(),
        };
        Ok(Self { walls: Some(walls), variables, gate })
    }
}

/// Leaving a path out makes every command slower to start, which an empty or unreadable one is not worth.
fn has_content(path: &Path) -> bool {
    match fs::read_dir(path) {
        Ok(mut entries) => entries.next().is_some(),
        Err(_) => fs::File::open(path).and_then(|file| file.metadata()).is_ok_and(|file| file.len() > 0),
    }
}

/// Landlock cannot take a path out of a grant, so a folder that holds a secret is granted entry by entry.
fn grant_reading(path: &Path, secrets: &[PathBuf], pagu_home: &Path, grants: &mut Vec<(PathBuf, Access)>) {
    let below: Vec<_> = secrets.iter().filter(|secret| secret.starts_with(path)).cloned().collect();
    let holds_home = pagu_home.starts_with(path);
    if below.is_empty() && !holds_home {
        return grants.push((path.into(), Access::Read));
    }
    if path == pagu_home || below.iter().any(|secret| secret == path) {
        return;
    }
    if !holds_home {
        grants.push((path.into(), Access::List));
    }
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) && entry.file_name().to_str().is_some() {
            grant_reading(&entry.path(), &below, pagu_home, grants);
        }
    }
}
