//! Behaviour of `pagu-sandbox` through its public surface.
