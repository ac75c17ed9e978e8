//! File operations.

use std::{
    fs,
    io::ErrorKind,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use pagu_sandbox::{DiskWorkspace, Kind, MemoryWorkspace, Workspace};

use crate::support::Machine;

fn path(text: &str) -> &Path {
    Path::new(text)
}

#[test]
fn disk_and_memory_behave_alike() {
    let machine = Machine::new(&[]);
    for workspace in [&machine.workspace() as &dyn Workspace, &MemoryWorkspace::default()] {
        workspace.write(path("notes/tides.md"), b"high").unwrap();
        workspace.write(&workspace.root().join("notes-old"), b"").unwrap();
        assert_eq!(workspace.read(path("./notes/../notes/tides.md"), 4).unwrap(), b"high");
        for root in ["", "."] {
            let listed = workspace.list(path(root)).unwrap().into_iter().map(|entry| (entry.name, entry.stat.kind));
            assert_eq!(listed.collect::<Vec<_>>(), [("notes".into(), Kind::Folder), ("notes-old".into(), Kind::File)]);
        }
        assert_eq!(workspace.stat(path("notes/tides.md")).unwrap().size, 4);
        let errors = [
            (workspace.read(path("notes/tides.md"), 3).unwrap_err(), ErrorKind::FileTooLarge),
            (workspace.read(path("notes"), 9).unwrap_err(), ErrorKind::IsADirectory),
            (workspace.read(path("notes/none"), 9).unwrap_err(), ErrorKind::NotFound),
            (workspace.write(path("notes"), b"").unwrap_err(), ErrorKind::IsADirectory),
            (workspace.write(path("notes-old/a"), b"").unwrap_err(), ErrorKind::NotADirectory),
            (workspace.list(path("notes-old")).unwrap_err(), ErrorKind::NotADirectory),
            (workspace.remove(path("notes")).unwrap_err(), ErrorKind::DirectoryNotEmpty),
            (workspace.write(path("notes/../../out"), b"").unwrap_err(), ErrorKind::PermissionDenied),
        ];
        for (error, kind) in errors {
            assert_eq!(error.kind(), kind, "{error}");
            assert!(error.to_string().starts_with("notes"), "{error}");
        }
        workspace.remove(path("notes-old")).unwrap();
        assert_eq!(workspace.list(path("")).unwrap().len(), 1);
    }
}

#[test]
fn memory_is_seeded_and_read_back() {
    let workspace = MemoryWorkspace::default();
    workspace.seed([("a/b.txt", "one")]).unwrap();
    workspace.write(path("/workspace/c.txt"), b"two").unwrap();
    assert_eq!(workspace.snapshot(), [("a/b.txt".into(), b"one".into()), ("c.txt".into(), b"two".into())].into());
}

#[test]
fn no_path_or_link_leads_out() {
    let machine = Machine::new(&[]);
    let secret = machine.file("project-2/secret", "kept");
    symlink(&secret, machine.path("project/file")).unwrap();
    symlink("../project-2", machine.path("project/folder")).unwrap();
    symlink("../project-2/new", machine.path("project/dangling")).unwrap();
    let workspace = machine.workspace();
    for way in [&secret, "../project-2/secret", "file", "folder/secret", "dangling", "none/../folder/secret"].map(path)
    {
        let errors = [workspace.read(way, 99).err(), workspace.write(way, b"lost").err(), workspace.stat(way).err()];
        for error in errors.map(|error| error.unwrap().to_string()) {
            assert!(error.contains("outside the workspace") && error.contains("`sandbox_"), "{error}");
        }
    }
    workspace.list(path("folder")).unwrap_err();
    workspace.remove(path("folder/secret")).unwrap_err();
    workspace.remove(path("file")).unwrap();
    assert_eq!(machine.text("project-2/secret"), "kept");
    assert!(!machine.path("project-2/new").exists() && !machine.path("project/file").is_symlink());
}

#[test]
fn a_write_keeps_the_mode_and_goes_through_a_link_inside() {
    let machine = Machine::new(&[]);
    let script = machine.file("project/run.sh", "old");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o750)).unwrap();
    symlink(&script, machine.path("project/link")).unwrap();
    machine.workspace().write(path("link"), b"new").unwrap();
    assert_eq!(machine.text("project/run.sh"), "new");
    assert_eq!(fs::metadata(&script).unwrap().permissions().mode() & 0o777, 0o750);
    assert_eq!(machine.workspace().list(path("")).unwrap()[0].stat.kind, Kind::Link);
}

