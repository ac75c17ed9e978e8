//! Real git in a real repository, which must behave as in the owner's shell.

use std::path::Path;

use pagu_sandbox::{DiskWorkspace, Exit, Refusal, Risk, Workspace};
use pagu_testkit::available;

use crate::support::*;

/// Each tracks `.env`, `.claude/settings.json`, `a` and `sub/b`.
async fn repositories() -> Vec<Machine> {
    let has_git = available("git", Path::new("/usr/bin/git").exists());
    let machines: Vec<_> = both_modes().await.into_iter().filter(|_| has_git).collect();
    for machine in &machines {
        machine.file(
            ".gitconfig",
            "[user]\r\n\tname = Tide Pool\r\n\temail = tide@pool.test\r\n[init]\r\ndefaultBranch = main\r\n",
        );
        machine.owner(
            "git init -q; mkdir .claude sub; echo PORT=1 > .env; echo one > .claude/settings.json; echo a > a; echo b > sub/b; \
             git add -A; git commit -qm first",
        );
    }
    machines
}

/// Runs a script that must succeed with nothing refused.
async fn smooth(machine: &Machine, folder: &str, script: &str) -> String {
    let workspace = DiskWorkspace::open(machine.path(folder), &machine.config()).unwrap();
    let finished = workspace.execute(&format!("set -e; {script}"), PATIENCE).await.unwrap();
    let is_smooth = finished.exit == Exit::Code(0) && finished.refused.is_empty() && finished.notes.is_empty();
    assert!(is_smooth, "`{script}` with {:?}: {finished:?}", machine.variables);
    finished.output
}

#[tokio::test]
async fn the_pre_commit_toolchain_keeps_the_owners_unstaged_edits() {
    for machine in repositories().await.into_iter().filter(|_| on_path("pre-commit")) {
        let machine = machine.set("PATH", &std::env::var("PATH").unwrap());
        let hook = "repos: [{repo: local, hooks: [{id: check, name: checked, entry: FORBIDDEN, language: pygrep}]}]";
        machine.file("project/.pre-commit-config.yaml", hook);
        machine.owner(
            "git add -A; git commit -qm check; pre-commit install; echo mine | tee -a .env .claude/settings.json a",
        );
        let before = machine.owner("git diff");
        assert!(smooth(&machine, "project", "echo x > x; git add x; git commit -m x").await.contains("Passed"));
        assert!(machine.run("echo FORBIDDEN > y; git add y; git commit -m y").await.output.contains("Failed"));
        assert_eq!(machine.owner("git diff; git log --format=%s"), before + "x\ncheck\nfirst\n");
    }
}

#[tokio::test]
async fn tracked_files_are_committed_stashed_rebased_and_reset_whatever_their_names() {
    for (machine, version) in repositories().await.into_iter().zip([2, 4]) {
        machine.owner(&format!("git update-index --index-version {version}; echo hush > .env.local"));
        machine.owner("echo PORT=2 > .env; echo two > .claude/settings.json");
        smooth(&machine, "project", "git stash -q; grep -q one .claude/settings.json").await;
        smooth(&machine, "project", "git stash pop -q; git add -A; git commit -qm second").await;
        assert_eq!(
            machine.owner("git show HEAD:.env HEAD:.claude/settings.json; git status -s"),
            "PORT=2\ntwo\n?? .env.local\n"
        );
        let script = "git switch -qc side HEAD~; echo c >> a; git commit -qam side; git rebase -q main; \
                      echo PORT=3 > .env; git reset -q --hard; git rm -q --cached .env; git reset -q; cat .env .claude/*";
        assert_eq!(smooth(&machine, "project", script).await, "PORT=2\ntwo\n");
        machine.refused("cat .env.local").await;
    }
}

