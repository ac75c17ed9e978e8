//! Scripted servers, a clock and temporary homes for pagu's tests.

mod chat;
mod clock;
pub mod documents;
mod fuzz;
mod home;
mod script;
mod site;

pub use chat::ChatServer;
pub use clock::{MachineClock, TestClock, jump_ahead, true_date};
pub use fuzz::{Fuzz, fuzz};
pub use home::TestHome;
pub use script::{Say, ScriptedModel, call, text, unpaired};
pub use site::{Served, Site, serve};

/// Whether a test that needs `what` can run. Its absence is a visible skip for users and a failure in CI.
pub fn available(what: &str, present: bool) -> bool {
    use std::io::Write;
    assert!(present || std::env::var_os("CI").is_none(), "CI requires {what}");
    if !present {
        // Written past the harness's capture, so that the skip is seen.
        let _ =
            writeln!(std::io::stderr(), "SKIPPED {}: needs {what}", std::thread::current().name().unwrap_or("test"));
    }
    present
}

/// Polls until `look` finds something. The deadline only keeps a broken test from hanging, and
/// `PAGU_TEST_PATIENCE` shortens it to so many seconds.
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = std::time::Instant::now();
    let patience = std::env::var("PAGU_TEST_PATIENCE").map_or(300, |seconds| seconds.parse().unwrap());
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed().as_secs() < patience, "gave up waiting for {what}");
        std::thread::sleep(std::time::Duration::from_millis(15));
    }
}
