//! One sentence, item or cell of a report: what it shows, and what it claims.

use pagu_protocol::text::one_line;
use regex::Captures;

use crate::{blocks::MARK, figures, quotes, words};

/// Fewer make a label, unless there is a figure.
const FEWEST_WORDS: usize = 3;

pattern!(ASIDE, r"\([^()]*\x{e000}[^()]*\)");
pattern!(YEAR, r"\b(?:1[5-9]|20)[0-9]{2}\b");
// Links that only say where a claim comes from, and the status that an export puts after one.
pattern!(
    ATTRIBUTION,
    r"(?i)\((?:unconfirmed|misquoted|unfetched)\)|(?:^|\x{e000}[0-9]+\x{e001}\[?[0-9]*\]?\x{e002} )\(outdated\)|\(\s*(?:(?:sources?|see|see also|via|cf\.):?\s*)?(?:\x{e000}[^\x{e002}]*\x{e002}(?:[\s,;]|and\s|pp?\.\s?[0-9–-]+)*)+\)|(?:,\s*)?\b(?:according to|says|per|see|see also|via|sources?:)\s+(?:the\s+)?\x{e000}[^\x{e002}]*\x{e002},?|\x{e000}[0-9]+\x{e001}(?:sources?|link|ref|here|docs?)\s?[0-9]*\x{e002}"
);
pattern!(AFTER_THE_STOP, r#"([.!?。”"])[\s—–]+[^.!?\x{e000}"”]{0,40}(?:\x{e000}[^\x{e002}]*\x{e002}[\s,;.]*)+$"#);
pattern!(STRAY_SPACE, r"\s+([.,;:!?])(\s|$)");
// Opinion and advice.
pattern!(
    STANCE,
    r"(?i)\b(?:I|we) (?:\w+ )?(?:think|believe|judge|conclude|favou?r|recommend|suggest|advise|suspect|expect|prefer|propose|would)\b|\b(?:you|we) (?:should|could|might|may want|need to)\b|\bin (?:my|our) (?:view|opinion|judge?ment)\b|\b(?:my|our) (?:own )?(?:advice|guess|recommendation|view)\b|^\W*(?:recommendation|advice|verdict|next steps?)\b|^(?:consider|use|try|keep|stay|choose|avoid|start|switch|move|run|check|make sure|prefer|revisit|do not|don't)\b|\bis (?:worth|advisable)\b|^(?:this|that|all this) (?:favou?rs|argues|speaks) "
);
// What follows is stated as a fact, however it is led in.
pattern!(
    ASSERTS,
    r"(?i)\b(?:note|notice|know|remember|consider|aware|mind|shows?|showed|finds|confirms?|proves?) that\b"
);
// "Use threads if a benchmark shows that they scale" asserts nothing.
pattern!(SUPPOSED, r"(?i)\b(?:if|unless|until|once)\b[^,;]*");
// What a report says of itself, and the lines that reading a document adds.
pattern!(
    FRAMING,
    r"(?i)^\[(?:page [0-9]+|slide [0-9]+|around the main text)\]$|^[0-9]+ of [0-9]+ claims? verified\b|\bthis (?:report|memo|note|section|document|brief)\b|\b(?:table|list|sections?) (?:below|above)\b|\b(?:could not|couldn't|did not) (?:be )?(?:find|found|confirm|confirmed|verify)\b|\b(?:none of the|no|the) (?:sources?|pages?)(?: read)? (?:says?|do not|does not|gives?|answers?)\b|\b(?:I|we) (?:assumed?|found no)\b|^\W*(?:assum\w+|written|prepared|updated|date)\b|^(?:here (?:is|are)|below|let me|let's|I will|I'll)\b|[:?：？]\W*$"
);

#[derive(Clone)]
pub(crate) struct Sentence {
    /// With its marks.
    pub text: String,
    /// Where it ends in the report.
    pub end: usize,
    /// Its paragraph, list or table.
    pub group: usize,
}

impl Sentence {
    pub fn shown(&self) -> String {
        let words = MARK.replace_all(&self.text, |mark: &Captures| words_of(&mark[2]).to_owned());
        one_line(&words.replace(" ()", "").replace(" .", "."), 600)
    }

    /// Without what only names a source: an address, a reference's number, the year in "Smith 2019".
    pub fn claimed(&self) -> String {
        let text = ATTRIBUTION.replace_all(&self.text, " ");
        let text = AFTER_THE_STOP.replace(&text, "$1");
        let text = ASIDE.replace_all(&text, |aside: &Captures| YEAR.replace_all(&aside[0], "").into_owned());
        let label = |mark: &Captures| match words_of(&mark[2]) {
            "" => " ".into(),
            title if title.starts_with(char::is_uppercase) => YEAR.replace_all(title, "").into_owned(),
            words => words.into(),
        };
        STRAY_SPACE.replace_all(&MARK.replace_all(&text, label), "$1$2").trim().into()
    }

    /// In doubt it is, so that taking a link away clears nothing.
    pub fn is_factual(&self) -> bool {
        pattern!(TITLE, r"^\s*\x{e000}[0-9]+\x{e001}[^\x{e002}]*[^.\x{e002}]\x{e002}\s*$");
        // A link that stands alone names another piece of work.
        if TITLE.is_match(&self.text) {
            return false;
        }
        let text = self.claimed();
        let count = words::of(&text).len();
        let has_figure = figures::in_sentence(&text).iter().any(|figure| !figure.is_count());
        let gives_reason = [" because ", " since ", ", as "].iter().any(|word| text.contains(word));
        let is_stance = STANCE.is_match(&text) && !(has_figure && gives_reason);
        let is_long = count >= FEWEST_WORDS || has_figure && count > 1 || !quotes::in_sentence(&text).is_empty();
        is_long
            && (ASSERTS.is_match(&SUPPOSED.replace_all(&text, "")) && !text.ends_with('?')
                || !is_stance && !FRAMING.is_match(&text))
    }
}

/// A link's label, unless it is only an address, a file's name or a reference's number.
pub(crate) fn words_of(label: &str) -> &str {
    let is_number =
        label.trim_matches(['[', ']', '^']).parse::<u16>().is_ok_and(|number| number < 100 || label.starts_with('['));
    let is_address = !label.contains(' ') && label.contains(['/', '.', ':']) && label.contains(char::is_alphabetic);
    if is_number || is_address { "" } else { label }
}
