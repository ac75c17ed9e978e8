//! Behaviour of `pagu-llm` through its public surface.
