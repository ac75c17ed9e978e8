//! The standard printing macros panic when the reader has gone, as `head` does. These stand in for them in every
//! command, so that a closed pipe or terminal never stops a task or a crab, and no outside text steers a terminal.

use std::{
    fmt::Arguments,
    io::{self, ErrorKind, IsTerminal, Write},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

static HAS_RESULT: AtomicBool = AtomicBool::new(false);

macro_rules! eprint {
    ($($text:tt)*) => { $crate::printing::note(format_args!($($text)*)) };
}

macro_rules! eprintln {
    () => { eprint!("\n") };
    ($($text:tt)*) => { eprint!("{}\n", format_args!($($text)*)) };
}

macro_rules! println {
    () => { println!("") };
    ($($text:tt)*) => { $crate::printing::result(format_args!($($text)*)) };
}

pub fn note(text: Arguments) {
    let _ = io::stderr().write_all(printable(&text.to_string()).as_bytes());
}

/// The text with a mark in place of each control character.
pub fn printable(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{FFFD}")
}

/// A program or a file gets the text as it is, and a terminal what is [`printable`] of it.
pub fn write(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout();
    HAS_RESULT.store(true, Relaxed);
    if stdout.is_terminal() { stdout.write_all(printable(text).as_bytes()) } else { stdout.write_all(text.as_bytes()) }
}

/// A result that is lost to anything but its reader's leaving, such as a full disk, is a failure.
pub fn result(line: Arguments) {
    if let Err(error) = write(&format!("{line}\n"))
        && error.kind() != ErrorKind::BrokenPipe
    {
        eprintln!("pagu: cannot write the result: {error}");
        std::process::exit(1);
    }
}

/// A script that asked for JSON gets some, whatever went wrong and however early.
pub fn failure_as_json(why: &str) {
    let is_asked = std::env::args_os().take_while(|argument| argument != "--").any(|argument| argument == "--json");
    if is_asked && !HAS_RESULT.load(Relaxed) {
        let _ = write(&format!("{}\n", serde_json::json!({"status": "error", "error": why.trim()})));
    }
}

/// Only a bare error counts: one from a helper or a server comes with its context.
pub fn reader_left(error: &anyhow::Error) -> bool {
    let bare = error.chain().next().and_then(|error| error.downcast_ref::<io::Error>());
    bare.is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
