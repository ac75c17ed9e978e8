//! Telling what someone said from what they pasted, quoted or were shown.

use std::collections::HashSet;

use pagu_memory::terms;

pub(crate) const BACKGROUND: &str = include_str!("../prompts/background.md");

/// Tags in which pagu, the hosts and their other plugins put text that nobody in the conversation wrote.
pub(crate) const FRAMES: [&str; 11] = [
    "data",
    "memory-context",
    "system-reminder",
    "task-notification",
    "relevant-memories",
    "vault-context",
    "vault-session",
    "vault-postcompact",
    "ide_selection",
    "ide_opened_file",
    "bash-stdout",
];

const PLEASANTRIES: &str = "hi hello hey yo thanks thank thx you ok okay yes yep yeah no nope sure great good nice \
    cool perfect fine please morning evening night bye goodbye continue go on ahead proceed do it that sounds looks \
    lgtm ping pong heartbeat there so much again done";

/// The text without any frame or what is in it. A frame that is never closed runs to the end.
pub(crate) fn unframed(text: &str) -> String {
    let text = text.replace(BACKGROUND.trim(), "");
    let (mut kept, mut rest) = (String::new(), text.as_str());
    while let Some((before, after)) = rest.split_once('<') {
        kept += before;
        let opening = |tag: &str| if tag == "data" { " from=" } else { ">" };
        rest = match FRAMES.iter().find(|tag| after.strip_prefix(**tag).is_some_and(|it| it.starts_with(opening(tag))))
        {
            Some(tag) => after.split_once(&format!("</{tag}>")).map_or("", |(_, after)| after),
            None => {
                kept.push('<');
                after
            }
        };
    }
    (kept + rest).trim().into()
}

/// A greeting or a go-ahead, judged by whole words.
pub(crate) fn is_pleasantry(text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.all(|word| PLEASANTRIES.split_whitespace().any(|known| known.eq_ignore_ascii_case(word)))
}

/// Whether a full stop after this text belongs to its last word, as in "Dr. Okoye" and "am 3. Mai".
fn is_cut_short(text: &str) -> bool {
    const SHORT_FORMS: [&str; 17] = [
        "e.g", "i.e", "vs", "cf", "approx", "dr", "mr", "mrs", "prof", "z.b", "d.h", "bzw", "ca", "nr", "hr", "sra",
        "mme",
    ];
    const BEFORE_ORDINALS: [&str; 10] = ["am", "im", "vom", "zum", "ab", "bis", "dem", "den", "der", "jeden"];
    let mut words = text.rsplit([' ', '(']);
    let is_among = |word: &str, forms: &[&str]| forms.iter().any(|form| form.eq_ignore_ascii_case(word));
    let (last, before) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    is_among(last, &SHORT_FORMS) || last == "Ms" || last.parse::<u8>().is_ok() && is_among(before, &BEFORE_ORDINALS)
}

/// The sentences of a text, each with its closing mark.
pub(crate) fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let is_end = |(at, mark): &(usize, &str)| {
            !mark.is_ascii()
                || *mark == "\n"
                || rest[at + 1..].starts_with(char::is_whitespace) && !is_cut_short(&rest[..*at])
        };
        let end = rest.match_indices(['.', '!', '?', '\n', '。', '！', '？']).find(is_end);
        let sentence;
        (sentence, rest) = rest.split_at(end.map_or(rest.len(), |(at, mark)| at + mark.len()));
        (!sentence.is_empty()).then(|| sentence.trim())
    })
    .filter(|sentence| !sentence.is_empty())
}

/// A message's own sentences: no code, quotation, table or line that a recall printed, and no Markdown marks.
pub(crate) fn spoken(text: &str) -> Vec<String> {
    let (mut spoken, mut is_code) = (Vec::new(), false);
    for line in text.lines().map(str::trim) {
        let is_fence = line.starts_with("```") || line.starts_with("~~~");
        is_code ^= is_fence;
        let item = line.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix(". ").unwrap_or(line);
        let item = item.trim_start_matches(['#', '-', '*', '•', ' ']);
        let is_recalled = item.starts_with('[') && item.contains("] (");
        // Chat gateways put the time before a message.
        let stamped =
            item.strip_prefix('[').and_then(|rest| rest.split_once("] ")).filter(|(time, _)| time.contains(':'));
        let item = stamped.map_or(item, |(_, said)| said);
        if !(is_code || is_fence || is_recalled || line.starts_with(['>', '|'])) {
            spoken.extend(sentences(item).map(|sentence| sentence.replace("**", "").replace('’', "'")));
        }
    }
    spoken
}

/// Whether a sentence only says again what one of the `known` texts does: it is mostly that text's words, and has no
/// name or number of its own.
pub(crate) fn is_echo<'a>(sentence: &str, known: impl IntoIterator<Item = &'a HashSet<String>>) -> bool {
    const OF_RECALLING: &str = "according memory note recall remember earlier previously last session decided decision \
        chose agreed settled going use mentioned said based";
    let said = &terms(sentence) - &terms(OF_RECALLING);
    let values = &names(sentence) & &said;
    known.into_iter().any(|known| values.is_subset(known) && said.intersection(known).count() * 5 > said.len() * 3)
}

/// The terms of a text's names, numbers and code.
fn names(text: &str) -> HashSet<String> {
    let is_name = |word: &&str| word.contains(|c: char| c.is_uppercase() || c.is_ascii_digit() || c == '`');
    let words = sentences(text).flat_map(|sentence| sentence.split_whitespace().skip(1));
    terms(&words.filter(is_name).collect::<Vec<_>>().join(" "))
}
