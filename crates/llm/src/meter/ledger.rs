//! Running sums in SQLite. Checking a cap reads one row, however long the ledger is.

use pagu_protocol::Usage;
use rusqlite::{Connection, OptionalExtension, Result, params};
use serde::{Deserialize, Serialize};

pub(super) const MIGRATIONS: &[&str] = &[
    "
    CREATE TABLE ledger (
        day TEXT, crab TEXT, model TEXT, purpose TEXT,
        calls INTEGER, tokens INTEGER, unpriced_tokens INTEGER, nano_usd INTEGER,
        cached_tokens INTEGER, output_tokens INTEGER, estimated_calls INTEGER,
        PRIMARY KEY (day, crab, model, purpose)
    ) WITHOUT ROWID;
    CREATE TABLE ledger_days (
        day TEXT PRIMARY KEY, calls INTEGER, tokens INTEGER, unpriced_tokens INTEGER, nano_usd INTEGER
    ) WITHOUT ROWID;
    CREATE TABLE listings (model TEXT PRIMARY KEY, day TEXT, listing TEXT) WITHOUT ROWID;
    ",
    "CREATE TABLE overruns (day TEXT, model TEXT, tokens INTEGER, nano_usd INTEGER, PRIMARY KEY (day, model)) WITHOUT ROWID",
    "CREATE TABLE cost_alerts (key TEXT PRIMARY KEY) WITHOUT ROWID",
    "
    CREATE TABLE reported (
        day TEXT, crab TEXT, model TEXT, purpose TEXT,
        calls INTEGER, tokens INTEGER, unpriced_tokens INTEGER, nano_usd INTEGER,
        cached_tokens INTEGER, output_tokens INTEGER, estimated_calls INTEGER,
        key TEXT PRIMARY KEY
    ) WITHOUT ROWID;
    CREATE INDEX reported_by_day ON reported (day);
    ",
    "DROP TABLE listings; CREATE TABLE advice (topic TEXT PRIMARY KEY, untold TEXT) WITHOUT ROWID",
];

/// Far above any real call, and low enough that a server's wild figures cannot overflow a sum.
const MOST_TOKENS_A_CALL: u64 = 1 << 32;
const MOST_USD_A_CALL: f64 = 1e6;

/// What one crab used of one model for one purpose on one day.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpendRow {
    pub day: String,
    pub crab: Option<String>,
    pub model: String,
    pub purpose: String,
    pub calls: u64,
    pub tokens: u64,
    /// Those of `tokens` that were read from the provider's cache.
    pub cached_tokens: u64,
    /// Those of `tokens` that the model wrote.
    pub output_tokens: u64,
    /// `None` when the price is unknown.
    pub usd: Option<f64>,
    /// Some call reported no usage, or never finished and counts as its worst case.
    pub estimated: bool,
}

impl SpendRow {
    /// One row for each day, crab, model and purpose, in that order.
    pub(super) fn summed(mut rows: Vec<Self>) -> Vec<Self> {
        rows.sort_by(|a, b| a.key().cmp(&b.key()));
        rows.dedup_by(|next, row| {
            let is_same = next.key() == row.key();
            if is_same {
                row.calls += next.calls;
                row.tokens += next.tokens;
                row.cached_tokens += next.cached_tokens;
                row.output_tokens += next.output_tokens;
                row.usd = row.usd.zip(next.usd).map(|(a, b)| a + b);
                row.estimated |= next.estimated;
            }
            is_same
        });
        rows
    }

    fn key(&self) -> impl Ord {
        (&self.day, &self.crab, &self.model, &self.purpose)
    }
}

pub(super) struct Account {
    pub day: String,
    pub crab: String,
    pub model: String,
    pub purpose: String,
    /// Paid from an allowance: its dollars are in the history, but not in the sum that the daily cap checks.
    pub granted: bool,
}

/// Money is counted in whole billionths of a dollar, so that taking a reservation back leaves nothing behind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Amount {
    pub calls: i64,
    pub tokens: i64,
    pub unpriced_tokens: i64,
    pub nano_usd: i64,
    #[serde(skip)]
    cached_tokens: i64,
    #[serde(skip)]
    output_tokens: i64,
    #[serde(skip)]
    estimated_calls: i64,
}

impl Amount {
    pub fn of(usage: &Usage) -> Self {
        let count = |tokens: u64| tokens.min(MOST_TOKENS_A_CALL) as i64;
        Self {
            calls: 1,
            tokens: count(usage.tokens()),
            unpriced_tokens: if usage.usd.is_none() { count(usage.tokens()) } else { 0 },
            nano_usd: (usage.usd.unwrap_or(0.0).clamp(0.0, MOST_USD_A_CALL) * 1e9).round() as i64,
            cached_tokens: count(usage.cache_read_tokens),
            output_tokens: count(usage.output_tokens),
            estimated_calls: usage.estimated.into(),
        }
    }

    pub(super) fn of_usd(usd: f64) -> Self {
        Self { nano_usd: (usd * 1e9).round() as i64, ..Self::default() }
    }

