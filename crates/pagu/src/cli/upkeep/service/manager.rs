//! What systemd and launchd each need to be told.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use pagu_config::Home;
use pagu_protocol::text::one_line;

const WATCHDOG_SECONDS: u32 = 300;
const LABEL_SETTLES: Duration = Duration::from_secs(20);
/// What a service would otherwise lack: the owner's toolchains, time zone and way to the network.
#[rustfmt::skip]
const PASSED_ON: &[&str] = &[
    "PATH", "TZ", "LANG", "XDG_CACHE_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR", "OLLAMA_HOST", "HF_ENDPOINT",
    "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy",
];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Manager {
    Systemd,
    Launchd,
}

/// The service of one home.
pub struct Service {
    pub manager: Manager,
    pub name: String,
    pub file: PathBuf,
    home: PathBuf,
}

impl Service {
    pub fn of(home: &Home, manager: Option<Manager>) -> Result<Self> {
        let manager = manager.unwrap_or(if cfg!(target_os = "macos") { Manager::Launchd } else { Manager::Systemd });
        let user = env::home_dir().context("this user has no home folder for a service. Set HOME")?;
        let name = if user.join(".pagu").canonicalize().is_ok_and(|usual| usual == home.path()) {
            "pagu".into()
        } else {
            let mut sum = flate2::Crc::new();
            sum.update(home.path().as_os_str().as_encoded_bytes());
            format!("pagu-{:08x}", sum.sum())
        };
        let settings = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        let file = match manager {
            Manager::Systemd => settings.unwrap_or(user.join(".config")).join(format!("systemd/user/{name}.service")),
            Manager::Launchd => user.join(format!("Library/LaunchAgents/{name}.plist")),
        };
        Ok(Self { manager, name, file, home: home.path().into() })
    }

    pub fn is_installed(&self) -> bool {
        self.file.is_file()
    }

    /// Whether the installed file starts the program that is running now.
    pub fn runs_this_program(&self) -> bool {
        let file = std::fs::read_to_string(&self.file).unwrap_or_default();
        self.program().is_ok_and(|program| file.contains(&program))
    }

    /// systemd ends a user's services when they log out, unless they linger.
    pub fn ends_at_logout(&self) -> bool {
        let lingers = |user| Path::new("/var/lib/systemd/linger").join(user).exists();
        self.manager == Manager::Systemd && !env::var_os("USER").is_some_and(lingers)
    }

    pub fn text(&self) -> Result<String> {
        let passed = PASSED_ON.iter().filter_map(|&name| Some((name, env::var(name).ok()?)));
        let variable = |(name, value): (&str, String)| match self.manager {
            Manager::Systemd => format!("Environment={}", quoted(&format!("{name}={value}"))),
            Manager::Launchd => format!("    <key>{name}</key><string>{}</string>", escaped(&value)),
        };
        let variables = std::iter::once(("PAGU_HOME", text_of(&self.home)?.into())).chain(passed);
        let fields = [
            ("name", self.name.clone()),
            ("program", self.program()?),
            ("environment", variables.map(variable).collect::<Vec<_>>().join("\n")),
            ("watchdog", WATCHDOG_SECONDS.to_string()),
            ("log", escaped(text_of(&self.log_file())?)),
        ];
        let template = match self.manager {
            Manager::Systemd => include_str!("pagu.service"),
            Manager::Launchd => include_str!("pagu.plist"),
        };
        let filled = |part| fields.iter().find(|(name, _)| *name == part).map_or(part, |(_, value)| value.as_str());
        Ok(template.split(['{', '}']).map(filled).collect())
    }

    /// The name on `PATH` where there is one, since an upgrade may move what it leads to.
    fn program(&self) -> Result<String> {
        let real = env::current_exe()?.canonicalize()?;
        let on_path: Vec<_> = env::var_os("PATH").iter().flat_map(env::split_paths).collect();
        let mut named = on_path.iter().filter(|folder| folder.is_absolute()).map(|folder| folder.join("pagu"));
        let program = named.find(|name| name.canonicalize().is_ok_and(|target| target == real)).unwrap_or(real);
        Ok(if self.manager == Manager::Systemd { quoted(text_of(&program)?) } else { escaped(text_of(&program)?) })
    }

    fn log_file(&self) -> PathBuf {
        self.home.join("service.log")
    }

    /// The command that shows pagu's own warnings and errors.
    pub fn log_command(&self) -> String {
        match self.manager {
            Manager::Systemd => format!("journalctl --user -u {}", self.name),
            Manager::Launchd => format!("tail {}", self.log_file().display()),
        }
    }

    pub fn enable(&self, on: bool) -> Result<()> {
        match self.manager {
            Manager::Systemd if on => systemctl(&["daemon-reload"]).and_then(|()| systemctl(&["enable", &self.name])),
            Manager::Systemd => systemctl(&["disable", &self.name]),
            Manager::Launchd => Ok(()),
        }
    }

    /// After its file is gone.
    pub fn forget(&self) -> Result<()> {
        if self.manager == Manager::Systemd { systemctl(&["daemon-reload"]) } else { Ok(()) }
    }

    pub fn start(&self) -> Result<()> {
        match self.manager {
            Manager::Systemd => systemctl(&["start", &self.name]),
            Manager::Launchd if self.is_active() => Ok(()),
            Manager::Launchd => self.bootstrap(),
        }
    }

    /// For some seconds after a bootout launchd refuses the label, though it no longer lists it.
    fn bootstrap(&self) -> Result<()> {
        let began = Instant::now();
        loop {
            match call("launchctl", &["bootstrap", &domain(), text_of(&self.file)?]) {
                Err(_) if self.is_active() => return Ok(()),
                Err(_) if began.elapsed() < LABEL_SETTLES => std::thread::sleep(Duration::from_millis(500)),
                done => return done,
            }
        }
    }

    pub fn stop(&self) -> Result<()> {
        match self.manager {
            Manager::Systemd => systemctl(&["stop", &self.name]),
            Manager::Launchd if self.is_active() => call("launchctl", &["bootout", &self.target()]),
            Manager::Launchd => Ok(()),
        }
    }

    pub fn is_active(&self) -> bool {
        match self.manager {
            Manager::Systemd => systemctl(&["is-active", &self.name]).is_ok(),
            Manager::Launchd => call("launchctl", &["print", &self.target()]).is_ok(),
        }
    }

    fn target(&self) -> String {
        format!("{}/{}", domain(), self.name)
    }
}

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn systemctl(arguments: &[&str]) -> Result<()> {
    call("systemctl", &[&["--user"][..], arguments].concat())
}

fn call(program: &str, arguments: &[&str]) -> Result<()> {
    let instead = "Without it, have this machine's own init system run `pagu serve`";
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output();
    let output = output.map_err(|error| anyhow::anyhow!("cannot run {program}: {error}. {instead}"))?;
    let said = one_line(&String::from_utf8_lossy(&output.stderr), 400);
    let advice = match said.contains("bus") {
        true => format!(
            ". This user has no running systemd: log in directly rather than through su or sudo, or have root run \
             `loginctl enable-linger USER`. {instead}"
        ),
        false => String::new(),
    };
    ensure!(
        output.status.success(),
        "`{program} {}` failed: {}{advice}",
        arguments.join(" "),
        said.trim_end_matches('.')
    );
    Ok(())
}

fn text_of(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("a service cannot name {}, which is not UTF-8. Rename it", path.display()))
}

/// One word of a unit file.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('%', "%%"))
}

/// Text in XML.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
