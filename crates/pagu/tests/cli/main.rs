//! Behaviour of the built binary.

mod support;
