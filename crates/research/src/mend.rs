//! Checking every statement, and mending, marking or removing those that fail.

use std::{sync::Arc, time::Duration};

use pagu_evidence::{CitationStatus, Given, Judges, Report, Verdict};
use pagu_protocol::text::{counted, one_line};

use crate::{
    Ending, Research, Result, draft, fill,
    render::{AT_WORDS, Placed, Rendered, link, offset, render},
};

const MOST_MENDED: usize = 40;
/// For the judges' models, which may have to be downloaded first. Whoever has said stop will not wait as long.
const PATIENCE: Duration = Duration::from_secs(600);
const PATIENCE_AT_STOP: Duration = Duration::from_secs(10);

pattern!(MENDED, r"(?m)^\W*([0-9]{1,3})[:.)]\**\s+(.+)$");

struct Fault {
    place: Placed,
    why: String,
    /// Its source says otherwise, or was never read. Anything else is only unconfirmed.
    is_wrong: bool,
    /// Where another of its sources bears it out: the statement without the citations that fail.
    rescued: Option<String>,
}

impl Research {
    /// The same check that `pagu verify` makes of the file. A second look is paid for only where `may_pay`.
    pub(crate) async fn check(&mut self, path: &str, note: Option<&str>, may_pay: bool) -> Result<(Rendered, Verdict)> {
        let rendered = render(&self.project, path.matches('/').count(), note);
        let report =
            Report { folder: Arc::new(self.scope.files().clone()), path: path.into(), text: rendered.text.clone() };
        let mut judges = Judges::of(self.scope.models());
        judges.chat = judges.chat.filter(|_| may_pay && self.is_capable());
        judges.patience =
            Some(if matches!(self.halt, Some((Ending::Stopped, _))) { PATIENCE_AT_STOP } else { PATIENCE });
        // What a model asked is not the owner's word.
        let said = self.project.questions.iter().filter(|_| self.asked.is_typed).chain(&self.project.told);
        let given = Given { said: said.cloned().collect(), unkept: Vec::new() };
        let verdict = self.scope.runtime().evidence.judge(&report, given, &judges).await?;
        self.project.usage += verdict.usage;
        verdict.note.iter().for_each(|note| self.show(note));
        Ok((rendered, verdict))
    }

    /// In the order of the report.
    async fn faults(&mut self, path: &str) -> Result<Vec<Fault>> {
        let (Rendered { text, statements, .. }, verdict) = self.check(path, None, true).await?;
        let texts: Vec<_> = self.project.texts().map(|text| text.clone()).collect();
        let fault = |place: Placed| {
            // A cell ends after the space that follows its words.
            let here = place.in_report.start + 1..=place.in_report.end + 1;
            let cited = draft::cited(&texts[place.text][place.range.clone()]);
            if cited.iter().any(|number| self.project.excerpt(*number).is_none()) {
                return Some(Fault {
                    place,
                    why: "it cites a passage that does not exist".into(),
                    is_wrong: true,
                    rescued: None,
                });
            }
            let failed = verdict.faults().filter(|it| here.contains(&offset(&text, it.line, it.column)));
            if let Some(worst) = failed.max_by_key(|citation| citation.status) {
                let is_wrong = worst.status >= CitationStatus::Unfetched;
                let sound = verdict
                    .citations
                    .iter()
                    .filter(|it| it.fault.is_none() && here.contains(&offset(&text, it.line, it.column)));
                let sound: Vec<_> = sound.map(|citation| &citation.url).collect();
                let rescued = (!sound.is_empty()).then(|| {
                    let link = |number: &usize| {
                        self.project.excerpt(*number).map(|it| link(&self.project.sources[it.source], 0) + AT_WORDS)
                    };
                    let failing = cited.iter().filter(|it| {
                        !link(it).is_some_and(|link| {
                            sound.iter().any(|url| url.trim_start_matches("../").starts_with(&link))
                        })
                    });
                    failing.fold(texts[place.text][place.range.clone()].to_owned(), |text, it| {
                        text.replace(&format!(" [p{it}]"), "")
                    })
                });
                return Some(Fault { place, why: worst.fault().unwrap_or_default(), is_wrong, rescued });
            }
            let is_uncited = verdict.uncited.iter().any(|it| here.contains(&offset(&text, it.line, it.column)));
            is_uncited.then(|| Fault {
                place,
                why: "it reads as a fact, and cites nothing".into(),
                is_wrong: false,
                rescued: None,
            })
        };
        Ok(statements.into_iter().filter_map(fault).collect())
    }

