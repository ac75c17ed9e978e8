//! The order in which a page is read: its columns, and its tables.
//!
//! Lines that share a strip of white space belong together. With running text beside it, the strip parts columns that
//! are read one after the other. Otherwise it parts the columns of a table.

use std::ops::Range;

use super::spans::{COLUMN_GAP, Span, in_reading_order};
use crate::scripts::Script;

pub(super) const LEADER: char = '⋯';
const MAX_NESTING: usize = 8;
/// A taller cell is more likely a column of the page, as in an index.
const MOST_LINES_A_CELL: usize = 12;

pub(super) enum Region {
    Lines(Vec<Span>),
    /// A cell keeps its line ends, since only the whole document tells what a hyphen before one means.
    Table(Vec<Vec<String>>),
}

type Strip = Range<f32>;

pub(super) fn regions(mut spans: Vec<Span>) -> Vec<Region> {
    let mut regions = Vec::new();
    spans.retain(|span| !span.text.is_empty());
    spans.sort_by_key(|span| span.turn);
    let mut turns: Vec<_> = spans.chunk_by(|a, b| a.turn == b.turn).collect();
    turns.sort_by_key(|spans| std::cmp::Reverse(spans.iter().map(|span| span.text.len()).sum::<usize>()));
    turns.into_iter().for_each(|spans| divide(joined(spans.to_vec()), 0, &mut regions));
    regions
}

/// A bullet or an item's number.
pub(super) fn is_marker(text: &str) -> bool {
    let inner = text.trim_start_matches(['(', '[']).strip_suffix(['.', ')', ']']).unwrap_or_default();
    let is_number = inner.chars().all(|it| it.is_ascii_digit() || it == '.')
        || inner.len() == 1
        || inner.chars().all(|it| "ivx".contains(it));
    is_bullet(text) || (1..6).contains(&inner.len()) && is_number
}

pub(super) fn is_bullet(text: &str) -> bool {
    text.chars().count() == 1
        && text.starts_with(|it| "•◦▪■●○‣·➢►".contains(it) || ('\u{E000}'..='\u{F8FF}').contains(&it))
}

/// Joins the spans that continue each other, whatever the order of their drawing, and raised or lowered ones too.
fn joined(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_by(|a, b| a.left.total_cmp(&b.left));
    // Those that are still open, by baseline, so that a page of many spans does not take quadratic time.
    let (mut all, mut open) = (Vec::<Span>::new(), std::collections::BTreeMap::<i32, usize>::new());
    for span in spans {
        let (key, reach) = (span.baseline as i32, (span.size as i32).clamp(2, 100));
        let is_before = |index: &usize| {
            let before = &all[*index];
            let (size, gap) = (before.size.max(span.size), span.left - before.right);
            let widest = if is_marker(&before.text) && span.text.len() > 8 && span.text.contains(char::is_alphabetic) {
                3.0
            } else {
                COLUMN_GAP
            };
            let is_script = before.size.min(span.size) < 0.9 * size && gap < 0.3 * size;
            let is_twin = (span.left - before.left).abs() < 0.1 * size && before.text.starts_with(&span.text);
            (before.baseline - span.baseline).abs() < size * if is_script { 0.6 } else { 0.3 }
                && size < 2.0 * before.size.min(span.size)
                && (is_twin || gap > -0.6 * size && gap < widest * size)
        };
        let near = open.range(key.saturating_sub(reach)..=key.saturating_add(reach)).map(|(_, index)| *index);
        let Some(index) = near.filter(is_before).max_by(|a, b| all[*a].size.total_cmp(&all[*b].size)) else {
            open.insert(key, all.len());
            all.push(span);
            continue;
        };
        let before = &mut all[index];
        let lift = before.baseline - span.baseline;
        if (span.left - before.left).abs() < 0.1 * span.size && before.text.starts_with(&span.text) {
            continue;
        } else if span.size < 0.9 * before.size && lift.abs() > 0.1 * before.size {
            let script = if lift > 0.0 { Script::Raised } else { Script::Lowered };
            before.append_as(script, &span.text, span.left - before.right - 0.1 * span.size);
        } else if before.size < 0.9 * span.size && lift < -0.1 * span.size {
            // A footnote's number.
            before.text = format!("{} {}", Script::Raised.mark(&before.text), span.text);
            (before.size, before.baseline) = (span.size, span.baseline);
        } else {
            before.size = if span.text.len() > before.text.len() { span.size } else { before.size };
            // What was raised turns out to be the top of a fraction.
            if let Some(at) =
                before.text.rfind('^').filter(|at| span.text.starts_with('⁄') && before.text.len() - at < 5)
            {
                before.text.replace_range(at..=at, " ");
            }
            before.append(&span.text, span.left - before.right);
        }
        before.right = before.right.max(span.right);
        before.is_bold &= span.is_bold;
        before.is_monospaced &= span.is_monospaced;
    }
    all.sort_by(|a, b| a.baseline.total_cmp(&b.baseline));
    all
}

