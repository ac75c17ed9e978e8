//! Behaviour of `pagu-agent` through its public surface.
