//! Behaviour of `pagu-local` through its public surface.

mod real;
mod support;