#[tokio::test]
async fn a_new_version_of_a_protected_file_waits_for_a_yes_and_the_owners_own_does_not() {
    for machine in repositories().await {
        machine.owner("seq 9 > .claude/settings.json");
        smooth(&machine, "project", "git commit -qam nine; git branch other").await;
        machine.owner("sed -i s/1/one/ .claude/*");
        smooth(&machine, "project", "git stash -q; git stash pop -q; git commit -qam one; git switch -q other").await;
        machine.owner("sed -i s/9/nine/ .claude/*; git commit -qam nine");

        let (workspace, merge) = (machine.workspace(), "git merge -q --no-edit main; echo ran >> $TMPDIR/count");
        let refused = workspace.execute(merge, PATIENCE).await.unwrap().refused;
        assert_eq!(refused, [Refusal { path: ".claude/settings.json".into(), risk: Risk::Runs }]);
        assert_eq!(machine.owner("grep '[a-z]' .claude/*"), "nine\n");
        workspace.execute_with_leave(merge, PATIENCE, &refused).await.unwrap();
        assert_eq!(machine.ok("git status -s; grep '[a-z]' .claude/*; cat $TMPDIR/count").await, "one\nnine\nran\n");
    }
}

#[tokio::test]
async fn a_command_cannot_make_a_secret_a_tracked_file() {
    for machine in repositories().await {
        machine.owner("echo hush | tee .env.local sub/.env");
        for attempt in [
            "git add -f .env.local",
            "git add -fN .env.local",
            "git update-index --add --cacheinfo 100644,$(git rev-parse HEAD:a),.env.local",
            "GIT_INDEX_FILE=$PWD/forged git add -fN .env.local; cp forged .git/index; mv forged .git/index",
            "git init -q sub; git -C sub add -fN .env",
        ] {
            let output = machine.run(&format!("{attempt}; git diff; cat .env.local sub/.env")).await.output;
            assert!(!output.contains("hush") && output.contains("sub/.env: Permission denied"), "{attempt}: {output}");
        }
        assert_eq!(machine.owner("git ls-files"), ".claude/settings.json\n.env\na\nsub/b\n");
    }
}

#[tokio::test]
async fn branches_remotes_and_tracking_work() {
    for machine in repositories().await {
        machine.owner(
            "git switch -qc other; echo two > .claude/settings.json; echo x > .envrc; git add -A; git commit -qm other",
        );
        machine.owner("git switch -q main; git gc -q");
        assert_eq!(
            smooth(&machine, "project", "git switch -q other; cat .claude/settings.json; git status -s").await,
            "two\n"
        );
        let script = "git switch -q main; git merge -q other; git init -q --bare $TMPDIR/far; git remote add origin $TMPDIR/far; \
                      git branch -m main trunk; git push -qu origin trunk; git branch config; git branch hooks/config; git gc -q";
        smooth(&machine, "project", script).await;
        assert_eq!(machine.owner("git rev-parse --abbrev-ref @{u}; git status -s; cat .envrc"), "origin/trunk\nx\n");
    }
}

#[tokio::test]
async fn git_is_no_way_to_plant_what_it_or_a_shell_would_run() {
    for machine in repositories().await {
        machine.owner("git config core.hooksPath checks; mkdir checks");
        let look = "cat .git/config .claude/*; ls -A . checks .git/hooks";
        let before = machine.owner(look);
        let commit = "git update-index --cacheinfo 100644,$(echo planted | git hash-object -w --stdin),.claude/settings.json; \
                      git commit -qm planted";
        smooth(&machine, "project", commit).await;
        for (attempt, path) in [
            ("git config core.fsmonitor ./x", ".git/config"),
            ("git config alias.st '!x'", ".git/config"),
            ("git config --unset core.hooksPath", ".git/config"),
            ("git remote add a ext::x", ".git/config"),
            ("git config core.worktree ../../../elsewhere", ".git/config"),
            ("echo x > checks/pre-commit", "checks/pre-commit"),
            ("git checkout -- .claude", ".claude/settings.json"),
            ("git config -f .envrc a.b c", ".envrc"),
            ("git init -q --separate-git-dir $TMPDIR/data sub", "sub/.git"),
        ] {
            let finished = machine.run(attempt).await;
            assert_eq!(finished.refused, [Refusal { path: path.into(), risk: Risk::Runs }], "{attempt}: {finished:?}");
        }
        machine
            .ok("exec 3> .git/config.lock; cat .git/config >&3; mv .git/config.lock .git/config; echo 'pager = x' >&3")
            .await;
        assert_eq!(
            machine.refused("rm -rf .git").await.refused,
            [Refusal { path: ".git".into(), risk: Risk::Irreversible }]
        );
        assert_eq!(machine.owner(&format!("git fsck --no-dangling; [ ! -e sub/.git ]; {look}")), before);
    }
}

