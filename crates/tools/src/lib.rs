//! The tools that pagu's agents use.
