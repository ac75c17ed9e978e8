//! Plain data that pagu's crates share. Nothing here knows a provider, a database or a screen.

mod clock;
mod event;
mod input;
mod message;
mod origin;
pub mod text;
mod usage;

pub use clock::{Clock, SystemClock, Uptime};
pub use event::{Activity, ApprovalState, Entry, Event, JobState, Live, Location, State, Trigger};
pub use input::Input;
pub use message::{Assistant, Image, Message, Opaque, ToolCall, ToolResult, ToolSpec};
pub use origin::Origin;
pub use usage::Usage;
