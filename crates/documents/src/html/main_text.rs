//! Telling a page's main text from what stands around it.
//!
//! First goes what the markup calls furniture. Then the search narrows to the element that holds nearly all the
//! remaining prose. A lost paragraph is worse than a kept menu, so it stops where it would cut into running text.

use std::cell::OnceCell;

use super::{
    furniture::{self, Kind},
    render::{heading_level, is_block},
    visible::Hidden,
};
use crate::{tree::Node, writer::tidy};

/// Characters, but for spaces.
#[derive(Clone, Copy, Default)]
struct Size {
    text: f32,
    links: f32,
    /// Text in blocks long enough to be sentences, and a little of the rest.
    prose: f32,
}

pub(super) struct Page<'a> {
    hidden: &'a Hidden,
    is_article: bool,
    title: Option<Node<'a>>,
    sizes: Vec<Size>,
    margins: Vec<bool>,
    main: Vec<bool>,
}

/// Whether the page's data for search engines calls it one of these.
fn declares(root: Node, kinds: &[&str]) -> bool {
    let says = |text: &str| kinds.iter().any(|kind| text.contains(kind));
    root.descendants().any(|node| match node.name() {
        "script" => node.attribute("type") == "application/ld+json" && says(&node.text()),
        _ => says(node.attribute("itemtype")),
    })
}

/// It opens with a heading of its own.
fn is_section(node: Node) -> bool {
    node.elements().take(2).any(|child| heading_level(child.name()).is_some())
}

fn is_declared_main(node: Node) -> bool {
    node.name() == "main" || node.attribute("role") == "main" || is_article_body(node)
}

fn is_article_body(node: Node) -> bool {
    let is_named = |class: &str| {
        let letters = || class.bytes().filter(u8::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase());
        let names = ["articlebody", "entrycontent", "postcontent", "storybody", "articlecontent", "articletext"];
        (9..17).contains(&class.len()) && names.iter().any(|name| letters().eq(name.bytes()))
    };
    node.attribute("itemprop").contains("articleBody") || node.attribute("class").split_ascii_whitespace().any(is_named)
}

impl<'a> Page<'a> {
    pub fn new(root: Node<'a>, hidden: &'a Hidden) -> Self {
        let (flags, is_forum) = (vec![false; hidden.len()], declares(root, &["DiscussionForumPosting", "QAPage"]));
        let is_article = !is_forum
            && (declares(root, &["NewsArticle", "BlogPosting"])
                || root
                    .all("meta")
                    .any(|it| it.attribute("property") == "og:type" && it.attribute("content") == "article"));
        let sizes = vec![Size::default(); hidden.len()];
        let mut page = Self { hidden, is_article, title: None, sizes, margins: flags.clone(), main: flags };
        page.measure(root, false);
        page.title = page.find_title(root);
        page.set_furniture_aside(root, is_forum);
        let mut parts = Vec::new();
        let top = page.narrow(root, &mut parts);
        page.set_link_boxes_aside(top);
        parts.into_iter().chain([top]).for_each(|part| page.keep(part));
        if let Some(title) = page.title.filter(|title| !page.main[title.id]) {
            title.ancestors().for_each(|above| page.margins[above.id] = false);
            page.keep(title);
        }
        page
    }

    pub fn is_main(&self, node: Node) -> bool {
        self.main[node.id]
    }

    pub fn is_margin(&self, node: Node) -> bool {
        self.margins[node.id]
    }

    fn is_out(&self, node: Node) -> bool {
        self.hidden.has(node) || self.margins[node.id]
    }

