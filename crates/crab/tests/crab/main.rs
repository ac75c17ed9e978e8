//! Behaviour of `pagu-crab` through its public surface.
