//! Behaviour of `pagu-memory` through its public surface.
