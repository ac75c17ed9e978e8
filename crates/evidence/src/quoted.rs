//! An address or a `heap[1]` in a quotation is among the source's words, and no citation of the report's.

use std::ops::Range;

use crate::{
    blocks::{Block, MARK, Mention, Target},
    quotes,
};

pattern!(CITED, r#"^[”"’'»«“」』][\s\x{2060}.,(—–]{0,4}\x{e000}"#);

/// Where such marks stand in the block's text, in order, each with the words that it was taken for.
pub(crate) fn words_taken_for_marks<'a>(block: &Block, mentions: &'a [Mention]) -> Vec<(Range<usize>, &'a str)> {
    let text = &block.text;
    let marks = MARK.captures_iter(text).filter_map(|mark| {
        let mention = mentions.get(mark[1].parse::<usize>().ok()?)?;
        Some((mark.get_match().range(), mention))
    });
    let marks = Vec::from_iter(marks);
    if marks.iter().all(|(_, mention)| mention.written.is_none()) {
        return Vec::new();
    }
    // A block quote that ends in a link or a footnote has said where it is from.
    let is_credited = block.is_quote
        && marks.last().is_some_and(|(place, last)| last.written.is_none() && !has_words(&text[place.end..]));
    let (mut spans, mut found) = (quotes::spans(text).into_iter().peekable(), Vec::new());
    for (place, mention) in marks {
        while spans.next_if(|span| span.end < place.end).is_some() {}
        let is_quoted = spans.peek().filter(|span| span.start <= place.start).is_some_and(|span| {
            // Some writers put the citation before the closing quotation mark.
            let is_midway = matches!(mention.target, Target::Address(_)) && has_words(&text[place.end..span.end]);
            is_midway || block.defines.is_some() || CITED.is_match(&text[span.end..])
        });
        found.extend(mention.written.as_deref().filter(|_| is_credited || is_quoted).map(|words| (place, words)));
    }
    found
}

fn has_words(text: &str) -> bool {
    MARK.split(text).any(|between| between.contains(char::is_alphanumeric))
}