/// The stretches of `spans`, which go down the page, that are on one line.
fn rows(spans: &[Span]) -> Vec<Range<usize>> {
    let mut rows: Vec<Range<usize>> = Vec::new();
    for (index, span) in spans.iter().enumerate() {
        match rows
            .last_mut()
            .filter(|row| span.baseline - spans[row.start].baseline < 0.35 * span.size.min(spans[row.start].size))
        {
            Some(row) => row.end += 1,
            None => rows.push(index..index + 1),
        }
    }
    rows
}

/// The strips between spans that at most `crossings` of them reach into.
fn gutters(spans: &[Span], crossings: usize) -> Vec<Strip> {
    let mut edges: Vec<_> =
        spans.iter().flat_map(|span| [(span.left, true), (span.right.max(span.left), false)]).collect();
    edges.sort_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
    let least = 0.7 * spans.iter().map(|span| span.size).fold(f32::MAX, f32::min);
    let (mut strips, mut cover, mut opened) = (Vec::new(), 0, None);
    for (at, is_left) in edges {
        cover = if is_left { cover + 1 } else { cover - 1 };
        if !is_left && cover == crossings {
            opened = Some(at);
        } else if cover > crossings {
            strips.extend(opened.take().map(|start| start..at).filter(|strip| strip.end - strip.start >= least));
        }
    }
    strips
}

/// What is left of the strips beside these spans.
fn narrowed(strips: &[Strip], spans: &[Span]) -> Vec<Strip> {
    let beside = |strip: Strip, span: &Span| match span.right <= strip.start || span.left >= strip.end {
        true => Some(strip),
        false => {
            let [left, right] = [strip.start..span.left, span.right..strip.end];
            Some(if left.end - left.start > right.end - right.start { left } else { right })
                .filter(|it| it.end - it.start >= 0.7 * span.size.min(12.0))
        }
    };
    strips.iter().filter_map(|strip| spans.iter().try_fold(strip.clone(), beside)).collect()
}

fn divide(spans: Vec<Span>, nesting: usize, regions: &mut Vec<Region>) {
    let (rows, mut plain, mut first) = (rows(&spans), 0, 0);
    while first < rows.len() && nesting < MAX_NESTING {
        let (end, strips) = extent(&spans, &rows, first);
        let group = &spans[rows[first].start..rows[end - 1].end];
        let (mut start, region) = (first, &mut Vec::new());
        if let Some(gutter) = between_columns(group, &strips) {
            // One column may start above the other.
            let reaches_up = |row: &&Range<usize>| {
                row.start >= plain && !narrowed(std::slice::from_ref(&gutter), &spans[(*row).clone()]).is_empty()
            };
            start -= rows[..first].iter().rev().take_while(reaches_up).count();
            let group = spans[rows[start].start..rows[end - 1].end].iter().cloned();
            let (left, right) = group.partition(|span| span.left + span.right < gutter.start + gutter.end);
            [left, right].into_iter().for_each(|column| divide(column, nesting + 1, region));
        } else if let Some(table) = table(group).filter(|_| !strips.is_empty()) {
            region.push(table);
        } else {
            first += 1;
            continue;
        }
        regions.extend(lines(&spans[plain..rows[start].start]));
        regions.append(region);
        (plain, first) = (rows[end - 1].end, end);
    }
    regions.extend(lines(&spans[plain..]));
}

