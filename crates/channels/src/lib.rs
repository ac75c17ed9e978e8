//! How a crab reaches people and programs elsewhere: private chats and webhooks.

mod chats;
mod connections;
mod webhooks;

pub use connections::{Connections, Lines, keep_open};
pub use webhooks::{NewWebhook, Post};
