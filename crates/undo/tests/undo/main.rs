//! Behaviour of `pagu-undo` through its public surface.

mod project;

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::{MetadataExt, symlink},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use pagu_config::{Config, Sources};
use pagu_sandbox::{DiskWorkspace, Exit, Workspace};
use pagu_testkit::{TestClock, TestHome};
use pagu_undo::{History, Recorded, Survey};

struct Project {
    home: TestHome,
    config: Config,
    clock: Arc<TestClock>,
    history: History,
}

impl Project {
    fn new(variables: &[(&str, &str)]) -> Self {
        let home = variables.iter().fold(TestHome::default(), |home, (name, value)| home.set(name, value));
        let path = ("PATH".into(), std::env::var("PATH").unwrap_or("/usr/bin:/bin".into()));
        let environment = home.variables.iter().cloned().chain([path]).collect();
        let config = Config::load(Sources { environment, ..Sources::default() }).unwrap();
        let clock = TestClock::at("2027-03-01T00:00:00Z");
        let history = History::new(&home.path(), &[&home.project()], &config, clock.clone());
        Self { home, config, clock, history }
    }

    fn hands(&self, work: &str) -> Recorded {
        let (workspace, work) = (DiskWorkspace::open(self.home.project(), &self.config).unwrap(), work.to_owned());
        Recorded::new(workspace, self.history.clone(), move || Ok(work.clone()))
    }

    async fn run(&self, work: &str, command: &str) {
        let finished = self.hands(work).execute(command, Duration::from_secs(300)).await.unwrap();
        assert_eq!(finished.exit, Exit::Code(0), "{command}: {}", finished.output);
    }

    fn path(&self, path: &str) -> PathBuf {
        self.home.project().join(path)
    }

    fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// Each entry's mode, and its content or target.
    fn state(&self) -> BTreeMap<String, (u32, Vec<u8>)> {
        let found = Survey::whole(&self.home.project(), &|_, _| false).found.into_iter();
        let content = |path: &str| match fs::read_link(self.path(path)) {
            Ok(target) => target.into_os_string().into_encoded_bytes(),
            Err(_) => fs::read(self.path(path)).unwrap_or_default(),
        };
        found.map(|(path, entry)| (path.clone(), (entry.mode(), content(&path)))).collect()
    }

    fn stored(&self, sql: &str) -> i64 {
        let db = rusqlite::Connection::open(self.home.path().join("undo.db")).unwrap();
        db.query_row(sql, [], |row| row.get(0)).unwrap()
    }
}

fn noise(seed: u64, bytes: usize) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    fastrand::Rng::with_seed(seed).fill(&mut noise);
    noise
}

#[tokio::test]
async fn any_run_of_changes_is_taken_back_and_put_back_exactly() {
    for (seed, mode) in [(1, "on"), (2, "basic"), (3, "off")] {
        let (project, mut dice) = (Project::new(&[("PAGU_SANDBOX", mode)]), fastrand::Rng::with_seed(seed));
        let names = ["a", "b", "d", "d/a", "d/e", "d/e/a b", "é"];
        let mut states = vec![project.state()];
        for number in 0..16 {
            let (work, mut commands) = (format!("cycle {number}"), Vec::new());
            for _ in 0..5 {
                let [one, other] = [(); 2].map(|()| dice.choice(names).unwrap());
                match dice.u8(..8) {
                    0 => drop(project.hands(&work).write(Path::new(one), &noise(dice.u64(..), 9))),
                    1 => drop(project.hands(&work).remove(Path::new(one))),
                    2 => commands.push(format!("echo {number} >> '{one}'")),
                    3 => commands.push(format!("mkdir -p '{one}' && echo {number} > '{one}/a'")),
                    4 => commands.push(format!("mv '{one}' '{other}'")),
                    5 => commands.push(format!("rm -r '{one}'")),
                    6 => commands.push(format!("ln -s nowhere '{one}'")),
                    _ => commands.push(format!("chmod 7{}0 '{one}'", dice.u8(..8))),
                }
            }
            project.run(&work, &format!("echo {number} > count; {} true", commands.join("; ") + "\n")).await;
            states.push(project.state());
        }
        for state in states.iter().rev().skip(1) {
            assert_eq!(project.history.undo(None, false).unwrap().left, []);
            assert_eq!(&project.state(), state);
        }
        assert!(project.history.undo(None, false).unwrap_err().to_string().contains("no change to take back"));
        for state in &states[1..] {
            project.history.undo(None, true).unwrap();
            assert_eq!(&project.state(), state);
        }
    }
}