    /// The longest `h1` that the page's title repeats, or else the first that is not a link home.
    fn find_title(&self, root: Node<'a>) -> Option<Node<'a>> {
        let (size, said) =
            (|node: &Node| self.sizes[node.id], tidy(&root.find("title").map(Node::text).unwrap_or_default()));
        let mut titles = root.all("h1").filter(|node| size(node).text > 0.0);
        let repeated = titles
            .clone()
            .filter(|node| size(node).text > 0.3 * said.len() as f32 && said.contains(&tidy(&node.text())));
        let repeated = repeated.min_by(|a, b| size(b).text.total_cmp(&size(a).text));
        repeated.or_else(|| titles.clone().find(|node| size(node).links == 0.0)).or_else(|| titles.next())
    }

    /// Gives the part of the node's size that belongs to the block around it.
    fn measure(&mut self, node: Node, is_in_link: bool) -> Size {
        let (mut own, mut size) = (Size::default(), Size::default());
        if let Some(text) = node.as_text() {
            // A character of Chinese says about as much as its three bytes of English would.
            own.text = text.bytes().filter(|byte| !byte.is_ascii_whitespace()).count() as f32;
            own.links = if is_in_link { own.text } else { 0.0 };
            size = own;
        } else if !self.is_out(node) {
            let is_in_link = is_in_link || node.name() == "a" && node.get("href").is_some();
            for child in node.children() {
                let (inline, inner) = (self.measure(child, is_in_link), self.sizes[child.id]);
                (own.text, own.links) = (own.text + inline.text, own.links + inline.links);
                size = Size {
                    text: size.text + inner.text,
                    links: size.links + inner.links,
                    prose: size.prose + inner.prose,
                };
            }
            if is_block(node.name()) {
                let plain = own.text - own.links;
                size.prose += if plain > 60.0 && own.links < plain {
                    own.text
                } else {
                    if self.is_article { 0.1 * plain } else { 0.3 * own.text }
                };
                own = Size::default();
            }
        }
        self.sizes[node.id] = size;
        own
    }

    fn is_running_text(&self, node: Node) -> bool {
        let size = self.sizes[node.id];
        size.prose > 500.0 && size.links < 0.15 * size.text
    }

    fn has_title(&self, node: Node) -> bool {
        self.title.is_some_and(|title| title.ancestors().chain([title]).any(|above| above.id == node.id))
    }

    /// Each kind of sign is ignored if heeding it would leave too little.
    fn set_furniture_aside(&mut self, root: Node, is_forum: bool) {
        let whole = self.sizes[root.id];
        let mains: Vec<_> = root
            .descendants()
            .filter(|it| self.sizes[it.id].text > (0.1 * whole.prose).min(300.0) && is_declared_main(*it))
            .collect();
        let (mut guarded, kinds) = (vec![false; self.sizes.len()], vec![OnceCell::new(); self.sizes.len()]);
        mains.iter().flat_map(|main| main.ancestors().chain([*main])).for_each(|above| guarded[above.id] = true);
        let is_outside = |node: Node| !mains.is_empty() && !node.ancestors().any(is_declared_main);
        for kind in [Kind::Declared, Kind::Named, Kind::Hinted, Kind::Comments] {
            let (before, mut found) = (self.sizes[root.id], Vec::new());
            let is_furniture = |node: Node| {
                let share = self.sizes[node.id].prose / before.prose;
                *kinds[node.id].get_or_init(|| furniture::kind(node, self.is_article)) == Some(kind)
                    && !guarded[node.id]
                    && match kind {
                        Kind::Declared => !(self.has_title(node) && share > 0.2) && (share < 0.8 || is_outside(node)),
                        Kind::Named => !self.has_title(node) && (share < 0.5 || is_outside(node)),
                        Kind::Hinted => {
                            !self.has_title(node) && (is_outside(node) || share < 0.5 && !self.is_running_text(node))
                        }
                        Kind::Comments => !self.has_title(node) && !is_forum,
                    }
            };
            self.outermost(root, &is_furniture, &mut found);
            let left =
                |part: fn(&Size) -> f32| part(&before) - found.iter().map(|id| part(&self.sizes[*id])).sum::<f32>();
            let is_enough = match kind {
                Kind::Declared => {
                    left(|it| it.text) > 100.0 || left(|it| it.prose) > 0.05 * before.prose || before.prose < 1000.0
                }
                Kind::Named | Kind::Hinted => left(|it| it.prose) > 0.15 * before.prose || left(|it| it.prose) > 500.0,
                Kind::Comments => left(|it| it.prose) > 400.0,
            };
            found.retain(|id| is_enough || is_outside(root.beside(*id)));
            if !found.is_empty() {
                found.iter().for_each(|id| self.margins[*id] = true);
                self.measure(root, false);
            }
        }
    }

    fn outermost(&self, parent: Node, is_it: &dyn Fn(Node) -> bool, found: &mut Vec<usize>) {
        for node in parent.elements().filter(|it| self.sizes[it.id].text > 0.0 && !matches!(it.name(), "pre" | "code"))
        {
            if is_it(node) { found.push(node.id) } else { self.outermost(node, is_it, found) }
        }
    }

    /// `parts` gets the prose that stands between the title and the element that it gives.
    fn narrow(&self, mut top: Node<'a>, parts: &mut Vec<Node<'a>>) -> Node<'a> {
        let size = |node: Node| self.sizes[node.id];
        let kind = |node: Node<'a>| {
            node.attribute("class")
                .split_ascii_whitespace()
                .take(if node.name() == "div" { 9 } else { 1 })
                .collect::<Vec<_>>()
        };
        let plain = |node: Node| size(node).text - size(node).links;
        let bodies: Vec<_> =
            top.descendants().filter(|it| self.is_article && size(*it).prose > 200.0 && is_article_body(*it)).collect();
        loop {
            let holds_body = |node: &Node| {
                !bodies.is_empty()
                    && bodies.iter().all(|body| body.ancestors().chain([*body]).any(|it| it.id == node.id))
            };
            let declared = top.elements().find(holds_body).filter(|it| size(*it).prose > 0.1 * size(top).prose);
            let Some(best) =
                declared.or_else(|| top.elements().max_by(|a, b| size(*a).prose.total_cmp(&size(*b).prose)))
            else {
                return top;
            };
            let is_box =
                matches!(best.name(), "div" | "main" | "article" | "section" | "body" | "html" | "form" | "center")
                    || best.name().contains('-');
            let others = top.elements().filter(|other| other.id != best.id && size(*other).text > 0.0);
            let is_text = |other: Node| {
                matches!(other.name(), "p" | "pre" | "dl" | "table" | "blockquote" | "h2" | "h3" | "h4")
                    || !self.is_article && is_section(other) && best.name() != "main"
            };
            let is_twin = |other: Node<'a>| {
                let is_alike = other.name() == best.name() && kind(other) == kind(best);
                is_alike
                    && (other.get("class").is_some() || other.name() != "div")
                    && (!self.is_article || size(other).prose > 0.5 * size(other).text)
            };
            let share = if is_declared_main(best) || best.name() == "article" {
                0.5
            } else if self.is_article {
                0.65
            } else {
                0.8
            };
            let is_clear = size(best).prose > share * size(top).prose
                && plain(best) > 0.3 * plain(top)
                && !others.clone().any(|other| is_text(other) || is_twin(other));
            if !is_box
                || matches!(best.attribute("role"), "table" | "grid")
                || !(is_clear || declared.is_some() || size(best).text == size(top).text)
            {
                return top;
            }
            let is_after_title = |other: &Node| {
                self.title.is_some_and(|title| other.id > title.id || self.has_title(*other)) && other.id < best.id
            };
            let least = if self.is_article { 400.0 } else { 100.0 };
            parts.extend(
                others
                    .filter(is_after_title)
                    .filter(|other| size(*other).prose > least && size(*other).links < 0.4 * size(*other).text),
            );
            top = best;
        }
    }

    /// Among prose, a box of links leads elsewhere. If such boxes are much of the page, they are its point.
    fn set_link_boxes_aside(&mut self, top: Node) {
        let is_link_box = |node: Node| {
            let size = self.sizes[node.id];
            let is_box = matches!(node.name(), "div" | "section" | "ul" | "form")
                && size.links > 0.6 * size.text
                && size.prose < 0.4 * size.text;
            let is_item = || {
                node.ancestors()
                    .take_while(|above| above.id != top.id)
                    .any(|it| matches!(it.name(), "li" | "td" | "dd"))
            };
            let is_text = || !self.is_article && (node.find("p").is_some() || is_section(node));
            is_box && node.all("a").nth(1).is_some() && !is_text() && !self.has_title(node) && !is_item()
        };
        let mut found = Vec::new();
        self.outermost(top, &is_link_box, &mut found);
        let share = found.iter().map(|id| self.sizes[*id].text).sum::<f32>() / self.sizes[top.id].text;
        if share < if self.is_article { 0.6 } else { 0.15 } {
            found.iter().for_each(|id| self.margins[*id] = true);
        }
    }

    fn keep(&mut self, node: Node) {
        if !self.margins[node.id] {
            self.main[node.id] = true;
            node.children().for_each(|child| self.keep(child));
        }
    }
}
