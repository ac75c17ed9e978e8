//! HTML as a [`Tree`], built as a browser builds it.

use std::{borrow::Cow, cell::RefCell, collections::HashMap};

use html5ever::{
    Attribute, LocalName, Namespace, QualName, TokenizerResult,
    buffer_queue::BufferQueue,
    interface::{ElemName, ElementFlags, NodeOrText, QuirksMode, TreeSink},
    tendril::StrTendril,
    tokenizer::{StartTag, Tag, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts},
    tree_builder::{TreeBuilder, TreeBuilderOpts},
};

use crate::{
    Result,
    tree::{Content, Node, ROOT, Tree},
};

/// The limits are checked between pieces.
const PIECE_BYTES: usize = 16 << 10;
/// Frames written out inside frames are read this deep.
const MAX_FRAME_DEPTH: usize = 3;
/// Past this depth, a style that is open many times over is not opened again.
const CROWDED_DEPTH: u32 = 150;
const STYLES: [&str; 11] = ["font", "span", "b", "i", "u", "em", "strong", "small", "big", "tt", "center"];

pub(crate) fn parse(html: &str) -> Result<Tree> {
    parse_framed(html, 0)
}

fn parse_framed(mut html: &str, frames_above: usize) -> Result<Tree> {
    let options = TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() };
    let builder = TreeBuilder::new(Builder(RefCell::new(Tree::new())), options);
    let (tokenizer, input) = (Tokenizer::new(Unclosed(builder), TokenizerOpts::default()), BufferQueue::default());
    while !html.is_empty() {
        let piece;
        (piece, html) = html.split_at(html.floor_char_boundary(PIECE_BYTES));
        input.push_back(piece.into());
        while !matches!(tokenizer.feed(&input), TokenizerResult::Done) {}
        tokenizer.sink.0.sink.0.borrow().check_limits()?;
    }
    tokenizer.end();
    let mut tree = tokenizer.sink.0.sink.0.replace(Tree::new());
    place_streamed(&mut tree);
    if frames_above < MAX_FRAME_DEPTH {
        place_frames(&mut tree, frames_above)?;
    }
    tree.check_limits().map(|()| tree)
}

/// Old pages open a `<font>` on every line and close none. This keeps such tags from nesting without end.
struct Unclosed(TreeBuilder<usize, Builder>);

impl Unclosed {
    fn is_needless(&self, tag: &Tag) -> bool {
        let tree = self.0.sink.0.borrow();
        // A new paragraph starts shallow, and then opens again all that the one before left open.
        let recent = (0..tree.len()).rev().take(8).map(|id| tree.node(id));
        let last = recent.max_by_key(|it| it.depth()).unwrap_or(tree.root());
        let may_hide =
            |it: &Attribute| &*it.name.local == "hidden" || it.value.contains("none") || it.value.contains("hid");
        last.depth() > CROWDED_DEPTH
            && tag.kind == StartTag
            && STYLES.contains(&&*tag.name)
            && last.ancestors().take(200).filter(|it| it.name() == &*tag.name).nth(10).is_some()
            && !tag.attrs.iter().any(may_hide)
    }
}

impl TokenSink for Unclosed {
    type Handle = usize;

    fn process_token(&self, token: Token, line: u64) -> TokenSinkResult<usize> {
        if matches!(&token, Token::TagToken(tag) if self.is_needless(tag)) {
            return TokenSinkResult::Continue;
        }
        self.0.process_token(token, line)
    }

    fn end(&self) {
        self.0.end();
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&self) -> bool {
        self.0.adjusted_current_node_present_but_not_in_html_namespace()
    }
}

/// A frame whose page is written out in `srcdoc` becomes a box that holds that page's body.
fn place_frames(tree: &mut Tree, frames_above: usize) -> Result {
    let has_room = |frame: &Node| ["width", "height"].iter().all(|it| frame.number::<u32>(it).is_none_or(|it| it > 1));
    let frames =
        tree.root().all("iframe").filter(has_room).filter_map(|it| Some((it.id, it.get("srcdoc")?.to_owned())));
    for (frame, html) in frames.collect::<Vec<_>>() {
        let page = parse_framed(&html, frames_above + 1)?;
        let Some(body) = page.root().find("body").filter(|it| it.text().contains(char::is_alphanumeric)) else {
            continue;
        };
        tree.node(frame).children().map(|it| it.id).collect::<Vec<_>>().into_iter().for_each(|id| tree.detach(id));
        if let Content::Element { name, .. } = tree.content_mut(frame) {
            *name = "div".into();
        }
        let mut copies = vec![frame; page.len()];
        for node in body.descendants() {
            copies[node.id] = tree.add(node.content().clone());
            tree.insert(copies[node.id], node.parent().map_or(frame, |parent| copies[parent.id]), None);
        }
        tree.check_limits()?;
    }
    Ok(())
}

