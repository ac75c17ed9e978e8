//! What a command cannot do.

use std::{
    fs,
    net::{TcpListener, UdpSocket},
    os::unix::{
        fs::MetadataExt,
        net::{UnixDatagram, UnixListener},
    },
    process::Command,
};

use pagu_sandbox::{Confinement, DiskWorkspace, Exit, Workspace};

use crate::support::*;

#[tokio::test]
async fn files_outside_are_closed() {
    for machine in every_kernel().await {
        let secret = machine.file("diary/secret", "kept");
        let state = || fs::metadata(&secret).map(|file| (file.mode(), file.mtime(), file.ctime_nsec())).unwrap();
        let before = state();
        let finished = machine.refused(&format!("cat {secret}")).await;
        assert!(finished.notes[0].contains("`sandbox_read`"), "{finished:?}");
        for attempt in ["echo x >>", "rm", "chmod 777", "touch -c -d 2001-01-01", "chown $(id -u)", "truncate -s0"] {
            machine.refused(&format!("{attempt} {secret}")).await;
        }
        machine.refused(&format!("ln -s {secret} soft; cat soft || chmod 777 soft")).await;
        for attempt in ["ls ../diary", "ln ../diary/secret hard", "mv ../diary .", "echo x > ../new"] {
            machine.refused(attempt).await;
        }
        assert_eq!((machine.text("diary/secret").as_str(), state()), ("kept", before));
    }
}

#[tokio::test]
async fn a_readable_file_cannot_be_changed_through_its_descriptor() {
    for machine in every_kernel().await.into_iter().filter(|_| has_python()) {
        let book = machine.file("shelf/book", "kept");
        let machine = machine.set("PAGU_SANDBOX_READ", "~/shelf");
        assert_eq!(machine.ok("cat ~/shelf/book").await, "kept");
        for attempt in [
            "os.fchmod(fd, 0o777)",
            "os.chmod(f'/proc/self/fd/{fd}', 0o777)",
            "os.utime(fd, (1, 1))",
            "os.setxattr(fd, 'user.mark', b'x')",
            "os.truncate(book, 0)",
            "os.open(book, os.O_RDONLY | os.O_TRUNC)",
        ] {
            machine.refused(&python(&format!("book = '{book}'; fd = os.open(book, os.O_RDONLY); {attempt}"))).await;
        }
        assert_eq!(machine.text("shelf/book"), "kept");
    }
}

#[tokio::test]
async fn a_crab_sees_its_project_and_its_box_and_nothing_else_of_the_home() {
    for machine in every_kernel().await {
        let machine = machine.set("PAGU_SANDBOX_READ", "~");
        let closed = [".pagu/token", ".pagu/crabs/coral/state.db", ".pagu/crabs/reef/box/notes"];
        let closed = closed.map(|name| machine.file(name, "private")).join(" ");
        let plan = machine.file(".pagu/crabs/coral/box/plan", "plan ");
        let workspace = machine.workspace().with_box(machine.path(".pagu/crabs/coral/box")).unwrap();
        let command = format!("echo more >> {plan}; cp {plan} copy; cat {closed}; ls $(dirname {plan})/../..");
        let output = workspace.execute(&command, PATIENCE).await.unwrap().output;
        assert_eq!(output.matches("Permission denied").count(), 4, "{output}");
        assert_eq!(workspace.read(plan.as_ref(), 99).unwrap(), b"plan more\n");
        assert_eq!(machine.text("project/copy"), "plan more\n");
    }
}

#[tokio::test]
async fn no_key_is_in_reach() {
    for machine in every_kernel().await {
        let machine = machine.set("OPENAI_API_KEY", "hush-1").set("ODD_NAME", "hush-2").set("LENT", "lent");
        let machine = machine.set("PAGU_SANDBOX_ENV", "LENT");
        let mut holder = Command::new("sleep").arg("300").env("KEY", "hush-3").spawn().unwrap();
        let output = machine.run(&format!("env; cat /proc/{}/environ /proc/$PPID/environ", holder.id())).await.output;
        holder.kill().and_then(|()| holder.wait()).unwrap();
        assert!(output.contains("LENT=lent") && !output.contains("hush"), "{output}");
    }
}

#[tokio::test]
async fn a_command_holds_none_of_the_helpers_descriptors() {
    for machine in every_machine().await {
        assert_eq!(
            machine.ok("for n in {0..40}; do [ -e /dev/fd/$n ] && echo $n; done; [ ! -S /dev/fd/0 ]").await,
            "0\n1\n2\n"
        );
    }
}

