//! Behaviour of the built binary.

mod sandbox;
mod support;
