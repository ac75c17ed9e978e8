//! Behaviour of the loop, on a scripted model.

mod compaction;
mod control;
mod guards;
mod rounds;
mod runs;
mod subagents;
mod support;
mod trajectory;
