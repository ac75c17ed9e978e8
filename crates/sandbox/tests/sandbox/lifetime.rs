//! Commands that do not let go, or never stop printing.

use std::{fs, process::Command, time::Duration};

use pagu_sandbox::{DiskWorkspace, Exit, Finished, Workspace};
use pagu_testkit::eventually;

use crate::support::*;

/// Starts four processes that try to get away, each with the word `mark` in its command line.
fn runaways(mark: &str) -> String {
    format!(
        "trap '' TERM HUP; hold() {{ exec -a {mark} sleep 900; }}; export -f hold; \
         hold & ( (hold &) &); setsid bash -c 'hold & hold' & "
    )
}

fn mark(machine: &Machine) -> String {
    format!("mark{}", machine.path("").file_name().unwrap().display())
}

fn alive(mark: &str) -> usize {
    let commands = fs::read_dir("/proc").unwrap().flatten().flat_map(|entry| fs::read(entry.path().join("cmdline")));
    commands.filter(|command| command.starts_with(mark.as_bytes())).count()
}

async fn until_alive(mark: &str) {
    while alive(mark) < 4 {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

async fn every_mode() -> Vec<Machine> {
    machines(&[NAMESPACES, BASIC, OLD_BASIC, &[("PAGU_SANDBOX", "off")]]).await
}

/// Lengthens the limit until the command had time to print, so that a busy machine cannot fail the test.
async fn time_out(machine: &Machine, command: &str, printed: impl Fn(&str) -> bool) -> Finished {
    for doubling in 0..8 {
        let finished = machine.workspace().execute(command, Duration::from_millis(300 << doubling)).await.unwrap();
        assert_eq!(finished.exit, Exit::TimedOut, "{}", finished.output);
        if printed(&finished.output) {
            return finished;
        }
    }
    panic!("`{command}` never printed what it should");
}

#[tokio::test]
async fn a_command_returns_when_its_shell_ends_and_the_rest_ends_with_the_workspace() {
    for machine in every_mode().await {
        assert_eq!(machine.ok("sleep 900 & echo up").await, "up\n");
        assert_eq!(machine.ok("cat").await, "");
        let finished = machine.run("echo out; echo error >&2; echo out; exit 3").await;
        assert_eq!((finished.exit, finished.output.as_str()), (Exit::Code(3), "out\nerror\nout\n"));
        assert_eq!(machine.run("kill -9 $$").await.exit, Exit::Signal(9));

        let (mark, workspace) = (mark(&machine), machine.workspace());
        let finished = workspace.execute(&runaways(&mark), PATIENCE).await.unwrap();
        assert!(finished.notes[0].contains("background"), "{finished:?}");
        until_alive(&mark).await;
        workspace.execute("sleep 900", Duration::from_millis(50)).await.unwrap();
        assert_eq!(alive(&mark), 4);
        drop(workspace);
        eventually("the processes to die", || (alive(&mark) == 0).then_some(()));
    }
}

#[tokio::test]
async fn a_server_in_the_background_serves_later_commands_and_no_other_workspace() {
    for machine in every_machine().await.into_iter().filter(|_| has_python() && on_path("curl")) {
        let workspace = machine.workspace();
        let run = async |command: &str| workspace.execute(command, PATIENCE).await.unwrap();
        machine.file("project/page", "tide");
        run("/usr/bin/python3 -u -m http.server 0 > log 2>&1 & echo $! > pid; until grep -q port log; do sleep 0.02; done").await;
        let fetch = "curl -sS localhost:$(grep -o 'port [0-9]*' log | cut -c6-)/page";
        assert_eq!(run(fetch).await.output, "tide");
        assert_eq!(machine.run(fetch).await.exit, Exit::Code(7));
        let stopped =
            run(&format!("kill $(cat pid) || exit; while [ -e /proc/$(cat pid) ]; do sleep 0.02; done; {fetch}")).await;
        assert_eq!(stopped.exit, Exit::Code(7), "{stopped:?}");
    }
}

#[tokio::test]
async fn the_time_limit_kills_everything_and_keeps_the_output() {
    for machine in every_mode().await {
        let mark = mark(&machine);
        time_out(&machine, &(runaways(&mark) + "echo begun; hold | cat"), |output| output == "begun\n").await;
        assert_eq!(alive(&mark), 0);
    }
}

#[tokio::test]
async fn dropping_the_future_kills_everything() {
    for machine in every_mode().await {
        let mark = mark(&machine);
        let command = runaways(&mark) + "wait";
        tokio::select! {
            finished = machine.run(&command) => panic!("{finished:?}"),
            () = until_alive(&mark) => {}
        }
        eventually("the processes to die", || (alive(&mark) == 0).then_some(()));
    }
}

/// Starts itself again, to be the pagu that is killed.
#[tokio::test]
async fn killing_pagu_kills_everything() {
    if let Ok(mark) = std::env::var("PAGU_TEST_MARK") {
        let config = pagu_config::Config::load(pagu_config::Sources::from_process()).unwrap();
        DiskWorkspace::open(".", &config).unwrap().execute(&(runaways(&mark) + "wait"), PATIENCE).await.unwrap();
        return;
    }
    for machine in every_mode().await {
        let mark = mark(&machine);
        let mut pagu = Command::new("/proc/self/exe");
        pagu.args(["--exact", "lifetime::killing_pagu_kills_everything"]).stdout(std::process::Stdio::null());
        pagu.env_clear().envs(machine.variables.clone()).env("PAGU_TEST_MARK", &mark);
        let mut pagu = pagu.current_dir(machine.path("project")).spawn().unwrap();
        eventually("the processes to start", || (alive(&mark) == 4).then_some(()));
        pagu.kill().and_then(|()| pagu.wait()).unwrap();
        eventually("the processes to die", || (alive(&mark) == 0).then_some(()));
    }
}

#[tokio::test]
async fn endless_output_is_cut_between_characters() {
    let machine = Machine::new(&[]);
    for start in ["", "printf a;", "printf ab;"] {
        let endless = format!("{start} yes € | tr -d '\\n'");
        let output = time_out(&machine, &endless, |output| output.contains("bytes of output were cut")).await.output;
        assert!(output.len() < (1 << 20) + 100 && !output.contains('\u{FFFD}') && output.ends_with('€'));
    }
    let output = machine.ok("seq 1000000").await;
    assert!(output.starts_with("1\n2\n") && output.ends_with("\n999999\n1000000\n"));
}

#[tokio::test]
async fn a_command_that_cannot_be_passed_on_is_refused() {
    let machine = Machine::new(&[]);
    for command in ["a\0b".into(), "#".repeat(128 * 1024)] {
        let error = machine.workspace().execute(&command, PATIENCE).await.unwrap_err();
        assert!(error.to_string().contains("128 KiB"), "{error}");
    }
    machine.ok(&"#".repeat(128 * 1024 - 1)).await;
}

/// Runs in a process of its own, whose helper no other test shares.
#[tokio::test]
async fn a_helper_that_died_is_replaced() {
    if std::env::var_os("PAGU_TEST_ALONE").is_none() {
        let mut alone = Command::new("/proc/self/exe");
        alone.args(["--exact", "lifetime::a_helper_that_died_is_replaced"]).env("PAGU_TEST_ALONE", "1");
        let said = String::from_utf8(alone.output().unwrap().stdout).unwrap();
        return assert!(said.contains("1 passed"), "{said}");
    }
    let machine = Machine::new(&[("PAGU_SANDBOX", "off")]);
    let field = |id: &str, at: usize| {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).unwrap();
        stat.rsplit(')').next().unwrap().split_whitespace().nth(at).unwrap().to_owned()
    };
    let helper = machine.ok("cut -d' ' -f4 /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/stat").await.trim().to_owned();
    assert_eq!(field(&helper, 1), std::process::id().to_string());
    machine.ok(&format!("kill -9 {helper}")).await;
    eventually("the helper to die", || (field(&helper, 0) == "Z").then_some(()));
    assert_eq!(machine.ok("echo again").await, "again\n");
}
