//! The language model as its callers see it.

use std::{
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
};

use async_trait::async_trait;
use pagu_llm::{Model, ModelError, ModelInfo, OnText, Price, Reply, Request};
use tokio::sync::mpsc;

use crate::{
    chat::{Chat, Job},
    choice,
    hub::{Failure, Hub, Kind},
    resident::{Limits, Resident, lock},
    unavailable,
};

const DEFAULT_CONTEXT_WINDOW: u32 = 8_192;
/// Tokens of earlier prompts that stay ready for reuse, the current one included.
const KEPT_TOKENS: usize = 10_240;
/// No token is longer than this on average, so a prompt with more bytes is refused without tokenising it.
const BYTES_PER_TOKEN: usize = 32;

/// One model in memory, whoever uses it.
pub struct Shared {
    hub: Arc<Hub>,
    /// The model in use, then those to fall back on. Never empty.
    names: Mutex<Vec<String>>,
    /// Unknown, and so unlimited, until the model has been loaded.
    trained_context: Arc<AtomicU32>,
    chat: Resident<Chat>,
}

impl Shared {
    pub fn new(name: Option<&str>, hub: Arc<Hub>, limits: Limits, openings: PathBuf) -> Self {
        let names = Mutex::new(name.map_or_else(|| choice::candidates(&hub), |name| vec![name.into()]));
        let trained_context = Arc::new(AtomicU32::new(u32::MAX));
        let learned = trained_context.clone();
        let chat = Resident::new(limits, move |path| {
            Chat::open(path, KEPT_TOKENS, openings.clone())
                .inspect(|chat| learned.store(chat.trained_context as u32, Ordering::Relaxed))
        });
        Self { hub, names, trained_context, chat }
    }

    fn name(&self) -> String {
        lock(&self.names)[0].clone()
    }

    /// Moves on from `name` if another model can take its place, and says so.
    fn give_up(&self, name: &str, failure: Failure) -> Result<(), Failure> {
        let mut names = lock(&self.names);
        if names[0] != name {
            return Ok(());
        }
        let next = match &failure {
            Failure::Refused(why) | Failure::Missing(why) if names.len() > 1 => {
                choice::note_refusal(&self.hub, name, why);
                Some(1)
            }
            // Without a network no other download would work, but a model that is already here does.
            _ => (1..names.len()).find(|&index| self.hub.find(&names[index]).is_some()),
        };
        let Some(next) = next else { return Err(failure) };
        names.drain(..next);
        tracing::warn!("Using {} instead: {failure}", names[0]);
        Ok(())
    }

    async fn files(&self) -> Result<PathBuf, Failure> {
        loop {
            let name = self.name();
            match self.hub.fetch(&name, Kind::Decoder).await {
                Ok(path) => return Ok(path),
                Err(failure) => self.give_up(&name, failure)?,
            }
        }
    }
}

pub struct LanguageModel {
    pub shared: Arc<Shared>,
    pub context_window: Option<u32>,
    /// The owner's word on it, which outranks its size.
    pub small: Option<bool>,
}

#[async_trait]
impl Model for LanguageModel {
    fn info(&self) -> ModelInfo {
        let (name, trained) = (self.shared.name(), self.shared.trained_context.load(Ordering::Relaxed));
        ModelInfo {
            price: Some(Price::default()),
            sees_images: false,
            on_this_machine: true,
            small: self.small.unwrap_or_else(|| choice::is_small(&self.shared.hub, &name)),
            ..ModelInfo::new("local", &name, self.context_window.unwrap_or(DEFAULT_CONTEXT_WINDOW).min(trained))
        }
    }

    async fn settle(&self) {
        let shared = &self.shared;
        while lock(&shared.names).len() > 1 {
            let name = shared.name();
            let offered = if shared.hub.find(&name).is_some() { Ok(()) } else { shared.hub.offers(&name).await };
            if offered.err().is_none_or(|failure| shared.give_up(&name, failure).is_err()) {
                return;
            }
        }
    }

    async fn complete(&self, request: &Request<'_>, on_text: OnText<'_>) -> Result<Reply, ModelError> {
        let path = self.shared.files().await?;
        let ModelInfo { context_window, small, .. } = self.info();
        let bytes = request.system.len() + request.messages.iter().map(|message| message.text().len()).sum::<usize>();
        if bytes / BYTES_PER_TOKEN > context_window as usize {
            let problem = format!("a prompt of {bytes} bytes cannot fit a context window of {context_window} tokens");
            return Err(ModelError::Overflow(problem));
        }
        let job = Job::new(request, context_window, small);
        let (sender, mut fragments) = mpsc::unbounded_channel();
        let answer = move |chat: &mut Chat, cancelled: &dyn Fn() -> bool| {
            chat.answer(&job, |text| drop(sender.send(text)), cancelled)
        };
        let relay = async {
            while let Some(text) = fragments.recv().await {
                on_text(&text);
            }
        };
        tokio::join!(self.shared.chat.run(path, answer), relay).0.map_err(unavailable)?
    }
}
