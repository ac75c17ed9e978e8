//! Behaviour of `pagu-config` through its public surface.
