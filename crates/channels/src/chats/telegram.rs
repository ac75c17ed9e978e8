//! Telegram's Bot API, by long polling.

use std::time::Duration;

use async_trait::async_trait;
use pagu_config::Secret;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::{
    Person,
    hearing::Ear,
    service::{self, Attachment, Heard, Limits, Service},
    text,
};
use crate::connections::Failure;

const POLL_SECONDS: u32 = 50;

pub(super) struct Telegram {
    pub client: Client,
    pub token: Secret,
    pub base: String,
}

impl Telegram {
    fn request(&self, method: &str) -> RequestBuilder {
        let url = format!("{}/bot{}/{method}", self.base.trim_end_matches('/'), self.token.expose());
        self.client.post(url).timeout(service::TIMEOUT)
    }

    async fn call(&self, request: RequestBuilder) -> Result<Value, Failure> {
        let (status, mut answer) = service::answer(request.send().await?).await?;
        let why = service::complaint(status, &answer["description"], &self.token);
        match status {
            200 if answer["ok"] == true => Ok(answer["result"].take()),
            // Without `ok`, it is not Telegram that speaks.
            401 | 404 if answer["ok"] == false => Err(service::bad_token(self.name())),
            400 | 413 => Err(Failure::Refused(why)),
            _ => Err(Failure::Passing { why, wait: answer["parameters"]["retry_after"].as_f64() }),
        }
    }
}

#[async_trait]
impl Service for Telegram {
    fn name(&self) -> &'static str {
        "telegram"
    }

    fn limits(&self) -> Limits {
        Limits { utf16_units: 4096, upload_bytes: 50_000_000, gap: Duration::from_millis(1050) }
    }

    async fn listen(&self, ear: &Ear<'_>) -> Result<(), Failure> {
        // An offset makes Telegram forget all below it, and ids start anew after a quiet week. So one is sent only to
        // confirm the updates just stored.
        let (mut offset, mut timeout) = (None, 0);
        loop {
            let mut poll = json!({"timeout": timeout, "allowed_updates": ["message"]});
            if let Some(offset) = offset {
                poll["offset"] = json!(offset);
            }
            let updates = self.call(self.request("getUpdates").json(&poll)).await;
            if updates.as_ref().is_err_and(|failure| failure.why().contains("deleteWebhook")) {
                self.call(self.request("deleteWebhook")).await?;
            }
            let updates: Vec<Value> = updates?.as_array().cloned().unwrap_or_default();
            ear.connected()?;
            let position = ear.channel()?.position;
            let done = updates.iter().position(|update| update["update_id"].as_u64() == position);
            for heard in updates.iter().skip(done.map_or(0, |done| done + 1)).filter_map(heard) {
                ear.hear(heard).await?;
            }
            offset = updates.last().and_then(|last| last["update_id"].as_u64()).map(|id| id.saturating_add(1));
            timeout = POLL_SECONDS;
        }
    }

    async fn say(&self, chat: &str, words: &str, _: u64) -> Result<(), Failure> {
        // For a preview Telegram would fetch an address that the model made up.
        let message =
            |text: &str| json!({"chat_id": chat, "text": text, "link_preview_options": {"is_disabled": true}});
        let mut marked = message(&text::html(words));
        marked["parse_mode"] = "HTML".into();
        match self.call(self.request("sendMessage").json(&marked)).await {
            Err(Failure::Refused(_)) => tokio::time::sleep(self.limits().gap).await,
            sent => return sent.map(drop),
        }
        self.call(self.request("sendMessage").json(&message(words))).await.map(drop)
    }

    async fn upload(&self, chat: &str, name: &str, content: &[u8], _: u64) -> Result<(), Failure> {
        let request = service::with_file(self.request("sendDocument"), ("chat_id", chat), ("document", name), content);
        self.call(request).await.map(drop)
    }

    async fn download(&self, file: &Attachment) -> Result<Vec<u8>, Failure> {
        let found = self.call(self.request("getFile").json(&json!({"file_id": file.handle}))).await?;
        let (base, path) = (self.base.trim_end_matches('/'), found["file_path"].as_str().unwrap_or_default());
        service::fetch(self.client.get(format!("{base}/file/bot{}/{path}", self.token.expose()))).await
    }
}

fn heard(update: &Value) -> Option<Heard> {
    let (id, message) = (update["update_id"].as_u64()?, &update["message"]);
    let (from, chat) = (&message["from"], &message["chat"]);
    if chat["type"] != "private" || from["is_bot"] == true {
        return None;
    }
    let name = from["username"].as_str().or(from["first_name"].as_str()).unwrap_or("someone").into();
    let from = Person { user: from["id"].as_i64()?.to_string(), name, chat: chat["id"].as_i64()?.to_string() };
    // A photo comes in several sizes, the largest last.
    let photo = message["photo"].as_array().and_then(|sizes| sizes.last()).unwrap_or(&Value::Null);
    let kinds = [
        (&message["document"], "file"),
        (photo, "photo.jpg"),
        (&message["voice"], "voice.ogg"),
        (&message["audio"], "audio.mp3"),
        (&message["video"], "video.mp4"),
    ];
    let files = kinds.into_iter().filter_map(|(file, usual)| {
        let (name, size) =
            (file["file_name"].as_str().unwrap_or(usual).into(), file["file_size"].as_u64().unwrap_or(0));
        Some(Attachment { name, size, handle: file["file_id"].as_str()?.into() })
    });
    let text = message["text"].as_str().or(message["caption"].as_str()).unwrap_or_default().into();
    Some(Heard { id, from, text, files: files.collect() })
}
