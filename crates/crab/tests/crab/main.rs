//! Behaviour of `pagu-crab` through its public surface.

mod budget;
mod chores;
mod files;
mod hatching;
mod tank;
mod talking;
mod thinking;
mod week;
