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
    /// `is_owner`: the post came with the API's token, which needs no signature.
    pub fn take_post(&self, name: &str, headers: &HeaderMap, post: &[u8], is_owner: bool) -> Result<Post> {
        let Ok((number, webhook)) = self.named::<Webhook>(name) else { return Ok(Post::Unsigned) };
        let delivery = signature::delivery(&webhook.secret, headers, post);
        let delivery = delivery.or_else(|| signature::unsigned_delivery(headers).filter(|_| is_owner));
        let Some(delivery) = delivery.filter(|_| webhook.url.is_none()) else { return Ok(Post::Unsigned) };
        if webhook.stopped {
            return Ok(Post::Paused);
        }
        let source = format!("the webhook {}", webhook.name);
        // GitHub and GitLab say what happened in a header alone.
        let event = ["x-github-event", "x-gitlab-event"].iter().find_map(|name| headers.get(*name)?.to_str().ok());
        let event = event.map(|event| format!("Event: {}\n", text::one_line(event, 100))).unwrap_or_default();
        // GitHub's default is a form with the JSON in one field.
        let form = url::form_urlencoded::parse(post).next().filter(|_| post.starts_with(b"payload="));
        let post = form.map_or_else(|| text::decode(post), |(_, json)| json.into());
        let post = text::as_data(&source, &(event + &text::clip(&post, MOST_READ_CHARS)));
        let order = webhook.prompt.as_deref().unwrap_or("A webhook was called. Look into it if it matters.");
        let (head, tail) = include_str!("incoming.md").split_once("{post}").unwrap_or_default();
        let (prompt, key) =
            (format!("{}{post}{tail}", head.replace("{prompt}", order)), format!("webhook:{number}:{delivery}"));
        let is_new = self.crab.assignments().add_from(Origin::Webhook(webhook.name), &prompt, "webhook", Some(&key))?;
        Ok(if is_new { Post::Taken } else { Post::Duplicate })
    }
}
