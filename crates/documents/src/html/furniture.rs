//! What a page's own markup says is not its main text.

use super::render::heading_level;
use crate::tree::Node;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// By its element or role.
    Declared,
    /// By a word in its class or id, which a wrapper of the whole page may have too.
    Named,
    /// By a word that the text itself may be about, or that names a fold in it.
    Hinted,
    /// Readers' words: furniture under an article, and the main text of a forum.
    Comments,
}

/// The words of a name such as `post-share_box` or `postShareBox`, in lower case.
fn each_word(name: &str, mut visit: impl FnMut(&str)) {
    let (mut word, mut follows_lower) = (String::new(), false);
    for letter in name.chars().chain([' ']) {
        if !word.is_empty() && (!letter.is_ascii_alphabetic() || follows_lower && letter.is_ascii_uppercase()) {
            visit(&word);
            word.clear();
        }
        word.extend(letter.is_ascii_alphabetic().then(|| letter.to_ascii_lowercase()));
        follows_lower = letter.is_ascii_lowercase();
    }
}

#[rustfmt::skip]
fn is_furniture(word: &str) -> bool {
    matches!(word,
        "navbar" | "megamenu" | "submenu" | "breadcrumb" | "breadcrumbs" | "navheader" | "navfooter" | "masthead"
        | "topbar" | "footer" | "sidebar" | "rail" | "sharedaddy" | "related" | "relatedposts" | "trending" | "recirc"
        | "outbrain" | "taboola" | "advertisement" | "cookie" | "consent" | "gdpr" | "onetrust" | "modal" | "popup"
        | "offcanvas" | "minicart" | "byline" | "bio" | "nocontent" | "rollover"
    )
}

#[rustfmt::skip]
fn is_hint(word: &str) -> bool {
    matches!(word,
        "nav" | "navigation" | "menu" | "pagination" | "pager" | "toolbar" | "skip" | "share" | "sharing" | "social"
        | "follow" | "newsletter" | "subscribe" | "subscription" | "signup" | "login" | "signin" | "recommended"
        | "recommendations" | "popular" | "promo" | "ad" | "ads" | "advert" | "sponsored" | "cookies" | "popover"
        | "drawer" | "dropdown" | "tooltip" | "filter" | "filters" | "facet" | "facets" | "tags" | "signature"
        | "feedback" | "credit" | "disclaimer" | "upsell" | "announcement" | "tagline"
    )
}

/// A class that tells what its element has or is about, not what it is.
fn is_about(class: &str) -> bool {
    ["has-", "with-", "no-", "is-", "tag-", "category-", "topic-", "js-"].iter().any(|start| class.starts_with(start))
        || class.contains([':', '['])
        || class.contains("with-")
        || class.contains("embed")
}

/// What stands beside the text of an article, though on other pages it may be the point.
#[rustfmt::skip]
fn is_beside_article(word: &str) -> bool {
    word.ends_with("gallery") || matches!(word,
        "caption" | "slideshow" | "author" | "meta" | "dateline" | "timestamp" | "latest" | "teaser" | "copyright"
    )
}

/// A photograph's caption, not a numbered figure's.
fn is_photo_caption(node: Node) -> bool {
    let text = node.text();
    let is_numbered = text.split_whitespace().nth(1).is_some_and(|second| second.starts_with(char::is_numeric));
    !is_numbered
        && node
            .parent()
            .is_some_and(|figure| figure.find("table").or(figure.find("pre")).or(figure.find("blockquote")).is_none())
}

pub(super) fn kind(node: Node, is_article: bool) -> Option<Kind> {
    let is_within_text = || {
        node.ancestors()
            .any(|above| matches!(above.name(), "article" | "main" | "section") || above.attribute("role") == "main")
    };
    let is_heading = || node.ancestors().take(2).chain(node.descendants()).any(|it| heading_level(it.name()).is_some());
    // Outside the news, a box right under a heading or a paragraph belongs to the text.
    let is_inset = || {
        let before = std::iter::successors(node.previous(), |it| it.previous())
            .find(|it| !matches!(it.name(), "" | "script" | "style" | "hr"));
        let is_box = matches!(node.name(), "aside" | "nav") || node.attribute("class").contains("sidebar");
        !is_article && is_box && before.is_some_and(|it| it.name() == "p" || heading_level(it.name()).is_some())
    };
    match (node.name(), node.attribute("role")) {
        _ if is_inset() => return None,
        ("html" | "body" | "main", _) | (_, "main" | "note") => return None,
        (_, role) if role.starts_with("doc-") && role != "doc-toc" => return None,
        ("nav" | "dialog" | "textarea", _) => return Some(Kind::Declared),
        (
            _,
            "navigation" | "banner" | "contentinfo" | "complementary" | "search" | "dialog" | "alertdialog" | "menu"
            | "menubar" | "toolbar" | "tooltip",
        ) => {
            return Some(Kind::Declared);
        }
        ("aside", _)
            if !super::visible::has_class(
                node,
                &["footnote", "note", "callout", "admonition", "warning", "tip", "caution", "topic"],
            ) =>
        {
            return Some(Kind::Declared);
        }
        ("footer", _) if node.parent().is_none_or(|parent| parent.name() != "blockquote") => {
            return Some(Kind::Declared);
        }
        ("header", _) if !is_within_text() => return Some(Kind::Declared),
        ("button", _)
            if !is_heading() && node.parent().is_none_or(|it| it.name() != "p") && !node.text().contains('?') =>
        {
            return Some(Kind::Declared);
        }
        ("figcaption", _) => return (is_article && is_photo_caption(node)).then_some(Kind::Named),
        // Names inside running text and code are those of words, not of boxes.
        ("code" | "pre" | "tt" | "table" | "td" | "th" | "tr" | "dt" | "dd", _) => return None,
        (name, _) if heading_level(name).is_some() => return None,
        _ => {}
    }
    let (mut is_named, mut is_hinted, mut is_comments) = (false, false, false);
    let mut judge = |word: &str| {
        is_named |= is_furniture(word) || is_article && is_beside_article(word);
        is_hinted |= is_hint(word);
        is_comments |= matches!(word, "comment" | "comments" | "commentlist" | "disqus" | "respond" | "reviews");
    };
    node.attribute("class")
        .split_ascii_whitespace()
        .filter(|class| !is_about(class))
        .for_each(|class| each_word(class, &mut judge));
    node.get("id").filter(|id| !is_anchor(node, id)).into_iter().for_each(|id| each_word(id, &mut judge));
    is_named &= is_article || node.name() != "p";
    is_hinted = is_hinted && (is_article || node.name() != "p" && node.find("th").is_none());
    is_comments = is_comments && node.find("th").is_none();
    let kinds = [(is_named, Kind::Named), (is_comments, Kind::Comments), (is_hinted, Kind::Hinted)];
    kinds.into_iter().find_map(|(is_it, kind)| is_it.then_some(kind))
}

/// Whether the id only lets a link reach a section, as in `<section id="related-work">`.
fn is_anchor(node: Node, id: &str) -> bool {
    let is_titled = node.elements().take(4).any(|child| heading_level(child.name()).is_some());
    !matches!(node.name(), "div" | "ul" | "form" | "section" | "aside")
        || id.contains('.')
        || node.name() == "section" && is_titled && node.get("class").is_none()
        || node.attribute("class").starts_with("sect")
        || node.attribute("class").starts_with("ref")
        || node.attribute("class") == "chapter"
}