    pub fn minus(self, other: Self) -> Self {
        Self {
            calls: self.calls - other.calls,
            tokens: self.tokens - other.tokens,
            unpriced_tokens: self.unpriced_tokens - other.unpriced_tokens,
            nano_usd: self.nano_usd - other.nano_usd,
            cached_tokens: self.cached_tokens - other.cached_tokens,
            output_tokens: self.output_tokens - other.output_tokens,
            estimated_calls: self.estimated_calls - other.estimated_calls,
        }
    }

    pub fn plus(self, other: Self) -> Self {
        self.minus(Self::default().minus(other))
    }

    pub fn usd(&self) -> f64 {
        self.nano_usd as f64 / 1e9
    }
}

pub(super) fn total(connection: &Connection, day: &str) -> Result<Amount> {
    let mut select =
        connection.prepare_cached("SELECT calls, tokens, unpriced_tokens, nano_usd FROM ledger_days WHERE day = ?")?;
    let total = select.query_row([day], |row| {
        let (calls, tokens, unpriced_tokens, nano_usd) = row.try_into()?;
        Ok(Amount { calls, tokens, unpriced_tokens, nano_usd, ..Amount::default() })
    });
    Ok(total.optional()?.unwrap_or_default())
}

pub(super) fn add(connection: &Connection, account: &Account, amount: Amount) -> Result<()> {
    let Account { day, crab, model, purpose, granted } = account;
    let Amount { calls, tokens, unpriced_tokens, nano_usd, cached_tokens, output_tokens, estimated_calls } = amount;
    let mut days = connection.prepare_cached(
        "INSERT INTO ledger_days VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET
         calls = calls + ?2, tokens = tokens + ?3, unpriced_tokens = unpriced_tokens + ?4, nano_usd = nano_usd + ?5",
    )?;
    days.execute(params![day, calls, tokens, unpriced_tokens, if *granted { 0 } else { nano_usd }])?;
    let mut rows = connection.prepare_cached(
        "INSERT INTO ledger VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11) ON CONFLICT DO UPDATE SET
         calls = calls + ?5, tokens = tokens + ?6, unpriced_tokens = unpriced_tokens + ?7, nano_usd = nano_usd + ?8,
         cached_tokens = cached_tokens + ?9, output_tokens = output_tokens + ?10,
         estimated_calls = estimated_calls + ?11",
    )?;
    rows.execute((
        day,
        crab,
        model,
        purpose,
        calls,
        tokens,
        unpriced_tokens,
        nano_usd,
        cached_tokens,
        output_tokens,
        estimated_calls,
    ))?;
    Ok(())
}

/// Moves what is booked after `latest` to `today`, so that putting a wrong clock right refunds nothing.
pub(super) fn bring_back(connection: &Connection, latest: &str, today: &str) -> Result<()> {
    if !connection.prepare_cached("SELECT 1 FROM ledger_days WHERE day > ?")?.exists([latest])? {
        return Ok(());
    }
    let day_sums = ["calls", "tokens", "unpriced_tokens", "nano_usd"];
    let row_sums = [&day_sums[..], &["cached_tokens", "output_tokens", "estimated_calls"]].concat();
    for (table, keys, sums) in [("ledger_days", "", &day_sums[..]), ("ledger", "crab, model, purpose,", &row_sums)] {
        let added = Vec::from_iter(sums.iter().map(|sum| format!("{sum} = {sum} + excluded.{sum}"))).join(", ");
        let select = format!("SELECT ?2, {keys} {} FROM {table} WHERE day > ?1", sums.join(", "));
        connection
            .execute(&format!("INSERT INTO {table} {select} ON CONFLICT DO UPDATE SET {added}"), [latest, today])?;
        connection.execute(&format!("DELETE FROM {table} WHERE day > ?"), [latest])?;
    }
    Ok(())
}

/// Takes each sum that has gone further in the attached database `other`.
pub(super) const CATCH_UP: &str = "
    REPLACE INTO main.ledger_days SELECT theirs.* FROM other.ledger_days AS theirs
    LEFT JOIN main.ledger_days AS ours USING (day)
    WHERE ours.day IS NULL OR (theirs.nano_usd, theirs.tokens) > (ours.nano_usd, ours.tokens);
    REPLACE INTO main.ledger SELECT theirs.* FROM other.ledger AS theirs
    LEFT JOIN main.ledger AS ours USING (day, crab, model, purpose)
    WHERE ours.day IS NULL OR (theirs.nano_usd, theirs.tokens) > (ours.nano_usd, ours.tokens);
";

pub(super) fn add_reported(connection: &Connection, day: &str, reported: &super::Reported) -> Result<bool> {
    let super::Reported { key, crab, model, source, usage, .. } = reported;
    let Amount { calls, tokens, unpriced_tokens, nano_usd, cached_tokens, output_tokens, estimated_calls } =
        Amount::of(usage);
    let mut insert = connection.prepare_cached("INSERT OR IGNORE INTO reported VALUES (?,?,?,?,?,?,?,?,?,?,?,?)")?;
    let crab = crab.as_deref().unwrap_or_default();
    let added = insert.execute(params![
        day,
        crab,
        model,
        source,
        calls,
        tokens,
        unpriced_tokens,
        nano_usd,
        cached_tokens,
        output_tokens,
        estimated_calls,
        key
    ])?;
    Ok(added == 1)
}

