//! Behaviour of the built binary.

mod crashes;
mod life;
mod model;
mod sandbox;
mod support;
