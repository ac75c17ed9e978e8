//! Not asking a server more often than it wishes. The memory is the process's, so all its crabs share it.

use std::{
    collections::BTreeMap,
    io,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

const LONGEST_WAIT: Duration = Duration::from_secs(7);
const LONGEST_REST: Duration = Duration::from_secs(24 * 3600);

/// For each server, when its next turn is, and when all its past turns will have been paid off.
static TURNS: Mutex<BTreeMap<String, (Instant, Instant)>> = Mutex::new(BTreeMap::new());

/// Waits for this caller's turn at `server`, or fails at once if that is far off.
pub async fn take_turn(server: &str, gap: Duration) -> io::Result<()> {
    take_turn_in_bursts(server, gap, 1, LONGEST_WAIT).await
}

/// After a quiet time, `burst` turns come without a wait.
pub(crate) async fn take_turn_in_bursts(
    server: &str,
    gap: Duration,
    burst: u32,
    longest_wait: Duration,
) -> io::Result<()> {
    let now = Instant::now();
    let wait = {
        let mut turns = TURNS.lock();
        turns.retain(|_, (_, paid)| *paid > now);
        let (next, paid) = turns.entry(server.into()).or_insert((now, now));
        let wait = next.saturating_duration_since(now);
        if wait > longest_wait {
            return Err(io::Error::other(format!(
                "it limits how often it is asked; try again in {} s",
                wait.as_secs()
            )));
        }
        *paid += gap;
        *next = paid.checked_sub(gap * (burst - 1)).unwrap_or(now).max(now + wait);
        wait
    };
    if !wait.is_zero() {
        tokio::time::sleep(wait).await;
    }
    Ok(())
}

pub fn rest(server: &str, time: Duration) {
    let until = Instant::now() + time.min(LONGEST_REST);
    TURNS.lock().insert(server.into(), (until, until));
}