/// The most by which a call to this model has passed its worst case today. A proxy may add to a prompt, and some
/// servers do not count reasoning towards the output limit.
pub(super) fn overrun(connection: &Connection, account: &Account, priced: bool) -> Result<Amount> {
    let mut select = connection.prepare_cached("SELECT tokens, nano_usd FROM overruns WHERE day = ? AND model = ?")?;
    let row = select.query_row([&account.day, &account.model], |row| row.try_into());
    let (tokens, nano_usd) = row.optional()?.unwrap_or_default();
    Ok(Amount { tokens, unpriced_tokens: if priced { 0 } else { tokens }, nano_usd, ..Amount::default() })
}

pub(super) fn note_overrun(connection: &Connection, account: &Account, over: Amount) -> Result<()> {
    if over.tokens > 0 || over.nano_usd > 0 {
        let mut upsert = connection.prepare_cached(
            "INSERT INTO overruns VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT DO UPDATE SET tokens = max(tokens, ?3), nano_usd = max(nano_usd, ?4)",
        )?;
        upsert.execute((&account.day, &account.model, over.tokens.max(0), over.nano_usd.max(0)))?;
    }
    Ok(())
}

pub(super) fn rows_after(connection: &Connection, day: &str) -> Result<Vec<SpendRow>> {
    let mut select = connection.prepare_cached(
        "SELECT day, nullif(crab, ''), model, purpose, calls, tokens, cached_tokens, output_tokens,
                iif(unpriced_tokens > 0, NULL, nano_usd / 1e9), estimated_calls > 0
         FROM (
             SELECT * FROM ledger WHERE day > ?1 AND calls > 0 AND model != ''
             UNION ALL
             SELECT day, crab, model, purpose, sum(calls), sum(tokens), sum(unpriced_tokens), sum(nano_usd),
                    sum(cached_tokens), sum(output_tokens), sum(estimated_calls)
             FROM reported WHERE day > ?1 GROUP BY day, crab, model, purpose
         ) ORDER BY day, crab, model, purpose",
    )?;
    let rows = select.query_map([day], |row| {
        let count = |column: usize| row.get(column).map(|count: i64| count as u64);
        Ok(SpendRow {
            day: row.get(0)?,
            crab: row.get(1)?,
            model: row.get(2)?,
            purpose: row.get(3)?,
            calls: count(4)?,
            tokens: count(5)?,
            cached_tokens: count(6)?,
            output_tokens: count(7)?,
            usd: row.get(8)?,
            estimated: row.get(9)?,
        })
    })?;
    rows.collect()
}

pub(super) fn usd_since(connection: &Connection, day: &str) -> Result<f64> {
    let mut select = connection.prepare_cached("SELECT total(nano_usd) / 1e9 FROM ledger_days WHERE day >= ?")?;
    select.query_row([day], |row| row.get(0))
}

pub(super) fn usd_of_crab(connection: &Connection, day: &str, crab: &str) -> Result<f64> {
    let mut select =
        connection.prepare_cached("SELECT total(nano_usd) / 1e9 FROM ledger WHERE day = ? AND crab = ?")?;
    select.query_row([day, crab], |row| row.get(0))
}

/// Days on which nothing was spent say nothing about what is usual.
pub(super) fn usd_of_days_before(connection: &Connection, day: &str, days: u32) -> Result<Vec<f64>> {
    let query = "SELECT nano_usd / 1e9 FROM ledger_days WHERE day < ? AND nano_usd > 0 ORDER BY day DESC LIMIT ?";
    connection.prepare_cached(query)?.query_map((day, days), |row| row.get(0))?.collect()
}

pub(super) fn is_first_alert(connection: &Connection, key: &str) -> Result<bool> {
    Ok(connection.prepare_cached("INSERT OR IGNORE INTO cost_alerts VALUES (?)")?.execute([key])? == 1)
}

pub(super) fn add_advice(connection: &Connection, topic: &str, text: &str) -> Result<()> {
    connection.prepare_cached("INSERT OR IGNORE INTO advice VALUES (?, ?)")?.execute([topic, text]).map(drop)
}

pub(super) fn take_advice(connection: &Connection) -> Result<Vec<String>> {
    let mut select = connection.prepare_cached("SELECT untold FROM advice WHERE untold NOTNULL")?;
    let mut taken = Vec::new();
    for text in select.query_map([], |row| row.get(0))?.collect::<Result<Vec<String>>>()? {
        let is_first = connection.execute("UPDATE advice SET untold = NULL WHERE untold = ?", [&text])? > 0;
        taken.extend(is_first.then_some(text));
    }
    Ok(taken)
}
