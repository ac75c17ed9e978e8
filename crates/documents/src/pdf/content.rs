//! Following a page's drawing instructions, to learn where each glyph lands.

use std::rc::Rc;

use hayro_syntax::{
    content::UntypedIter,
    object::{Dict, Name, Object, Stream},
    page::{Page, Resources},
};

use super::{
    font::{Font, Fonts},
    spans::{Glyph, Spans},
};

const MAX_NESTING: usize = 12;
/// Forms that draw each other can multiply a page's instructions without end.
const MAX_INSTRUCTIONS: usize = 5_000_000;

#[derive(Clone, Copy)]
pub(super) struct Matrix([f32; 6]);

impl Default for Matrix {
    fn default() -> Self {
        Self::shift(0.0, 0.0)
    }
}

impl Matrix {
    /// From the page's own units to those of a reader, who holds it upright and counts from the top.
    pub fn of_page(page: &Page) -> Self {
        Self(page.initial_transform(true).as_coeffs().map(|value| value as f32))
    }

    fn shift(x: f32, y: f32) -> Self {
        Self([1.0, 0.0, 0.0, 1.0, x, y])
    }

    fn then(self, outer: Self) -> Self {
        let ([a, b, c, d, e, f], [p, q, r, s, ..]) = (self.0, outer.0);
        let (x, y) = outer.apply(e, f);
        Self([a * p + b * r, a * q + b * s, c * p + d * r, c * q + d * s, x, y])
    }

    pub fn apply(self, x: f32, y: f32) -> (f32, f32) {
        let [a, b, c, d, e, f] = self.0;
        (a * x + c * y + e, b * x + d * y + f)
    }
}

#[derive(Clone, Default)]
struct State {
    matrix: Matrix,
    font: Option<Rc<Font>>,
    size: f32,
    letter_spacing: f32,
    word_spacing: f32,
    stretch: f32,
    leading: f32,
    rise: f32,
}

#[derive(Default)]
pub(super) struct Canvas<'a> {
    pub spans: Spans,
    /// The largest one, and its area.
    pub picture: Option<(f32, Stream<'a>)>,
    pub is_incomplete: bool,
    instructions: usize,
    /// Where the next glyph goes, and where its line began.
    pen: Matrix,
    line: Matrix,
    /// The text that the page gives for the glyphs to come, with the number of marks that were open.
    actual_text: Option<(usize, String)>,
    marks: usize,
}

impl<'a> Canvas<'a> {
    pub fn draw(page: &Page<'a>, fonts: &mut Fonts) -> Option<Self> {
        let mut canvas = Self::default();
        canvas.spans.links = super::links::Links::of(page);
        if page.raw().contains_key("Contents") {
            let state = State { matrix: Matrix::of_page(page), stretch: 1.0, ..State::default() };
            canvas.follow(page.page_stream()?, page.resources(), state, fonts, 0);
        }
        Some(canvas)
    }

    fn follow(
        &mut self,
        content: &[u8],
        resources: &Resources<'a>,
        mut state: State,
        fonts: &mut Fonts,
        nesting: usize,
    ) {
        let (mut instructions, mut saved) = (UntypedIter::new(content), Vec::new());
        while let Some(instruction) = instructions.next() {
            self.instructions += 1;
            if self.instructions > MAX_INSTRUCTIONS || nesting > MAX_NESTING {
                self.is_incomplete = true;
                return;
            }
            let mut numbers = instruction
                .operands()
                .filter_map(|it| if let Object::Number(it) = it { Some(it.as_f32()) } else { None });
            let numbers: [f32; 6] = std::array::from_fn(|_| numbers.next().unwrap_or(0.0));
            let name =
                || instruction.operands().find_map(|it| if let Object::Name(name) = it { Some(name) } else { None });
            let ([first, second, ..], operator) = (numbers, &**instruction.operator);
            match operator {
                b"q" => saved.push(state.clone()),
                b"Q" => state = saved.pop().unwrap_or(state),
                b"cm" => state.matrix = Matrix(numbers).then(state.matrix),
                b"BT" => self.start_line(Matrix::default()),
                b"Tm" => self.start_line(Matrix(numbers)),
                b"Td" | b"TD" => {
                    state.leading = if operator == b"TD" { -second } else { state.leading };
                    self.start_line(Matrix::shift(first, second).then(self.line));
                }
                b"Tc" => state.letter_spacing = first,
                b"Tw" => state.word_spacing = first,
                b"Tz" => state.stretch = first / 100.0,
                b"TL" => state.leading = first,
                b"Ts" => state.rise = first,
                b"Tf" => {
                    let id = name().and_then(|name| resources.fonts.get_ref(name)).map(Into::into);
                    state.font = name().and_then(|name| resources.get_font(name)).map(|font| fonts.get(&font, id));
                    state.size = first;
                }
                b"T*" | b"Tj" | b"TJ" | b"'" | b"\"" => {
                    if operator == b"\"" {
                        (state.word_spacing, state.letter_spacing) = (first, second);
                    }
                    if !matches!(operator, b"Tj" | b"TJ") {
                        self.start_line(Matrix::shift(0.0, -state.leading).then(self.line));
                    }
                    instruction.operands().last().into_iter().for_each(|shown| self.show(shown, &state));
                }
                b"BMC" | b"BDC" => {
                    let properties = instruction.operands().last().cloned().and_then(Object::into_dict);
                    let text = properties.and_then(|it| it.get::<hayro_syntax::object::String>("ActualText"));
                    self.actual_text = self.actual_text.take().or(text.map(|text| (self.marks, super::string(&text))));
                    self.marks += 1;
                }
                b"EMC" => {
                    self.marks = self.marks.saturating_sub(1);
                    self.actual_text.take_if(|(marks, _)| *marks >= self.marks);
                }
                b"Do" => {
                    let object = name().and_then(|name| resources.get_x_object(name));
                    object.into_iter().for_each(|object| self.place(object, resources, &state, fonts, nesting));
                }
                _ => {}
            }
        }
    }

