//! Ending with the program that started pagu, even if that is killed.

use std::{thread::sleep, time::Duration};

use rustix::process::{Pid, Signal, getpid, getppid, kill_process};

const LOOK_EVERY: Duration = Duration::from_millis(250);
const TIME_TO_STOP: Duration = Duration::from_secs(10);

/// Linux's own signal for this comes when the parent's thread ends, and macOS has none.
pub fn end_with(parent: i32) {
    std::thread::spawn(move || {
        while getppid() == Pid::from_raw(parent) {
            sleep(LOOK_EVERY);
        }
        let _ = kill_process(getpid(), Signal::TERM);
        sleep(TIME_TO_STOP);
        std::process::exit(1);
    });
}
