//! The tools that pagu's agents use.

mod arguments;
mod schema;
mod state;
mod tool;
mod toolbox;

pub use state::ToolState;
pub use tool::{FnTool, Output, Tool, tool};
pub use toolbox::Toolbox;
