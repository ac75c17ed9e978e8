//! Taking a post that is to wake a crab.

use pagu_crab::Result;
use pagu_protocol::{Origin, text};
use reqwest::header::HeaderMap;

use super::{Webhook, signature};
use crate::Connections;

/// With the owner's prompt and the frame, this fits one assignment.
const MOST_READ_CHARS: usize = 20_000;

pub enum Post {
    Taken,
    Duplicate,
    Paused,
    /// No incoming webhook has that name and signature.
    Unsigned,
}

impl Connections {
    pub fn take_post(&self, name: &str, headers: &HeaderMap, post: &[u8]) -> Result<Post> {
        let Ok((number, webhook)) = self.named::<Webhook>(name) else { return Ok(Post::Unsigned) };
        let key = signature::key(&webhook.secret).filter(|_| webhook.url.is_none());
        let Some(delivery) = key.and_then(|key| signature::verify(&key, headers, post)) else {
            return Ok(Post::Unsigned);
        };
        if webhook.stopped {
            return Ok(Post::Paused);
        }
        let source = format!("the webhook {}", webhook.name);
        let post = text::as_data(&source, &text::clip(&text::decode(post), MOST_READ_CHARS));
        let order = webhook.prompt.as_deref().unwrap_or("A webhook was called. Look into it if it matters.");
        let (head, tail) = include_str!("incoming.md").split_once("{post}").unwrap_or_default();
        let (prompt, key) =
            (format!("{}{post}{tail}", head.replace("{prompt}", order)), format!("webhook:{number}:{delivery}"));
        let is_new = self.crab.assignments().add_from(Origin::Webhook(webhook.name), &prompt, "webhook", Some(&key))?;
        Ok(if is_new { Post::Taken } else { Post::Duplicate })
    }
}