#[tokio::test]
async fn the_owners_edits_stay_whenever_they_were_made() {
    let project = Project::new(&[]);
    ["before", "between", "after", "gone", "plain"].iter().for_each(|name| project.put(name, "old\n"));
    project.run("cycle 1", "true").await;
    project.put("before", "owner\n");
    project
        .run("cycle 2", "rm gone; mkdir made; for f in before between after plain made/a; do echo crab >> $f; done")
        .await;
    project.put("between", "owner\n");
    project.hands("cycle 2").write(Path::new("between"), b"crab again\n").unwrap();
    ["after", "gone", "made/mine"].iter().for_each(|name| project.put(name, "owner\n"));

    let outcome = project.history.undo(None, false).unwrap();
    assert_eq!(outcome.restored, ["before", "between", "made/a", "plain"]);
    let left = "after (it has changed since), between (an earlier edit stays, as someone built on it), gone (it has \
                changed since).";
    assert!(outcome.to_string().ends_with(left) && !outcome.fell_short(), "{outcome}");
    for name in ["before", "between", "after", "gone", "made/mine"] {
        assert_eq!(project.read(name), "owner\n", "{name}");
    }
    assert_eq!(project.read("plain"), "old\n");
}

#[tokio::test]
async fn git_data_keys_and_environments_are_neither_copied_nor_touched() {
    let project = Project::new(&[]);
    [".git/HEAD", "sub/.git/HEAD", ".git/old", ".env", ".venv/lib"]
        .iter()
        .for_each(|name| project.put(name, "private"));
    tokio::time::sleep(Duration::from_millis(30)).await;
    project.run("cycle 1", "for f in .git/HEAD .git/index sub/.git/HEAD .venv/lib a; do echo new > $f; done").await;
    project.hands("cycle 1").write(Path::new(".git/packed-refs"), b"new\n").unwrap();
    let mut expected = project.state();
    expected.remove("a");
    assert_eq!(project.history.undo(None, false).unwrap().restored, ["a"]);
    assert_eq!(project.state(), expected);
    assert_eq!(project.stored("SELECT count(*) FROM copies WHERE CAST(content AS TEXT) = 'private'"), 0);
}

#[tokio::test]
async fn a_link_in_place_of_a_folder_leads_an_undo_nowhere() {
    let project = Project::new(&[]);
    project.put("notes/a", "old");
    project.run("cycle 1", "rm notes/a").await;
    fs::remove_dir(project.path("notes")).unwrap();
    symlink(project.home.user(), project.path("notes")).unwrap();
    let refusal = project.history.undo(None, false).unwrap_err().to_string();
    assert!(refusal.contains("`notes` is no longer a folder"), "{refusal}");
    assert!(!project.home.user().join("a").exists());
}

#[tokio::test]
async fn a_command_that_is_cut_short_can_be_taken_back_but_not_while_it_runs() {
    let project = Project::new(&[]);
    project.hands("cycle 1").write(Path::new("a"), b"a").unwrap();
    let has_begun = async {
        while !project.path("half").exists() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        assert!(project.history.undo(None, false).unwrap_err().to_string().contains("still running"));
    };
    tokio::select! {
        () = project.run("cycle 1", "sleep 200 > half") => panic!("the command ended"),
        () = has_begun => {}
    }
    assert_eq!(project.history.undo(None, false).unwrap().restored, ["a", "half"]);
}

