//! Models that run inside pagu's process.