    fn start_line(&mut self, line: Matrix) {
        (self.pen, self.line) = (line, line);
    }

    /// A picture, or a form: instructions that are kept apart from the page.
    fn place(
        &mut self,
        object: Stream<'a>,
        resources: &Resources<'a>,
        state: &State,
        fonts: &mut Fonts,
        nesting: usize,
    ) {
        let about = object.dict();
        if about.get::<Name>("Subtype").is_some_and(|kind| kind.as_str() == "Image") {
            let [a, b, c, d, ..] = state.matrix.0;
            let area = (a * d - b * c).abs();
            self.picture = self.picture.take().filter(|(largest, _)| *largest >= area).or(Some((area, object)));
        } else if let Ok(content) = object.decoded() {
            let matrix = about.get("Matrix").map(Matrix).unwrap_or_default().then(state.matrix);
            let own = about.get::<Dict>("Resources").map(Resources::new);
            self.follow(
                &content,
                own.as_ref().unwrap_or(resources),
                State { matrix, ..state.clone() },
                fonts,
                nesting + 1,
            );
        } else {
            self.is_incomplete = true;
        }
    }

    fn show(&mut self, shown: &Object, state: &State) {
        let Some(font) = &state.font else {
            self.is_incomplete = true;
            return;
        };
        let step = |length: f32| {
            if font.is_vertical { Matrix::shift(0.0, -length) } else { Matrix::shift(length * state.stretch, 0.0) }
        };
        match shown {
            Object::Array(parts) => {
                for part in parts.iter::<Object>() {
                    match part {
                        Object::Number(back) => {
                            let back = back.as_f32() / 1000.0 * state.size;
                            self.pen = step(if font.is_vertical { back } else { -back }).then(self.pen);
                        }
                        Object::String(_) => self.show(&part, state),
                        _ => {}
                    }
                }
            }
            Object::String(codes) => font.each_glyph(codes, |text, width, is_space| {
                let spacing = state.letter_spacing + if is_space { state.word_spacing } else { 0.0 };
                let place = Matrix::shift(0.0, state.rise).then(self.pen).then(state.matrix);
                let (start, [a, b, c, d, ..]) = (place.apply(0.0, 0.0), place.0);
                // Letters set a little apart are still one word. Set far apart, they are a table's columns.
                let tracking =
                    if state.letter_spacing.abs() < 0.25 * state.size.abs() { state.letter_spacing } else { 0.0 };
                let end = step(width * state.size + tracking).then(place).apply(0.0, 0.0);
                let heading = if font.is_vertical { (-c, -d) } else { (a, b) };
                let heading = (heading.0 * state.size.signum(), heading.1 * state.size.signum());
                let given = self.actual_text.as_mut().map(|(_, text)| std::mem::take(text));
                let size = (state.size * c.hypot(d)).abs();
                self.spans.add(Glyph { text: given.as_deref().unwrap_or(text), start, end, heading, size, font });
                self.pen = step(width * state.size + spacing).then(self.pen);
            }),
            _ => {}
        }
    }
}
