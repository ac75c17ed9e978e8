//! A server waits for nearly all of its life, so it hands back the heap that only starting and thinking need.

use std::time::Duration;

use pagu_protocol::Live;
use tokio::{
    sync::broadcast::{Receiver, error::RecvError},
    time::timeout,
};

const AT_REST: Duration = Duration::from_secs(1);

/// glibc gives each thread a heap of its own, and each keeps the most it ever held, so a server that never rests
/// creeps upward. This only binds threads that start after it.
pub fn share_one_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only sets a limit of the allocator.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
}

pub async fn shrink_at_rest(mut news: Receiver<Live>) {
    loop {
        let heard = match timeout(AT_REST, news.recv()).await {
            Ok(heard) => heard,
            Err(_) => {
                shrink();
                news.recv().await
            }
        };
        if matches!(heard, Err(RecvError::Closed)) {
            return;
        }
    }
}

fn shrink() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only returns the allocator's free pages to the kernel.
    unsafe {
        libc::malloc_trim(0)
    };
}
