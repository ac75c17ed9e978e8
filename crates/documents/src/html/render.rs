//! Elements as Markdown.

use super::{
    fields,
    visible::{has_class, has_style},
};
use crate::{
    Result, math,
    scripts::{Marks, Script},
    tree::Node,
    writer::{Writer, numeral},
};

pub(super) struct Renderer<'a> {
    pub out: &'a mut Writer,
    /// Left out with all that is in it.
    pub is_skipped: &'a dyn Fn(Node) -> bool,
    /// Its own text is written. What is inside an unwanted node may still be wanted.
    pub is_wanted: &'a dyn Fn(Node) -> bool,
    /// The paragraph so far.
    line: String,
    marks: Marks,
    /// Anchors belong to the text that follows them.
    anchors: Vec<String>,
    /// Inside a heading, blocks do not end the line.
    is_one_line: bool,
    /// The last thing written was an element with no space after it, which a style sheet may set apart.
    may_part: bool,
}

pub(super) fn is_block(name: &str) -> bool {
    matches!(
        name,
        "address"
            | "article"
            | "aside"
            | "blockquote"
            | "body"
            | "caption"
            | "center"
            | "dd"
            | "details"
            | "dialog"
            | "div"
            | "dl"
            | "dt"
            | "fieldset"
            | "figcaption"
            | "figure"
            | "footer"
            | "form"
            | "header"
            | "hgroup"
            | "hr"
            | "html"
            | "legend"
            | "li"
            | "main"
            | "menu"
            | "nav"
            | "ol"
            | "p"
            | "pre"
            | "section"
            | "summary"
            | "table"
            | "tbody"
            | "td"
            | "textarea"
            | "tfoot"
            | "th"
            | "thead"
            | "tr"
            | "ul"
            | "xmp"
    ) || heading_level(name).is_some()
}

pub(super) fn heading_level(name: &str) -> Option<usize> {
    if let [b'h', digit @ b'1'..=b'6'] = name.as_bytes() { Some(usize::from(digit - b'0')) } else { None }
}

fn is_styled_as_block(node: Node) -> bool {
    ["block", "flex", "grid", "list-item", "flow-root", "table-row"].iter().any(|it| has_style(node, "display", it))
}

/// Its style leaves room beside it, or lays it out as a box of its own.
fn is_spaced(node: Node) -> bool {
    let has_room = |side: &&str| has_style(node, side, "") && !has_style(node, side, "0");
    let lays_out =
        |parent: Node| ["flex", "grid", "inline-flex", "inline-grid"].iter().any(|it| has_style(parent, "display", it));
    node.get("style").is_some()
        && (["margin-left", "margin-right", "padding-left", "padding-right", "float"].iter().any(has_room)
            || has_style(node, "display", "table"))
        || node.parent().is_some_and(lays_out) && !node.ancestors().any(|it| it.name() == "code")
}

fn script(node: Node) -> Script {
    let is_styled = |property, value| node.name() == "span" && has_style(node, property, value);
    match node.name() {
        name if name == "sup" || is_styled("vertical-align", "super") => Script::Raised,
        name if name == "sub" || is_styled("vertical-align", "sub") => Script::Lowered,
        name if matches!(name, "del" | "s" | "strike") || is_styled("text-decoration", "line-through") => {
            Script::Struck
        }
        _ => Script::Normal,
    }
}

impl<'a> Renderer<'a> {
    pub fn new(out: &'a mut Writer, is_skipped: &'a dyn Fn(Node) -> bool, is_wanted: &'a dyn Fn(Node) -> bool) -> Self {
        Self {
            out,
            is_skipped,
            is_wanted,
            line: String::new(),
            marks: Marks::default(),
            anchors: Vec::new(),
            is_one_line: false,
            may_part: false,
        }
    }

    pub fn write(mut self, root: Node) -> Result {
        self.block(root)?;
        self.out.check_size(0)
    }

    pub fn block(&mut self, node: Node) -> Result {
        self.end_line();
        self.children(node)?;
        self.end_line();
        Ok(())
    }

    pub fn end_line(&mut self) {
        if self.is_one_line {
            self.line.push(' ');
        } else if !self.line.is_empty() {
            // Two breaks in a row part paragraphs.
            self.line.split("\n\n").for_each(|paragraph| self.out.paragraph(paragraph));
            self.line.clear();
        }
    }

    fn children(&mut self, parent: Node) -> Result {
        parent.children().try_for_each(|node| self.node(node))
    }

    pub fn place_anchors(&mut self) {
        self.anchors.drain(..).for_each(|name| self.out.anchor(&name));
    }

