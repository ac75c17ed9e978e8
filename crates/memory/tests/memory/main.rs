//! A vault's behaviour, through its public surface.

mod changes;
mod collections;
mod embedding;
mod forgetting;
mod fuzz;
mod ranking;
mod storing;
mod support;
mod transfer;
mod weighing;
