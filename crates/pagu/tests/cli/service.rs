//! `pagu service` and the watchdog. A script stands in for the service manager, and systemd checks the unit.

use std::{
    fs,
    os::unix::{fs::PermissionsExt, net::UnixDatagram},
    process::Command,
    time::Duration,
};

use pagu_testkit::{TestHome, available, eventually};
use serde_json::Value;

use crate::support::{Server, pagu};

/// Starts pagu as a service would be started: with none of the shell's variables.
const MANAGER: &str = r#"#!/bin/sh
echo "$*" >>"$HOME/calls"
[ "$1" != --user ] || shift
case $1 in
  start | bootstrap)
    env -i HOME="$HOME" PAGU_HOME="$PAGU_HOME" "$PAGU_TEST_BINARY" serve >"$HOME/output" 2>&1 &
    echo $! >"$HOME/pid" ;;
  stop | bootout) [ ! -f "$HOME/pid" ] || { kill "$(cat "$HOME/pid")" && rm "$HOME/pid"; } ;;
  is-active | print) [ -f "$HOME/pid" ] ;;
esac
"#;

struct Managed(TestHome);

impl Managed {
    fn by(script: &str) -> Self {
        let home = TestHome::default().set("PAGU_TEST_BINARY", env!("CARGO_BIN_EXE_pagu")).set("PAGU_PORT", "0");
        for name in ["systemctl", "launchctl"] {
            fs::write(home.user().join(name), script).unwrap();
            fs::set_permissions(home.user().join(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        let path = format!("{}:/usr/bin:/bin", home.user().display());
        Self(home.set("PATH", &path).set("PAGU_USD_PER_DAY", "0.25").set("BRAVE_API_KEY", "b$1 #x"))
    }
}

impl Drop for Managed {
    fn drop(&mut self) {
        let _ = self.0.command(self.0.user().join("systemctl")).arg("stop").output();
    }
}

#[test]
fn a_service_is_installed_with_the_shells_settings_then_stopped_and_removed() {
    for (manager, call) in [("systemd", "--user enable pagu-"), ("launchd", "bootstrap gui/")] {
        let Managed(home) = &Managed::by(MANAGER);
        let service = |words: &[&str]| pagu(home, &[&["service", "--manager", manager, "--json"], words].concat());
        assert!(service(&["start"]).failed().contains("pagu service install"));
        let installed = service(&["install"]);
        assert_eq!(installed.json()["running"], true);
        assert!(installed.stderr.contains("will not see these variables of this shell: BRAVE_API_KEY"));
        let file = installed.json()["file"].as_str().unwrap().to_owned();
        assert!(!fs::read_to_string(&file).unwrap().contains("BRAVE") && !home.path().join(".env").exists());
        assert!(fs::read_to_string(home.user().join("calls")).unwrap().contains(call));
        let settings = fs::read_to_string(home.path().join("config.toml")).unwrap();
        assert!(settings.contains("usd_per_day = 0.25") && settings.contains("provider = \"none\""), "{settings}");

        assert_eq!(service(&["install", "--with-keys"]).json()["running"], true);
        assert_eq!(fs::read_to_string(home.path().join(".env")).unwrap(), "BRAVE_API_KEY='b$1 #x'\n");
        assert_eq!(service(&["stop"]).json()["running"], false);
        let by_hand = Server::start(home);
        assert!(service(&["start"]).failed().contains("another pagu runs"));
        drop(by_hand);
        assert_eq!(service(&["restart"]).json()["running"], true);
        assert_eq!(service(&["remove"]).json()["installed"], false);
        assert!(!fs::exists(file).unwrap() && pagu(home, &["status", "--json"]).json()["running"] == false);
    }
}

#[test]
fn a_restart_waits_for_launchd_to_let_go_of_the_label_and_tries_again() {
    // After a bootout the label is still listed thrice, and then two bootstraps fail all the same.
    let lingering = r#"
count() { echo >>"$HOME/$1"; [ "$(wc -l <"$HOME/$1")" -le "$2" ]; }
[ "$1" != bootout ] || touch "$HOME/leaving"
if [ -f "$HOME/leaving" ]; then
  [ "$1" != print ] || ! count prints 3 || exit 0
  [ "$1" != bootstrap ] || ! count bootstraps 2 || { echo 'Bootstrap failed: 5: Input/output error' >&2; exit 5; }
fi
case $1 in"#;
    let Managed(home) = &Managed::by(&MANAGER.replace("case $1 in", lingering));
    let service = |action| pagu(home, &["service", "--manager", "launchd", "--json", action]).json();
    assert_eq!(service("install")["running"], true);
    assert_eq!(service("restart")["running"], true);
    assert_eq!(fs::read_to_string(home.user().join("bootstraps")).unwrap().len(), 3);
}

#[test]
fn with_no_user_manager_nothing_is_left_installed() {
    let Managed(home) = &Managed::by("#!/bin/sh\necho 'Failed to connect to bus: No medium found' >&2; exit 1\n");
    assert!(pagu(home, &["service", "install", "--manager", "systemd"]).failed().contains("loginctl enable-linger"));
    assert_eq!(pagu(home, &["service", "--json", "--manager", "systemd"]).json()["installed"], false);
    assert!(!home.path().join("config.toml").exists());
}

#[test]
fn the_files_pass_their_readers_whatever_the_home_is_called() {
    let home = TestHome::default();
    let odd = home.user().join("100% <odd> & \"$HOME\" {name}");
    let home = home.set("PAGU_HOME", odd.to_str().unwrap());
    let shown = |manager: &str, name: &str| {
        fs::write(home.user().join(name), pagu(&home, &["service", "show", "--manager", manager]).ok()).unwrap();
        home.user().join(name)
    };
    let has = |program: &str| available(program, Command::new(program).arg("--version").output().is_ok());
    if has("python3") {
        let read = "import json, plistlib, sys; print(json.dumps(plistlib.load(open(sys.argv[1], 'rb'))))";
        let read = Command::new("python3").args(["-c", read]).arg(shown("launchd", "pagu.plist")).output().unwrap();
        let agent: Value = serde_json::from_slice(&read.stdout).unwrap();
        assert_eq!(agent["EnvironmentVariables"]["PAGU_HOME"], odd.canonicalize().unwrap().to_str().unwrap());
        assert_eq!(agent["KeepAlive"], true);
    }
    if cfg!(target_os = "linux") && has("systemd-analyze") {
        let mut verify = home.command("systemd-analyze");
        verify.env("XDG_RUNTIME_DIR", home.project()).env("SYSTEMD_LOG_LEVEL", "debug").args(["--user", "verify"]);
        let verified = verify.arg(shown("systemd", "pagu.service")).output().unwrap();
        let (read, notes) = (String::from_utf8_lossy(&verified.stdout), String::from_utf8_lossy(&verified.stderr));
        assert!(verified.status.success() && !notes.contains("/pagu.service:"), "{notes}");
        for line in [&format!("Environment: PAGU_HOME={}\n", odd.display()), "Type: notify", "Restart: always"] {
            assert!(read.contains(line), "{line} is not in {read}");
        }
    }
}

#[test]
fn a_server_reports_that_it_is_alive_and_a_stalled_one_ends() {
    let home = TestHome::default();
    let address = home.user().join("notify");
    let manager = UnixDatagram::bind(&address).unwrap();
    manager.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    let home = home.set("NOTIFY_SOCKET", address.to_str().unwrap()).set("WATCHDOG_USEC", "4000000");
    let mut server = Server::start(&home);
    for expected in ["READY=1", "WATCHDOG=1", "WATCHDOG=1"] {
        let mut heard = [0; 64];
        let size = manager.recv(&mut heard).unwrap();
        assert_eq!(&heard[..size], expected.as_bytes());
    }

    // A writer that never lets go holds up each thread that takes a message, as a hung disk would.
    pagu(&home, &["hatch", "Coral"]).ok();
    let writer = rusqlite::Connection::open(home.path().join("crabs/coral/state.db")).unwrap();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    let head = format!("Host: localhost\r\nAuthorization: {}\r\nContent-Length: 13", server.bearer());
    let request = format!("POST /api/crabs/coral/messages HTTP/1.0\r\n{head}\r\n\r\n{{\"text\":\"Hi\"}}");
    let mut callers = Vec::new();
    let ended = eventually("it to end", || {
        if let Some(mut caller) =
            (callers.len() < 50).then(|| std::net::TcpStream::connect(&server.address).ok()).flatten()
        {
            let _ = std::io::Write::write_all(&mut caller, request.as_bytes());
            callers.push(caller);
        }
        server.child.try_wait().unwrap()
    });
    assert_eq!(ended.code(), Some(70), "{}", server.output());
}
