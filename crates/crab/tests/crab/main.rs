//! Behaviour of `pagu-crab` through its public surface.

mod addresses;
mod approvals;
mod budget;
mod caps;
mod chores;
mod faults;
mod files;
mod fuzz;
mod hatching;
mod heartbeat;
mod jobs;
mod mind;
mod proposals;
mod receipts;
mod refusals;
mod research;
mod schedules;
mod sessions;
mod small;
mod talking;
mod tank;
mod thinking;
mod undo;
mod week;
mod workflows;
