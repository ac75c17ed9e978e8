//! A link in a PDF is only an area of the page. This finds the words in it, and where they end up in the text.

use hayro_syntax::{
    object::{Array, Dict},
    page::Page,
};

use super::{annotations, content::Matrix, spans::Glyph};
use crate::writer::Writer;

const MAX_LINKS_A_PAGE: usize = 500;
/// So many letters before a link tell it from others with the same words.
const LEAD_LETTERS: usize = 12;

struct Area {
    address: String,
    across: (f32, f32),
    down: (f32, f32),
    /// The letters that were drawn just before it, and in it.
    lead: String,
    letters: String,
}

#[derive(Default)]
pub(super) struct Links {
    areas: Vec<Area>,
    drawn: Vec<char>,
}

impl Links {
    pub fn of(page: &Page) -> Self {
        let area = |annotation: Dict| {
            let address = annotation.get::<Dict>("A")?.get("URI").map(annotations::text)?;
            let ([a, b, c, d], matrix) = (annotation.get::<[f32; 4]>("Rect")?, Matrix::of_page(page));
            let ((x0, y0), (x1, y1)) = (matrix.apply(a, b), matrix.apply(c, d));
            let (across, down) = ((x0.min(x1), x0.max(x1)), (y0.min(y1), y0.max(y1)));
            Some(Area { address, across, down, lead: String::new(), letters: String::new() })
        };
        let all = page.raw().get::<Array>("Annots").unwrap_or_default();
        Self { areas: all.filter_iter::<Dict>().filter_map(area).take(MAX_LINKS_A_PAGE).collect(), drawn: Vec::new() }
    }

    pub fn notice(&mut self, glyph: &Glyph) {
        if self.areas.is_empty() {
            return;
        }
        let (x, y) = ((glyph.start.0 + glyph.end.0) / 2.0, glyph.start.1 - glyph.size / 4.0);
        let letters = || glyph.text.chars().filter(|letter| letter.is_alphanumeric());
        let is_around = |it: &&mut Area| (it.across.0..it.across.1).contains(&x) && (it.down.0..it.down.1).contains(&y);
        if let Some(area) = self.areas.iter_mut().find(is_around) {
            if area.letters.is_empty() {
                area.lead = self.drawn[self.drawn.len().saturating_sub(LEAD_LETTERS)..].iter().collect();
            }
            area.letters.extend(letters());
        }
        self.drawn.extend(letters());
    }

    /// The page's text has been written from `start` on. A link whose words are not there is named by its address.
    pub fn write(self, start: usize, out: &mut Writer) {
        let (mut letters, mut places, text) = (String::new(), Vec::new(), &out.document.text);
        let page = if self.areas.is_empty() { "" } else { &text[start..] };
        for (at, letter) in page.char_indices().filter(|(_, letter)| letter.is_alphanumeric()) {
            letters.push(letter);
            places.resize(letters.len(), start + at);
        }
        let placed = |area: Area| {
            let after_lead = letters.find(&(area.lead.clone() + &area.letters)).map(|at| at + area.lead.len());
            match after_lead.or_else(|| letters.find(&area.letters)).filter(|_| !area.letters.is_empty()) {
                Some(at) => {
                    let end = text.ceil_char_boundary(places[at + area.letters.len() - 1] + 1);
                    (places[at], text[places[at]..end].to_owned(), area.address)
                }
                None => (start, area.address.clone(), area.address),
            }
        };
        let mut links = Vec::from_iter(self.areas.into_iter().map(placed));
        links.sort_by_key(|(at, ..)| *at);
        links.into_iter().for_each(|(at, words, address)| out.link_at(at, &words, &address));
    }
}
