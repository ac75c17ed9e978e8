//! Limits on a command and on a box. Each try is small, so that the machine is safe even if the limit fails.

use std::{io::ErrorKind, path::Path};

use pagu_sandbox::{Exit, Finished, Workspace};

use crate::support::*;

#[track_caller]
fn assert_stopped_by(key: &str, finished: &Finished) {
    let is_explained = finished.notes.iter().any(|note| note.contains(key));
    assert!(!matches!(finished.exit, Exit::Code(0) | Exit::TimedOut) && is_explained, "{finished:?}");
}

#[tokio::test]
async fn memory_is_limited_for_one_process_and_for_all_together() {
    for machine in machines(&[NAMESPACES, BASIC]).await.into_iter().filter(|_| has_python()) {
        let machine = machine.set("PAGU_COMMAND_MEMORY_MB", "48");
        machine.ok(&python("held = b'x' * (16 << 20)")).await;
        assert_stopped_by("`command_memory_mb`", &machine.run(&python("held = b'x' * (64 << 20)")).await);
        let four = python("import time; os.fork(); os.fork(); held = b'x' * (16 << 20); time.sleep(120)");
        assert_stopped_by("`command_memory_mb`", &machine.run(&four).await);
    }
}

#[tokio::test]
async fn processes_are_limited() {
    for machine in every_machine().await {
        let machine = machine.set("PAGU_COMMAND_PROCESSES", "8");
        machine.ok("for n in {1..4}; do sleep 0.15 & done; wait").await;
        assert_stopped_by(
            "`command_processes`",
            &machine.run("for n in {1..12}; do setsid sleep 120 & done; wait").await,
        );
    }
}

#[tokio::test]
async fn a_files_size_is_limited_and_the_limit_cannot_be_raised() {
    for machine in every_machine().await {
        let machine = machine.set("PAGU_COMMAND_FILE_MB", "1");
        assert_stopped_by("`command_file_mb`", &machine.run("ulimit -f unlimited; head -c 2M /dev/zero > big").await);
        assert_eq!(machine.path("project/big").metadata().unwrap().len(), 1 << 20);
    }
}

#[tokio::test]
async fn a_box_has_a_quota_and_can_be_tidied_when_it_is_full() {
    for machine in machines(&[NAMESPACES, BASIC]).await {
        let coral = machine.set("PAGU_BOX_MB", "2");
        let crab = coral.crab("coral");
        let run = async |command: &str| crab.execute(command, PATIENCE).await.unwrap();
        assert_stopped_by("`box_mb`", &run("head -c 3M /dev/zero > big").await);
        assert_eq!(run("rm big").await.exit, Exit::Code(0));

        let spread = "for file in a ~/b $TMPDIR/c; do head -c 1M /dev/zero > $file; done; sleep 120";
        assert_stopped_by("`box_mb`", &run(spread).await);
        let error = crab.write(Path::new("note"), b"more").unwrap_err();
        assert!(error.kind() == ErrorKind::QuotaExceeded && error.to_string().contains("`box_mb`"), "{error}");
        assert_eq!(run("sleep 0.3; rm ~/b $TMPDIR/c").await.exit, Exit::Code(0));
        crab.write(Path::new("note"), b"more").unwrap();

        let hidden = "mkdir shut; exec 3> shut/a 4> shut/b; chmod 0 shut; \
                      head -c 800K /dev/zero >&3; head -c 800K /dev/zero >&4; sleep 120";
        assert_stopped_by("`box_mb`", &run(hidden).await);
        assert_eq!(run("chmod 700 shut").await.exit, Exit::Code(0));
    }
}

#[tokio::test]
async fn a_command_cannot_fill_the_disk_through_a_project() {
    for machine in both_modes().await {
        let machine = machine.set("PAGU_BOX_MB", "2");
        machine.owner("head -c 3M /dev/zero > large");
        machine.ok("mv large moved; sleep 0.3").await;
        let many = "mkdir node_modules; for n in {1..30}; do head -c 100K /dev/zero > node_modules/$n; done; sleep 120";
        assert_stopped_by("`box_mb`", &machine.run(many).await);
    }
}
