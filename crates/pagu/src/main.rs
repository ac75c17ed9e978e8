//! The `pagu` command.

mod cli;

use std::process::ExitCode;

fn main() -> ExitCode {
    cli::run().unwrap_or_else(|error| {
        eprintln!("pagu: {error:#}");
        ExitCode::FAILURE
    })
}
