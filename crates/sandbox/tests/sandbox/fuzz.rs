use std::{
    fs,
    path::Path,
    sync::{Arc, Mutex},
};

use axum::Router;
use pagu_sandbox::{Exit, Repository, Workspace};
use pagu_testkit::{available, fuzz, serve};

use crate::support::*;

const SEND_EACH: &str = "
for name in os.listdir('cases'):
    s = socket.create_connection(('127.0.0.1', int(os.environ['HTTP_PROXY'].split(':')[2])))
    try: s.sendall(open('cases/' + name, 'rb').read()); s.shutdown(socket.SHUT_WR); s.makefile('rb').read()
    except OSError: pass
    os.remove('cases/' + name)";

/// Only what follows the host is damaged, so that each request is aimed at a listener of the test's own.
#[tokio::test]
async fn requests_to_the_proxy() {
    let Some(machine) = machines(&[NAMESPACES]).await.pop().filter(|_| has_python()) else { return };
    let heard = Arc::new(Mutex::new(Vec::new()));
    let [listed, other] = [true, false].map(|is_listed| {
        let heard = heard.clone();
        serve(Router::new().fallback(async move || heard.lock().unwrap().push(is_listed)))
    });
    let machine = machine.set("PAGU_TRUSTED_HOSTS", &listed.address.to_string());
    let samples: [&[u8]; 3] = [
        b"a/../b?c=%20#d HTTP/1.1\r\nHost: other.test\r\nContent-Length: 4\r\nProxy-Connection: close\r\n\r\nbody",
        b"HTTP/1.1\r\nHost: other.test\r\n\r\nGET / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
        b"HTTP/1.1\r\n\r\n\x16\x03\x01\x00\x2d\x01\x00\x00\x29\x03\x03abcdefghijklmnopqrstuvwxyz012345\x00\x00\x02\x13\x01\x01\x00",
    ];
    fs::create_dir(machine.path("project/cases")).unwrap();
    let mut cases = fuzz(150, &samples);
    while let batch @ [_, ..] = &Vec::from_iter(cases.by_ref().take(50))[..] {
        for (number, rest) in batch.iter().enumerate() {
            let host = if number % 5 == 4 { other.address } else { listed.address };
            let start =
                if rest.starts_with(b"HTTP") { format!("CONNECT {host} ") } else { format!("POST http://{host}/") };
            fs::write(machine.path(&format!("project/cases/{number}")), [start.as_bytes(), rest].concat()).unwrap();
        }
        machine.ok(&python(SEND_EACH)).await;
    }
    let heard = heard.lock().unwrap();
    assert!(heard.contains(&true) && !heard.contains(&false));
}

#[test]
fn lists_of_hosts_and_the_owners_mirrors() {
    let samples = [
        "a.example:443,*.b.example,[::1]:80,192.0.2.1",
        "[global]\nindex-url = https://me:pw@a.example/simple\nextra-index-url =\n  http://b.example:81/\n",
        "registry=\"https://a.example/\"\n@me:registry=https://b.example\n; note\n",
        "[source.crates-io]\nreplace-with = 'a'\n[source.a]\nregistry = 'sparse+https://a.example/'\n",
    ];
    let mut machine = Machine::new(&[]);
    let plain = machine.config();
    for text in fuzz(300, &samples).texts() {
        [".pip/pip.conf", ".npmrc", ".cargo/config.toml"].iter().for_each(|name| drop(machine.file(name, &text)));
        let hosts = pagu_sandbox::command_hosts(&plain).unwrap();
        assert!(hosts.iter().all(|host| !host.contains(['@', '/', ' ', '\n'])), "{hosts:?}");
        machine.variables.truncate(1);
        machine = machine.set("PAGU_TRUSTED_HOSTS", &text);
        drop(pagu_sandbox::command_hosts(&machine.config()));
    }
}

/// It tracks `.env` and two more files, and not the secret `.env.local`. With fixed dates, its objects are always the same.
fn repository() -> Option<Machine> {
    available("git", Path::new("/usr/bin/git").exists()).then_some(())?;
    let date = "2027-01-01T00:00:00Z";
    let machine = Machine::new(BASIC).set("GIT_AUTHOR_DATE", date).set("GIT_COMMITTER_DATE", date);
    machine.file(".gitconfig", "[user]\nname = A\nemail = a@pool.test\n");
    machine.owner(
        "git init -q; mkdir sub; echo PORT=1 | tee .env sub/a sub/ab; git add -A; git commit -qm first; \
         echo KEY=hush-hush-hush > .env.local",
    );
    Some(machine)
}

