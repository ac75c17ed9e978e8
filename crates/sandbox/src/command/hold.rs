//! Making commands stand still, so that a pause leaves none half done.

use std::sync::Arc;

use tokio::sync::watch;

/// Shared by the workspaces of one piece of work, and whoever pauses it.
#[derive(Clone, Default)]
pub struct Hold(Arc<watch::Sender<State>>);

#[derive(Default)]
struct State {
    commands: usize,
    is_held: bool,
}

/// One command that is under way.
pub(super) struct Held<'a>(&'a Hold);

impl Hold {
    /// Holds the commands under way, or lets them go on. Says whether any is held, in which case its call does not
    /// return, and its time limit does not run.
    pub fn set(&self, on: bool) -> bool {
        let mut is_held = false;
        self.0.send_if_modified(|state| {
            is_held = on && state.commands > 0;
            std::mem::replace(&mut state.is_held, is_held) != is_held
        });
        is_held
    }

    pub(super) fn enter(&self) -> Held<'_> {
        self.0.send_modify(|state| state.commands += 1);
        Held(self)
    }

    /// Completes once commands are held, or once they are not.
    pub(super) async fn until(&self, is_held: bool) {
        let _ = self.0.subscribe().wait_for(|state| state.is_held == is_held).await;
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|state| {
            state.commands -= 1;
            state.is_held &= state.commands > 0;
        });
    }
}
