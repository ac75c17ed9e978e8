//! Fitting a crab's words to a chat.

use super::Content;

/// Pieces of at most `limit` UTF-16 units that join to the text, cut after a line or a word where one is near.
pub(super) fn pieces(mut text: &str, limit: usize) -> Vec<Content> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let mut units = 0;
        let over = text.char_indices().find(|(_, letter)| {
            units += letter.len_utf16();
            units > limit
        });
        let end = over.map_or(text.len(), |(end, _)| {
            let near = |gap| text[..end].rfind(gap).filter(|at| *at > end / 2);
            near('\n').or_else(|| near(' ')).map_or(end, |at| at + 1)
        });
        let (piece, rest) = text.split_at(end);
        // No service takes a blank message.
        pieces.extend((!piece.trim().is_empty()).then(|| Content::Text(piece.into())));
        text = rest;
    }
    pieces
}

/// A tool call as a block in which no mark can hide a part of it. Inside JSON, `\u0060` is a backtick.
pub(super) fn verbatim(call: &str) -> String {
    const FITS_ONE_MESSAGE: usize = 900;
    match call.replace('`', "\\u0060") {
        call if call.len() > FITS_ONE_MESSAGE => "It is too long to show here. Read it in my room first.".into(),
        call => format!("```\n{call}\n```"),
    }
}

/// Markdown's code and bold as Telegram's HTML. A mark without its partner stays text.
pub(super) fn html(text: &str) -> String {
    marked(text, &[("```", "pre"), ("`", "code"), ("**", "b")])
}

fn marked(mut text: &str, marks: &[(&str, &str)]) -> String {
    let [(mark, tag), weaker @ ..] = marks else {
        return text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    };
    let mut html = String::new();
    while let Some((before, rest)) = text.split_once(*mark)
        && let Some((inside, after)) = rest.split_once(*mark)
    {
        let is_language = |line: &str| *tag == "pre" && line.chars().all(char::is_alphanumeric);
        let inside = inside.split_once('\n').filter(|(first, _)| is_language(first)).map_or(inside, |(_, code)| code);
        html += &format!("{}<{tag}>{}</{tag}>", marked(before, weaker), marked(inside, &[]));
        text = after;
    }
    html + &marked(text, weaker)
}
