//! The tools that pagu's agents use.

mod arguments;
mod documents;
mod execute;
mod files;
mod instructions;
mod long_output;
mod math;
#[cfg(feature = "mcp")]
mod mcp;
mod memory;
mod on_demand;
mod output;
mod planning;
mod research;
mod schema;
mod skills;
mod sources;
mod standard;
mod state;
mod tool;
mod toolbox;
mod web;

pub use instructions::instructions;
pub use output::Output;
pub use planning::ask_user;
pub use research::{RESEARCH_USES, research};
pub use standard::{Profile, standard};
pub use state::ToolState;
pub use tool::{FnTool, Role, Target, Tool, scoped_tool, tool};
pub use toolbox::Toolbox;
pub use web::web_search_through;