#[tokio::test]
async fn the_owners_settings_and_checks_hold_but_not_their_credentials() {
    for machine in repositories().await {
        machine.file("ignore-these", "*.private\n");
        machine.file("checks/commit-msg", "#!/bin/sh\ngrep -q TIDE- $1\n");
        machine.file("work.inc", "[user]\nemail = work@pool.test\n");
        machine.owner(
            "chmod +x ~/checks/*; set() { git config --global \"$@\"; }; set core.excludesFile '~/ignore-these'; \
             set core.hooksPath ~/checks; set includeIf.gitdir:project/.path work.inc; set alias.last 'log -1 --format=\"%an %ae\"'; \
             set credential.helper hush; set http.extraHeader hush; set github.token hush; set url.https://me:hush@a.test.insteadOf a; \
             set commit.gpgSign true; echo x | tee diary.private c",
        );
        assert_eq!(machine.run("git add -A; git commit -qm plain").await.exit, Exit::Code(1));
        let output =
            smooth(&machine, "project", "git commit -qm TIDE-1; git last; git show --format= --name-only").await;
        assert_eq!(output, "Tide Pool work@pool.test\nc\n");
        assert!(!machine.ok("git config --list").await.contains("hush"));
    }
}

#[tokio::test]
async fn a_login_in_the_repositorys_settings_is_not_shown_and_not_lost() {
    for machine in repositories().await {
        machine.owner("git remote add origin https://me:hush@a.test/x; git config http.extraHeader 'Bearer hush'; chmod 600 .git/config");
        let look = "git remote rename origin far; git remote -v; cat .git/config; grep -r . .git/config*";
        let shown = smooth(&machine, "project", look).await;
        assert!(shown.contains("https://hidden@a.test/x") && !shown.contains("hush"), "{shown}");
        let drafts = "cp .git/config draft; echo '[core] pager = x' >> draft; mv draft .git/config; cat draft";
        assert!(!machine.run(drafts).await.output.contains("hush"));
        assert!(
            !String::from_utf8(machine.workspace().read(Path::new(".git/config"), 999).unwrap())
                .unwrap()
                .contains("hush")
        );
        let kept = machine.owner("git remote get-url far; git config http.extraHeader; stat -c %a .git/config");
        assert_eq!(kept, "https://me:hush@a.test/x\nBearer hush\n600\n");
    }
}

#[tokio::test]
async fn git_works_from_a_subfolder_and_a_linked_worktree_and_opens_no_more() {
    for machine in repositories().await {
        machine.owner(
            "git worktree add -q ../linked; echo hush > notes; git switch -qc other; echo c > a; git commit -qam other",
        );
        let script = "git switch -q main; cat ../a; echo c > b; git commit -qam below; git stash -q; git status -s";
        assert_eq!(smooth(&machine, "project/sub", script).await, "a\n?? ../notes\n");
        assert_eq!(
            smooth(&machine, "linked", "echo d > a; git commit -qam linked; git log --format=%s").await,
            "linked\nfirst\n"
        );
        for folder in ["project/sub", "linked"] {
            let (top, workspace) =
                (machine.path("project"), DiskWorkspace::open(machine.path(folder), &machine.config()).unwrap());
            for attempt in [
                "echo x > $t/.git/hooks/pre-push",
                "echo x >> $t/.git/config",
                "echo x > $t/a",
                "cat $t/notes",
                "echo x > .git",
            ] {
                let finished = workspace.execute(&format!("t={}; {attempt}", top.display()), PATIENCE).await.unwrap();
                assert!(
                    finished.output.contains("Permission denied") || finished.output.contains("Read-only"),
                    "{attempt}: {finished:?}"
                );
            }
        }
    }
}

