//! What lies on top of a page: the values in its form, and its comments.

use hayro_syntax::{
    object::{Array, Dict, Name, Object},
    page::Page,
};

use super::{
    content::Matrix,
    spans::{Span, Spans},
    string,
};

const HIDDEN: u32 = 2;
const PASSWORD: u32 = 1 << 13;
const PUSH_BUTTON: u32 = 1 << 16;

pub(super) fn text(object: Object) -> String {
    match object {
        Object::String(text) => string(&text),
        Object::Name(name) => name.as_str().into(),
        Object::Array(all) => {
            all.iter::<Object>().filter_map(Object::into_string).map(|it| string(&it)).collect::<Vec<_>>().join(", ")
        }
        Object::Stream(stream) => string(&stream.decoded().unwrap_or_default()),
        _ => String::new(),
    }
}

/// Gives the comments. A form's values join `spans` where they are shown, and so stand beside their labels.
pub(super) fn read(page: &Page, spans: &mut Spans) -> Vec<String> {
    let mut comments = Vec::new();
    for annotation in page.raw().get::<Array>("Annots").unwrap_or_default().filter_iter::<Dict>() {
        let contents = annotation.get("Contents").map(text).unwrap_or_default();
        let shown = match annotation.get::<Name>("Subtype").as_ref().map_or("", Name::as_str) {
            _ if annotation.get::<u32>("F").unwrap_or(0) & HIDDEN != 0 => None,
            "Widget" => value(&annotation),
            "FreeText" => Some(contents),
            "Link" | "Popup" => None,
            _ => {
                comments.extend((!contents.trim().is_empty()).then(|| format!("Comment: {contents}")));
                None
            }
        };
        let Some(text) = shown.map(|text| crate::writer::tidy(&text)).filter(|text| !text.is_empty()) else { continue };
        let ([a, b, c, d], matrix) = (annotation.get::<[f32; 4]>("Rect").unwrap_or_default(), Matrix::of_page(page));
        let ((x0, y0), (x1, y1)) = (matrix.apply(a, b), matrix.apply(c, d));
        let (left, top, bottom) = (x0.min(x1), y0.min(y1), y0.max(y1));
        let beside = spans
            .all
            .iter()
            .filter(|span| span.turn == 0 && span.baseline > top && span.baseline - span.size / 2.0 < bottom);
        let distance = |span: &&Span| (span.right - left).abs().min((span.left - left).abs());
        let label = beside.min_by(|a, b| distance(a).total_cmp(&distance(b)));
        let (baseline, size) = label.map_or((bottom.min(top + 14.0) - 3.0, 10.0), |label| (label.baseline, label.size));
        let (left, order) = (left + 0.3 * size, label.map_or(spans.all.len(), |label| label.order));
        let right = (left + 0.5 * size * text.chars().count() as f32).min(x0.max(x1) - 0.3 * size);
        spans.all.push(Span { text, left, right, baseline, size, order, ..Span::default() });
    }
    comments
}

fn value(widget: &Dict) -> Option<String> {
    let lineage: Vec<_> = std::iter::successors(Some(widget.clone()), |field| field.get("Parent")).take(16).collect();
    let inherited = |key: &str| lineage.iter().find_map(|field| field.get::<Object>(key));
    if inherited("Ff").and_then(Object::into_i32).unwrap_or(0) as u32 & (PASSWORD | PUSH_BUTTON) != 0 {
        return None;
    } else if inherited("FT").map(text).as_deref() == Some("Btn") {
        let state = widget.get("AS").or_else(|| inherited("V")).map(text).unwrap_or_default();
        return Some(if state.is_empty() || state == "Off" { "☐" } else { "☑" }.into());
    }
    // A choice may keep a code, and show other words for it.
    let (value, choices) = (text(inherited("V")?), inherited("Opt").and_then(Object::into_array).unwrap_or_default());
    let pairs = choices.filter_iter::<Array>().map(|pair| pair.iter::<Object>().map(text).collect::<Vec<_>>());
    Some(pairs.filter(|pair| pair.first() == Some(&value)).find_map(|mut pair| pair.pop()).unwrap_or(value))
}
