//! Keeps AI agents alive on your own machine.
