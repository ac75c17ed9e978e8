//! One set of caps for all processes.
//!
//! For each sum that a cap is checked against, one object lists what every process holds of it. A process never books
//! more than it holds, counts what the others hold as spent, and changes its share only by a conditional write. So
//! whoever wrote last has checked the cap against everything.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use jiff::{Timestamp, ToSpan, civil::Date};
use pagu_crab::Result;
use pagu_llm::{Amount, Meter, Peers, SpendRow, Sum};
use serde::{Deserialize, Serialize};
use tokio::{runtime::Handle, sync::Mutex, time::sleep};

use crate::store::{Store, Tag};

/// Enough for a month's cap.
const DAYS_COUNTED: i64 = 31;
const ROWS: &str = "ledger";
const ZONE: &str = "spend/zone";
const LOOK_EVERY: Duration = Duration::from_millis(500);

pub(crate) struct Spending {
    store: Store,
    name: String,
    /// How long a refused call waits for a process that has gone quiet with calls running.
    patience: Duration,
    runtime: Handle,
    news: AtomicU64,
    books: parking_lot::Mutex<BTreeMap<Sum, Arc<Mutex<Book>>>>,
    /// The rows last written, by day.
    told: Mutex<BTreeMap<String, Vec<SpendRow>>>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Share {
    held: Amount,
    /// Set while a part of it may soon be given back.
    busy_at: Option<Timestamp>,
}

/// What this process knows of one sum.
#[derive(Default)]
struct Book {
    own: Share,
    others: BTreeMap<String, Share>,
    /// The others' shares as the meter counts them.
    elsewhere: Amount,
    /// The news with which `elsewhere` last grew.
    grew_at: u64,
    tag: Option<Tag>,
    is_read: bool,
    has_earlier_days: bool,
}

impl Spending {
    pub fn new(store: Store, name: &str, lease: Duration) -> Self {
        let (news, books, told) = Default::default();
        Self { store, name: name.into(), patience: lease * 3, runtime: Handle::current(), news, books, told }
    }

    /// The cluster has one day: that of the first process to join.
    pub async fn agree_on_zone(&self, own: String) -> Result<String> {
        loop {
            if let Some((zone, _)) = self.store.read::<String>(ZONE).await? {
                return Ok(zone);
            }
            self.store.swap(ZONE, &own, None).await?;
        }
    }

    /// Gives back what calls reserved and did not use, shares those that no cap checked, and catches up.
    pub async fn settle(&self, meter: &Meter) -> Result<()> {
        let today = Sum { day: meter.day(), crab: None };
        self.catch_up(meter, &today, &mut *self.book(&today).lock().await).await?;
        let books = self.books.lock().clone();
        for (sum, book) in books {
            self.give_back(meter, &sum, &mut *book.lock().await, sum == today && meter.is_busy()).await?;
        }
        let (too_old, before_yesterday) = (days_before(&today.day, DAYS_COUNTED + 1), days_before(&today.day, 2));
        self.books.lock().retain(|sum, _| &sum.day > if sum.crab.is_some() { &before_yesterday } else { &too_old });

        let (mut told, rows) = (self.told.lock().await, meter.own_rows_after(&before_yesterday)?);
        told.retain(|day, _| *day > before_yesterday);
        for rows in rows.chunk_by(|one, next| one.day == next.day) {
            let day = &rows[0].day;
            if told.get(day).is_none_or(|told| told != rows) {
                self.store.put(&format!("{ROWS}/{day}/{}", self.name), serde_json::to_vec(rows)?).await?;
                told.insert(day.clone(), rows.into());
            }
        }
        Ok(())
    }

    fn book(&self, sum: &Sum) -> Arc<Mutex<Book>> {
        self.books.lock().entry(sum.clone()).or_default().clone()
    }

    /// Reads a sum, and at the start of a day also the days before it.
    async fn catch_up(&self, meter: &Meter, sum: &Sum, book: &mut Book) -> Result<()> {
        if sum.crab.is_none() && !book.has_earlier_days {
            for back in 1..=DAYS_COUNTED {
                let earlier = Sum { day: days_before(&sum.day, back), crab: None };
                self.read(meter, &earlier, &mut *self.book(&earlier).lock().await).await?;
            }
            (book.has_earlier_days, book.grew_at) = (true, self.more_news());
        }
        self.read(meter, sum, book).await
    }

    async fn read(&self, meter: &Meter, sum: &Sum, book: &mut Book) -> Result<()> {
        let (shares, tag) = self.store.read::<BTreeMap<String, Share>>(&key(sum)).await?.unzip();
        let mut others = shares.unwrap_or_default();
        others.remove(&self.name);
        let elsewhere = others.values().fold(Amount::default(), |total, share| total.plus(share.held));
        if elsewhere != book.elsewhere {
            meter.count_elsewhere(sum, elsewhere.minus(book.elsewhere))?;
        }
        if !covers(book.elsewhere, elsewhere) {
            book.grew_at = self.more_news();
        }
        (book.others, book.elsewhere, book.tag, book.is_read) = (others, elsewhere, tag, true);
        Ok(())
    }

