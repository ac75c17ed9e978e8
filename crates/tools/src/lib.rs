//! The tools that pagu's agents use.

mod arguments;
mod execute;
mod memory;
mod pdf;
mod schema;
mod state;
mod tool;
mod toolbox;
mod web;

pub use execute::execute;
pub use memory::{recall, remember};
pub use pdf::pdf_text;
pub use state::ToolState;
pub use tool::{FnTool, Output, Tool, tool};
pub use toolbox::Toolbox;
pub use web::{web_fetch, web_search, web_search_through};