#[test]
fn pipes_and_circles_of_links_are_errors() {
    let machine = Machine::new(&[]);
    assert!(std::process::Command::new("mkfifo").arg(machine.path("project/pipe")).status().unwrap().success());
    symlink("circle", machine.path("project/circle")).unwrap();
    let workspace = machine.workspace();
    assert!(workspace.read(path("pipe"), 9).unwrap_err().to_string().contains("a pipe"));
    assert_eq!(workspace.list(path("pipe")).unwrap_err().kind(), ErrorKind::NotADirectory);
    assert!(workspace.read(path("circle"), 9).unwrap_err().to_string().contains("in a circle"));
}

#[test]
fn protected_and_hidden_names_hold_at_any_depth_and_through_links() {
    let machine = Machine::new(&[]);
    machine.file("project/.git/config", "[core]");
    machine.file("project/.env", "KEY=1");
    machine.file("project/api/.env", "KEY=1");
    machine.file("project/tools/.env/bin/python", "a virtual environment");
    symlink(".git", machine.path("project/alias")).unwrap();
    symlink(".env", machine.path("project/peek")).unwrap();
    symlink("shell.rc", machine.path("project/.envrc")).unwrap();
    let workspace = machine.workspace();
    for name in [".git/hooks/pre-commit", "alias/config", "lib/.git/config", "lib/.git", ".Claude/x", "shell.rc"] {
        let error = workspace.write(path(name), b"").unwrap_err().to_string();
        assert!(error.contains("`protected_paths`"), "{error}");
    }
    workspace.remove(path(".git/config")).unwrap_err();
    for name in [".env", "peek", "api/.env"] {
        assert!(workspace.read(path(name), 99).unwrap_err().to_string().contains("`hidden_paths`"));
    }
    for name in [".git/config", "tools/.env/bin/python"] {
        workspace.read(path(name), 99).unwrap();
    }
    for name in [".env.example", ".gitignore", "config", ".github/hooks"] {
        workspace.write(path(name), b"").unwrap();
    }
    machine.file(".pagu/config.toml", "hidden_paths = []");
    assert_eq!(machine.workspace().read(path(".env"), 99).unwrap(), b"KEY=1");
}

#[test]
fn a_folder_that_holds_pagus_home_or_a_crab_is_no_workspace() {
    let machine = Machine::new(&[]);
    machine.file(".pagu/crabs/coral/box/notes.md", "");
    for folder in ["", ".pagu", ".pagu/crabs", ".pagu/crabs/coral"] {
        let error = DiskWorkspace::open(machine.path(folder), &machine.config()).err().unwrap();
        assert!(error.to_string().contains("PAGU_HOME"), "{error}");
    }
    let machine = machine.set("PAGU_SANDBOX_WRITE", "~");
    let error = DiskWorkspace::open(machine.path("project"), &machine.config()).err().unwrap();
    assert!(error.to_string().contains("`sandbox_write`"), "{error}");
}

#[test]
fn the_owner_grants_more_but_never_pagus_home() {
    let machine = Machine::new(&[("PAGU_SANDBOX_READ", "~, /no/such/drive"), ("PAGU_SANDBOX_WRITE", "~/out")]);
    let (book, key) = (machine.file("book.txt", "read me"), machine.file(".pagu/token", "key"));
    let report = machine.file("out/report", "");
    let workspace = machine.workspace();
    assert_eq!(workspace.read(path(&book), 99).unwrap(), b"read me");
    workspace.write(path(&report), b"done").unwrap();
    workspace.write(path(&book), b"").unwrap_err();
    workspace.read(path(&key), 99).unwrap_err();
}