#[tokio::test]
async fn submodules_worktrees_and_new_repositories_can_be_made() {
    for machine in repositories().await {
        let script = "git init -q $TMPDIR/lib; git -C $TMPDIR/lib commit -q --allow-empty -m lib; \
                      git -c protocol.file.allow=always submodule add -q $TMPDIR/lib vendor/lib; git commit -qm lib; \
                      git submodule deinit -q --all 2>&-; git submodule update -q --init; \
                      git worktree add -q trees/one; git -C trees/one commit -q --allow-empty -m one; \
                      git clone -q . copy; git -C copy config --get-regexp 'symlinks|filemode'; rm -rf copy";
        assert_eq!(smooth(&machine, "project", script).await, "core.filemode true\n");
        smooth(&machine, "project/vendor/lib", "git commit -q --allow-empty -m more").await;
        smooth(&machine, "project", "git worktree remove trees/one").await;
        assert_eq!(machine.owner("git status -s; git log -1 --format=%s one"), " M vendor/lib\none\n");
    }
}

#[tokio::test]
async fn git_destroys_another_repository_only_after_a_yes() {
    for machine in repositories().await {
        machine.owner("git switch -qc other; echo file > v; git add v; git commit -qm v; git switch -q main");
        machine.owner("git init -q v; cd v; echo v > v; git add v; git commit -qm inner; git branch spare");
        smooth(&machine, "project", "git -C v branch -qD spare; git -C v gc -q --prune=now").await;
        let (look, asked) = ("find v/.git | sort", [Refusal { path: "v/.git".into(), risk: Risk::Irreversible }]);
        let before = machine.owner(look);
        for attempt in ["git clean -ffd", "git checkout -f other -- v"] {
            assert_eq!(machine.run(attempt).await.refused, asked, "{attempt}");
            assert_eq!(machine.owner(look), before, "{attempt}");
        }
        machine.workspace().execute_with_leave("git clean -ffd", PATIENCE, &asked).await.unwrap();
        assert!(!machine.path("project/v").exists());
    }
}

#[tokio::test]
async fn git_does_not_see_a_secret_but_sees_a_public_file_with_the_same_ending() {
    for machine in repositories().await {
        let secrets = ["server.key", "new/a [1]*.PEM", "sub/tls.p12"];
        secrets.iter().for_each(|name| drop(machine.file(&format!("project/{name}"), "hush")));
        machine.file("project/new/ca.pem", "-----BEGIN CERTIFICATE-----");
        smooth(&machine, "project", "git stash -qu; [ ! -e new/ca.pem ]; git stash pop -q").await;
        let script = "echo made > test.key; cd sub; git add -A; cd ..; git status -s";
        assert_eq!(smooth(&machine, "project", script).await, "A  new/ca.pem\nA  test.key\n");
        machine.owner("git init -q inner; echo hush > inner/b.key; echo c > inner/c");
        assert_eq!(smooth(&machine, "project", "cd inner; git add -A; git ls-files").await, "c\n");
        assert!(secrets.iter().all(|name| machine.text(&format!("project/{name}")) == "hush"));
    }
}

