//! A sheet's cells. A number keeps all its digits, and takes from its format only what changes its meaning.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, civil::date};

use crate::{Result, table::Table, writer::Writer};

#[derive(Clone, Default)]
pub(super) enum Format {
    #[default]
    Plain,
    Percent,
    /// With leading zeros, as in a postcode.
    Padded(usize),
    Date,
    Time,
    /// The text before and after it, such as a currency or a unit.
    Between(String, String),
}

impl Format {
    /// `own` has the workbook's own formats; the rest are built into Excel.
    pub fn numbered(number: usize, own: &HashMap<usize, String>) -> Self {
        match number {
            _ if own.contains_key(&number) => Self::parse(&own[&number]),
            9 | 10 => Self::Percent,
            14..=17 | 22 | 27..=31 | 36 | 50..=58 => Self::Date,
            18..=21 | 32..=35 | 45..=47 => Self::Time,
            _ => Self::Plain,
        }
    }

    pub fn parse(code: &str) -> Self {
        let (mut symbols, mut around, mut letters) = (String::new(), [String::new(), String::new()], code.chars());
        while let Some(letter) = letters.next().filter(|letter| *letter != ';') {
            let literal = &mut around[usize::from(symbols.contains(['0', '#']))];
            match letter {
                '"' => literal.extend(letters.by_ref().take_while(|it| *it != '"')),
                '\\' => literal.extend(letters.next()),
                '_' | '*' => drop(letters.next()),
                '[' => match &*letters.by_ref().take_while(|it| *it != ']').collect::<String>() {
                    "h" | "hh" => symbols.push('h'),
                    inside => literal.extend(inside.strip_prefix('$').and_then(|it| it.split('-').next())),
                },
                '$' | '€' | '£' | '¥' | '₹' | ' ' => literal.push(letter),
                _ => symbols.push(letter.to_ascii_lowercase()),
            }
        }
        let [before, after] = around;
        match symbols.replace("general", "") {
            symbols if symbols.contains(['y', 'd']) || symbols.contains("mmm") => Self::Date,
            symbols if symbols.contains(['h', 's']) => Self::Time,
            symbols if symbols.contains('%') => Self::Percent,
            _ if code.len() > 1 && code.bytes().all(|digit| digit == b'0') => Self::Padded(code.len()),
            // A format that ends in commas shows thousands or millions, so its unit is not the full number's.
            symbols if symbols.ends_with(',') => Self::Plain,
            _ => Self::Between(before.trim_start().into(), after.trim_end().into()),
        }
    }

    pub fn show(&self, number: f64, is_from_1904: bool) -> String {
        let seconds = (number * 86_400.0).round() as i64;
        // Excel takes 1900 for a leap year.
        let start = if is_from_1904 { date(1904, 1, 1) } else { date(1899, 12, if number < 61.0 { 31 } else { 30 }) };
        let moment = || start.at(0, 0, 0, 0).checked_add(SignedDuration::from_secs(seconds)).ok();
        match self {
            Self::Percent => format!("{}%", digits(number * 100.0)),
            Self::Padded(width) => format!("{:0>width$}", digits(number)),
            Self::Time if seconds >= 0 => format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
            Self::Date => match moment() {
                Some(moment) if seconds % 86_400 == 0 => moment.date().to_string(),
                Some(moment) => format!("{} {}", moment.date(), moment.time()),
                None => digits(number),
            },
            Self::Between(before, after) => {
                format!("{}{before}{}{after}", if number < 0.0 { "-" } else { "" }, digits(number.abs()))
            }
            _ => digits(number),
        }
    }
}

/// The 15 digits that a spreadsheet keeps, so that 0.1 + 0.2 is 0.3.
fn digits(number: f64) -> String {
    match number.abs() {
        size if size < 1e15 && number.fract() == 0.0 => (number as i64).to_string(),
        size => match format!("{number:.14e}").parse().unwrap_or(number) {
            rounded if (1e-7..1e21).contains(&size) => rounded.to_string(),
            rounded => format!("{rounded:e}"),
        },
    }
}

/// Only the cells that hold something, since a sheet may have one in its far corner.
#[derive(Default)]
pub(super) struct Sheet {
    rows: BTreeMap<usize, Vec<(usize, String)>>,
    bytes: usize,
}

impl Sheet {
    pub fn set(&mut self, (row, column): (usize, usize), text: String) -> Result {
        self.bytes += text.len();
        if !text.is_empty() {
            self.rows.entry(row).or_default().push((column, text));
        }
        Writer::default().check_size(self.bytes)
    }

    /// Repeats a merged cell in each row and column that it covers, unless it is a row's only cell.
    pub fn merge(&mut self, first: (usize, usize), last: (usize, usize)) -> Result {
        let Some(cells) = self.rows.get(&first.0).filter(|cells| cells.len() > 1 && last.0 >= first.0) else {
            return Ok(());
        };
        let Some((_, text)) = cells.iter().find(|(column, _)| *column == first.1).cloned() else { return Ok(()) };
        let rows: Vec<_> = self.rows.range(first.0..=last.0).map(|(row, _)| *row).collect();
        let columns = first.1..=if text.len() <= 100 { last.1.min(first.1 + 64) } else { first.1 };
        let places = rows.into_iter().flat_map(|row| columns.clone().map(move |column| (row, column)));
        places.filter(|place| *place != first).try_for_each(|place| self.set(place, text.clone()))
    }

    pub fn write(self, name: &str, is_hidden: bool, out: &mut Writer) -> Result {
        if !self.rows.is_empty() {
            out.heading(2, &if is_hidden { format!("{name} (hidden)") } else { name.into() });
        }
        let mut table = Table::default();
        for mut row in self.rows.into_values() {
            row.sort_by_key(|(column, _)| *column);
            row.dedup_by_key(|(column, _)| *column);
            table.push_placed(row)?;
        }
        table.write(out)
    }
}
