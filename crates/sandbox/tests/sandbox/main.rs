//! Behaviour of `pagu-sandbox` through its public surface. Every escape aims at something that the test made.

mod boundary;
mod development;
mod files;
mod git;
mod guard;
mod lifetime;
mod limits;
mod network;
mod packages;
mod parser;
mod proxy;
mod support;

use std::{os::unix::process::CommandExt, process::Command};

/// Root and an ordinary user get their namespaces in different ways, so root runs the tests again as `nobody`.
#[test]
#[cfg(target_os = "linux")]
fn the_same_holds_for_an_ordinary_user() {
    if !pagu_testkit::available("root", rustix::process::geteuid().is_root()) {
        return;
    }
    let mut tests = Command::new("/proc/self/exe");
    // Root's toolchains are closed to `nobody`.
    tests
        .args(["--skip", "toolchain", "--skip", "ordinary_user", "--test-threads", "2"])
        .uid(65534)
        .gid(65534)
        .current_dir("/");
    let output = tests.env_clear().envs(std::env::var("CI").map(|ci| ("CI", ci))).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains("boundary::"), "{said}");
}
mod fuzz;