    fn text(&mut self, text: &str) {
        let is_blank = text.trim_ascii().is_empty();
        if is_blank && (self.line.is_empty() || self.line.ends_with('\n')) || text.is_empty() {
            return;
        }
        let starts_anew = |next: char| next.is_uppercase() || next.is_ascii_digit() || "$€£".contains(next);
        if std::mem::take(&mut self.may_part)
            && self.line.ends_with(char::is_alphanumeric)
            && text.starts_with(starts_anew)
        {
            self.line.push(' ');
        }
        if !is_blank {
            self.place_anchors();
        }
        self.marks.push(&mut self.line, Script::Normal, &text.replace('\n', " "));
    }

    /// What the node's children write, which is taken off the line.
    fn inner(&mut self, node: Node) -> Result<String> {
        let (start, was_one_line) = (self.line.len(), std::mem::replace(&mut self.is_one_line, true));
        let marks = std::mem::take(&mut self.marks);
        self.children(node)?;
        (self.is_one_line, self.marks) = (was_one_line, marks);
        Ok(self.line.split_off(start))
    }

    pub fn node(&mut self, node: Node) -> Result {
        let (name, is_wanted) = (node.name(), (self.is_wanted)(node));
        if name.is_empty() {
            match node.as_text().filter(|_| is_wanted) {
                Some(text)
                    if text.trim().contains('\n')
                        && node.ancestors().take(3).any(|it| has_style(it, "white-space", "pre")) =>
                {
                    for line in text.lines() {
                        self.text(line);
                        self.line.push('\n');
                    }
                }
                text => self.text(text.unwrap_or_default()),
            }
            return Ok(());
        } else if (self.is_skipped)(node) {
            match name {
                _ if is_block(name) => self.end_line(),
                "script" if is_wanted && node.attribute("type").starts_with("math/tex") => self.text(&node.text()),
                _ => {}
            }
            return Ok(());
        } else if !is_wanted {
            return if is_block(name) { self.block(node) } else { self.children(node) };
        }
        if is_block(name) {
            self.end_line();
        }
        self.anchors
            .extend(node.get("id").into_iter().chain(node.get("name").filter(|_| name == "a")).map(String::from));
        let level = heading_level(name)
            .or_else(|| (node.attribute("role") == "heading").then(|| node.number("aria-level").unwrap_or(2).min(6)));
        match name {
            "br" => self.line.push('\n'),
            _ if script(node) != Script::Normal && node.descendants().all(|it| !is_block(it.name())) => {
                self.script(node)?
            }
            "math" => {
                self.place_anchors();
                self.marks.formula(&mut self.line, &math::formula(node));
            }
            "img" => self.picture(node),
            "input" if node.attribute("type") == "checkbox" && !node.attribute("class").contains("toggle") => {
                self.text(if node.get("checked").is_some() {
                    "☑ "
                } else if node.get("disabled").is_some() {
                    "☐ "
                } else {
                    ""
                });
            }
            "input" | "select" => fields::value(node).into_iter().for_each(|value| self.text(&format!(" {value} "))),
            "rt" => self.text(&format!("({})", node.text())),
            "q" => {
                self.text("“");
                self.children(node)?;
                self.text("”");
            }
            _ if self.is_one_line => return if is_block(name) { self.block(node) } else { self.inline(node) },
            _ if level.is_some() => {
                self.end_line();
                let mut text = self.inner(node)?;
                if let Some(picture) = node.find("img").filter(|_| text.trim().is_empty()) {
                    text = picture.attribute("alt").into();
                }
                self.out.heading(level.unwrap_or(2), &text);
            }
            "pre" | "xmp" => self.code(node),
            "code"
                if has_style(node, "white-space", "pre") && node.text().trim().contains('\n')
                    || node.child("br").is_some() && self.line.trim().is_empty() =>
            {
                self.code(node)
            }
            "ul" | "ol" | "menu" => self.list(node)?,
            "blockquote" => self.item(node, ">")?,
            _ if name == "table" || matches!(node.attribute("role"), "table" | "grid") => self.table(node)?,
            _ if is_block(name) => self.block(node)?,
            _ => self.inline(node)?,
        }
        Ok(())
    }

