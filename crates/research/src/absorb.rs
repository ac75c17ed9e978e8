//! Taking a report's present text back into its project, so that a follow-up keeps each edit and revision.

use percent_encoding::percent_decode_str;

use crate::{
    Research, Result,
    draft::escaped,
    project::{Excerpt, Part, Source},
    render::{AT_WORDS, link},
};

pattern!(CITATION, r" ?\[\[[0-9]+\]\]\(([^()\s]+)\)");

impl Research {
    pub(crate) fn absorb(&mut self, report: &str) -> Result<()> {
        let (labels, mut text, mut done) = (self.project.labels.clone(), String::new(), 0);
        for found in CITATION.captures_iter(report) {
            if let Some(number) = self.excerpt_behind(&found[1])? {
                text += &format!("{} [p{number}]", &report[done..found.get_match().start()]);
                done = found.get_match().end();
            }
        }
        let text = (text + &report[done..]).replace("\r\n", "\n");
        let text = format!("\n{}", text.replace(&format!(" *({})*", escaped(&labels.unconfirmed)), ""));
        let mut sections = text.split("\n## ");
        let is_added = |block: &&str| {
            let is_note = block.starts_with('*') && !block.starts_with("**") && block.ends_with('*');
            is_note || block.starts_with("# ") && !block.contains('\n') || block.contains(&escaped(&labels.nothing))
        };
        let opening = sections.next().unwrap_or_default().split("\n\n").map(str::trim);
        let opening = opening.skip_while(|block| block.is_empty() || is_added(block)).collect::<Vec<_>>().join("\n\n");
        let added = [&labels.assumptions, &labels.not_found, &labels.sources, &labels.related].map(|it| escaped(it));
        let sections = sections.map(|section| section.split_once('\n').unwrap_or((section, "")));
        let mut sections: Vec<_> = sections.filter(|(heading, _)| !added.contains(&heading.trim().into())).collect();
        // Only a capable model's answer is written anew. Any other opening is part of the report's substance.
        match self.project.answer.is_empty() {
            true => sections.insert(0, ("", &opening)),
            false => self.project.answer = opening.trim().into(),
        }
        let old = std::mem::take(&mut self.project.parts);
        let part = |(heading, text): (&str, &str)| {
            let same = old.iter().find(|part| escaped(&part.heading) == heading.trim()).cloned();
            let mut part = same.unwrap_or(Part { heading: heading.trim().into(), ..Part::default() });
            part.needs.retain(|need| need.is_gathered);
            Part { text: text.trim().into(), is_done: true, ..part }
        };
        self.project.parts = sections.into_iter().filter(|(_, text)| !text.trim().is_empty()).map(part).collect();
        Ok(())
    }

    /// The number of the passage that a link opens at, in its source as that now is.
    fn excerpt_behind(&mut self, written: &str) -> Result<Option<usize>> {
        let (address, words) = written.split_once(AT_WORDS).unwrap_or((written, ""));
        let (address, words) = (address.trim_start_matches("../"), percent_decode_str(words).decode_utf8_lossy());
        let place = |sources: &[Source]| sources.iter().position(|source| link(source, 0) == address);
        if place(&self.project.sources).is_none()
            && let Some(kept) = self.scope.runtime().evidence.source(address)?
        {
            let read = kept.at.strftime("%F").to_string();
            self.shelve(
                Source { name: address.into(), link: address.into(), read, ..Source::default() },
                &kept.document,
            );
        }
        let Some(source) = place(&self.project.sources) else { return Ok(None) };
        let bare = || Excerpt { source, context: String::new(), text: words.to_string() };
        Ok(Some(self.project.number(self.shelf.holding(source, &words).cloned().unwrap_or_else(bare))))
    }
}
