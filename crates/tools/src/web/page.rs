//! From the bytes of a page to what a reader would read.

use std::{io, sync::LazyLock};

use dom_query::Document;
use dom_smoothie::Readability;
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use pagu_protocol::text::one_line;
use regex::bytes::Regex;
use url::Url;

const MAX_LINKS: usize = 20;
/// A page with less text than this is shown whole: guessing at its article could only lose something.
const SHORT_PAGE_BYTES: usize = 1500;
const NEVER_READ: &str = "head, script, style, noscript, template, svg, iframe, select, [hidden], [aria-hidden=true]";
const FURNITURE: &str = "nav, [role=navigation], body > footer, body > aside";

pagu_sandbox::parser!(HTML, extract);

/// Decodes by the byte-order mark, else the header, else the page's own label, else by trying UTF-8.
pub(super) fn decode(bytes: &[u8], content_type: &str) -> String {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r#"(?i-u)(?:^[\w/+.-]+;[^<\n]*charset|<meta[^>]+charset|<\?xml[^>]+encoding)\s*=\s*["']?([\w:.-]+)"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    let label = |text: &[u8]| Encoding::for_label_no_replacement(&LABEL.captures(text)?[1]);
    // A label that could be read as ASCII is not in UTF-16, whatever it says.
    let own_label = || label(&bytes[..bytes.len().min(4096)]).map(Encoding::output_encoding);
    let is_utf8 = || !str::from_utf8(bytes).is_err_and(|error| error.error_len().is_some());
    let encoding = label(content_type.as_bytes()).or_else(own_label);
    let mut decoder = encoding.unwrap_or_else(|| if is_utf8() { UTF_8 } else { WINDOWS_1252 }).new_decoder();
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
    // Not being the last piece, it holds back a character that a size limit cut in two.
    let _ = decoder.decode_to_string(bytes, &mut text, false);
    text
}

/// The title, the main text and its first links. Hostile markup can take a parser minutes, so it runs confined.
pub(super) async fn readable(url: &Url, html: &str) -> io::Result<String> {
    let text = HTML.parse(format!("{url}\n{html}").as_bytes()).await;
    text.map_err(|why| io::Error::other(format!("cannot read the page: {why}")))
}

fn extract(input: &[u8]) -> Result<String, String> {
    let input = String::from_utf8_lossy(input);
    let (url, html) = input.split_once('\n').unwrap_or_default();
    let url = Url::parse(url).map_err(|error| error.to_string())?;
    let page = Document::from(html);
    let title = one_line(&page.select_single("head > title").text(), 200);
    let base = page.base_uri().and_then(|base| url.join(&base).ok()).unwrap_or_else(|| url.clone());
    page.select(NEVER_READ).remove();
    page.select(FURNITURE).remove();

    let whole = text_of(&page);
    let article =
        (whole.len() > SHORT_PAGE_BYTES).then(|| Readability::new(page.html(), None, None).ok()?.parse().ok());
    let article = article.flatten().map(|article| Document::from(article.content));
    // On a list or an index, the search for an article picks some small corner.
    let article = article.map(|article| (text_of(&article), article)).filter(|(text, _)| text.len() * 4 > whole.len());
    let (text, shown) = article.unwrap_or((whole, page));

    let links = links(&shown, &base, &url);
    let links = if links.is_empty() { String::new() } else { format!("Links:\n{}", links.join("\n")) };
    if text.is_empty() && links.is_empty() {
        return Err("it has no text. It may need JavaScript, which web_fetch does not run".into());
    }
    let title = if text.starts_with(&title) { String::new() } else { title };
    Ok([title, text, links].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n"))
}

fn text_of(page: &Document) -> String {
    let page = page.clone();
    page.select("td + td, th + th, th + td, td + th").prepend_html("| ");
    page.formatted_text().trim().into()
}

fn links(page: &Document, base: &Url, here: &Url) -> Vec<String> {
    let without_fragment = |url: &Url| url[..url::Position::AfterQuery].to_owned();
    let mut seen = vec![without_fragment(here)];
    let links = page.select("a[href]").iter().filter_map(|link| {
        let url = base.join(&link.attr("href")?).ok().filter(|url| url.scheme().starts_with("http"))?;
        let (label, url) = (one_line(&link.text(), 60), without_fragment(&url));
        (!label.is_empty() && url.len() < 300 && !seen.contains(&url)).then(|| {
            seen.push(url.clone());
            format!("{label}: {url}")
        })
    });
    links.take(MAX_LINKS).collect()
}