#[test]
fn gits_index() {
    let Some(machine) = repository() else { return };
    let (index, config) = (machine.path("project/.git/index"), machine.config());
    // Read from the tree, its entries have no times or inodes.
    let samples = [2, 4].map(|version| {
        machine.owner("rm .git/index; git read-tree HEAD; git update-index --skip-worktree sub/a");
        machine.owner(&format!("git update-index --index-version {version}"));
        fs::read(&index).unwrap()
    });
    for (number, input) in fuzz(300, &samples).binary().enumerate() {
        fs::write(&index, input).unwrap();
        let workspace = pagu_sandbox::DiskWorkspace::open(machine.path("project"), &config).unwrap();
        let [tracked, secret] = [".env", ".env.local"].map(|name| workspace.read(Path::new(name), 99).is_ok());
        assert!(!secret && (tracked || number >= samples.len()));
    }
}

/// The pack holds a stashed secret, so whenever its index still says so, the pack is not read as it is.
#[test]
fn the_index_of_a_pack() {
    let Some(machine) = repository() else { return };
    let made = machine.owner(
        "git stash -uq; git stash apply -q >&2; git repack -adq; chmod u+w .git/objects/pack/*; ls .git/objects/pack/*.idx",
    );
    let (top, name) = (machine.path("project"), Path::new(made.trim()));
    let (repository, pack) =
        (Repository::around(&top).unwrap(), fs::read(top.join(name).with_extension("pack")).unwrap());
    for (number, input) in fuzz(15, &[fs::read(top.join(name)).unwrap()]).binary().enumerate() {
        fs::write(top.join(name), input).unwrap();
        let copy = repository.copy_of(fs::File::open(top.join(".env.local")).unwrap()).unwrap();
        let shown = machine.workspace().read(&name.with_extension("pack"), 1 << 20).unwrap_or_default();
        assert!(if copy.is_some() { shown != pack } else { number > 0 });
    }
}

const LOGINS: [&str; 2] = ["\turl = https://me:hush@a.test/x\n", "\textraHeader = Bearer hush\n"];

#[test]
fn logins_in_gits_settings() {
    let Some(machine) = repository() else { return };
    let (sample, workspace) = (format!("[remote \"far\"]\n{}[http]\n{}", LOGINS[0], LOGINS[1]), machine.workspace());
    for input in fuzz(300, &[sample]) {
        fs::write(machine.path("project/.git/config"), &input).unwrap();
        let shown = workspace.read(Path::new(".git/config"), 1 << 20).unwrap();
        let [given, shown] = [&input, &shown].map(|text| Vec::from_iter(text.split_inclusive(|byte| *byte == b'\n')));
        assert_eq!(given.len(), shown.len());
        for (given, shown) in given.into_iter().zip(shown) {
            assert!(LOGINS.iter().all(|login| shown != login.as_bytes()));
            assert!(shown == given || given.contains(&b'=') || given.contains(&b'@'));
        }
    }
}

/// The owner's settings reach a command in a form that git can read, and a command's draft brings in no program.
#[tokio::test]
async fn gits_settings() {
    let Some(machine) = repository() else { return };
    let owners = "[user]\nname = \"A \\\"B\\\"\\n[credential]\\nhelper = a\"\n[diff \"a.\\\\b\"]\nbinary\n[credential]\nhelper = b\n";
    let draft = "[core]\nbare = false\n[remote \"far.a\"]\nurl = https://hidden@a.test/x\n[user]\nname = \"a\\\n\" # [core] pager = a\n";
    let script = "git config -f .git/config user.name; cp draft .git/config.lock; mv .git/config.lock .git/config; \
                  rm -f .git/config.lock; cd /; git config --list --name-only";
    for (number, parts) in fuzz(20, &[owners, draft]).parts().enumerate() {
        fs::write(machine.path(".gitconfig"), &parts[0]).unwrap();
        fs::write(machine.path("project/draft"), &parts[1]).unwrap();
        machine.file("project/.git/config", &format!("[remote \"far.a\"]\n{}", LOGINS[0].trim_start()));
        let finished = machine.run(script).await;
        let is_passed = |key: &str| key.starts_with("credential.");
        assert!(finished.exit == Exit::Code(0) && !finished.output.lines().any(is_passed), "{finished:?}");
        let kept = machine.owner("cd /; HOME=/nowhere git config --list -f \"$OLDPWD/.git/config\"");
        assert!(!kept.lines().any(|line| line.starts_with("core.pager")), "{kept}");
        assert!(number > 0 || kept.contains("me:hush@") && kept.contains("user.name=a"), "{kept}");
    }
}
