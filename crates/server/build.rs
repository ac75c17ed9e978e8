//! Lists the files of `web/`, but not its tests, for the binary to hold.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../../web");
    // Checkouts that share a build folder share this script's output too, and each has its own files.
    println!("cargo::rerun-if-env-changed=PWD");
    let table = format!("&[{}]", rows("")?);
    fs::write(Path::new(&env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?).join("web.rs"), table)
}

fn rows(folder: &str) -> io::Result<String> {
    let mut entries = fs::read_dir(format!("../../web{folder}"))?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    let row = |entry: &fs::DirEntry| match format!("{folder}/{}", entry.file_name().display()) {
        path if path == "/tests" || path.contains("/.") => Ok(String::new()),
        path if entry.path().is_dir() => rows(&path),
        path => Ok(format!("({path:?}, include_bytes!(concat!(web!(), {path:?}))),\n")),
    };
    entries.iter().map(row).collect()
}
