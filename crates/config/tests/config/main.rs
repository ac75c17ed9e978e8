//! Behaviour of `pagu-config` through its public surface.

mod editing;
mod kept_caps;
mod loading;