    /// Shows the model each statement that fails, with its passages.
    pub(crate) async fn mend(&mut self, path: &str) -> Result<()> {
        self.show("Checking each sentence against its source");
        let mut faults = self.faults(path).await?;
        let texts: Vec<_> = self.project.texts().map(|text| text.clone()).collect();
        faults.retain(|it| it.rescued.is_none() && !is_quotation(&texts[it.place.text], &it.place));
        faults.sort_by_key(|fault| !fault.is_wrong);
        faults.truncate(MOST_MENDED);
        faults.sort_by_key(|fault| fault.place.in_report.start);
        if faults.is_empty() {
            return Ok(());
        }
        self.show(&format!("Mending {}", counted(faults.len(), "sentence")));
        let (mut list, mut numbers) = (String::new(), Vec::new());
        for (Fault { place, why, .. }, number) in faults.iter().zip(1..) {
            let sentence = &texts[place.text][place.range.clone()];
            let kind = if line_of(&texts[place.text], place).starts_with('|') { "a table cell; " } else { "" };
            list += &format!("{number}: {sentence}\n   ({kind}{})\n", one_line(why, 200));
            numbers.extend(draft::cited(sentence));
            // With no passage to look at, the model could only drop it.
            if draft::cited(sentence).is_empty() {
                let nearest = self.shelf.rank(sentence).first().map(|best| best.entry.excerpt.clone());
                numbers.extend(nearest.map(|excerpt| self.project.number(excerpt)));
            }
        }
        numbers.sort_unstable();
        numbers.dedup();
        let list = pagu_protocol::text::as_data("the report", &list);
        let values = [("sentences", &*list), ("passages", &self.passages(&numbers))];
        let reply = self.reply(fill(include_str!("../prompts/mend.md"), &values)).await?;
        let mended: Vec<_> = MENDED.captures_iter(&reply).collect();
        let edits = faults.into_iter().zip(1..).filter_map(|(fault, number): (_, usize)| {
            let new = mended.iter().find(|line| line[1].parse() == Ok(number))?[2].trim();
            Some((fault.place, if new.trim_matches(['*', '.']) == "DROP" { String::new() } else { draft::tidied(new) }))
        });
        self.edit(edits.collect());
        Ok(())
    }

    /// Removes what is wrong and marks what is unconfirmed. Gives how many statements were removed.
    pub(crate) async fn settle(&mut self, path: &str, keeps_unconfirmed: bool) -> Result<usize> {
        let (faults, mark) =
            (self.faults(path).await?, format!(" *({})*", draft::escaped(&self.project.labels.unconfirmed)));
        let texts: Vec<_> = self.project.texts().map(|text| text.clone()).collect();
        // Code copied the quotations from their sources.
        let faults = faults.into_iter().filter(|it| !is_quotation(&texts[it.place.text], &it.place));
        let edits = faults.map(|Fault { place, is_wrong, rescued, .. }| {
            let old = &texts[place.text][place.range.clone()];
            let words = old.trim_end_matches(['.', '。', '*']);
            let marked = format!("{words}{mark}{}", &old[words.len()..]);
            (place, rescued.unwrap_or(if is_wrong || !keeps_unconfirmed { String::new() } else { marked }))
        });
        let edits: Vec<_> = edits.collect();
        let removed = edits.iter().filter(|(_, new)| new.is_empty()).count();
        self.edit(edits);
        Ok(removed)
    }

    fn edit(&mut self, edits: Vec<(Placed, String)>) {
        let mut texts: Vec<_> = self.project.texts().collect();
        edits.into_iter().rev().for_each(|(place, new)| draft::replace(texts[place.text], place.range, &new));
        texts.into_iter().for_each(|text| *text = draft::swept(text));
    }
}

fn line_of<'a>(text: &'a str, place: &Placed) -> &'a str {
    &text[text[..place.range.start].rfind('\n').map_or(0, |at| at + 1)..]
}

fn is_quotation(text: &str, place: &Placed) -> bool {
    line_of(text, place).starts_with('>')
}
