//! The `pagu` command.

#[macro_use]
mod printing;

mod cli;

use std::process::ExitCode;

/// What a shell reports for a program that `SIGPIPE` ended.
const READER_LEFT: u8 = 141;

fn main() -> ExitCode {
    cli::run().unwrap_or_else(|error| {
        if printing::reader_left(&error) {
            return ExitCode::from(READER_LEFT);
        }
        printing::failure_as_json(&format!("{error:#}"));
        eprintln!("pagu: {error:#}");
        ExitCode::FAILURE
    })
}