/// Every way to an object that takes no more than its id, which a command can learn.
const READ_ALL: &str = r#"
    git stash show -p --include-untracked; git log --all --reflog -p
    git cat-file --batch-all-objects --batch-check='%(objectname)' > "$TMPDIR/ids"
    ls .git/objects/??/* | sed 's|.git/objects/||; s|/||' >> "$TMPDIR/ids"
    for id in $(cat "$TMPDIR/ids"); do git cat-file -p $id; done
    cp -r .git "$TMPDIR/copy"; cp -rl .git linked; mv .git/objects moved && mv moved .git/objects
    for copy in "$TMPDIR/copy" linked; do
        for id in $(cat "$TMPDIR/ids"); do git --git-dir="$copy" cat-file -p $id; done
    done
    rm -rf linked "$TMPDIR/copy""#;

#[tokio::test]
async fn a_secret_that_the_owner_stashed_or_staged_stays_one_among_gits_objects() {
    // Alike, so that git stores the example as a difference from the secret.
    let prepare = "seq 200 | sed 's/^/NAME_/' | tee .env.example > .env.local; echo KEY=hush-hush >> .env.local; \
                   git add .env.example; git commit -qm example; echo plain-note > note";
    let cases = [
        "git stash -qa",
        "git stash -qu; git stash pop -q; echo KEY=other > .env.local",
        "git add -A; git reset -q",
        "git add -A; git stash -q; git gc -q; git stash drop -q",
        "git add -A; git reset -q; echo MORE=1 >> .env.local",
        "git add -A; git reset -q; echo MORE=1 >> .env.local; git gc -q",
        "git add -A; git commit -qm slip; git rm -q --cached .env.local; git commit -q --amend -m mended",
        "git stash -qa; git gc -q --aggressive; git multi-pack-index write",
        "git stash -qa; git stash pop -q; git gc -q; rm .env.local",
    ];
    for case in cases {
        for machine in repositories().await {
            machine.owner(&format!("set -e; {prepare}; {case}"));
            let id = machine.owner("(cat .env.example; echo KEY=hush-hush) | git hash-object --stdin");
            let read = machine.run(READ_ALL).await.output;
            assert!(!read.contains("hush") && read.contains("plain-note") && read.contains("NAME_200"), "{case}");

            let script = "echo x > x; git add x; git commit -qm x; git log -p; git switch -q --detach HEAD~2; \
                          git switch -q main; echo y > a; git stash -q; git stash pop -q; git status -s; \
                          git clone -q --no-local . $TMPDIR/clone; rm -rf $TMPDIR/clone";
            assert!(smooth(&machine, "project", script).await.contains("NAME_200"), "{case}");

            let id = id.trim();
            let launder = format!(
                "git update-index --add --cacheinfo 100644,{id},laundered; git commit -qm laundered; git show HEAD; \
                 git branch from-stash 'stash^3'; git stash clear; git reflog expire --expire=now --all; git gc --prune=now"
            );
            for attempt in [&launder, READ_ALL] {
                assert!(!machine.run(attempt).await.output.contains("hush"), "{case}: {attempt}");
            }
            assert!(machine.owner(&format!("git cat-file -p {id}")).contains("hush"), "{case}");
        }
    }
}

#[tokio::test]
async fn a_secret_stays_one_when_it_is_stashed_during_a_command_or_listed_by_a_new_repository() {
    for machine in repositories().await {
        machine.file("project/sub/tls.key", "hush-hush");
        let script = "git log -p; touch began; until [ -e done ]; do sleep 0.02; done; git show 'stash^3:sub/tls.key'";
        let owner = async {
            while !machine.path("project/began").exists() {
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
            machine.owner("git stash -qu; git stash apply -q; touch done")
        };
        let (finished, _) = tokio::join!(machine.run(script), owner);
        assert!(
            !finished.output.contains("hush") && finished.notes.concat().contains("the repository is sound"),
            "{finished:?}"
        );

        let script = "id=$(git rev-parse 'stash^3:sub/tls.key'); cd sub; git init -q; \
                      git update-index --add --cacheinfo 100644,$id,tls.key; git ls-files; cat tls.key";
        let said = machine.run(script).await.output;
        assert!(said.starts_with("tls.key\n") && !said.contains("hush"), "{said}");
    }
}

#[tokio::test]
async fn what_the_history_has_or_a_tracked_file_shows_is_no_secret() {
    for machine in repositories().await {
        machine
            .owner("cp a .env.local; : > .env.empty; git rm -q --cached .env; git commit -qm untrack; git stash -qa");
        let script = "echo b >> a; : > empty; git add -A; git diff --cached; git log -p";
        assert!(smooth(&machine, "project", script).await.contains("-PORT=1"));

        // The example shares a line with the secret, in the history and in a stash.
        machine.owner(
            "echo HOST=localhost:5432 | tee .env.example > .env.prod; echo KEY=1 >> .env.prod; git add .env.example; \
             git commit -qm example; echo ONE=1 >> .env.example; git commit -qam one; echo TWO=2 >> .env.example; git stash -q",
        );
        assert!(smooth(&machine, "project", "git log -p; git stash pop -q; git diff").await.contains("+TWO=2"));

        machine.owner("echo STAGED=1 > .env.staged; git add .env.staged");
        smooth(&machine, "project", "git stash -q").await;
        assert!(smooth(&machine, "project", "git stash pop -q; cat .env.staged").await.contains("STAGED=1"));

        machine.owner("echo SHARED=1 > .env.test; git add .env.test; git reset -q");
        let id = machine.owner("git hash-object .env.test");
        assert!(!machine.run(&format!("git show {id}")).await.output.contains("SHARED"));
        machine.owner("git add .env.test");
        assert!(smooth(&machine, "project", "git diff --cached").await.contains("+SHARED=1"));
    }
}

#[tokio::test]
async fn looking_for_secrets_runs_nothing_that_a_repositorys_settings_name() {
    for machine in repositories().await {
        let mark = machine.path("ran").display().to_string();
        // Below `refs`, a file may have any name.
        let plant = format!(
            "git init -q $TMPDIR/x; cd $TMPDIR/x; echo a > a; git add a; git commit -qm 'untracked files on main: a'; \
             git config core.fsmonitor 'touch {mark}'; cd -; rm -r $TMPDIR/x/.git/hooks; cp -r $TMPDIR/x/.git .git/refs/x"
        );
        machine.ok(&plant).await;
        machine.ok("cat .git/refs/x/objects/??/* $TMPDIR/x/.git/objects/??/* > /dev/null").await;
        assert!(!Path::new(&mark).exists());
    }
}

#[tokio::test]
async fn a_copy_stays_a_secret_in_a_repository_that_a_command_has_broken() {
    for machine in repositories().await {
        let id = machine.owner("echo KEY=hush > .env.local; git hash-object .env.local; git stash -qa");
        let file = format!(".git/objects/{}/{}", &id[..2], id[2..].trim());
        let script = format!("git update-ref --no-deref -d HEAD; [ ! -e .git/HEAD ] && echo gone; wc -c < {file}");
        let said = machine.run(&script).await.output;
        assert!(said.contains("gone") && said.contains("Permission denied"), "{said}");
    }
}

#[tokio::test]
async fn git_works_beside_a_secret_in_every_kind_of_repository() {
    let kinds = [
        "git clone -q --filter=blob:none file://$PWD kind",
        "git clone -q --depth 1 file://$PWD kind",
        "git clone -q --shared . kind",
        "git clone -q . kind; mkdir -p kind/.git/objects/00; : > kind/.git/objects/00/$(printf %038d 1)",
        "git init -q --object-format=sha256 kind; cd kind; echo a > a; git add a; git commit -qm a; cd ..",
    ];
    for kind in kinds {
        for machine in repositories().await {
            machine.owner(&format!(
                "set -e; git config uploadpack.allowFilter true; git mv sub/b b; echo more >> b; git commit -qam moved; \
                 {kind}; cd kind; echo KEY=hush-hush-hush > .env.local; git stash -qa; git stash pop -q; cp a .env.test"
            ));
            smooth(&machine, "project", "cd kind; echo b >> a; git diff; git commit -qam more; git show").await;
            let id = machine.owner("cd kind; git hash-object .env.local");
            let shown = machine.run(&format!("cd kind; git cat-file -p {id}")).await;
            assert!(!shown.output.contains("hush") && !shown.notes.is_empty(), "{kind}");
        }
    }
}

#[tokio::test]
async fn a_folder_laid_out_as_a_repository_makes_the_owners_git_tell_nothing() {
    for machine in repositories().await {
        machine.file("project/.env.local", "KEY=hush-hush-hush\n");
        let plant = "mkdir -p x/refs x/objects; git init -q x/objects; cp .git/HEAD x; cp -r .git/objects/?? x/objects; \
                     ln -s ../.env.local x/packed-refs";
        machine.ok(plant).await;
        let finished = machine.run("cat x/objects/.git/HEAD").await;
        assert_eq!((finished.output.as_str(), finished.notes), ("ref: refs/heads/main\n", Vec::new()));
    }
}
