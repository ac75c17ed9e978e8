//! pagu's one door to models.

mod model;

pub use model::*;
