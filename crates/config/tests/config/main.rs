//! Behaviour of `pagu-config` through its public surface.

mod documented;
mod loading;
