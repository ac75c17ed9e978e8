//! Ordinary work that the sandbox must not get in the way of.

use std::path::Path;

use pagu_sandbox::Workspace;

use crate::support::*;

#[tokio::test]
async fn text_that_looks_like_a_path_is_only_text() {
    for machine in every_machine().await {
        machine.file("project/bin/hi.sh", "echo hi");
        assert_eq!(machine.ok("ls nothing 2>/dev/null; echo ok").await, "ok\n");
        assert_eq!(machine.ok("echo \"weather.example/Oslo?units=c\"").await, "weather.example/Oslo?units=c\n");
        assert_eq!(machine.ok("sh bin/hi.sh").await, "hi\n");
        assert_eq!(machine.ok("cat <(echo a) > /dev/stderr; head -c1 /dev/urandom | wc -c").await, "a\n1\n");
    }
}

#[tokio::test]
async fn modes_times_and_links_work_inside() {
    for machine in every_machine().await {
        let command = "set -e; mkdir a b; echo 'echo hi' > a/run; chmod 750 a/run; touch -d @1000000 a/run; \
                       ln -s /bin/sh a/link; touch -h a/link; chown -h $(id -u) a/link; cp -a a c; \
                       tar cf $TMPDIR/t c; tar xpf $TMPDIR/t -C b; mv b/c/run .; ./run; stat -c '%a %Y' run; \
                       sed -i s/hi/ho/ run; ./run";
        assert_eq!(machine.ok(command).await, "hi\n750 1000000\nho\n");
        let slashes = "set -e; ln -s b soft; touch 1 2 3 4; mv 1 soft/; mv 2 b/.; cp 3 soft/; ln -s ../4 soft/; \
                       mkdir -p soft/ soft/5/; rm -r b/c/; ls b";
        assert_eq!(machine.ok(slashes).await, "1\n2\n3\n4\n5\n");
    }
}

#[tokio::test]
async fn caches_and_temporary_files_last_and_belong_to_one_workspace() {
    for machine in every_machine().await {
        machine.ok("mkdir ~/.cache; echo a > ~/.cache/a; echo b > $TMPDIR/b; touch -d 2001-01-01 $TMPDIR/old").await;
        assert_eq!(machine.ok("cat ~/.cache/a; ls $TMPDIR").await, "a\nb\n");
        machine.file("other/file", "");
        let other = pagu_sandbox::DiskWorkspace::open(machine.path("other"), &machine.config()).unwrap();
        assert_eq!(other.execute("ls -A $TMPDIR; ls ~/.cache 2>&-", PATIENCE).await.unwrap().output, "");
    }
}

#[tokio::test]
async fn namespaces_give_a_private_tmp_and_without_them_the_model_is_told() {
    for machine in machines(&[NAMESPACES, OLD_NAMESPACES]).await {
        assert_eq!(machine.ok("echo x > /tmp/pagu-private; ls /tmp").await, "pagu-private\n");
        assert!(!Path::new("/tmp/pagu-private").exists());
    }
    let finished = Machine::new(BASIC).refused("echo x > /tmp/pagu-private").await;
    assert!(finished.notes.iter().any(|note| note.contains("Use $TMPDIR")), "{finished:?}");
}

#[tokio::test]
async fn a_test_has_ports_processes_and_terminals_of_its_own() {
    for machine in every_machine().await.into_iter().filter(|_| has_python()) {
        let script = "server = socket.create_server(('127.0.0.1', 0))\n\
                      socket.create_connection(('localhost', server.getsockname()[1])).send(b'hi')\n\
                      import multiprocessing as m, pty\n\
                      print(m.Pool(2).map(abs, [-1, -2]), m.Manager().list([3])[0], flush=True)\n\
                      child, terminal = pty.fork()\n\
                      if child == 0: os.write(os.open('/dev/tty', os.O_WRONLY), b'tty'); os._exit(0)\n\
                      print(server.accept()[0].recv(2).decode(), os.read(terminal, 3).decode())";
        assert_eq!(machine.ok(&python(script)).await, "[1, 2] 3\nhi tty\n");
        assert_eq!(
            machine.ok("mkfifo pipe; echo through > pipe & cat pipe /proc/self/comm; wait").await,
            "through\ncat\n"
        );
    }
}

