//! A verdict as plain text.

use std::cmp::Reverse;

use pagu_protocol::text::one_line;

use crate::{Citation, CitationStatus, Passage, Verdict};

const AROUND_CHARS: usize = 60;

impl Verdict {
    /// What fails comes first, the worst before the rest. Each citation has its number in the report's order.
    pub fn listing(&self) -> String {
        let mut numbered = Vec::from_iter(self.citations.iter().zip(1..));
        numbered.sort_by_key(|(citation, _)| Reverse(citation.status));
        let (faulty, sound): (Vec<_>, Vec<_>) =
            numbered.into_iter().partition(|(citation, _)| citation.fault.is_some());
        let uncited =
            self.uncited.iter().map(|it| format!("uncited, line {}: {}\n\n", it.line, one_line(&it.sentence, 300)));
        faulty.into_iter().map(entry).chain(uncited).chain(sound.into_iter().map(entry)).collect()
    }
}

fn entry((citation, number): (&Citation, usize)) -> String {
    let is_idle = citation.claims == 0 && citation.status == CitationStatus::Unconfirmed;
    let status = if is_idle { "kept, but no claim rests on it" } else { citation.status.name() };
    let mut text = format!("{number}. {status}, line {}: {}\n", citation.line, one_line(&citation.url, 500));
    let mut row = |name: &str, value: String| text += &format!("   {name:8} {value}\n");
    row("report", one_line(&citation.sentence, 300));
    citation.fault.iter().for_each(|fault| row("fault", fault.clone()));
    citation.passages.iter().for_each(|passage| row("source", marked(passage)));
    citation.nearest.iter().for_each(|passage| row("nearest", one_line(&passage.text, 300)));
    for other in &citation.other_faults {
        row("also", format!("{} ({}: {})", one_line(&other.sentence, 300), other.status.name(), other.fault));
    }
    if let Some(receipt) = &citation.receipt {
        row("kept", format!("{:.0}, sha256 {:.12}", receipt.at, receipt.hash));
        citation.unreachable.iter().for_each(|why| row("link", format!("could not be read again: {why}")));
    }
    text + "\n"
}

fn marked(Passage { before, text, after }: &Passage) -> String {
    let backwards = |text: &str| text.chars().rev().collect::<String>();
    let before = backwards(&one_line(&backwards(before), AROUND_CHARS));
    format!("{before} »{}« {}", one_line(text, 300), one_line(after, AROUND_CHARS)).trim().into()
}
