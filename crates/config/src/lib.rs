//! Reading, checking and editing pagu's settings.
//!
//! Every setting has one flat key, such as `pace`, which the variable `PAGU_PACE` also sets. From strongest to
//! weakest: flag, environment, the project's `.env`, the home's `.env`, `crab.toml`, `config.toml`, default.

mod changes;
mod clawagents;
mod current;
mod dotenv;
mod edit;
mod home;
mod kept_caps;
mod layer;
mod load;
mod settings;
mod time;
mod values;

pub use changes::Change;
pub use current::Current;
pub use home::{Home, open_file, read_file, write_atomically};
pub use layer::SetBy;
pub use load::{Config, Sources};
pub use settings::*;
pub use time::HomeTime;
pub use values::{Limit, Secret, Span};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);