/// The supervisor makes these calls for the command, so each must end as the kernel's own would.
#[tokio::test]
async fn calls_on_files_end_as_they_do_outside() {
    let script = include_str!("calls.py");
    for machine in both_modes().await.into_iter().filter(|_| has_python()) {
        machine.file("project/calls.py", script);
        let run = |folder: &str| format!("mkdir {folder}; cd {folder}; /usr/bin/python3 -S ../calls.py");
        let (inside, outside) = (machine.ok(&run("inside")).await, machine.owner(&run("outside")));
        let differences: Vec<_> = inside.lines().zip(outside.lines()).filter(|(ours, theirs)| ours != theirs).collect();
        assert!(
            differences.is_empty() && inside.lines().count() > 300 && inside.len() == outside.len(),
            "{differences:#?}"
        );
    }
}

#[tokio::test]
async fn a_projects_python_environment_is_used_without_being_activated() {
    for machine in both_modes().await.into_iter().filter(|_| has_python()) {
        let machine = machine.set("PATH", "/usr/bin:/bin");
        machine
            .owner("python3 -m venv --without-pip .venv; cd .venv/lib/python*/site-packages; echo 'print(7)' > own.py");
        assert_eq!(machine.ok("python -c 'import own'; basename $VIRTUAL_ENV").await, "7\n.venv\n");
    }
}

#[tokio::test]
async fn programs_in_the_home_are_readable_but_not_their_logins() {
    for machine in every_machine().await {
        machine.file(".cargo/bin/tool", "tool");
        let logins = [".cargo/credentials.toml", ".npmrc", ".gitconfig"].map(|name| machine.file(name, ""));
        assert_eq!(machine.ok("cat ~/.cargo/bin/tool").await, "tool");
        machine.refused("echo x > ~/.cargo/bin/tool").await;
        for login in logins {
            machine.refused(&format!("cat {login}")).await;
        }
    }
}

#[tokio::test]
async fn granted_paths_can_be_written() {
    for machine in every_machine().await {
        machine.file("out/old", "");
        let single = machine.file("log.txt", "");
        let machine = machine.set("PAGU_SANDBOX_WRITE", "~/out,~/log.txt");
        machine.ok(&format!("echo a > ~/out/new; chmod 600 ~/out/new; echo b >> {single}")).await;
        assert_eq!(machine.text("out/new") + &machine.text("log.txt"), "a\nb\n");
    }
}

#[tokio::test]
async fn the_rust_toolchain_runs_a_test() {
    for machine in machines(&[NAMESPACES, BASIC]).await.into_iter().filter(|_| on_path("cargo")) {
        machine.file("project/Cargo.toml", "[package]\nname = \"sum\"\nedition = \"2021\"\n");
        machine.file("project/src/lib.rs", "#[test] fn adds() { assert_eq!(2 + 2, 4); }");
        let output = with_real_toolchains(machine).ok("cargo test --lib").await;
        assert!(output.contains("test adds ... ok"), "{output}");
    }
}

#[tokio::test]
async fn the_python_toolchain_runs_a_test() {
    for machine in machines(&[NAMESPACES, BASIC]).await.into_iter().filter(|_| on_path("pytest")) {
        machine.file(
            "project/test_sum.py",
            "def test_adds(tmp_path):\n    assert (tmp_path / 'a').write_text('ab') == 2\n",
        );
        let output = with_real_toolchains(machine).ok("pytest -q").await;
        assert!(output.contains("1 passed"), "{output}");
    }
}
