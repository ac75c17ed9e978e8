//! Behaviour of the built binary.

mod api;
mod api_guard;
mod api_hermitclaw;
mod api_support;
mod crashes;
mod life;
mod model;
#[cfg(feature = "local")]
mod real_life;
mod sandbox;
mod support;