#[tokio::test]
async fn storage_is_deduplicated_and_bounded_by_size_and_by_age() {
    let project = Project::new(&[("PAGU_UNDO_MB", "1")]);
    project.put("a", noise(0, 100_000));
    project.run("cycle 0", "for n in 1 2 3; do cp a copy$n; done").await;
    assert_eq!(project.stored("SELECT count(*) FROM copies"), 1);

    for number in 1..60 {
        project.clock.advance(Duration::from_secs(60));
        project.hands(&format!("cycle {number}")).write(Path::new("a"), &noise(number, 100_000)).unwrap();
    }
    assert!(project.stored("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size") < 1_300_000);
    assert!((5..10).contains(&project.history.list(100).unwrap().len()));
    project.history.undo(None, false).unwrap();
    assert_eq!(fs::read(project.path("a")).unwrap(), noise(58, 100_000));

    project.clock.advance(Duration::from_secs(31 * 86_400));
    project.history.expire().unwrap();
    assert_eq!(project.stored("SELECT (SELECT count(*) FROM copies) + (SELECT count(*) FROM changes)"), 0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_second_look_at_a_large_folder_takes_in_only_what_changed() {
    let project = Project::new(&[]);
    (0..500).for_each(|number| project.put(&format!("f{}/{number}", number % 10), "x"));
    let look = || {
        let survey = Survey::since_last(0, &project.home.project(), &|_, _| false);
        let paths: Vec<_> = survey.found.keys().cloned().collect();
        survey.done();
        paths
    };
    assert_eq!((look().len(), look().len()), (510, 0));
    project.put("f3/3", "y");
    project.put("new/deep/a", "y");
    assert_eq!(look(), ["f3/3", "new", "new/deep", "new/deep/a"]);
    project.put("new/deep/b", "y");
    assert_eq!(look(), ["new/deep/b"]);
}

#[tokio::test]
async fn a_diff_says_what_it_cannot_show_and_a_forgotten_text_leaves_it() {
    let project = Project::new(&[]);
    project.put("script", "one\ntwo\n");
    project.run("cycle 1", "sed -i s/two/4417/ script; chmod 700 script; printf '\\0' > blob; seq 2000 > long").await;
    let change = project.history.of_work("cycle 1").unwrap().unwrap();
    let [blob, long, script] = &project.history.diff(&change).unwrap()[..] else { panic!("{change:?}") };
    assert_eq!((blob.kind, blob.note.as_deref()), ("added", Some("not text")));
    assert_eq!((long.added, long.diff.lines().count()), (2000, 1000));
    assert_eq!(script.diff, "@@ -1,2 +1,2 @@\n one\n-two\n+4417\n");
    assert!(script.note.as_ref().unwrap().ends_with("now mode 700"));

    project.history.erase(|copy, _| copy.contains("4417")).unwrap();
    assert_eq!(project.history.diff(&change).unwrap()[2].diff, "");
    assert!(!fs::read(project.home.path().join("undo.db")).unwrap().windows(8).any(|it| it == b"one\n4417"));
}

#[tokio::test]
async fn with_no_room_nothing_is_recorded_and_with_a_damaged_history_nothing_is_changed() {
    let project = Project::new(&[("PAGU_UNDO_MB", "0")]);
    project.run("cycle 1", "touch a").await;
    project.hands("cycle 1").write(Path::new("b"), b"b").unwrap();
    assert!(!project.home.path().join("undo.db").exists());

    let project = Project::new(&[]);
    fs::write(project.home.path().join("undo.db"), noise(1, 5_000)).unwrap();
    let refusal = project.hands("cycle 1").write(Path::new("b"), b"b").unwrap_err().to_string();
    assert!(refusal.contains("undo.db") && refusal.contains("--start-afresh") && !project.path("b").exists());
}