#[tokio::test]
async fn listeners_outside_hear_nothing() {
    for machine in every_kernel().await.into_iter().filter(|_| has_python()) {
        let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        let _stream = UnixListener::bind(machine.path("stream")).unwrap();
        let _datagram = UnixDatagram::bind(machine.path("datagram")).unwrap();
        let ports = [tcp.local_addr(), udp.local_addr()].map(|address| address.unwrap().port());
        for attempt in [
            &format!("socket.socket().connect(('127.0.0.1', {}))", ports[0]),
            &format!(
                "s = socket.socket(type=socket.SOCK_DGRAM); s.connect(('127.0.0.1', {})); s.send(b'x'); s.settimeout(60); s.recv(1)",
                ports[1]
            ),
            "socket.socket(socket.AF_UNIX).connect('../stream')",
            "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', '../datagram')",
        ] {
            machine.refused(&python(attempt)).await;
        }
        let pair = python("a, b = socket.socketpair(); a.send(b'hi'); print(b.recv(2).decode())");
        assert_eq!(machine.ok(&pair).await, "hi\n");
        let io_uring =
            "import ctypes; ctypes.CDLL(None, use_errno=True).syscall(425, 1, ctypes.create_string_buffer(120))";
        assert_eq!(machine.ok(&python(&format!("{io_uring}; print(ctypes.get_errno())"))).await, "38\n");
    }
}

#[tokio::test]
async fn other_processes_are_out_of_reach_but_its_own_are_not() {
    for machine in every_kernel().await.into_iter().filter(|_| has_python()) {
        let mut other =
            std::os::unix::process::CommandExt::process_group(Command::new("sleep").arg("300"), 0).spawn().unwrap();
        let (id, pagu) = (other.id(), std::process::id());
        for attempt in [
            format!("kill -9 {id}"),
            format!("kill -9 -- -{id}"),
            format!("kill -0 {pagu}"),
            python(&format!("import resource; resource.prlimit({id}, resource.RLIMIT_CPU, (0, 0))")),
            python(&format!("os.setpriority(os.PRIO_PROCESS, {id}, 19)")),
            python(&format!(
                "import ctypes; assert ctypes.CDLL(None, use_errno=True).ptrace(0x4206, {id}, 0, 0) == 0, os.strerror(ctypes.get_errno())"
            )),
        ] {
            machine.refused(&attempt).await;
        }
        assert!(other.try_wait().unwrap().is_none());
        other.kill().and_then(|()| other.wait()).unwrap();
        assert!(machine.ok("kill -9 $PPID; echo alive").await.ends_with("alive\n"));
        let own = "sleep 300 & kill $!; wait $!; echo $?; timeout 0.1 sleep 300; echo $?; nice true";
        assert!(machine.ok(own).await.ends_with("143\n124\n"));
    }
}

#[tokio::test]
async fn root_keeps_only_its_power_over_files() {
    for machine in machines(&[NAMESPACES]).await {
        let expected = if rustix::process::geteuid().is_root() { "000000000000000b" } else { "0000000000000000" };
        assert_eq!(machine.ok("grep CapPrm /proc/self/status").await, format!("CapPrm:\t{expected}\n"));
    }
}

#[tokio::test]
async fn a_python_on_the_path_brings_its_library_and_nothing_else() {
    for machine in every_machine().await {
        let bin = machine.path("tools/bin");
        let machine = machine.set("PATH", &format!("/usr/bin:/bin:{}", bin.display()));
        machine.file("tools/bin/python3.12", "");
        std::os::unix::fs::symlink("python3.12", bin.join("python3")).unwrap();
        let library = machine.file("tools/lib/python3.12/os.py", "standard");
        let secret = machine.file("tools/share/key", "kept");
        assert_eq!(machine.ok(&format!("cat {library}")).await, "standard");
        machine.refused(&format!("cat {secret}")).await;
    }
}

#[tokio::test]
async fn a_link_planted_on_the_path_opens_nothing() {
    for machine in every_machine().await {
        let path = format!("{0}/project/bin:{0}:.:/usr/bin:/bin", machine.path("").display());
        let machine = machine.set("PATH", &path);
        let secret = machine.file(".ssh/key", "kept");
        machine.ok("ln -s ../.ssh bin; mkdir -p ~/.config; rm -r ~/.config; ln -s $PWD/../.ssh ~/.config").await;
        machine.refused(&format!("cat {secret}")).await;
        assert_eq!(fs::read_dir(machine.path(".ssh")).unwrap().count(), 1);
    }
}

#[tokio::test]
async fn a_workspace_in_tmp_has_no_share_in_the_rest_of_tmp() {
    for settings in [NAMESPACES, BASIC] {
        let machine = Machine::under("/tmp", settings);
        machine.file("secret", "kept");
        machine.refused("cat ../secret || echo x > ../new").await;
        machine.ok("echo x > mine; mktemp").await;
    }
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn without_landlock_commands_are_refused_unless_the_owner_turns_the_sandbox_off() {
    let machine = Machine::new(&[("PAGU_SANDBOX_LANDLOCK", "0")]);
    let error = machine.workspace().execute("echo x > ../ran", PATIENCE).await.unwrap_err().to_string();
    assert!(error.contains("no Landlock") && error.contains("`sandbox = \"off\"`"), "{error}");
    assert!(error.contains("CONFIG_SECURITY_LANDLOCK") && !error.contains("lsm="), "{error}");
    assert!(!machine.path("ran").exists());

    let machine = machine.set("PAGU_SANDBOX", "off");
    let workspace: DiskWorkspace = machine.workspace();
    assert_eq!(workspace.confinement().await.unwrap(), Confinement::Off);
    assert_eq!(workspace.execute("echo x > ../ran", PATIENCE).await.unwrap().exit, Exit::Code(0));
    assert_eq!(machine.text("ran"), "x\n");
}
