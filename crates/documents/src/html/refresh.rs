//! A page that sends its reader on to another by `<meta http-equiv=refresh>`.

use pagu_protocol::text::one_line;
use url::{Position, Url};

use super::head::{PLACEHOLDER_BYTES, asks_to_wait};
use crate::{Result, tree::Node, writer::Writer};

/// A later refresh reloads news or ends a session.
const LONGEST_SECONDS: f32 = 10.0;

/// Called when the main text has been written. Refuses a page that is only a way to somewhere that cannot be reached.
pub(super) fn notice(root: Node, out: &mut Writer) -> Result {
    let metas = root.all("meta").filter(|meta| meta.attribute("http-equiv").eq_ignore_ascii_case("refresh"));
    let mut refreshes = metas.filter_map(|meta| Some((meta, parts(meta.attribute("content"))?))).peekable();
    if refreshes.peek().is_none() {
        return Ok(());
    }
    let text = out.document.text.to_lowercase();
    let is_sign = |line: &str| {
        asks_to_wait(line) || ["redirect", "click here", "page has moved"].iter().any(|it| line.contains(it))
    };
    let is_notice = text.len() < PLACEHOLDER_BYTES
        && text.lines().any(is_sign)
        && text.lines().all(|line| line.len() < 80 || is_sign(line));
    let is_bare = text.len() < PLACEHOLDER_BYTES && text.lines().all(|line| line.is_empty() || line.starts_with('#'));
    let found = refreshes.find(|(meta, (seconds, _))| {
        let is_soon = *seconds <= 1.0
            || *seconds <= LONGEST_SECONDS && text.len() < 2 * PLACEHOLDER_BYTES
            || is_notice && text.contains("redirect");
        // What is meant for browsers without scripts never replaces a page that has something to say.
        is_soon && (is_notice || is_bare || meta.ancestors().all(|it| it.name() != "noscript"))
    });
    let Some((_, (_, target))) = found else { return Ok(()) };

    let address = out.here.as_ref().and(out.base.as_ref()).and_then(|base| base.join(target).ok());
    let is_here =
        |url: &Url| out.here.as_ref().is_some_and(|it| it[..Position::AfterQuery] == url[..Position::AfterQuery]);
    let is_reload = target.is_empty() || address.as_ref().is_some_and(is_here);
    if address.is_some() && !is_reload {
        out.document.redirect = address.map(String::from);
    } else if out.document.is_placeholder {
        // Its scripts may yet bring the text.
    } else if is_reload && is_notice {
        return Err("it has no text of its own, and only reloads itself. Try it later".into());
    } else if !is_reload && (is_notice || text.is_empty()) {
        let target = one_line(&target.replace(char::is_whitespace, "%20"), 200);
        return Err(format!("it has no text of its own, and only sends its reader on to `{target}`"));
    } else if !is_reload {
        out.note("A browser would leave this page for another at once.");
    }
    Ok(())
}

/// From `5; url='next.html'`. With no address, the page reloads itself.
fn parts(content: &str) -> Option<(f32, &str)> {
    let (seconds, rest) = content.split_once([';', ',']).unwrap_or((content, ""));
    let target = rest
        .split_once('=')
        .filter(|(key, _)| key.trim().eq_ignore_ascii_case("url"))
        .map_or(rest, |(_, target)| target);
    Some((seconds.trim().parse().ok()?, target.trim().trim_matches(['\'', '"'])))
}
