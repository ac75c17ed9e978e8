//! Behaviour of `pagu-local` through its public surface.
