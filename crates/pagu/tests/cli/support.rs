//! Running the built binary as a user would.

use std::process::Command;

use pagu_testkit::TestHome;
use serde_json::Value;

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Standard output of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Standard error of a command that must have failed.
    #[track_caller]
    pub fn failed(self) -> String {
        assert_eq!(self.code, Some(1), "{}{}", self.stdout, self.stderr);
        self.stderr
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {}{}", self.stdout, self.stderr))
    }
}

pub fn command(home: &TestHome, arguments: &[&str]) -> Command {
    let mut command = home.command(env!("CARGO_BIN_EXE_pagu"));
    command.args(arguments);
    command
}

pub fn pagu(home: &TestHome, arguments: &[&str]) -> Ran {
    let output = command(home, arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).expect("pagu writes only whole characters");
    Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}
