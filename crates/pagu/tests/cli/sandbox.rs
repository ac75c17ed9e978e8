//! The sandbox and the address guard, as `pagu tool` meets them.

use std::{fs, io::ErrorKind, net::TcpListener, process::Stdio};

use pagu_testkit::{Site, TestHome, available, eventually};
use serde_json::json;

use crate::support::{Ran, command, pagu};

fn execute(home: &TestHome, command: &str) -> Ran {
    pagu(home, &["tool", "execute", &json!({"command": command}).to_string()])
}

#[test]
fn a_command_prints_plainly_and_a_failure_says_how_it_ended() {
    let home = TestHome::default().set("OPENAI_API_KEY", "hush");
    assert_eq!(execute(&home, "echo \"up$OPENAI_API_KEY\"").ok().trim_end(), "up");
    let timed_out = pagu(&home, &["tool", "execute", r#"{"command": "sleep 900", "timeout": 50}"#]);
    for (ran, expected) in [
        (execute(&home, "no-such-program"), "exit code 127"),
        (execute(&home, "echo x > ../pagu/token"), "`sandbox_write`"),
        (timed_out, "timed out after 50 ms"),
    ] {
        assert_eq!(ran.code, Some(1));
        assert!((ran.stdout.clone() + &ran.stderr).contains(expected), "{}{}", ran.stdout, ran.stderr);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn where_namespaces_are_refused_the_walls_hold_and_doctor_says_what_differs() {
    let home = TestHome::default();
    // The limit belongs to the test's own user namespace, and goes with it.
    let restricted = |arguments: &[&str]| {
        let script = "echo 0 > /proc/sys/user/max_mnt_namespaces && exec \"$@\"";
        home.command("unshare").args(["-Ur", "sh", "-c", script, "sh"]).args(arguments).output()
    };
    if !available("user namespaces", restricted(&["true"]).is_ok_and(|output| output.status.success())) {
        return;
    }
    fs::write(home.project().join(".env"), "hush").unwrap();
    let arguments = r#"{"command": "cat .env; echo x > ../user/new; echo ran"}"#;
    let output = restricted(&[env!("CARGO_BIN_EXE_pagu"), "tool", "execute", arguments]).unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(stdout.contains("Permission denied\nran") && !stdout.contains("hush"), "{stdout}{stderr}");
    let report = String::from_utf8(restricted(&[env!("CARGO_BIN_EXE_pagu"), "doctor"]).unwrap().stdout).unwrap();
    assert!(report.contains("no /tmp") && report.contains("`pagu config set sandbox basic`"), "{report}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_flood_of_output_costs_little_memory() {
    let home = TestHome::default();
    let script =
        "step() { touch $1; while [ -e $1 ]; do sleep 0.02; done; }; step before; yes € | head -c 200M; step after";
    let arguments = json!({"command": script, "timeout": 600_000}).to_string();
    let mut pagu = command(&home, &["tool", "execute", &arguments]).stdout(Stdio::null()).spawn().unwrap();
    let [before, after] = ["before", "after"].map(|step| {
        eventually(step, || home.project().join(step).exists().then_some(()));
        let status = fs::read_to_string(format!("/proc/{}/status", pagu.id())).unwrap();
        fs::remove_file(home.project().join(step)).unwrap();
        status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1).unwrap().parse::<u64>().unwrap()
    });
    assert!(pagu.wait().unwrap().success());
    assert!(after < before + 20_000, "{before} kB, then {after} kB");
}

#[test]
#[cfg(target_os = "linux")]
fn an_unlisted_public_host_is_refused_or_in_log_mode_reached_and_named() {
    let on_island = |mode: &str, arguments: &[&str]| {
        let home = TestHome::default().set("PAGU_COMMAND_NETWORK", mode);
        home.command("unshare").args(["-Urn", "python3", "-c", include_str!("island.py")]).args(arguments).output()
    };
    let works = on_island("off", &["curl", "-V"]).is_ok_and(|output| output.status.success());
    if !available("user namespaces, python3 and curl", works) {
        return;
    }
    let fetch = [env!("CARGO_BIN_EXE_pagu"), "tool", "execute", r#"{"command": "curl -fs http://11.0.0.1/"}"#];
    for (mode, start, note) in [("listed", "exit code 22", "refused a connection to"), ("log", "hello", "connected to")]
    {
        let output = on_island(mode, &fetch).unwrap();
        let [result, log] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let note = format!("{note} 11.0.0.1:80");
        assert!(result.starts_with(start) && result.contains(&note) && log.contains(&note), "{result}{log}");
    }
}

#[test]
fn a_descriptor_that_pagu_inherited_is_no_way_out() {
    let home = TestHome::default();
    fs::write(home.user().join("secret"), "kept").unwrap();
    let pagu = [env!("CARGO_BIN_EXE_pagu"), "tool", "execute", r#"{"command": "cat <&9; true"}"#];
    let output = home.command("sh").args(["-c", "exec \"$@\" 9< ~/secret", "sh"]).args(pagu).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("9: Bad file descriptor"), "{output:?}");
}

#[test]
fn a_proxy_is_no_way_to_a_private_address() {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.set_nonblocking(true).unwrap();
    let home = TestHome::with_site(Site::new(&[("/tides", "Tides", "The moon pulls the sea.")]));
    let home = home.set("HTTP_PROXY", &format!("http://{}", proxy.local_addr().unwrap())).set("NO_PROXY", "");
    let arguments = ["tool", "web_fetch", &json!({"url": home.site().0.url("/tides")}).to_string()];
    assert_eq!(pagu(&home, &arguments).ok().trim_end(), "# Tides\n\nThe moon pulls the sea.");

    let refused = pagu(&home.set("PAGU_ALLOW_HOSTS", ""), &arguments);
    assert!(refused.code == Some(1) && (refused.stdout + &refused.stderr).contains("private address"));
    assert_eq!(proxy.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
#[cfg(target_os = "linux")]
fn a_workspace_in_shared_memory_works_and_its_neighbours_stay_closed() {
    let Ok(shared) = tempfile::tempdir_in("/dev/shm") else {
        available("a writable /dev/shm", false);
        return;
    };
    let (home, project) = (TestHome::default(), shared.path().join("project"));
    fs::create_dir(&project).unwrap();
    fs::write(shared.path().join("other"), "hush").unwrap();
    let arguments = r#"{"command": "cat ../other; echo x > ../new; echo up > made"}"#;
    let output = command(&home, &["tool", "execute", arguments]).current_dir(&project).output().unwrap();
    assert!(output.status.success() && !String::from_utf8_lossy(&output.stdout).contains("hush"), "{output:?}");
    assert_eq!(fs::read_to_string(project.join("made")).unwrap(), "up\n");
    assert!(!shared.path().join("new").exists());
}

#[test]
fn pagu_serves_as_the_first_process_of_a_namespace() {
    let home = TestHome::default();
    let apart = |arguments: &[&str]| {
        let mut command = home.command("unshare");
        command.args(["-Ur", "--pid", "--fork", "--mount-proc", "--kill-child"]).args(arguments);
        command
    };
    if available("process namespaces", apart(&["true"]).output().is_ok_and(|output| output.status.success())) {
        let serve = apart(&[env!("CARGO_BIN_EXE_pagu"), "serve", "--port", "0"]);
        let server = crate::support::Server::start_as(&home, serve);
        assert_eq!(server.request("GET", "/health", &serde_json::Value::Null).unwrap().0, 200);
    }
}
