//! Behaviour of the built binary.

mod crashes;
mod life;
mod sandbox;
mod support;
