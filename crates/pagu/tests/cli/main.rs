//! Behaviour of the built binary.

mod api;
mod api_guard;
mod api_hermitclaw;
mod api_support;
mod crashes;
mod life;
mod model;
mod sandbox;
mod support;