/// How far down the rows from `first` share strips of white space, and those strips.
fn extent(spans: &[Span], rows: &[Range<usize>], first: usize) -> (usize, Vec<Strip>) {
    // The lines of two columns need not be level, so the next row counts if it overlaps this one.
    let (top, mut end) = (&spans[rows[first].start], first + 1);
    end += usize::from(rows.get(end).is_some_and(|next| spans[next.start].baseline - top.baseline < 0.9 * top.size));
    let mut strips = gutters(&spans[rows[first].start..rows[end - 1].end], 0);
    if strips.is_empty() {
        return (first + 1, strips);
    }
    let mut last_full = end;
    while let Some(row) = rows.get(end) {
        let (above, next) = (&spans[row.start - 1], &spans[row.clone()]);
        let (left, group) = (narrowed(&strips, next), &spans[rows[first].start..row.start]);
        let widest_step = if left.len() == strips.len() { 5.0 } else { 3.0 };
        let is_break = next[0].baseline - above.baseline > widest_step * above.size || 2 * left.len() < strips.len();
        let parts_columns = |strips: &[Strip]| between_columns(group, strips).is_some();
        // A short line under a table covers the strip after its rows' names, and its wordy cells then look like columns.
        let is_under_table = || left.len() < strips.len() && parts_columns(&left) && !parts_columns(&strips);
        if left.is_empty() || is_break && !parts_columns(&left) || is_under_table() {
            break;
        }
        (strips, end) = (left, end + 1);
        last_full = if next.len() > 1 || next[0].baseline - above.baseline < 1.5 * above.size && last_full == end - 1 {
            end
        } else {
            last_full
        };
    }
    let is_columns = between_columns(&spans[rows[first].start..rows[end - 1].end], &strips).is_some();
    (if is_columns { end } else { last_full }, strips)
}

/// The strip that parts columns of running text, if one does.
fn between_columns(spans: &[Span], strips: &[Strip]) -> Option<Strip> {
    let width = |spans: &mut dyn Iterator<Item = &Span>| {
        let (left, right) =
            spans.fold((f32::MAX, f32::MIN), |(left, right), span| (left.min(span.left), right.max(span.right)));
        right - left
    };
    let whole = width(&mut spans.iter());
    let is_prose = |index: usize| {
        let (from, to) = (
            index.checked_sub(1).map_or(f32::MIN, |it| strips[it].start),
            strips.get(index).map_or(f32::MAX, |it| it.end),
        );
        let inside = || spans.iter().filter(|span| span.left >= from && span.right <= to);
        let column = width(&mut inside());
        let is_wordy = |span: &Span| {
            span.text.split(' ').count() >= 4
                || span.text.chars().filter(|it| crate::find::is_unspaced(*it)).count() >= 8
        };
        let full = inside().filter(|span| is_wordy(span) && span.right - span.left > 0.7 * column).count();
        column > 0.18 * whole && full >= 2 && 4 * full >= inside().count()
    };
    let mut drawn: Vec<_> = spans.iter().collect();
    drawn.sort_by_key(|span| span.order);
    // A table is drawn row by row, and so crosses its strips all the time.
    let is_drawn_apart = |strip: &Strip| {
        let crossings =
            drawn.windows(2).filter(|pair| (pair[0].left < strip.start) != (pair[1].left < strip.start)).count();
        let left = spans.iter().filter(|span| span.left < strip.start).count();
        crossings <= 2 || 4 * crossings < left.min(spans.len() - left)
    };
    let parts_columns = |index: &usize| match (is_prose(*index), is_prose(index + 1)) {
        (true, true) if strips.len() <= 3 && (0..=strips.len()).all(is_prose) && !has_wrapped_rows(spans) => true,
        (left, right) => (left || right) && is_drawn_apart(&strips[*index]),
    };
    (0..strips.len()).find(parts_columns).map(|index| strips[index].clone())
}

