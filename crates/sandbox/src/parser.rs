//! Parsing untrusted bytes in a process that can do nothing but compute.

use std::{
    io::{self, Read, Write},
    net::Shutdown,
    time::Duration,
};

use rustix::process::{Resource, Rlimit, setrlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{helper, kernel};

const CPU_SECONDS: u64 = 30;
const WALL_TIME: Duration = Duration::from_secs(100);
const MEMORY_BYTES: u64 = 1 << 30;
const MAX_ANSWER_BYTES: u64 = 256 << 20;
/// The last byte of an answer. UTF-8 has neither, so an answer that was cut short cannot pass for a whole one.
const PARSED: u8 = 0xFF;
const REFUSED: u8 = 0xFE;

/// A function from bytes to text that runs in a helper process, with no files, no network and limits on time and
/// memory. A crash or an endless loop in it is only an error. Declare one with [`parser!`](crate::parser).
pub struct Parser {
    #[doc(hidden)]
    pub role: &'static str,
    #[doc(hidden)]
    pub parse: fn(&[u8]) -> Result<String, String>,
}

/// `parser!(NAME, function)` declares `static NAME: Parser`.
#[macro_export]
macro_rules! parser {
    ($name:ident, $parse:expr) => {
        static $name: $crate::Parser = {
            $crate::before_main!(HOOK, $name.take_over());
            $crate::Parser { role: concat!(module_path!(), "::", stringify!($name)), parse: $parse }
        };
    };
}

impl Parser {
    /// A helper that dies or is stopped gives [`io::ErrorKind::InvalidData`].
    pub async fn parse(&self, input: &[u8]) -> io::Result<String> {
        let (command, socket) = helper::command(self.role)?;
        let mut child = tokio::process::Command::from(command).kill_on_drop(true).spawn()?;
        let mut socket = helper::into_async(socket)?;
        let mut answer = Vec::new();
        let exchange = async {
            socket.write_all(input).await?;
            socket.shutdown().await?;
            (&mut socket).take(MAX_ANSWER_BYTES).read_to_end(&mut answer).await
        };
        let _ = tokio::time::timeout(WALL_TIME, exchange).await;
        child.kill().await?;
        unpack(answer)
    }

    /// For a caller that is not async.
    pub fn parse_blocking(&self, input: &[u8]) -> io::Result<String> {
        let (mut command, mut socket) = helper::command(self.role)?;
        socket.set_read_timeout(Some(WALL_TIME)).and(socket.set_write_timeout(Some(WALL_TIME)))?;
        let mut child = command.spawn()?;
        // It holds the helper's end of the socket, which must close when the helper dies.
        drop(command);
        let mut answer = Vec::new();
        let sent = socket.write_all(input).and_then(|()| socket.shutdown(Shutdown::Write));
        let _ = sent.and_then(|()| socket.take(MAX_ANSWER_BYTES).read_to_end(&mut answer));
        child.kill().and_then(|()| child.wait())?;
        unpack(answer)
    }

    #[doc(hidden)]
    pub fn take_over(&self) {
        helper::take_over(self.role, |mut socket| {
            let mut input = Vec::new();
            let confined = socket.read_to_end(&mut input).and_then(|_| {
                for (resource, most) in
                    [(Resource::Cpu, CPU_SECONDS), (Resource::Data, MEMORY_BYTES), (Resource::Core, 0)]
                {
                    // This fails only where the limit is lower already, or on macOS, which has no limit on memory.
                    let _ = setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
                }
                kernel::allow_only_computing()
            });
            let confined = confined.map_err(|error| format!("its parser cannot be confined here: {error}"));
            let answer = confined.and_then(|()| (self.parse)(&input));
            let (text, end) = answer.map_or_else(|why| (why, REFUSED), |text| (text, PARSED));
            let _ = socket.write_all(text.as_bytes()).and_then(|()| socket.write_all(&[end]));
        });
    }
}

fn unpack(mut answer: Vec<u8>) -> io::Result<String> {
    let why = match (answer.pop(), String::from_utf8(answer)) {
        (Some(PARSED), Ok(text)) => return Ok(text),
        (Some(REFUSED), Ok(why)) => return Err(io::Error::other(why)),
        _ => format!("it is damaged, or needs over {CPU_SECONDS} s or {} GiB to read", MEMORY_BYTES >> 30),
    };
    Err(io::Error::new(io::ErrorKind::InvalidData, why))
}
