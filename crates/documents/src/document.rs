//! What reading gives.

use pagu_protocol::Image;
use serde::{Deserialize, Serialize};

use crate::Format;

/// The line that parts a page's main text from its menus, comments and advertisements.
pub(crate) const MARGINS: &str = "[around the main text]";

/// Its headings, pages and passages are all found from `text`, so a stored text has them too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Document {
    pub format: Format,
    pub title: Option<String>,
    /// `YYYY-MM-DD`.
    pub date: Option<String>,
    pub authors: Vec<String>,
    /// All of it: Markdown, unless the format is text. A line such as `[page 2]` or `[slide 2]` starts each page.
    pub text: String,
    pub links: Vec<Link>,
    pub anchors: Vec<Anchor>,
    /// The picture that it is, or its scanned pages.
    pub pictures: Vec<Picture>,
    /// What could not be read, in pagu's words.
    pub notes: Vec<String>,
    /// Where a page sends its reader on to.
    pub redirect: Option<String>,
    /// It has little text, and scripts that may bring more.
    pub needs_browser: bool,
    /// What text it has only asks its reader to wait, or is only its title.
    pub is_placeholder: bool,
}

/// Each `at` is the place in the text, in bytes, of the thing or of the block that holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub text: String,
    pub url: String,
    pub at: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Anchor {
    pub name: String,
    pub at: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    pub image: Image,
    pub at: usize,
}

impl Document {
    pub fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn markdown(text: impl Into<String>) -> Self {
        let document = Self { format: Format::Markdown, ..Self::plain(text) };
        let first = document.headings().into_iter().next().filter(|heading| heading.level == 1);
        Self { title: first.map(|heading| heading.text.into()), ..document }
    }

    /// The text without what stands around a page's main text.
    pub fn main_text(&self) -> &str {
        self.text.rsplit_once(&format!("\n\n{MARGINS}\n")).map_or(&self.text, |(main, _)| main)
    }

    /// Whether only a model that sees can read it: a picture, or a scan from first page to last.
    pub fn is_only_pictures(&self) -> bool {
        !self.pictures.is_empty() && self.text.lines().all(|line| line.is_empty() || line.starts_with('['))
    }

    /// Who wrote it and when, as far as it says.
    pub(crate) fn byline(&self) -> Option<String> {
        match (self.authors.join(", "), &self.date) {
            (authors, date) if authors.is_empty() => date.as_ref().map(|date| format!("Dated {date}")),
            (authors, Some(date)) => Some(format!("By {authors}, {date}")),
            (authors, None) => Some(format!("By {authors}")),
        }
    }
}
