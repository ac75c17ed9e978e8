//! `pagu cost`.

use std::{collections::BTreeMap, io::Write, process::ExitCode};

use anyhow::Result;
use clap::ValueEnum;
use pagu_config::Config;
use pagu_llm::SpendRow;
use serde_json::{Map, Value, json};

use super::{model::dollars, wiring};

#[derive(clap::Args)]
pub struct Args {
    /// What to sum by, as a comma list
    #[arg(long, value_delimiter = ',', ignore_case = true, default_value = "day,crab,model,purpose")]
    by: Vec<By>,
    /// How many days back, today included
    #[arg(long, default_value_t = 7)]
    days: u32,
    /// Only this crab
    #[arg(long, value_name = "ID")]
    crab: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum By {
    Day,
    Crab,
    Model,
    Purpose,
}

impl By {
    fn of(self, row: &SpendRow) -> (&'static str, Option<&str>) {
        match self {
            Self::Day => ("day", Some(&row.day)),
            Self::Crab => ("crab", row.crab.as_deref()),
            Self::Model => ("model", Some(&row.model)),
            Self::Purpose => ("purpose", Some(&row.purpose)),
        }
    }
}

pub fn run(args: Args, config: &Config) -> Result<ExitCode> {
    let mut rows = wiring::providers(config)?.meter().history(args.days)?;
    rows.retain(|row| args.crab.as_ref().is_none_or(|crab| row.crab.as_deref() == Some(&crab.to_lowercase())));
    let mut groups: BTreeMap<Vec<_>, Vec<_>> = BTreeMap::new();
    rows.iter().for_each(|row| groups.entry(args.by.iter().map(|by| by.of(row)).collect()).or_default().push(row));
    if args.json {
        let object = |(labels, rows): (&Vec<(&str, Option<&str>)>, &Vec<&SpendRow>)| {
            let labels = labels.iter().map(|(name, label)| (name.to_string(), json!(label)));
            Value::from_iter(labels.chain(sum(rows)))
        };
        writeln!(std::io::stdout(), "{}", Value::from_iter(groups.iter().map(object)))?;
        return Ok(ExitCode::SUCCESS);
    }
    let Some(first) = groups.keys().next() else {
        eprintln!("Nothing was spent in the last {} days.", args.days);
        return Ok(ExitCode::SUCCESS);
    };
    let head = first.iter().map(|(name, _)| *name).chain(["calls", "tokens", "cached", "cost"]).map(str::to_uppercase);
    let body = groups.iter().map(|(labels, rows)| line(labels.iter().map(|(_, label)| label.unwrap_or("-")), rows));
    let total = line(["total"].into_iter().chain(std::iter::repeat("")).take(first.len()), &Vec::from_iter(&rows));
    let table: Vec<Vec<_>> = [head.collect()].into_iter().chain(body).chain([total]).collect();
    let width = |column: usize| table.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..table[0].len()).map(width).collect();
    for row in &table {
        let padded: String = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:<width$}  ")).collect();
        writeln!(std::io::stdout(), "{}", padded.trim_end())?;
    }
    Ok(ExitCode::SUCCESS)
}

/// `usd` is null if any price is unknown.
fn sum(rows: &[&SpendRow]) -> Map<String, Value> {
    let count = |field: fn(&SpendRow) -> u64| json!(rows.iter().copied().map(field).sum::<u64>());
    let fields = [
        ("calls", count(|row| row.calls)),
        ("tokens", count(|row| row.tokens)),
        ("cached_tokens", count(|row| row.cached_tokens)),
        ("output_tokens", count(|row| row.output_tokens)),
        ("usd", json!(rows.iter().map(|row| row.usd).sum::<Option<f64>>())),
        ("estimated", json!(rows.iter().any(|row| row.estimated))),
    ];
    fields.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

fn line<'a>(labels: impl Iterator<Item = &'a str>, rows: &[&SpendRow]) -> Vec<String> {
    let sum = sum(rows);
    let known: f64 = rows.iter().filter_map(|row| row.usd).sum();
    let cost = match sum["usd"].as_f64() {
        None if known > 0.0 => format!("over {}", dollars(Some(known))),
        usd => dollars(usd),
    };
    let cost = if sum["estimated"] == true { format!("{cost} (estimated)") } else { cost };
    let counts = ["calls", "tokens", "cached_tokens"].map(|name| sum[name].to_string());
    labels.map(String::from).chain(counts).chain([cost]).collect()
}
