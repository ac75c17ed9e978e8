//! When something happens: a cron expression, an interval, or one time.

use std::time::Duration;

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use jiff::{SignedDuration, Timestamp, civil, tz::TimeZone};
use pagu_config::Span;
use pagu_protocol::text::one_line;

use super::invalid;
use crate::{Error, Result};

const MOST_BYTES: usize = 400;
/// Counting the runs that a long outage missed stops here.
const MOST_COUNTED: u32 = 10_000;
const HOURS: [&str; 12] =
    ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];
const FORMS: &str = "Write five cron fields (`30 7 * * 1-5`), `@every 30m`, `@hourly`, `@daily`, `@weekly`, \
                     or one time (`18:00`, `tomorrow 9am`, `in 20m`, `2027-03-01 18:00`)";

#[derive(Clone, Debug)]
pub struct Schedule {
    text: String,
    kind: Kind,
    zone: TimeZone,
}

#[derive(Clone, Debug)]
enum Kind {
    Cron(Box<Cron>),
    Every(SignedDuration),
    Once(Timestamp),
}

/// A zone by its IANA name.
pub fn time_zone(name: &str) -> Result<TimeZone> {
    let unknown = |_| format!("`{}` is not a time zone. Use a name such as Europe/Berlin or UTC", one_line(name, 60));
    TimeZone::get(name.trim()).map_err(unknown).map_err(Error::Invalid)
}

impl Schedule {
    /// `now` gives a meaning to `18:00` and `in 20m`.
    pub fn parse(text: &str, zone: TimeZone, now: Timestamp) -> Result<Self> {
        let refuse = |why: String| invalid(format!("`{}` is not a schedule{why}. {FORMS}", one_line(text, 60)));
        if text.len() > MOST_BYTES {
            return refuse(format!(": it is over {MOST_BYTES} bytes"));
        }
        let written = one_line(text, MOST_BYTES).to_lowercase();
        let words = written.trim_start_matches('@');
        let (text, kind) = if let Some(length) = words.strip_prefix("every ") {
            let Some(span) = span(length).filter(|span| span.0 >= Duration::from_secs(1)) else {
                return refuse(": an interval is a second or more, such as `90s`, `30m` or `2h`".into());
            };
            let every = SignedDuration::from_secs(span.0.as_secs() as i64);
            (format!("@every {}", spelled(Span::seconds(span.0.as_secs()))), Kind::Every(every))
        } else if let Some(time) = one_time(words, &zone, now) {
            (time.to_string(), Kind::Once(time))
        } else {
            let is_named = ["hourly", "daily", "weekly", "monthly", "yearly"].contains(&words);
            let text = if is_named { format!("@{words}") } else { written.clone() };
            if !is_named && text.split(' ').count() != 5 {
                return refuse(String::new());
            }
            let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
            match parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(&text) {
                Ok(cron) => (text, Kind::Cron(cron.into())),
                Err(error) => return refuse(format!(": {}", error.to_string().trim_end_matches('.'))),
            }
        };
        Ok(Self { text, kind, zone })
    }

    /// A spelling that means the same whenever it is read.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn recurs(&self) -> bool {
        !matches!(self.kind, Kind::Once(_))
    }

    /// The first time strictly later than `instant`. An interval counts from it.
    pub fn after(&self, instant: Timestamp) -> Option<Timestamp> {
        match &self.kind {
            Kind::Once(time) => Some(*time).filter(|time| *time > instant),
            Kind::Every(every) => whole(instant).checked_add(*every).ok(),
            Kind::Cron(cron) => {
                let start = whole(instant).to_zoned_datetime(self.zone.clone());
                cron.find_next_occurrence(&start, false).ok().map(|next| next.timestamp())
            }
        }
    }

    /// For a run that was `due`: how many times have come by `now`, and the first that has not.
    pub(super) fn catch_up(&self, due: Timestamp, now: Timestamp) -> (u32, Option<Timestamp>) {
        if let Kind::Every(every) = self.kind {
            let come = now.duration_since(due).as_secs() / every.as_secs() + 1;
            let next = due.checked_add(SignedDuration::from_secs(come * every.as_secs())).ok();
            return (come.try_into().unwrap_or(u32::MAX), next);
        }
        let times = std::iter::successors(Some(due), |time| self.after(*time));
        (times.take_while(|time| *time <= now).take(MOST_COUNTED as usize).count() as u32, self.after(now))
    }

    /// Why [`Schedule::after`] found nothing.
    pub fn never(&self) -> Error {
        let why = if self.recurs() { "matches no date" } else { "is in the past" };
        Error::Invalid(format!("`{}` {why}, so it would never run", self.text))
    }
}

