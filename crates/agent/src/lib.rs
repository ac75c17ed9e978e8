//! One task: the loop, its history and its guards.
