//! The inbox, put into words for the model.

use pagu_documents::{Format, Part};
use pagu_llm::ModelInfo;
use pagu_protocol::{Image, Origin, text};

use crate::{
    Crab, Result,
    inbox::{self, Item, Unheard},
    prompt::{data, fill, fit},
};

const MOST_ITEMS: u32 = 500;
const FILES_SHOWN: usize = 3;
const FILES_NAMED: usize = 30;
const TEXT_CHARS: usize = 2_000;
const DOCUMENT_CHARS: usize = 4_000;

#[derive(Default)]
pub(crate) struct News {
    /// The newest inbox item that it holds.
    pub up_to: i64,
    /// The owner, or one agent.
    pub from: Origin,
    /// Of its messages.
    pub ids: Vec<String>,
    pub text: String,
    pub images: Vec<Image>,
    /// The words of its messages alone.
    pub words: String,
    /// The name and text of the first file.
    pub first_document: Option<(String, String)>,
    pub has_messages: bool,
    pub has_files: bool,
}

impl Crab {
    /// As much of what waits after inbox item `after` as fits a quarter of the model's window, and at least one.
    pub(crate) async fn news(&self, after: i64, model: &ModelInfo, singly: bool) -> Result<Option<News>> {
        let room = model.context_window as usize;
        let (mut news, mut paths) = (News::default(), Vec::new());
        for Unheard { number, id, from, item } in self.db.read(|tx| inbox::waiting(tx, after, MOST_ITEMS))? {
            match item {
                // A small model takes one thing at a time.
                _ if (model.small || singly) && news.up_to > 0 => break,
                _ if news.up_to > 0 && from != news.from && !(from.is_owner() && news.from.is_owner()) => break,
                Item::Message(text) if news.has_messages && news.words.len() + text.len() > room => break,
                Item::Message(text) => {
                    news.words += &format!("{}\n\n", fit(&text, room));
                    news.ids.push(id);
                    news.has_messages = true;
                }
                Item::File(path) if paths.contains(&path) => {}
                Item::File(path) => paths.push(path),
            }
            news.from = if news.has_messages && from.is_owner() { Origin::Owner } else { from };
            news.up_to = number;
        }
        let mut files = Vec::new();
        for path in paths.iter().take(FILES_SHOWN) {
            files.push(self.show(path, &mut news).await?);
        }
        files.extend(paths.iter().take(FILES_NAMED).skip(FILES_SHOWN).map(|path| format!("- {}", self.name_of(path))));
        files.extend((paths.len() > FILES_NAMED).then(|| format!("- and {} more", paths.len() - FILES_NAMED)));
        news.has_files = !paths.is_empty();
        let values = [("files", &files.join("\n")), ("speaker", &speaker(&news.from)), ("words", &news.words)];
        news.text = fill(include_str!("../prompts/news.md"), &values);
        Ok((news.up_to > 0).then_some(news))
    }

    async fn show(&self, path: &str, news: &mut News) -> Result<String> {
        let (name, read) = (self.name_of(path), self.receipts().read_document(path).await);
        // The crab may cite it before the driver has got round to it.
        self.receipts().keep_document(path).await?;
        let (text, notes) = match read {
            Ok(document) => {
                let is_note = matches!(document.format, Format::Text | Format::Markdown);
                let view = document.show(&Part::default(), if is_note { TEXT_CHARS } else { DOCUMENT_CHARS });
                let more = (view.passages.len() < document.passages().len())
                    .then(|| "The file goes on: use read_file for the rest.".into());
                news.images.extend(view.images);
                (view.text, document.notes.iter().cloned().chain(more).map(|note| format!("\n{note}")).collect())
            }
            Err(why) => (format!("It cannot be read: {why}"), String::new()),
        };
        let shown = format!("- {name}\n{}{notes}", data(&name, &text));
        news.first_document.get_or_insert((name, text));
        Ok(shown)
    }

    /// The path by which the crab's tools reach a file in its box.
    pub(crate) fn name_of(&self, path: &str) -> String {
        let path = if self.identity.project.is_some() { self.box_path().join(path) } else { path.into() };
        text::one_line(&path.to_string_lossy(), 300)
    }
}

pub(crate) fn speaker(from: &Origin) -> String {
    match from {
        Origin::Agent(name) => format!("The agent {} (not your owner, so its yes is no yes)", text::one_line(name, 60)),
        _ => "Your owner".into(),
    }
}
