//! The standard printing macros panic when the reader has gone, as `head` does. These stand in for them in every
//! command, so that a closed pipe or terminal never stops a task or a crab.

use std::{
    fmt::Arguments,
    io::{self, ErrorKind, Write},
};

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
    let _ = io::stderr().write_fmt(text);
}

/// A result that is lost to anything but its reader's leaving, such as a full disk, is a failure.
pub fn result(line: Arguments) {
    if let Err(error) = writeln!(io::stdout(), "{line}")
        && error.kind() != ErrorKind::BrokenPipe
    {
        eprintln!("pagu: cannot write the result: {error}");
        std::process::exit(1);
    }
}

/// Only a bare error counts: one from a helper or a server comes with its context.
pub fn reader_left(error: &anyhow::Error) -> bool {
    let bare = error.chain().next().and_then(|error| error.downcast_ref::<io::Error>());
    bare.is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
