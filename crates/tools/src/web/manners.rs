//! Not asking a service more often than it wishes. The memory is the process's, so all its crabs share it.

use std::{
    collections::BTreeMap,
    io,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

const LONGEST_WAIT: Duration = Duration::from_secs(7);
const LONGEST_REST: Duration = Duration::from_secs(24 * 3600);

static NEXT_TURN: Mutex<BTreeMap<String, Instant>> = Mutex::new(BTreeMap::new());

/// Waits for this caller's turn at `endpoint`, or fails at once if that is far off.
pub(super) async fn take_turn(endpoint: &str, gap: Duration) -> io::Result<()> {
    let now = Instant::now();
    let wait = {
        let mut turns = NEXT_TURN.lock();
        let next = turns.entry(endpoint.into()).or_insert(now);
        let wait = next.saturating_duration_since(now);
        if wait > LONGEST_WAIT {
            return Err(io::Error::other(format!(
                "it limits how often it is asked; try again in {} s",
                wait.as_secs()
            )));
        }
        *next = now + wait + gap;
        wait
    };
    tokio::time::sleep(wait).await;
    Ok(())
}

pub(super) fn rest(endpoint: &str, time: Duration) {
    NEXT_TURN.lock().insert(endpoint.into(), Instant::now() + time.min(LONGEST_REST));
}
