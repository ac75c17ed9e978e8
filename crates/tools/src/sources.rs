//! Searching and rereading what has been read before.

use pagu_documents::{Document, Part};
use pagu_protocol::{Activity, text::one_line};
use pagu_runtime::Scope;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{FnTool, Output, documents, scoped_tool};

const MOST_SEARCHED: usize = 8;
const MOST_LISTED: usize = 40;

#[derive(Deserialize, JsonSchema)]
struct Asked {
    /// Only the passages about these words
    find: Option<String>,
    /// One source's address or path
    source: Option<String>,
    /// A heading, page or passage's id in that source
    section: Option<String>,
    /// Passages to skip
    #[serde(default)]
    offset: usize,
}

pub(crate) fn sources() -> FnTool {
    let run = async |scope, asked| {
        tokio::task::spawn_blocking({
            let room = documents::room();
            move || look(&scope, &asked, room)
        })
        .await
        .map_err(std::io::Error::from)?
    };
    scoped_tool("sources", "Search or reread the pages and documents read before, with no new fetch.", run)
        .reads_only()
        .alias("url", "source")
        .alias("query", "find")
        .shown_as(Activity::Reading)
}

fn look(scope: &Scope, asked: &Asked, room: usize) -> Result<Output, pagu_evidence::Error> {
    let (evidence, words) = (&scope.runtime().evidence, asked.find.as_deref().unwrap_or_default().trim());
    if let Some(name) = &asked.source {
        let Some(source) = evidence.source(name)? else {
            return Ok(Output::error(format!(
                "`{}` is not kept. Read it with web_fetch or read_file",
                one_line(name, 200)
            )));
        };
        let part = Part { find: Some(words), section: asked.section.as_deref(), offset: asked.offset };
        return Ok(documents::show(&source.document, &part, &source.name, room)
            .noting([format!("As read at {:.0}", source.at)]));
    }
    let sources = evidence.sources(words, if words.is_empty() { MOST_LISTED } else { MOST_SEARCHED })?;
    let text = match words {
        "" => {
            let title = |document: &Document| one_line(document.title.as_deref().unwrap_or(&document.text), 80);
            sources.iter().map(|it| format!("{} ({:.0}): {}\n", it.name, it.at, title(&it.document))).collect()
        }
        _ => pagu_documents::search(sources.iter().map(|source| (&*source.name, &source.document)), words, room),
    };
    Ok(match text.is_empty() {
        true => Output::ok("Nothing that is kept has that. Use web_search."),
        false => Output { is_fitted: true, ..Output::ok(text.trim_end()) }.outside("sources"),
    })
}
