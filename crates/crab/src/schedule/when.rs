//! When something happens: a cron expression, an interval, every so many days, or one time.

use std::time::Duration;

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use jiff::{SignedDuration, Timestamp, ToSpan, civil, tz::TimeZone};
use pagu_config::Span;
use pagu_protocol::text::one_line;

use super::{
    invalid,
    words::{self, Meaning, WEEKDAYS},
};
use crate::{Error, Result};

const MOST_BYTES: usize = 400;
/// Counting the runs that a long outage missed stops here.
const MOST_COUNTED: u32 = 10_000;
const FORMS: &str = "Say one time (`18:00`, `friday 9am`, `in 20m`, `2027-03-01 18:00`) or one that repeats \
                     (`every day at 8`, `on weekdays at 9am`, `@every 30m`), or write five cron fields (`30 7 * * 1-5`)";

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
    Stride(u16, civil::DateTime),
    Once(Timestamp),
}

/// A zone by its IANA name.
pub fn time_zone(name: &str) -> Result<TimeZone> {
    let unknown = |_| format!("`{}` is not a time zone. Use a name such as Europe/Berlin or UTC", one_line(name, 60));
    TimeZone::get(name.trim()).map_err(unknown).map_err(Error::Invalid)
}

impl Schedule {
    /// `now` gives a meaning to `18:00` and `in 20m`. Words that can be read in two ways are refused with a question.
    pub fn parse(text: &str, zone: TimeZone, now: Timestamp) -> Result<Self> {
        match <[Self; 1]>::try_from(Self::readings(text, zone, now)?) {
            Ok([schedule]) => Ok(schedule),
            Err(readings) => {
                invalid(format!("`{}` can be read in more than one way. {}", one_line(text, 60), which(&readings)))
            }
        }
    }

    /// All that the text may mean, the likeliest first.
    pub fn readings(text: &str, zone: TimeZone, now: Timestamp) -> Result<Vec<Self>> {
        let refuse = |why: &str| Error::Invalid(format!("`{}` is not a schedule{why}. {FORMS}", one_line(text, 60)));
        if text.len() > MOST_BYTES {
            return Err(refuse(&format!(": it is over {MOST_BYTES} bytes")));
        }
        let written = one_line(text, MOST_BYTES).to_lowercase();
        let words = written.trim_start_matches('@');
        let meanings = match exact(words, &zone) {
            Some(meaning) => vec![meaning],
            None => words::meanings(words, &now.to_zoned_datetime(zone.clone())).ok_or_else(|| refuse(""))?,
        };
        let schedule = |meaning| {
            let (text, kind) = match meaning {
                Meaning::Once(time) => (time.to_string(), Kind::Once(time)),
                Meaning::Every(span) if span.0 < Duration::from_secs(1) => {
                    return Err(refuse(": an interval is a second or more, such as `90s`, `30m` or `2h`"));
                }
                Meaning::Every(Span(every)) => {
                    let text = format!("@every {}", spelled(Span::seconds(every.as_secs())));
                    (text, Kind::Every(SignedDuration::from_secs(every.as_secs() as i64)))
                }
                Meaning::Stride(days, first) => {
                    (format!("@every {days}d from {}", first.strftime("%F %R")), Kind::Stride(days, first))
                }
                Meaning::Cron(text) => {
                    let parser =
                        CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
                    let cron = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(&text);
                    let cron =
                        cron.map_err(|error| refuse(&format!(": {}", error.to_string().trim_end_matches('.'))))?;
                    (text, Kind::Cron(cron.into()))
                }
            };
            Ok(Self { text, kind, zone: zone.clone() })
        };
        meanings.into_iter().map(schedule).collect()
    }

    /// The end of a wait: a length such as `2h`, or one time to come, with or without "until".
    pub fn moment(text: &str, zone: TimeZone, now: Timestamp) -> Result<Timestamp> {
        let text = text.trim();
        let text = ["until ", "till ", "for "].iter().find_map(|word| text.strip_prefix(word)).unwrap_or(text);
        let length = Self::parse(&format!("in {text}"), zone.clone(), now).ok().filter(|_| text.parse::<u8>().is_err());
        let schedule = length.map_or_else(|| Self::parse(text, zone, now), Ok)?;
        if schedule.recurs() {
            return invalid(format!("`{}` repeats. Name one time, such as `2h` or `monday 9am`", one_line(text, 60)));
        }
        schedule.after(now).ok_or_else(|| schedule.never())
    }

