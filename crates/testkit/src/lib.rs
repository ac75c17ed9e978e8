//! Scripted servers, a clock and temporary homes for pagu's tests.
