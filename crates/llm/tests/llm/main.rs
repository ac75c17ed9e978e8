//! The door to models, through its public surface.

mod billing;
mod choice;
mod days;
mod dialects;
mod examples;
mod failures;
mod fuzz;
mod history;
mod meter;
mod quirks;
mod real;
mod retrieval;
mod rules;
mod sloppy;
mod streams;
mod support;