fn table(spans: &[Span]) -> Option<Region> {
    let rows = rows(spans);
    // The tall brackets of a formula stand on a line of their own.
    let is_full = |texts: &mut dyn Iterator<Item = &String>| {
        texts.filter(|text| text.contains(|it: char| !"()[]{}| ".contains(it))).count() > 1
    };
    let full = rows.iter().filter(|row| is_full(&mut spans[(*row).clone()].iter().map(|span| &span.text))).count();
    if full < 2 || spans.iter().all(|span| span.is_monospaced) {
        return None;
    }
    // A heading may span columns. A column may also be nearly empty.
    let mut strips = gutters(spans, 0);
    let crossed: Vec<_> = gutters(spans, full / 4)
        .into_iter()
        .filter(|it| !strips.iter().any(|clear| clear.start < it.end && it.start < clear.end))
        .collect();
    strips.extend(crossed);
    let (mut table, mut above, mut shared) = (Vec::<Vec<String>>::new(), f32::MIN, Vec::new());
    let drawn_within = drawn_within_a_row(spans, &rows);
    for (row, is_drawn_within) in rows.into_iter().zip(drawn_within) {
        let mut parts = spans[row].to_vec();
        parts.sort_by(|a, b| a.left.total_cmp(&b.left));
        let mut cells = vec![String::new(); strips.len() + 1];
        for span in &parts {
            let cell = &mut cells[strips.iter().filter(|strip| strip.start <= span.left).count()];
            add(cell, " ", &in_reading_order(&span.text));
        }
        let step = (parts[0].baseline - std::mem::replace(&mut above, parts[0].baseline)) / parts[0].size;
        let fits =
            |other: &[String]| step < 0.85 && other.iter().zip(&cells).all(|(a, b)| a.is_empty() || b.is_empty());
        let (is_between, is_below) = (table.last().is_some_and(|last| fits(last)), fits(&shared));
        let middle = std::mem::take(&mut shared);
        match table.last_mut() {
            // Cells that are set half a line down belong to the rows above and below them.
            Some(last) if is_between => {
                last.iter_mut().zip(&cells).for_each(|(cell, more)| add(cell, "\n", more));
                shared = cells;
            }
            Some(last) if step < 1.35 && is_wrapped(last, &cells, is_drawn_within) => {
                last.iter_mut().zip(&cells).for_each(|(cell, more)| add(cell, "\n", more));
            }
            _ => {
                cells.iter_mut().zip(&middle).filter(|_| is_below).for_each(|(cell, more)| add(cell, "\n", more));
                table.push(cells);
            }
        }
    }
    (5 * table.iter().filter(|row| is_full(&mut row.iter())).count() > 3 * table.len()).then_some(Region::Table(table))
}

fn add(cell: &mut String, between: &str, more: &str) {
    cell.extend([if cell.is_empty() || more.is_empty() { "" } else { between }, more]);
}

/// For each line, whether it was begun before the lines above it were finished, as a cell that wraps is. In a table
/// that is drawn column by column all are, which then says nothing.
fn drawn_within_a_row(spans: &[Span], lines: &[Range<usize>]) -> Vec<bool> {
    let mut latest = None;
    let is_within = |line: &Range<usize>| {
        let orders = spans[line.clone()].iter().map(|span| span.order);
        let is_within = orders.clone().min() < latest;
        latest = latest.max(orders.max());
        is_within
    };
    let within = Vec::from_iter(lines.iter().map(is_within));
    let longest = within.split(|it| !it).map(<[bool]>::len).max().unwrap_or(0) + 1;
    if longest >= lines.len() || longest > MOST_LINES_A_CELL { vec![false; lines.len()] } else { within }
}

/// Whether one row of wrapped cells is drawn whole before the next begins, as columns of running text never are.
fn has_wrapped_rows(spans: &[Span]) -> bool {
    let lines = rows(spans);
    let within = drawn_within_a_row(spans, &lines);
    within.windows(3).zip(lines.iter().skip(1)).any(|(around, line)| around == [true, false, true] && line.len() > 1)
}

/// Whether a line only goes on with the text of the cells above it.
fn is_wrapped(above: &[String], cells: &[String], is_drawn_within: bool) -> bool {
    let mut stacked = above.iter().zip(cells).filter(|(above, cell)| !above.is_empty() && !cell.is_empty()).peekable();
    // A figure may be carried over together with its citation.
    let is_text = |(above, cell): (&String, &String)| {
        above.contains(char::is_alphabetic) && (cell.contains(char::is_alphabetic) || cell.ends_with(']'))
    };
    let starts_anew = !cells[0].is_empty() && !cells[0].starts_with(char::is_lowercase);
    let goes_on = is_drawn_within || cells.iter().any(String::is_empty) && !starts_anew;
    goes_on && stacked.peek().is_some() && stacked.all(is_text)
}

/// The dots that lead to a page's number in a table of contents.
fn without_leader(line: String) -> String {
    let Some((title, rest)) = line.split_once(".....").or_else(|| line.split_once(". . . . . ")) else { return line };
    format!("{title} {LEADER} {}", rest.trim_start_matches(['.', ' ']))
}

fn lines(spans: &[Span]) -> Option<Region> {
    let line = |row: Range<usize>| {
        let mut parts = spans[row].to_vec();
        parts.sort_by(|a, b| a.left.total_cmp(&b.left));
        let line = parts.into_iter().reduce(|mut line, next| {
            line.append(&next.text, line.size);
            Span {
                right: next.right,
                is_bold: line.is_bold && next.is_bold,
                is_monospaced: line.is_monospaced && next.is_monospaced,
                ..line
            }
        });
        line.map(|line| Span { text: without_leader(in_reading_order(&line.text)), ..line })
    };
    (!spans.is_empty()).then(|| Region::Lines(rows(spans).into_iter().filter_map(line).collect()))
}
