//! The keyboard while work is under way: `/stop`, lines typed ahead, and answers to questions.
//!
//! Nothing here blocks on a read, so a question that is cancelled cannot swallow the next line.

use std::{
    collections::VecDeque,
    fs::File,
    io::{IsTerminal, stdin},
    os::fd::AsFd,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use pagu_protocol::text::decode;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

const LOOK_EVERY: Duration = Duration::from_millis(50);
const STOP: &str = "/stop";

static AHEAD: Mutex<VecDeque<String>> = Mutex::new(VecDeque::new());
/// Held by the question that has the keyboard.
static ASKING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
/// Above 0 while a later prompt will take the lines that are typed now.
static WATCHERS: AtomicUsize = AtomicUsize::new(0);

struct Watching;

impl Drop for Watching {
    fn drop(&mut self) {
        WATCHERS.fetch_sub(1, Relaxed);
    }
}

fn ahead() -> MutexGuard<'static, VecDeque<String>> {
    AHEAD.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `None` while no whole line waits, and `Some(None)` at the end of input.
fn waiting_line(terminal: impl AsFd) -> Option<Option<String>> {
    let is_ready =
        poll(&mut [PollFd::new(&terminal, PollFlags::IN)], Some(&Timespec::default())).is_ok_and(|ready| ready > 0);
    let mut line = [0; 4096];
    let length = is_ready.then(|| rustix::io::read(&terminal, &mut line).unwrap_or(0))?;
    Some((length > 0).then(|| decode(&line[..length])))
}

fn keep_waiting_lines() {
    while let Some(typed) = waiting_line(stdin()) {
        let Some(typed) = typed else {
            // Ctrl-D is typed ahead like any other line.
            let mut ahead = ahead();
            if !ahead.contains(&"/exit".into()) {
                ahead.push_back("/exit".into());
            }
            return;
        };
        // What arrived while the line editor had the terminal comes in one piece, with the key's own line ends.
        ahead().extend(typed.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty()).map(Into::into));
    }
}

pub fn next_typed_ahead() -> Option<String> {
    ahead().pop_front()
}

/// What follows the slash, unless the line starts with a path.
pub fn command_in(line: &str) -> Option<&str> {
    line.strip_prefix('/').filter(|command| !command.split(' ').next().unwrap_or("").contains('/'))
}

/// Other lines wait for [`next_typed_ahead`].
pub async fn stop_is_typed() {
    if !stdin().is_terminal() {
        return std::future::pending().await;
    }
    WATCHERS.fetch_add(1, Relaxed);
    let _watching = Watching;
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        ASKING.try_lock().into_iter().for_each(|_turn| keep_waiting_lines());
        let mut ahead = ahead();
        if let Some(at) = ahead.iter().position(|line| line == STOP) {
            return drop(ahead.remove(at));
        }
    }
}

/// Asks on the terminal, which works while standard input is a pipe. `None` at the end of input.
pub async fn answer(question: &str) -> Option<String> {
    let (_turn, terminal) = (ASKING.lock().await, File::open("/dev/tty").ok()?);
    let is_watched = WATCHERS.load(Relaxed) > 0;
    // A line that was typed ahead is a message, and no answer to a question that had not been asked.
    is_watched.then(keep_waiting_lines);
    eprint!("{question}");
    loop {
        match waiting_line(&terminal) {
            Some(Some(line)) if is_watched && line.trim() == STOP => {
                ahead().push_back(STOP.into());
                return std::future::pending().await;
            }
            Some(line) => return line.map(|line| line.trim().into()),
            None => tokio::time::sleep(LOOK_EVERY).await,
        }
    }
}