    fn more_news(&self) -> u64 {
        self.news.fetch_add(1, Ordering::SeqCst) + 1
    }

    /// False if another process wrote first.
    async fn write(&self, sum: &Sum, book: &mut Book, own: Share) -> Result<bool> {
        let mut shares = book.others.clone();
        shares.insert(self.name.clone(), own);
        // Until the answer comes, nobody knows which share the store has.
        (book.own, book.is_read) = (Share::default(), false);
        let Some(tag) = self.store.swap(&key(sum), &shares, book.tag.as_ref()).await? else {
            sleep(Duration::from_millis(fastrand::u64(..20))).await;
            return Ok(false);
        };
        (book.own, book.tag, book.is_read) = (own, Some(tag), true);
        Ok(true)
    }

    async fn take(&self, meter: &Meter, sum: &Sum, seen: u64) -> Result<bool> {
        let book = self.book(sum);
        let book = &mut *book.lock().await;
        loop {
            if !book.is_read || sum.crab.is_none() && !book.has_earlier_days {
                self.catch_up(meter, sum, book).await?;
            }
            if book.grew_at > seen {
                return Ok(false);
            }
            let booked = meter.booked(sum)?.minus(book.elsewhere);
            let share = Share { held: padded(booked), busy_at: sum.crab.is_none().then(Timestamp::now) };
            if covers(book.own.held, booked) || self.write(sum, book, share).await? {
                return Ok(true);
            }
        }
    }

    async fn give_back(&self, meter: &Meter, sum: &Sum, book: &mut Book, is_busy: bool) -> Result<()> {
        loop {
            if !book.is_read {
                self.read(meter, sum, book).await?;
            }
            let booked = meter.booked(sum)?.minus(book.elsewhere);
            let is_near = covers(book.own.held, booked) && covers(padded(padded(booked)), book.own.held);
            let share = Share { held: booked, busy_at: is_busy.then(Timestamp::now) };
            if is_busy && is_near || share == book.own || self.write(sum, book, share).await? {
                return Ok(());
            }
        }
    }

    async fn wait_for_room(&self, meter: &Meter, sum: &Sum) -> Result<bool> {
        let shared = self.book(sum);
        let before = shared.lock().await.elsewhere;
        loop {
            let mut book = shared.lock().await;
            self.catch_up(meter, sum, &mut book).await?;
            self.give_back(meter, sum, &mut book, sum.crab.is_none() && meter.is_busy()).await?;
            if !covers(book.elsewhere, before) {
                return Ok(true);
            }
            let is_busy = |share: &Share| share.busy_at.is_some_and(|at| Timestamp::now() < at + self.patience);
            if !book.others.values().any(is_busy) {
                return Ok(false);
            }
            drop(book);
            sleep(LOOK_EVERY).await;
        }
    }

    async fn rows(&self, after: &str) -> Result<Vec<SpendRow>> {
        let mut rows = Vec::new();
        for name in self.store.names(ROWS).await? {
            if name.split_once('/').is_some_and(|(day, process)| day > after && process != self.name) {
                let read = self.store.read::<Vec<SpendRow>>(&format!("{ROWS}/{name}")).await?;
                rows.extend(read.into_iter().flat_map(|(rows, _)| rows));
            }
        }
        Ok(rows)
    }
}

#[async_trait]
impl Peers for Spending {
    fn news(&self) -> u64 {
        self.news.load(Ordering::SeqCst)
    }

    async fn claim(&self, meter: &Meter, sum: Sum, seen: u64) -> Result<bool, String> {
        self.take(meter, &sum, seen).await.map_err(|error| error.to_string())
    }

    async fn make_room(&self, meter: &Meter, sum: Sum) -> bool {
        self.wait_for_room(meter, &sum).await.unwrap_or(false)
    }

    fn rows_after(&self, day: &str) -> Vec<SpendRow> {
        let rows = crate::wait_for(&self.runtime, self.rows(day));
        rows.inspect_err(|error| tracing::warn!("the history of spending is incomplete: {error}")).unwrap_or_default()
    }
}

fn key(Sum { day, crab }: &Sum) -> String {
    crab.as_ref().map_or_else(|| format!("spend/{day}/all"), |crab| format!("spend/{day}/crabs/{crab}"))
}

fn days_before(day: &str, days: i64) -> String {
    day.parse::<Date>().unwrap_or_default().saturating_sub(days.days()).to_string()
}

fn covers(held: Amount, booked: Amount) -> bool {
    held.tokens >= booked.tokens && held.unpriced_tokens >= booked.unpriced_tokens && held.nano_usd >= booked.nano_usd
}

/// A hundredth more, so that a worker that makes a million calls a day writes its share about a thousand times.
fn padded(mut amount: Amount) -> Amount {
    for part in [&mut amount.tokens, &mut amount.unpriced_tokens, &mut amount.nano_usd] {
        *part += *part / 100;
    }
    amount
}
