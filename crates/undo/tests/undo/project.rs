//! A command beside its owner in a real repository, with namespaces and without.

use std::{collections::BTreeMap, fs, os::unix::process::CommandExt, path::Path, process::Command, time::Duration};

use pagu_sandbox::{Exit, Finished, Refusal, Risk, Workspace};
use pagu_testkit::available;
use pagu_undo::{Author, History};

use crate::{Project, noise};

const PATIENCE: Duration = Duration::from_secs(300);
/// So that two repositories with the same history have the same ids.
const GIT: &str = "export GIT_{AUTHOR,COMMITTER}_{NAME=a,EMAIL=a@a,DATE='1700000000 +0000'} GIT_EDITOR=true LC_ALL=C;";

fn projects(variables: &[(&str, &str)]) -> Vec<Project> {
    let has_git = available("git", Path::new("/usr/bin/git").exists());
    ["on", "basic"]
        .iter()
        .filter(|_| has_git)
        .map(|mode| Project::new(&[variables, &[("PAGU_SANDBOX", mode)]].concat()))
        .collect()
}

impl Project {
    /// Outside the sandbox. Gives the exit code and what was printed.
    fn shell(&self, script: &str) -> (Exit, String) {
        let mut shell = Command::new("/bin/bash");
        shell
            .env_clear()
            .env("PATH", std::env::var("PATH").unwrap_or("/usr/bin:/bin".into()))
            .current_dir(self.home.project());
        let said = shell.arg0("bash").args(["-c", &format!("exec 2>&1; {GIT} {script}")]).output().unwrap();
        (Exit::Code(said.status.code().unwrap()), String::from_utf8(said.stdout).unwrap())
    }

    fn owner(&self, script: &str) -> String {
        let (exit, said) = self.shell(&format!("set -e; {script}"));
        assert_eq!(exit, Exit::Code(0), "{script}: {said}");
        said
    }

