//! Crabs on Temporal.
//!
//! The object store holds all that there is of a crab: its checkpoints and its unread mail. Temporal holds only when
//! and where it next runs. A worker steps a copy of its folder, and a front reads another.

#![cfg(feature = "temporal")]

// Temporal's macros name it so.
extern crate futures_util as futures;

mod front;
mod head;
mod layer;
mod mail;
mod mirror;
mod moving;
mod node;
mod shelf;
mod spending;
mod store;
mod temporal;
mod tenancy;
mod worker;
mod workflow;

pub use head::{Placed, Tally, list};
pub use moving::{move_in, move_out, wake_all};
pub use node::Node;

/// A name that no other process picks.
fn random_name() -> String {
    format!("{:012x}", fastrand::u64(..1 << 48))
}

/// For the methods of [`pagu_crab::Driver`] that cannot await.
fn wait_for<T>(runtime: &tokio::runtime::Handle, work: impl Future<Output = T>) -> T {
    tokio::task::block_in_place(|| runtime.block_on(work))
}
