//! Behaviour of `pagu-tools` through its public surface.

mod web;
