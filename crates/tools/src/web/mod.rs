//! Searching and reading the web.

mod fetch;
mod search;
mod sources;

pub use fetch::web_fetch;
pub use pagu_web::address as web_address;
pub use search::{web_search, web_search_through};