fn whole(instant: Timestamp) -> Timestamp {
    Timestamp::from_second(instant.as_second() - i64::from(instant.subsec_nanosecond() < 0)).unwrap_or(instant)
}

/// A bare number is seconds.
fn span(text: &str) -> Option<Span> {
    let value = text.parse::<u64>().map_or_else(|_| serde_json::json!(text), Into::into);
    serde_json::from_value(value).ok()
}

pub(super) fn spelled(span: Span) -> String {
    serde_json::json!(span).as_str().unwrap_or_default().into()
}

fn one_time(words: &str, zone: &TimeZone, now: Timestamp) -> Option<Timestamp> {
    if let Some(length) = words.strip_prefix("in ") {
        return whole(now).checked_add(span(length)?.0).ok();
    }
    let words = words.strip_prefix("at ").unwrap_or(words);
    let local = |time: civil::DateTime| zone.to_timestamp(time).ok();
    if let Ok(instant) = words.to_uppercase().parse::<Timestamp>() {
        return Some(instant);
    }
    if words.contains(':')
        && let Ok(time) = words.parse::<civil::DateTime>()
    {
        return local(time);
    }
    let today = zone.to_datetime(now).date();
    let tomorrow = today.tomorrow().ok()?;
    let (days, clock) = match (words.split_once(' '), words.rsplit_once(' ')) {
        (Some(("today", clock)), _) | (_, Some((clock, "today"))) => (vec![today], clock),
        (Some(("tomorrow", clock)), _) | (_, Some((clock, "tomorrow"))) => (vec![tomorrow], clock),
        _ => (vec![today, tomorrow], words),
    };
    let times = times_of_day(clock.strip_prefix("at ").unwrap_or(clock))?;
    let instants = days.iter().flat_map(|day| times.iter().filter_map(|time| local(day.to_datetime(*time))));
    let instants: Vec<_> = instants.collect();
    instants.iter().find(|instant| **instant > now).or(instants.last()).copied()
}

/// What `18:00`, `6:30 pm` or `six` can mean, earliest first.
fn times_of_day(clock: &str) -> Option<Vec<civil::Time>> {
    let clock = clock.replace(" o'clock", "").replace("noon", "12pm").replace("midnight", "12am");
    let spelled = (1..).zip(HOURS).find_map(|(hour, word)| Some(format!("{hour}{}", clock.strip_prefix(word)?)));
    let clock = spelled.unwrap_or(clock);
    let digits = clock.trim_end_matches(['a', 'p', 'm', '.', ' ']);
    let (hour, minute) = digits.split_once(':').unwrap_or((digits, "0"));
    let (hour, minute): (i8, i8) = (hour.parse().ok()?, minute.parse().ok()?);
    let hours = match (clock[digits.len()..].replace(['.', ' '], "").as_str(), hour) {
        ("am", 1..=12) => vec![hour % 12],
        ("pm", 1..=12) => vec![hour % 12 + 12],
        ("", 1..=11) if !digits.contains(':') => vec![hour, hour + 12],
        ("", _) => vec![hour],
        _ => return None,
    };
    hours.into_iter().map(|hour| civil::Time::new(hour, minute, 0, 0).ok()).collect()
}
