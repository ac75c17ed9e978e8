//! Behaviour of `pagu-local` through its public surface.

mod chat;
mod decoder;
mod fuzz;
mod hub;
mod real;
mod support;
mod tiny;
