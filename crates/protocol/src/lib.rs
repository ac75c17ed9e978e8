//! Plain data that pagu's crates share.