/// A streamed page sends a placeholder `B:0` or `P:0` first, and later the hidden `S:0` that a script puts in its place.
fn place_streamed(tree: &mut Tree) {
    let key = |node: Node, marks: &[&str]| {
        let id = node.get("id")?;
        marks.iter().find_map(|mark| id.rsplit_once(mark)).map(|(prefix, number)| format!("{prefix}{number}"))
    };
    let places = tree.root().all("template").filter_map(|node| Some((key(node, &["B:", "P:"])?, node.id)));
    let mut places: HashMap<_, _> = places.collect();
    let is_hidden =
        |node: &Node| node.get("hidden").is_some() || node.parent().is_some_and(|it| it.get("hidden").is_some());
    let parts = tree
        .root()
        .descendants()
        .filter_map(|node| Some((key(node, &["S:"])?, node)))
        .filter(|(_, node)| is_hidden(node));
    let parts: Vec<_> = parts.map(|(key, node)| (key, node.id)).collect();
    let is_spinner = |text: &str| {
        text.len() < 30 && text.contains("oading") && super::head::asks_to_wait(&text.trim().to_lowercase())
    };
    let spinners = tree
        .root()
        .descendants()
        .take_while(|_| !parts.is_empty())
        .filter(|node| node.as_text().is_some_and(is_spinner));
    spinners.map(|node| node.id).collect::<Vec<_>>().into_iter().for_each(|id| tree.detach(id));
    for (key, part) in parts {
        let is_outside = |place: &usize| tree.node(*place).ancestors().all(|above| above.id != part);
        let place = tree.node(places.remove(&key).filter(is_outside).unwrap_or(part));
        let Some(parent) = place.parent().map(|parent| parent.id) else { continue };
        let (stand_ins, place) = (stand_ins(place), place.id);
        for child in tree.node(part).children().map(|child| child.id).collect::<Vec<_>>() {
            tree.insert(child, parent, Some(place));
        }
        stand_ins.into_iter().for_each(|id| tree.detach(id));
    }
}

/// What is shown while waiting: all from the placeholder to the comment that closes it.
fn stand_ins(place: Node) -> Vec<usize> {
    let (mut ids, mut depth) = (Vec::new(), 0);
    for node in std::iter::successors(place.next(), |node| node.next()).filter(|_| place.attribute("id").contains("B:"))
    {
        match node.content() {
            Content::Comment(text) if &**text == "/$" && depth == 0 => return ids,
            Content::Comment(text) if &**text == "/$" => depth -= 1,
            Content::Comment(text) if text.starts_with('$') => depth += 1,
            _ => {}
        }
        ids.push(node.id);
    }
    Vec::new()
}

struct Builder(RefCell<Tree>);

#[derive(Debug)]
struct Name(Namespace, LocalName);

impl ElemName for Name {
    fn ns(&self) -> &Namespace {
        &self.0
    }

    fn local_name(&self) -> &LocalName {
        &self.1
    }
}

impl Builder {
    fn insert(&self, child: NodeOrText<usize>, parent: usize, sibling: Option<usize>) {
        match child {
            NodeOrText::AppendNode(id) => self.0.borrow_mut().insert(id, parent, sibling),
            NodeOrText::AppendText(text) => self.0.borrow_mut().insert_text(text, parent, sibling),
        }
    }

    fn parent(&self, id: usize) -> Option<usize> {
        self.0.borrow().node(id).parent().map(|parent| parent.id)
    }
}

impl TreeSink for Builder {
    type Handle = usize;
    type Output = Tree;
    type ElemName<'a> = Name;

    fn finish(self) -> Tree {
        self.0.into_inner()
    }

    fn parse_error(&self, _: Cow<'static, str>) {}

    fn get_document(&self) -> usize {
        ROOT
    }

    fn elem_name(&self, id: &usize) -> Name {
        match self.0.borrow().node(*id).content() {
            Content::Element { name, space, .. } => Name(space.clone(), name.clone()),
            _ => Name("".into(), "".into()),
        }
    }

    fn create_element(&self, name: QualName, attributes: Vec<Attribute>, _: ElementFlags) -> usize {
        self.0.borrow_mut().add(Content::Element { name: name.local, space: name.ns, attributes })
    }

    fn create_comment(&self, text: StrTendril) -> usize {
        self.0.borrow_mut().add(Content::Comment(text))
    }

    fn create_pi(&self, _: StrTendril, data: StrTendril) -> usize {
        self.create_comment(data)
    }

    fn append(&self, parent: &usize, child: NodeOrText<usize>) {
        self.insert(child, *parent, None);
    }

    fn append_based_on_parent_node(&self, element: &usize, previous: &usize, child: NodeOrText<usize>) {
        match self.parent(*element) {
            Some(parent) => self.insert(child, parent, Some(*element)),
            None => self.insert(child, *previous, None),
        }
    }

    fn append_before_sibling(&self, sibling: &usize, child: NodeOrText<usize>) {
        if let Some(parent) = self.parent(*sibling) {
            self.insert(child, parent, Some(*sibling));
        }
    }

    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}

    fn get_template_contents(&self, template: &usize) -> usize {
        *template
    }

    fn same_node(&self, a: &usize, b: &usize) -> bool {
        a == b
    }

    fn set_quirks_mode(&self, _: QuirksMode) {}

    fn add_attrs_if_missing(&self, id: &usize, more: Vec<Attribute>) {
        // The first of two attributes with one name is the one that is found.
        if let Content::Element { attributes, .. } = self.0.borrow_mut().content_mut(*id) {
            attributes.extend(more);
        }
    }

    fn remove_from_parent(&self, id: &usize) {
        self.0.borrow_mut().detach(*id);
    }

    fn reparent_children(&self, from: &usize, to: &usize) {
        let mut tree = self.0.borrow_mut();
        while let Some(child) = { tree.node(*from).children().next().map(|child| child.id) } {
            tree.insert(child, *to, None);
        }
    }
}
