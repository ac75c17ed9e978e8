//! `pagu completions` and `pagu manual`: the command line's own definition, for shells, `man` and the docs.

use std::{
    fs,
    io::{Write, stdout},
    path::PathBuf,
};

use anyhow::{Context, Result};
use clap::{Arg, Command, CommandFactory};
use pagu_protocol::text::one_line;

use crate::cli::Cli;

#[derive(clap::Args)]
pub struct CompletionArgs {
    /// The shell
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub struct Args {
    /// Write a man page for each command into this folder, such as ~/.local/share/man/man1
    #[arg(long, value_name = "DIR")]
    man: Option<PathBuf>,
}

pub fn completions(args: CompletionArgs) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "pagu", &mut script);
    Ok(stdout().write_all(&script)?)
}

pub fn run(args: Args) -> Result<()> {
    if let Some(folder) = args.man {
        let written = fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(Cli::command(), &folder));
        return written.with_context(|| format!("cannot write to {}; choose a folder of your own", folder.display()));
    }
    let mut pagu = Cli::command().disable_help_subcommand(true);
    pagu.build();
    let mut page = "# Commands\n\n`cargo run -- manual > docs/reference/commands.md` writes this page. Every \
                    command takes `--help` and `--set KEY=VALUE`.\n"
        .to_owned();
    describe(&pagu, &[], 0, &mut page);
    Ok(writeln!(stdout(), "{}", page.replace("\n\n\n", "\n\n").trim_end())?)
}

/// A command has a heading, and those below it are items of its list.
fn describe(command: &Command, globals: &[&Arg], depth: usize, page: &mut String) {
    let usage = command.clone().render_usage().to_string().replace(" [OPTIONS]", "");
    let usage = usage.trim_start_matches("Usage:").lines().next().unwrap_or_default().trim();
    let about = command.get_long_about().or(command.get_about()).map(ToString::to_string).unwrap_or_default();
    let indent = "  ".repeat(depth.saturating_sub(1));
    *page += &match depth {
        0 | 1 => format!("\n## `{usage}`\n\n{}.\n\n", about.trim_end_matches('.')),
        _ => format!("{}- **`{usage}`**: {}\n", &indent[2..], one_line(&about, usize::MAX)),
    };
    let is_own = |arg: &&Arg| arg.get_id() != "help" && globals.iter().all(|global| global.get_id() != arg.get_id());
    for arg in command.get_arguments().filter(|arg| !arg.is_hide_set()).filter(is_own) {
        let short = arg.get_short().filter(|_| arg.get_long().is_some()).map(|short| format!("-{short}, "));
        let meaning = meaning(arg);
        if !meaning.is_empty() {
            *page += &format!("{indent}- `{}{arg}`: {meaning}\n", short.unwrap_or_default());
        }
    }
    let globals: Vec<_> = command.get_arguments().filter(|arg| arg.is_global_set()).collect();
    for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set()) {
        describe(inner, &globals, depth + 1, page);
    }
}

fn meaning(arg: &Arg) -> String {
    let mut parts = Vec::from_iter(arg.get_help().map(ToString::to_string));
    if arg.get_action().takes_values() {
        let values = arg.get_possible_values();
        let names: Vec<_> = values.iter().filter(|value| !value.is_hide_set()).map(|value| value.get_name()).collect();
        parts.extend((!names.is_empty()).then(|| format!("[one of: {}]", names.join(", "))));
        parts.extend(arg.get_default_values().first().map(|value| format!("[default: {}]", value.display())));
    }
    parts.join(" ")
}
