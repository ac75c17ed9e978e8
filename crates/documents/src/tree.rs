//! A tree of elements, for HTML and XML alike.

use html5ever::{Attribute, LocalName, Namespace, tendril::StrTendril};

/// Readers walk the tree by recursion, and an HTML parser's time grows with the square of the depth.
pub(crate) const MAX_DEPTH: u32 = 1_000;
pub(crate) const MAX_NODES: usize = 5_000_000;
pub(crate) const ROOT: usize = 0;
const NONE: u32 = u32::MAX;

#[derive(Clone)]
pub(crate) enum Content {
    Element { name: LocalName, space: Namespace, attributes: Vec<Attribute> },
    Text(StrTendril),
    Comment(StrTendril),
}

struct Entry {
    content: Content,
    depth: u32,
    parent: u32,
    first: u32,
    last: u32,
    previous: u32,
    next: u32,
}

pub(crate) struct Tree {
    entries: Vec<Entry>,
    deepest: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    tree: &'a Tree,
    pub id: usize,
}

impl Tree {
    pub fn new() -> Self {
        let mut tree = Self { entries: Vec::new(), deepest: 0 };
        tree.add(Content::Element { name: "".into(), space: "".into(), attributes: Vec::new() });
        tree
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn node(&self, id: usize) -> Node<'_> {
        Node { tree: self, id }
    }

    pub fn root(&self) -> Node<'_> {
        self.node(ROOT)
    }

    pub fn content_mut(&mut self, id: usize) -> &mut Content {
        &mut self.entries[id].content
    }

    pub fn check_limits(&self) -> crate::Result {
        match self.deepest > MAX_DEPTH {
            true => Err(format!("its elements are nested over {MAX_DEPTH} deep")),
            false if self.len() > MAX_NODES => Err(format!("it has over {MAX_NODES} elements. Split it")),
            false => Ok(()),
        }
    }

    pub fn add(&mut self, content: Content) -> usize {
        self.entries.push(Entry {
            content,
            depth: 0,
            parent: NONE,
            first: NONE,
            last: NONE,
            previous: NONE,
            next: NONE,
        });
        self.entries.len() - 1
    }

    /// Moves `id` into `parent`: before `sibling`, or else to the end.
    pub fn insert(&mut self, id: usize, parent: usize, sibling: Option<usize>) {
        self.detach(id);
        let (previous, next) = (self.before(parent, sibling), sibling.map_or(NONE, |sibling| sibling as u32));
        let depth = self.entries[parent].depth + 1;
        let entry = &mut self.entries[id];
        (entry.parent, entry.previous, entry.next, entry.depth) = (parent as u32, previous, next, depth);
        self.link(parent, previous, id as u32);
        self.link(parent, id as u32, next);
        self.deepest = self.deepest.max(depth);
    }

    pub fn insert_text(&mut self, text: StrTendril, parent: usize, sibling: Option<usize>) {
        let previous = self.before(parent, sibling) as usize;
        if let Some(Entry { content: Content::Text(old), .. }) = self.entries.get_mut(previous) {
            return old.push_tendril(&text);
        }
        let id = self.add(Content::Text(text));
        self.insert(id, parent, sibling);
    }

    pub fn detach(&mut self, id: usize) {
        let Entry { parent, previous, next, .. } = self.entries[id];
        if parent != NONE {
            self.link(parent as usize, previous, next);
            let entry = &mut self.entries[id];
            (entry.parent, entry.previous, entry.next) = (NONE, NONE, NONE);
        }
    }

    fn before(&self, parent: usize, sibling: Option<usize>) -> u32 {
        sibling.map_or(self.entries[parent].last, |sibling| self.entries[sibling].previous)
    }

    fn link(&mut self, parent: usize, left: u32, right: u32) {
        match left {
            NONE => self.entries[parent].first = right,
            _ => self.entries[left as usize].next = right,
        }
        match right {
            NONE => self.entries[parent].last = left,
            _ => self.entries[right as usize].previous = left,
        }
    }
}

impl<'a> Node<'a> {
    fn entry(self) -> &'a Entry {
        &self.tree.entries[self.id]
    }

    fn other(self, id: u32) -> Option<Self> {
        (id != NONE).then(|| self.tree.node(id as usize))
    }

    /// Another node of the same tree.
    pub fn beside(self, id: usize) -> Self {
        self.tree.node(id)
    }

    pub fn content(self) -> &'a Content {
        &self.entry().content
    }

    /// Without its prefix. Text has none.
    pub fn name(self) -> &'a str {
        if let Content::Element { name, .. } = self.content() { name } else { "" }
    }

    pub fn as_text(self) -> Option<&'a str> {
        if let Content::Text(text) = self.content() { Some(text) } else { None }
    }

    pub fn attributes(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let attributes = if let Content::Element { attributes, .. } = self.content() { &attributes[..] } else { &[] };
        attributes.iter().map(|attribute| (&*attribute.name.local, &*attribute.value))
    }

    pub fn get(self, name: &str) -> Option<&'a str> {
        self.attributes().find(|(found, _)| *found == name).map(|(_, value)| value)
    }

    /// Nothing, if there is no such attribute.
    pub fn attribute(self, name: &str) -> &'a str {
        self.get(name).unwrap_or_default()
    }

    pub fn number<T: std::str::FromStr>(self, name: &str) -> Option<T> {
        self.get(name)?.trim().parse().ok()
    }

    pub fn parent(self) -> Option<Self> {
        self.other(self.entry().parent)
    }

    pub fn next(self) -> Option<Self> {
        self.other(self.entry().next)
    }

    pub fn previous(self) -> Option<Self> {
        self.other(self.entry().previous)
    }

    pub fn depth(self) -> u32 {
        self.entry().depth
    }

    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), |node| node.parent())
    }

    pub fn children(self) -> impl Iterator<Item = Self> + Clone {
        std::iter::successors(self.other(self.entry().first), |node| node.next())
    }

    pub fn elements(self) -> impl Iterator<Item = Self> + Clone {
        self.children().filter(|child| !child.name().is_empty())
    }

    pub fn named(self, name: &'a str) -> impl Iterator<Item = Self> + Clone {
        self.children().filter(move |child| child.name() == name)
    }

    pub fn child(self, name: &str) -> Option<Self> {
        self.children().find(|child| child.name() == name)
    }

    /// The first element at a path of children, such as `a/b`.
    pub fn at(self, path: &str) -> Option<Self> {
        path.split('/').try_fold(self, Self::child)
    }

    /// In the document's order.
    pub fn descendants(self) -> impl Iterator<Item = Self> + Clone {
        std::iter::successors(self.other(self.entry().first), move |node| {
            let mut upward = std::iter::successors(Some(*node), |node| node.parent()).take_while(|it| it.id != self.id);
            node.other(node.entry().first).or_else(|| upward.find_map(Self::next))
        })
    }

    pub fn all(self, name: &'a str) -> impl Iterator<Item = Self> + Clone {
        self.descendants().filter(move |node| node.name() == name)
    }

    pub fn find(self, name: &'a str) -> Option<Self> {
        self.all(name).next()
    }

    pub fn text(self) -> String {
        self.descendants().filter_map(Self::as_text).collect()
    }

    pub fn text_at(self, path: &str) -> String {
        self.at(path).map(Self::text).unwrap_or_default()
    }
}