    /// Calls `owner` between the two halves of one command.
    async fn beside(&self, work: &str, [first, second]: [&str; 2], owner: impl FnOnce()) -> Finished {
        let command = format!("{GIT} {first}\n: > .git/half; until [ -e .git/go ]; do sleep 0.005; done; {second}");
        let hands = self.hands(work);
        let (finished, ()) = tokio::join!(hands.execute(&command, PATIENCE), async {
            while fs::remove_file(self.path(".git/half")).is_err() {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
            owner();
            self.put(".git/go", "");
        });
        fs::remove_file(self.path(".git/go")).unwrap();
        finished.unwrap()
    }

    fn files(&self) -> BTreeMap<String, (u32, Vec<u8>)> {
        self.state()
            .into_iter()
            .filter(|(path, (mode, _))| !path.starts_with(".git/") && mode & 0o170_000 != 0o040_000)
            .collect()
    }
}

#[tokio::test]
async fn what_the_owner_saves_while_a_command_runs_is_never_taken_back() {
    for project in projects(&[]) {
        project.owner("git init -q; for f in theirs both renamed held plain; do echo old > $f; done");
        let first = "for f in both renamed plain; do echo crab >> $f; done; exec 3>> held; echo crab >&3";
        let owner = "for f in theirs both held new; do echo owner >> $f; done; echo owner > draft; mv draft renamed";
        project.beside("cycle 1", [first, "true"], || drop(project.owner(owner))).await;
        let outcome = project.history.undo(None, false).unwrap();
        assert_eq!(outcome.restored, ["plain"]);
        assert_eq!(Vec::from_iter(outcome.left.iter().map(|left| &left.path)), ["both", "held", "renamed"]);
        assert_eq!(project.owner("grep -l owner *; cat plain"), "both\nheld\nnew\nrenamed\ntheirs\nold\n");
    }
}

#[tokio::test]
async fn the_owners_edit_to_a_file_that_a_command_holds_open_is_never_taken_back() {
    for project in projects(&[]) {
        project.owner("git init -q; echo old | tee slow quick");
        // Files are recorded twice a second: here between the two closes, and then after both.
        for (name, rest) in [("slow", "sleep 1.2"), ("quick", "exec 3>&-")] {
            let (first, owner) = (format!("exec 3>> {name}; echo crab >&3"), format!("echo owner >> {name}"));
            project.beside(name, [&first, rest], || drop(project.owner(&owner))).await;
            let change = project.history.of_work(name).unwrap().unwrap();
            let refusal = project.history.undo(Some(&change.id), false).unwrap_err().to_string();
            assert!(refusal.contains(&format!("Left alone: {name}")), "{refusal}");
            assert_eq!(project.read(name), "old\ncrab\nowner\n");
        }
    }
}

#[tokio::test]
async fn a_closed_file_can_be_taken_back_while_its_command_lives_on() {
    for project in projects(&[]) {
        let hands = project.hands("cycle 1");
        hands.execute("echo crab > a; sleep 300 &", PATIENCE).await.unwrap();
        // The supervisor may close its own descriptor only after the shell has ended.
        let began = std::time::Instant::now();
        while project.history.list(1).unwrap().is_empty() {
            assert!(began.elapsed() < PATIENCE / 5, "the file was never recorded");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        assert_eq!(project.history.undo(None, false).unwrap().restored, ["a"]);
    }
}

#[tokio::test]
async fn what_git_tracks_is_covered_in_a_folder_that_tools_make_again() {
    for project in projects(&[]) {
        project.owner("git init -q; mkdir -p node_modules/p inner/.venv; git init -q inner");
        project.owner("echo old | tee node_modules/p/a inner/.venv/b; git add node_modules; git -C inner add .venv");
        project.owner("echo mine | tee -a node_modules/p/a inner/.venv/b node_modules/installed");
        for command in ["git checkout -q .; git -C inner checkout -q .", "rm -r node_modules inner/.venv"] {
            project.run(command, command).await;
            assert_eq!(project.history.undo(None, false).unwrap().restored, ["inner/.venv/b", "node_modules/p/a"]);
            assert_eq!(project.owner("cat node_modules/p/a inner/.venv/b"), "old\nmine\n".repeat(2));
        }
    }
}

#[tokio::test]
async fn a_folder_with_a_secret_is_not_moved() {
    for project in projects(&[]) {
        project.owner("mkdir -p cfg/deep; echo mine | tee cfg/c cfg/deep/a.key");
        let before = project.files();
        let finished = project.hands("cycle 1").execute("mv cfg cfg2", PATIENCE).await.unwrap();
        assert!(finished.exit == Exit::Code(1) && finished.notes[0].contains("cfg/deep/a.key"), "{finished:?}");
        assert_eq!(project.files(), before);
    }
}

#[tokio::test]
async fn a_change_is_taken_back_a_file_at_a_time_and_reads_so() {
    for project in projects(&[]) {
        project.owner("echo old | tee f g");
        project.run("A", "mkdir d; echo A | tee f g d/h").await;
        project.run("B", "echo B > f").await;
        let (history, standing) = (&project.history, || project.history.list(2).unwrap().pop().unwrap());
        let a = standing().id;
        assert_eq!(history.undo_files(None, false, &["d/h".into()]).unwrap().restored, ["d/h"]);
        assert!(!project.path("d").exists() && project.read("g") == "A\n");
        assert_eq!(history.undo(Some(&a), false).unwrap().restored, ["g"]);
        assert_eq!(history.undo(None, false).unwrap().work, "B");
        assert_eq!(
            (project.read("f"), standing().undone, standing().standing),
            ("A\n".into(), false, vec!["f".into()])
        );
        assert_eq!(history.undo(None, false).unwrap().restored, ["f"]);
        assert_eq!((project.read("f"), standing().undone), ("old\n".into(), true));
    }
}

#[tokio::test]
async fn git_clean_loses_nothing() {
    for project in projects(&[]) {
        project.owner(
            "git init -q; echo .env > .gitignore; git add -A; git commit -qm a; mkdir -p src/target venv node_modules",
        );
        project
            .owner("echo mine | tee .env src/target/model.py venv/notes node_modules/a; ln src/target/model.py second");
        let finished = project.hands("cycle 1").execute("git clean -fdxq", PATIENCE).await.unwrap();
        assert!(finished.notes[0].contains(".env") && project.path(".env").exists(), "{finished:?}");
        assert_eq!(
            project.history.undo(None, false).unwrap().restored,
            ["second", "src/target/model.py", "venv/notes"]
        );
        assert_eq!(project.read("src/target/model.py"), "mine\n");

        project.run("cycle 2", "ln second third").await;
        project.run("cycle 3", "echo crab > third").await;
        assert_eq!(project.history.undo(None, false).unwrap().restored, ["second", "third"]);
    }
}

#[tokio::test]
async fn more_than_the_history_holds_is_destroyed_only_if_git_has_it_or_after_a_yes() {
    for project in projects(&[("PAGU_UNDO_MB", "1")]) {
        for (folder, seed) in [("packed", 0), ("loose", 100), ("untracked", 200)] {
            (0..40).for_each(|number| project.put(&format!("{folder}/{number}"), noise(seed + number, 50_000)));
        }
        project.owner("git init -q; git add packed; git commit -qm a; git gc -q; git add loose; git commit -qm b");
        let before = project.files();
        project.run("cycle 1", "rm -r packed loose").await;
        assert_eq!(project.history.undo(None, false).unwrap().restored.len(), 80);

        let (hands, command) = (project.hands("cycle 2"), "rm -r untracked");
        let refused = hands.execute(command, PATIENCE).await.unwrap().refused;
        assert_eq!(refused, [Refusal { path: "untracked".into(), risk: Risk::Irreversible }]);
        // Looking at other projects costs no room.
        for other in ["packed", "loose", "untracked"].map(|name| project.path(name)) {
            let history = History::new(&project.home.path(), &[&other], &project.config, project.clock.clone());
            let disk = pagu_sandbox::DiskWorkspace::open(&other, &project.config).unwrap();
            pagu_undo::Recorded::new(disk, history, || Ok("run".into())).execute("ls; cat *", PATIENCE).await.unwrap();
        }
        assert_eq!(project.history.undo(None, false).unwrap().left, []);
        assert!(project.files() == before);

        let finished = project.hands("ASK-1").execute_with_leave(command, PATIENCE, &refused).await.unwrap();
        let lost = project.history.of_work("ASK-1").unwrap().unwrap().lost;
        let outcome = project.history.undo(None, false).unwrap();
        assert!(finished.exit == Exit::Code(0) && outcome.fell_short() && outcome.restored.len() + lost.len() == 40);
        assert_eq!(Vec::from_iter(outcome.left.into_iter().map(|left| left.path)), lost);
    }
}

#[tokio::test]
async fn a_file_that_is_too_large_to_copy_can_be_moved_and_is_never_lost() {
    for project in projects(&[("PAGU_UNDO_MB", "1")]) {
        [("films/a", 1), ("b", 2), ("c", 3)]
            .into_iter()
            .for_each(|(name, seed)| project.put(name, noise(seed, 1_500_000)));
        let before = project.files();
        let out_of_sight = "mkdir .tox; mv films .tox; rm -r .tox";
        let refused = project.hands("cycle 0").execute(out_of_sight, PATIENCE).await.unwrap().refused;
        assert_eq!(refused, [Refusal { path: "films/a".into(), risk: Risk::Irreversible }]);
        let command = "mv films old; mv old/a x; mv c d; mv b c; echo new > b; rm x; echo more >> d";
        let refused = project.hands("cycle 1").execute(command, PATIENCE).await.unwrap().refused;
        assert_eq!(refused, ["d", "x"].map(|path| Refusal { path: path.into(), risk: Risk::Irreversible }));
        assert!(project.history.undo_files(None, false, &["x".into()]).is_err() && project.path("x").exists());
        assert_eq!(project.history.undo(None, false).unwrap().left, []);
        assert!(project.files() == before);
        drop(project.history.undo(None, true));
        assert!(project.files() == before);
    }
}

#[tokio::test]
async fn a_box_knows_who_wrote_each_file_even_with_undo_off() {
    for project in projects(&[]).into_iter().chain(projects(&[("PAGU_UNDO_MB", "0")])) {
        let (the_box, config) = (project.home.path().join("crabs/coral/box"), &project.config);
        fs::create_dir_all(&the_box).unwrap();
        let history = History::new(the_box.parent().unwrap(), &[&the_box], config, project.clock.clone());
        let hands = || {
            pagu_undo::Recorded::new(
                pagu_sandbox::DiskWorkspace::open(&the_box, config).unwrap(),
                history.clone(),
                || Ok("work".into()),
            )
        };
        let crab = hands();
        let unpack =
            "cd $TMPDIR; echo a | tee old edited; touch -d 2001-01-01 old; chmod 644 *; tar c * | tar xpC $OLDPWD";
        crab.execute(unpack, PATIENCE).await.unwrap();
        crab.write(Path::new("tool"), b"a").unwrap();
        hands().follow("echo a > log", &|_| {}).await.unwrap();
        ["edited", "dropped"].iter().for_each(|name| fs::write(the_box.join(name), "owner").unwrap());
        let authors = ["old", "tool", "log", "edited", "dropped"].map(|name| history.author(name).unwrap().unwrap().1);
        assert_eq!(authors, [Author::Work, Author::Work, Author::Background, Author::Other, Author::Other]);
        assert_eq!(
            crab.take_written(),
            ["edited", "old", "tool"].map(|name| the_box.canonicalize().unwrap().join(name))
        );
    }
}

/// Two repositories get the same commands and the same edits of the owner's, one in the sandbox and one outside.
#[tokio::test]
async fn random_work_ends_as_it_does_outside_and_undo_loses_no_byte() {
    let first = std::env::var("PAGU_TEST_SEED").map_or(20, |seed| seed.parse().unwrap());
    for (seed, inside) in (first..).zip(projects(&[])) {
        let (outside, mut dice) = (Project::new(&[]), fastrand::Rng::with_seed(seed));
        let (plain, special) = (["a", "b c", "d/a", "d/é", "src/target/m"], [".env", ".claude/settings.json"]);
        for project in [&inside, &outside] {
            plain.iter().chain(&special).for_each(|name| project.put(name, "first\n"));
            project.owner("git init -qb main; git add -A; git commit -qm first; git branch side");
            project.owner("echo .env.local > .git/info/exclude; echo hush > .env.local");
        }
        for step in 0..25 {
            let mut half = || {
                let mut one = || {
                    let [f, g] = [(); 2].map(|()| format!("'{}'", dice.choice(plain).unwrap()));
                    let branch = dice.choice(["main", "side"]).unwrap();
                    #[rustfmt::skip]
                    let commands = [
                        format!("echo {step} >> {f}"), format!("sed -i 1s/^/{step}/ {f}"), format!("mv {f} {g}"),
                        format!("cp -p {f} {g}"), format!("rm -f {f}"), format!("chmod 755 {f}"), format!("ln -s gone {f}"),
                        "mv d e".into(), "rm -rf e; mkdir -p d src/target".into(), "git add -A; git commit -qm step".into(),
                        "git commit -qam step".into(), "git stash -qu".into(), "git stash pop -q || git reset -q --hard".into(),
                        format!("git switch -q {branch}"), format!("git merge -qX ours {branch} || git merge --abort"),
                        format!("git rebase -qX ours {branch} || git rebase --abort"), "git reset -q --hard".into(),
                        "git clean -fdq".into(), format!("git checkout -q {branch} -- {f}"),
                    ];
                    dice.choice(commands).unwrap()
                };
                [one(), one()].join("; ")
            };
            let halves = [half(), half()];
            let edited = dice.choice([&plain[..], &special].concat()).unwrap();
            let save =
                format!("mkdir -p $(dirname '{edited}'); [ -L '{edited}' ] && rm '{edited}'; echo owner {step} >");
            let save =
                if dice.bool() { format!("{save} '{edited}'") } else { format!("{save} draft; mv draft '{edited}'") };
            let (story, work) = (format!("seed {seed}, step {step}: {halves:?}, {save}"), format!("cycle {step}"));

            let mut expected = inside.files();
            let owner = || {
                inside.shell(&save);
                expected.extend(inside.files().remove_entry(edited));
            };
            let finished = inside.beside(&work, [&halves[0], &halves[1]], owner).await;
            let (exit, _) = [&halves[0], &save, &halves[1]].map(|script| outside.shell(script))[2];
            assert_eq!((finished.exit, &finished.refused[..]), (exit, &[][..]), "{story}: {finished:?}");
            let look = "git show-ref --head; git status -sb; git ls-files -s";
            assert_eq!(inside.owner(look), outside.owner(look), "{story}: {finished:?}");

            if let Some(change) = inside.history.of_work(&work).unwrap() {
                let undone = inside.history.undo(Some(&change.id), false);
                assert_eq!(inside.files(), expected, "{story}: {undone:?}");
                undone.iter().for_each(|_| drop(inside.history.undo(Some(&change.id), true).unwrap()));
                inside.owner("git status -s");
            } else {
                assert_eq!(inside.files(), expected, "{story}");
            }
            assert_eq!(inside.files(), outside.files(), "{story}");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_same_holds_for_an_ordinary_user() {
    if rustix::process::geteuid().is_root() {
        let mut tests = Command::new("/proc/self/exe");
        tests.args(["project::", "--test-threads", "2"]).uid(65534).gid(65534).current_dir("/");
        let output = tests.env_clear().envs(std::env::var("CI").map(|ci| ("CI", ci))).output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && said.contains("random_work"), "{said}");
    }
}
