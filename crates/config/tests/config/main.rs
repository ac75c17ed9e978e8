//! Behaviour of `pagu-config` through its public surface.

mod documented;
mod editing;
mod kept_caps;
mod loading;
