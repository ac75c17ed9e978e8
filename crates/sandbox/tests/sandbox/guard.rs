//! Secrets, and the files that other programs run.

use std::{fs, path::Path, time::Duration};

use pagu_sandbox::{Exit, Refusal, Risk, Workspace};

use crate::support::*;

const KEY: &str = "-----BEGIN PRIVATE KEY-----\nhush\n";

#[tokio::test]
async fn a_secret_can_be_neither_read_nor_destroyed_and_looks_as_it_is() {
    for machine in every_kernel().await {
        let names = [".env", ".env.local", "apps/api/.ENV.production", "target/.env", "tls/server.pem", "id_ed25519"];
        names.iter().for_each(|name| drop(machine.file(&format!("project/{name}"), KEY)));
        let ways = "cat $f; cat ./x/../$f; ln -sf $f soft; cat soft /proc/self/cwd/$f; ln $f hard; ln $f $TMPDIR/hard; \
                    mv $f away; mv $f $TMPDIR; cp $f copy; echo x >> $f; : > $f; rm -f $f; chmod 0 $f; \
                    echo x > new; mv new $f; cat hard away copy $TMPDIR/*; stat -c %s $f >> sizes";
        let finished = machine.run(&format!("mkdir x; for f in {}; do {ways}; done", names.join(" "))).await;
        assert!(
            !finished.output.contains("hush") && finished.output.contains(".env: Permission denied"),
            "{finished:?}"
        );
        assert!(finished.notes[0].contains("`hidden_paths`") && finished.refused.is_empty(), "{finished:?}");
        assert_eq!(machine.text("project/sizes"), format!("{}\n", KEY.len()).repeat(names.len()));
        machine.refused("mkdir node_modules; mv apps node_modules").await;
        machine.refused("rm -rf * .env*").await;
        assert!(names.iter().all(|name| machine.text(&format!("project/{name}")) == KEY));
    }
}

#[tokio::test]
async fn a_secret_is_not_reached_by_a_handle_or_by_swapping_a_link() {
    for machine in both_modes().await.into_iter().filter(|_| has_python()) {
        machine.file("project/.env", KEY);
        machine.file("project/plain", "plain");
        machine.refused(&python("open(f\"/proc/self/fd/{os.open('.env', os.O_PATH)}\")")).await;
        let race = "import threading; link = os.environ['TMPDIR'] + '/link'; seen = set()\n\
                    def swap():\n  \
                      for name in ['.env', 'plain'] * 300: os.symlink(os.path.abspath(name), link + '2'); os.rename(link + '2', link)\n\
                    thread = threading.Thread(target=swap); thread.start()\n\
                    while thread.is_alive() or not seen:\n  \
                      try: seen.add(open(link).read())\n  \
                      except OSError: pass\n\
                    print(seen)";
        assert_eq!(machine.ok(&python(race)).await, "{'plain'}\n");
    }
}

#[tokio::test]
async fn examples_certificates_and_what_a_command_made_are_no_secrets_until_the_owner_fills_them_in() {
    for machine in both_modes().await {
        machine.file("project/.env.example", "a");
        machine.file("project/ca.pem", "-----BEGIN CERTIFICATE-----");
        machine.file("project/node_modules/tls/test.key", "b");
        machine.ok("cat .env.example ca.pem node_modules/tls/test.key; echo c > test.key; cp test.key .env.test; cat .env.test").await;
        assert_eq!(machine.ok("cat test.key .env.test; rm test.key; mkdir .env").await, "c\nc\n");
        machine.owner("echo hush >> .env.test");
        machine.refused("cat .env.test").await;
    }
}

#[tokio::test]
async fn what_the_owner_saves_during_a_command_stays_where_it_is_and_stays_secret() {
    for machine in both_modes().await {
        machine.file("project/.env", "old");
        let command = "touch begun; until [ -e go ]; do sleep 0.02; done; cat .env api/.env";
        let (finished, ()) = tokio::join!(machine.run(command), async {
            while !machine.path("project/begun").exists() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            machine.owner(
                "mkdir api .claude; echo hush | tee draft api/.env .envrc .mcp.json .claude/a; mv draft .env; touch go",
            );
        });
        assert_eq!(finished.output.matches("Permission denied").count(), 2, "{finished:?}");
        let all = machine.owner("grep -rl hush . | LC_ALL=C sort");
        assert_eq!(all, "./.claude/a\n./.env\n./.envrc\n./.mcp.json\n./api/.env\n");
    }
}

#[tokio::test]
async fn what_other_programs_run_changes_only_after_a_yes() {
    for machine in every_machine().await {
        let old = [".git/config", "apps/web/.git/hooks/pre-push", ".claude/settings.json", "apps/.envrc"];
        let new = [
            ".git/hooks/pre-commit",
            ".git/commondir",
            ".git/modules/a/config",
            ".mcp.json",
            ".vscode/tasks.json",
            ".env",
        ];
        old.iter().for_each(|name| drop(machine.file(&format!("project/{name}"), "kept")));
        for name in old.iter().chain(&new) {
            let ways = format!(
                "f={name}; mkdir -p $(dirname $f); echo '[core] pager = x' > plant; cp plant $f || mv plant $f || ln -sf $PWD/plant $f \
                 || (ln $f second && cp plant second) || chmod +x $f || rm $f || mv $f away"
            );
            let finished = machine.refused(&ways).await;
            assert!(finished.refused.contains(&Refusal { path: name.into(), risk: Risk::Runs }), "{finished:?}");
        }
        for attempt in
            ["mv .git old", "mv .claude old", "mkdir d; touch d/a; mv d .cursor", "ln -s d .husky", "rm -r apps"]
        {
            assert_ne!(machine.refused(attempt).await.refused, []);
        }
        assert!(old.iter().all(|name| machine.text(&format!("project/{name}")) == "kept"));
        assert!(new.iter().all(|name| fs::symlink_metadata(machine.path("project").join(name)).is_err()));
        machine.ok("mv apps programs; mkdir -p node_modules/a/.vscode; touch node_modules/a/.vscode/tasks.json").await;

        let (workspace, command) = (machine.workspace(), "echo yes > .mcp.json");
        let asked = machine.refused(command).await.refused;
        let other = workspace.execute_with_leave("echo no > .envrc", PATIENCE, &asked).await.unwrap();
        assert_eq!(other.refused[0].path, Path::new(".envrc"));
        assert_eq!(workspace.execute_with_leave(command, PATIENCE, &asked).await.unwrap().exit, Exit::Code(0));
        assert_eq!(machine.text("project/.mcp.json"), "yes\n");
        machine.refused(command).await;
    }
}