    fn inline(&mut self, node: Node) -> Result {
        let is_boxed = |node: Node| match node.name() {
            "span" => {
                node.get("class").is_some() && node.parent().is_some_and(|it| !matches!(it.name(), "code" | "tt"))
            }
            name => matches!(name, "a" | "button" | "label" | "time" | "small") || name.contains('-'),
        };
        if node.previous().is_some_and(|before| !before.name().is_empty() && (is_boxed(before) || is_boxed(node))) {
            self.may_part = true;
            if node.previous().is_some_and(|before| before.name() == node.name())
                && matches!(node.name(), "a" | "button" | "label")
            {
                self.line.extend(self.line.ends_with(char::is_alphanumeric).then_some(' '));
            }
        }
        let is_line = is_styled_as_block(node);
        if is_line {
            self.end_line();
        }
        let is_spaced = is_spaced(node);
        self.may_part |= is_spaced;
        if let Some(target) = node.get("href").filter(|_| node.name() == "a") {
            self.out.link(&node.descendants().filter_map(Node::as_text).take(8).collect::<String>(), target);
        }
        self.children(node)?;
        self.may_part = is_spaced;
        if is_line {
            self.end_line();
        }
        Ok(())
    }

    fn script(&mut self, node: Node) -> Result {
        self.may_part = false;
        let is_after_text = self.line.ends_with(|last: char| !last.is_whitespace());
        let text = self.inner(node)?;
        let is_reference = node.find("a").is_some() || node.parent().is_some_and(|parent| parent.name() == "a");
        let is_short = text.len() < 4 || !text.contains(char::is_alphabetic);
        let (script, text) = match script(node) {
            Script::Raised if is_reference && text.trim().parse::<u32>().is_ok() => {
                (Script::Normal, format!("[{}]", text.trim()))
            }
            Script::Raised if is_short => (Script::Raised, text),
            Script::Raised | Script::Lowered if !is_after_text => (Script::Normal, text),
            script => (script, text),
        };
        self.marks.push(&mut self.line, script, &text);
        Ok(())
    }

    /// Only a picture that stands for a word or a formula.
    fn picture(&mut self, node: Node) {
        let text = node.attribute("alt");
        let is_beside_formula = node.previous().is_some_and(|before| before.find("math").is_some());
        let is_sign = text.chars().count() <= 2 || self.out.is_in_cell() && text.len() < 40;
        if !is_beside_formula && (is_sign || has_class(node, &["math", "latex", "tex", "equation", "formula", "emoji"]))
        {
            self.text(&if text.len() > 8 || self.out.is_in_cell() { format!(" {text} ") } else { text.into() });
        }
    }

    fn code(&mut self, node: Node) {
        let around = [node.child("code"), Some(node)].into_iter().flatten().chain(node.ancestors().take(2));
        let mut classes = around.flat_map(|node| node.attribute("class").split_ascii_whitespace());
        let language =
            classes.find_map(|class| ["language-", "lang-", "highlight-"].iter().find_map(|it| class.strip_prefix(it)));
        let mut code = String::new();
        self.verbatim(node, &mut code);
        self.place_anchors();
        self.out.code(language.filter(|it| it.chars().all(char::is_alphanumeric)).unwrap_or_default(), &code);
    }

    fn verbatim(&mut self, parent: Node, code: &mut String) {
        for node in parent.children() {
            let is_line = is_block(node.name()) && node.name() != "td" || is_styled_as_block(node);
            match node.name() {
                "" => code.extend(node.as_text()),
                "br" => code.push('\n'),
                "button" => {}
                _ if (self.is_skipped)(node) => {}
                _ => {
                    let follows_line =
                        node.previous().is_some_and(|it| has_class(it, &["line"])) && has_class(node, &["line"]);
                    code.extend(((is_line || follows_line) && !code.ends_with('\n')).then_some('\n'));
                    self.anchors.extend(node.get("id").map(String::from));
                    self.verbatim(node, code);
                    let breaks_anyway = node.next().and_then(Node::as_text).is_some_and(|next| next.starts_with('\n'));
                    code.extend((is_line && !breaks_anyway && !code.ends_with('\n')).then_some('\n'));
                }
            }
        }
    }

    fn list(&mut self, list: Node) -> Result {
        let (step, first) = if list.get("reversed").is_some() { (-1, list.named("li").count() as i64) } else { (1, 1) };
        let mut number = list.number::<i32>("start").map_or(first, i64::from);
        for node in list.children() {
            if node.name() != "li" || (self.is_skipped)(node) {
                self.node(node)?;
                continue;
            }
            number = node.number::<i32>("value").map_or(number, i64::from);
            let marker =
                if list.name() == "ol" { format!("{}.", numeral(number, list.attribute("type"))) } else { "-".into() };
            self.end_line();
            self.anchors.extend(node.get("id").map(String::from));
            self.item(node, &marker)?;
            number += step;
        }
        self.end_line();
        Ok(())
    }

    fn item(&mut self, node: Node, marker: &str) -> Result {
        let outer = self.out.open(marker);
        self.block(node)?;
        self.out.close(outer);
        Ok(())
    }
}
