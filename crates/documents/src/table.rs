//! Tables, in which every value stays under its own heading.

use crate::{
    Result,
    writer::{Writer, tidy},
};

const MAX_COLUMNS: usize = 16_384;
const MAX_CELLS: usize = 20_000_000;
/// A longer text that spans columns is not repeated in each.
const REPEATED_BYTES: usize = 100;

#[derive(Clone, Default)]
pub(crate) struct Cell {
    pub text: String,
    pub columns: usize,
    pub rows: usize,
}

/// Built row by row. A cell that spans rows or columns is repeated in each, so that any row can be read alone.
#[derive(Default)]
pub(crate) struct Table {
    /// The cells that have text, each with its column.
    pub rows: Vec<Vec<(usize, String)>>,
    /// By column: what reaches down into the rows to come, and how far.
    reaching: Vec<(String, usize)>,
    bytes: usize,
}

impl Table {
    pub fn push(&mut self, cells: impl IntoIterator<Item = Cell>) -> Result {
        let cells: Vec<_> = cells.into_iter().collect();
        let (mut column, is_banner) = (0, cells.len() == 1);
        for Cell { text, columns, rows } in cells {
            while self.reaching.get(column).is_some_and(|(_, rows)| *rows > 0) {
                column += 1;
            }
            let end = column.saturating_add(columns.max(1)).min(MAX_COLUMNS);
            self.reaching.resize(self.reaching.len().max(end), Default::default());
            for (index, slot) in self.reaching[column..end].iter_mut().enumerate() {
                let is_shown = index == 0 || !is_banner && text.len() <= REPEATED_BYTES;
                *slot = (if is_shown { text.clone() } else { String::new() }, rows.max(1));
            }
            column = end;
        }
        let mut row = Vec::new();
        for (column, (text, rows)) in self.reaching.iter_mut().enumerate().filter(|(_, (_, rows))| *rows > 0) {
            *rows -= 1;
            row.push((column, if *rows == 0 { std::mem::take(text) } else { text.clone() }));
        }
        self.push_placed(row)
    }

    /// A row whose cells know their columns.
    pub fn push_placed(&mut self, mut row: Vec<(usize, String)>) -> Result {
        self.bytes += row.iter().map(|(_, text)| text.len() + 1).sum::<usize>();
        row.retain(|(column, text)| *column < MAX_COLUMNS && !text.trim().is_empty());
        self.rows.push(row);
        Writer::default().check_size(self.bytes)
    }

    pub fn push_texts(&mut self, texts: impl IntoIterator<Item = String>) -> Result {
        self.push_placed(texts.into_iter().enumerate().collect())
    }

    /// No cell reaches from a table's head into its body.
    pub fn end_group(&mut self) {
        self.reaching.clear();
    }

    /// Leaves out empty rows and columns. Lone cells above the header are titles, and come before the table.
    pub fn write(mut self, out: &mut Writer) -> Result {
        self.rows.retain(|row| !row.is_empty());
        let widest = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let is_title = |row: &&Vec<(usize, String)>| row.len() == 1 && widest > 2;
        let (titles, rows) = self.rows.split_at(self.rows.iter().take_while(is_title).count());
        titles.iter().for_each(|title| out.paragraph(&title[0].1));
        let mut is_used = vec![false; rows.iter().flatten().map(|(column, _)| column + 1).max().unwrap_or(0)];
        rows.iter().flatten().for_each(|(column, _)| is_used[*column] = true);
        let columns: Vec<_> = (0..is_used.len()).filter(|column| is_used[*column]).collect();
        if columns.len() * rows.len() > MAX_CELLS {
            return Err(format!("a table in it has over {MAX_CELLS} cells. Split it"));
        }
        if out.is_in_cell() {
            let line = |row: &Vec<(usize, String)>| row.iter().map(|(_, text)| &**text).collect::<Vec<_>>().join(", ");
            rows.iter().for_each(|row| out.paragraph(&line(row)));
            return Ok(());
        }
        let mut markdown = String::new();
        for (index, row) in rows.iter().enumerate() {
            let mut cells = row.iter().peekable();
            for column in &columns {
                markdown += "| ";
                while let Some((_, text)) = cells.next_if(|(at, _)| at <= column) {
                    markdown.extend([&tidy(text).replace('|', "\\|"), " "]);
                }
            }
            markdown += "|\n";
            if index == 0 {
                markdown.extend([&"|---".repeat(columns.len()), "|\n"]);
            }
        }
        out.block(markdown.trim_end());
        out.check_size(0)
    }
}