    /// What was understood, as in "every weekday at 09:00".
    pub fn words(&self) -> String {
        match &self.kind {
            Kind::Once(time) => self.zone.to_datetime(*time).strftime("on %A %-d %B %Y at %H:%M").to_string(),
            Kind::Every(every) => format!("every {}", spelled(Span::seconds(every.as_secs().unsigned_abs()))),
            Kind::Stride(days, first) => {
                let apart = if days % 7 == 0 { format!("{} weeks", days / 7) } else { format!("{days} days") };
                format!("every {apart} {}", first.strftime("at %H:%M, from %A %-d %B %Y"))
            }
            Kind::Cron(cron) => weekly_words(&self.text).unwrap_or_else(|| {
                let described = cron.describe();
                described.trim_end_matches('.').replacen("At ", "at ", 1).replacen("Every ", "every ", 1)
            }),
        }
    }

    /// Whether its times move with the zone.
    pub(super) fn is_local(&self) -> bool {
        matches!(self.kind, Kind::Cron(_) | Kind::Stride(..))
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
            Kind::Stride(days, first) => {
                let (days, passed) = (i64::from(*days), self.zone.to_datetime(instant).duration_since(*first));
                let time = |nth: i64| self.zone.to_timestamp(first.checked_add((nth * days).days()).ok()?).ok();
                ((passed.as_hours() / 24 / days).max(0)..).map_while(time).find(|time| *time > instant)
            }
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
        Error::Invalid(match self.recurs() {
            true => format!("`{}` matches no date, so it would never run", self.text),
            false => format!("{} is in the past, so it would never run", self.words().trim_start_matches("on ")),
        })
    }
}

fn whole(instant: Timestamp) -> Timestamp {
    Timestamp::from_second(instant.as_second() - i64::from(instant.subsec_nanosecond() < 0)).unwrap_or(instant)
}

pub(super) fn spelled(span: Span) -> String {
    serde_json::json!(span).as_str().unwrap_or_default().into()
}

/// Asks between readings.
pub(super) fn which(readings: &[Schedule]) -> String {
    format!("Do you mean {}?", readings.iter().map(Schedule::words).collect::<Vec<_>>().join(", or "))
}

/// The spellings of programs, among them all that are stored.
fn exact(words: &str, zone: &TimeZone) -> Option<Meaning> {
    let fields: Vec<_> = words.split(' ').collect();
    let is_numeric = |field: &&str| field.chars().all(|letter| letter.is_ascii_digit() || "*/,-?".contains(letter));
    let time = words.strip_prefix("at ").unwrap_or(words);
    let local = || zone.to_timestamp(time.parse::<civil::DateTime>().ok().filter(|_| time.contains(':'))?).ok();
    if ["hourly", "daily", "weekly", "monthly", "yearly"].contains(&words) {
        Some(Meaning::Cron(format!("@{words}")))
    } else if fields.len() == 5 && fields[..2].iter().all(is_numeric) {
        Some(Meaning::Cron(words.into()))
    } else if let ["every", days, "from", date, time] = fields[..] {
        let days = days.strip_suffix('d')?.parse().ok().filter(|days| *days > 0)?;
        Some(Meaning::Stride(days, format!("{date} {time}").parse().ok()?))
    } else {
        let every = words.strip_prefix("every ").and_then(words::span).map(Meaning::Every);
        every.or_else(|| time.to_uppercase().parse().ok().or_else(local).map(Meaning::Once))
    }
}

/// For a cron expression of fixed times on days of the week.
fn weekly_words(cron: &str) -> Option<String> {
    let [minute, hours, "*", "*", days] = cron.split(' ').collect::<Vec<_>>()[..] else { return None };
    let minute: u8 = minute.parse().ok()?;
    let times = hours.split(',').map(|hour| Some(format!("{:02}:{minute:02}", hour.parse::<u8>().ok()?)));
    let name = |day: &str| {
        let (first, rest) = WEEKDAYS.get(day.parse::<usize>().ok()? % 7)?.split_at(1);
        Some(first.to_uppercase() + rest)
    };
    let days = match days {
        "*" => "day".into(),
        "1-5" | "mon-fri" => "weekday".into(),
        days => days.split(',').map(name).collect::<Option<Vec<_>>>()?.join(" and "),
    };
    Some(format!("every {days} at {}", times.collect::<Option<Vec<_>>>()?.join(" and ")))
}
