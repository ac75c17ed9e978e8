//! The tools that pagu's agents use.

mod arguments;
mod memory;
mod schema;
mod state;
mod tool;
mod toolbox;

pub use memory::{recall, remember};
pub use state::ToolState;
pub use tool::{FnTool, Output, Tool, tool};
pub use toolbox::Toolbox;
