//! Times in plain English.
//!
//! `parse_datetime` reads the calendar. It knows neither repetition nor that "tomorrow at 3" is in the afternoon, so
//! those are read here. Every word must be understood: one that is dropped would make a wrong time look right.

use std::sync::LazyLock;

use jiff::{
    Timestamp, ToSpan, ZonedDateTime,
    civil::{Date, DateTime, Time},
    tz::TimeZone,
};
use pagu_config::Span;
use regex::{Captures, Regex};

pub(super) const WEEKDAYS: [&str; 7] = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];
#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december",
];
const NUMBERS: [&str; 12] =
    ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];
const ORDINALS: [&str; 4] = ["first", "second", "third", "fourth"];
const DAY: i32 = 24 * 60;
const UNSAID: i32 = 9 * 60;

/// Ways of saying, in the order in which they are made plain.
const SAYINGS: [(&str, &str); 21] = [
    (r"[,]| ?o['’]?clock\b", " "),
    (r"\b([ap])\.m\.?", "${1}m"),
    (r"(\d)([ap])\.m\.?", "$1${2}m"),
    (r"\bfifteen\b", "15"),
    (r"\btwenty\b", "20"),
    (r"\bthirty\b", "30"),
    (r"\bforty[- ]5\b", "45"),
    (r"\b(an? )?half[- ](an )?hour\b", "30 minutes"),
    (r"\b(a )?quarter (of an )?hour\b", "15 minutes"),
    (r"\b(\d+) and a half hours\b|\b(?:an|1) hour and a half\b", "${1}h 30m"),
    (r"(^| )h 30m", " 1h 30m"),
    (r"\b(the )?day after tomorrow\b", "in 2 days"),
    (r"\ba fortnight\b", "2 weeks"),
    (r"\b(a couple of|other) ", "2 "),
    (r"\ban? (second|minute|hour|day|week|month|year)\b", "1 $1"),
    (r"^(.+?) from now\b", "in $1"),
    (r"\b(12 )?(noon|midday)\b", "12pm"),
    (r"\bhalf past (\d+)|\bat (\d+) 30\b", "at $1$2:30"),
    (r"\b(?:a )?quarter past (\d+)|\bat (\d+) 15\b", "at $1$2:15"),
    (r"\bat +at\b", "at"),
    (r"(\d) +([ap]m)\b", "$1$2"),
];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Meaning {
    Once(Timestamp),
    Cron(String),
    Every(Span),
    /// At one time of day, so many days apart, from this first time.
    Stride(u16, DateTime),
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Morning,
    Afternoon,
    Evening,
    Night,
}

#[derive(Clone, Copy)]
enum Clock {
    /// Minutes into the day.
    Exact(i32),
    /// The same or twelve hours later, as in "at 3".
    Either(i32),
    Midnight,
}

#[derive(Default)]
struct Phrase<'a> {
    clocks: Vec<Clock>,
    part: Option<Part>,
    repeats: bool,
    /// The words that say which days.
    days: Vec<&'a str>,
}

/// All that the words may mean, the likeliest first. `None` if some of them are not understood.
pub(super) fn meanings(text: &str, now: &ZonedDateTime) -> Option<Vec<Meaning>> {
    let text = plain(text)?;
    let length = |after: &str| span(&text.strip_prefix(after)?.replace(" and ", " "));
    if let Some(span) =
        length("every ").or_else(|| span(&format!("1 {}", text.strip_prefix("every ")?)).filter(is_short))
    {
        return Some(vec![Meaning::Every(span)]);
    }
    if let Some(span) = length("in ") {
        let now = Timestamp::from_second(now.timestamp().as_second()).ok()?;
        return Some(vec![Meaning::Once(now.checked_add(span.0).ok()?)]);
    }
    let words: Vec<_> = text.split(' ').collect();
    if let ["every", count, ref rest @ ..] = words[..]
        && let Some(meanings) = count.parse().ok().and_then(|count| strides(count, rest, now))
    {
        return Some(meanings);
    }
    let phrase = Phrase::read(&words)?;
    let mut meanings = if phrase.repeats { phrase.repeating(now.date())? } else { phrase.once(now)? };
    meanings.dedup();
    Some(meanings)
}

/// What follows the number in "every 2 days at 9", "every 3 weeks on friday" and "every other monday".
fn strides(count: u16, words: &[&str], now: &ZonedDateTime) -> Option<Vec<Meaning>> {
    let (days, words) = match words.first()?.trim_end_matches('s') {
        "day" => (count, &words[1..]),
        "week" => (count.checked_mul(7)?, &words[1..]),
        _ => (weekday(words[0]).and(count.checked_mul(7))?, words),
    };
    let (phrase, today) = (Phrase::read(words).filter(|it| it.clocks.len() <= 1 && days > 0)?, now.date());
    let dates = match phrase.days[..] {
        [] => vec![today, today.tomorrow().ok()?],
        [day] if days % 7 == 0 => dates(&[WEEKDAYS[weekday(day)?]], today)?.pop()?,
        _ => return None,
    };
    let first = |minutes: i32| {
        let mut times = dates.iter().flat_map(|date| date.to_datetime(Time::midnight()).checked_add(minutes.minutes()));
        times.find(|time| *time > now.datetime()).map(|time| Meaning::Stride(days, time))
    };
    phrase.minutes(phrase.clocks.first().copied()).into_iter().map(first).collect()
}

/// "Every day" is at a time of day, and no interval from now.
fn is_short(span: &Span) -> bool {
    span.0.as_secs() <= 3600
}

fn plain(text: &str) -> Option<String> {
    static RULES: LazyLock<Option<Vec<Regex>>> =
        LazyLock::new(|| SAYINGS.iter().map(|(said, _)| Regex::new(said).ok()).collect());
    static QUARTER_TO: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?:at )?(?:a )?quarter to ([0-9]{1,2})").ok());
    let digits =
        |word: &str| NUMBERS.iter().position(|number| *number == word).map_or(word.into(), |at| (at + 1).to_string());
    let mut text = text.replace("forty-five", "45").split(' ').map(digits).collect::<Vec<_>>().join(" ");
    text =
        (QUARTER_TO.as_ref()?.replace(&text, |found: &Captures| match found[1].parse::<i32>().unwrap_or_default() {
            0 | 1 => "at 12:45".to_owned(),
            hour => format!("at {}:45", hour - 1),
        }))
        .into();
    for (said, (_, meant)) in RULES.as_ref()?.iter().zip(SAYINGS) {
        text = said.replace_all(&text, meant).split_whitespace().collect::<Vec<_>>().join(" ");
    }
    Some(text)
}

/// A bare number is seconds.
pub(super) fn span(text: &str) -> Option<Span> {
    let value = text.parse::<u64>().map_or_else(|_| serde_json::json!(text), Into::into);
    serde_json::from_value(value).ok()
}

fn named(names: &[&str], word: &str) -> Option<usize> {
    names.iter().position(|name| word.len() >= 3 && name.starts_with(word))
}

fn weekday(word: &str) -> Option<usize> {
    named(&WEEKDAYS, word).or_else(|| named(&WEEKDAYS, word.strip_suffix("days")?))
}

fn is_unit(word: &str) -> bool {
    ["day", "week", "month", "year"].contains(&word.trim_end_matches('s'))
}

/// 15 for `15th`.
fn ordinal(word: &str) -> Option<i8> {
    let written = ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending)?.parse().ok());
    written.or_else(|| Some(ORDINALS.iter().position(|name| *name == word)? as i8 + 1))
}

fn part(word: &str) -> Option<Part> {
    Some(match word.trim_end_matches('s') {
        "morning" => Part::Morning,
        "afternoon" => Part::Afternoon,
        "evening" => Part::Evening,
        "night" | "tonight" | "nightly" => Part::Night,
        _ => return None,
    })
}

/// `is_alone`: `6:00` with no other word is what a 24-hour clock shows.
fn clock(word: &str, is_alone: bool) -> Option<Clock> {
    if word == "midnight" {
        return Some(Clock::Midnight);
    }
    let digits = word.strip_suffix("am").or(word.strip_suffix("pm")).unwrap_or(word);
    let (hour, minute) = digits.split_once([':', '.']).unwrap_or((digits, "00"));
    let number =
        |text: &str| text.parse::<u8>().ok().filter(|_| text.len() <= 2 && !text.starts_with('+')).map(i32::from);
    let (hour, minute) = (number(hour)?, number(minute).filter(|value| *value < 60 && minute.len() == 2)?);
    Some(match (&word[digits.len()..], hour) {
        ("am", 1..=12) => Clock::Exact(hour % 12 * 60 + minute),
        ("pm", 1..=12) => Clock::Exact((hour % 12 + 12) * 60 + minute),
        ("", 1..=12) if !(word.starts_with('0') || is_alone && word.contains(':')) => {
            Clock::Either(hour % 12 * 60 + minute)
        }
        ("", 0..=23) => Clock::Exact(hour * 60 + minute),
        _ => return None,
    })
}

impl<'a> Phrase<'a> {
    fn read(words: &[&'a str]) -> Option<Self> {
        let mut phrase = Self::default();
        for (at, &word) in words.iter().enumerate() {
            let (before, after) =
                (at.checked_sub(1).map_or("", |at| words[at]), words.get(at + 1).copied().unwrap_or(""));
            let is_month = |word| named(&MONTHS, word).is_some();
            let is_count = word.bytes().all(|byte| byte.is_ascii_digit())
                && before != "at"
                && (is_month(before) || is_month(after) || is_unit(after) || ["the", "every", "in"].contains(&before));
            // `3.04` could be a date.
            let may_be_clock = !is_count && (before == "at" || !word.contains('.') || word.ends_with('m'));
            if let Some(clock) = clock(word, words.len() == 1).filter(|_| may_be_clock) {
                phrase.clocks.push(clock);
            } else if let Some(part) = part(word) {
                phrase.part.replace(part).is_none().then_some(())?;
                phrase.repeats |= word.ends_with(['s', 'y']);
                phrase.days.extend((word == "tonight" || before == "this").then_some("today"));
            } else if ["every", "each"].contains(&word) {
                phrase.repeats = true;
            } else if ["at", "on", "in", "the", "this", "coming", "of", "and"].contains(&word) {
                // In "log in at 5" and "turn it on tomorrow" the small word belongs to the errand.
                let is_stray = ["", "at", "in", "on", "today", "tomorrow", "tonight"].contains(&after)
                    || word != "of" && ["every", "each"].contains(&after)
                    || word == "in" && !(after.starts_with(|first: char| first.is_ascii_digit()) || after == "the");
                (!is_stray || word == "and" && after == "at").then_some(())?;
            } else {
                phrase.repeats |= word.split_once('-').is_some_and(|(a, b)| weekday(a).and(weekday(b)).is_some());
                phrase.repeats |=
                    word.ends_with("days") && word != "days" || word == "weekends" || word.ends_with("ly");
                phrase.days.push(word);
            }
        }
        (phrase.part.is_some() || !phrase.clocks.is_empty() || !phrase.days.is_empty()).then_some(phrase)
    }

    /// The minutes into a named day that a clock may mean. Those of the small hours after it are past [`DAY`].
    fn minutes(&self, clock: Option<Clock>) -> Vec<i32> {
        match (clock, self.part) {
            (None, None | Some(Part::Morning)) => vec![UNSAID],
            (None, Some(Part::Afternoon)) => vec![15 * 60],
            (None, Some(Part::Evening)) => vec![18 * 60],
            (None, Some(Part::Night)) => vec![21 * 60],
            (Some(Clock::Midnight), Some(_)) => vec![DAY],
            (Some(Clock::Midnight), None) if self.days.is_empty() || self.days == ["today"] => vec![DAY],
            (Some(Clock::Midnight), None) => vec![DAY, 0],
            (Some(Clock::Exact(time) | Clock::Either(time)), Some(Part::Night)) if time < 6 * 60 => vec![time + DAY],
            (Some(Clock::Exact(time)), _) | (Some(Clock::Either(time)), Some(Part::Morning)) => vec![time],
            (Some(Clock::Either(time)), None) if time >= 7 * 60 => vec![time],
            (Some(Clock::Either(time)), None) if time >= 6 * 60 => vec![time + DAY / 2, time],
            (Some(Clock::Either(time)), _) => vec![time + DAY / 2],
        }
    }

    fn once(&self, now: &ZonedDateTime) -> Option<Vec<Meaning>> {
        let clock = (self.clocks.len() <= 1).then(|| self.clocks.first().copied())?;
        let today = now.date();
        let instant = |date: Date, minutes: i32| {
            now.time_zone().to_timestamp(date.to_datetime(Time::midnight()).checked_add(minutes.minutes()).ok()?).ok()
        };
        let to_come = |times: &mut dyn Iterator<Item = (Date, i32)>| {
            let instants: Vec<_> = times.filter_map(|(date, minutes)| instant(date, minutes)).collect();
            instants.iter().find(|instant| **instant > now.timestamp()).or(instants.last()).copied().map(Meaning::Once)
        };
        if self.days.is_empty() || self.days == ["today"] {
            let days = if self.days.is_empty() { vec![today, today.tomorrow().ok()?] } else { vec![today] };
            let next = |times: &[i32]| to_come(&mut days.iter().flat_map(|day| times.iter().map(|time| (*day, *time))));
            return match (clock, self.part, &self.minutes(clock)[..]) {
                (Some(Clock::Either(time)), None, _) if time >= 6 * 60 => Some(vec![next(&[time, time + DAY / 2])?]),
                // Whoever is up in the small hours may mean them.
                (Some(Clock::Either(time)), None, _) if instant(today, time)? > now.timestamp() => {
                    Some(vec![next(&[time + DAY / 2])?, next(&[time])?])
                }
                (_, _, &[time]) if time >= DAY => Some(vec![next(&[time - DAY, time])?]),
                (_, _, times) => Some(vec![next(times)?]),
            };
        }
        let times = self.minutes(clock);
        let each = |dates: &Vec<Date>| -> Vec<_> {
            times.iter().map(|time| to_come(&mut dates.iter().map(|date| (*date, *time)))).collect()
        };
        dates(&self.days, today)?.iter().flat_map(each).collect()
    }

    fn repeating(&self, today: Date) -> Option<Vec<Meaning>> {
        let (mut weekdays, mut dates, mut month, mut period) = (Vec::new(), Vec::new(), "*".to_owned(), "day");
        let words: Vec<_> = self.days.iter().flat_map(|word| word.split_inclusive('-')).collect();
        let mut is_range = false;
        for word in words {
            let (was_range, name) = (std::mem::replace(&mut is_range, word.ends_with('-')), word.trim_end_matches('-'));
            match (name, weekday(name)) {
                (_, Some(last)) if was_range => {
                    let first = weekdays.pop()?;
                    weekdays.extend((first..=first + (last + 7 - first) % 7).map(|day| day % 7));
                }
                (_, Some(day)) => weekdays.push(day),
                ("to" | "through" | "", _) => is_range = true,
                ("weekday" | "weekdays" | "workday" | "workdays", _) => weekdays.extend(1..=5),
                ("weekend" | "weekends", _) => weekdays.extend([6, 0]),
                ("day" | "daily", _) => {}
                ("week" | "weekly" | "month" | "monthly" | "year" | "yearly", _) => {
                    period = name.trim_end_matches("ly")
                }
                ("last", _) => dates.push("L".to_owned()),
                _ => match named(&MONTHS, name) {
                    Some(index) => (month, period) = ((index + 1).to_string(), "year"),
                    None if was_range => return None,
                    None => dates.push(ordinal(name).or(name.parse().ok().filter(|_| self.has_month()))?.to_string()),
                },
            }
        }
        // "Every 2nd day" and "every second Monday" are intervals, which a calendar cannot say.
        let is_counted = self.days.contains(&"day") || !weekdays.is_empty();
        if is_range || !dates.is_empty() && (period == "week" || period == "day" && is_counted) {
            return None;
        }
        if weekdays.is_empty() && dates.is_empty() {
            weekdays.extend((period == "week").then_some(today.weekday().to_sunday_zero_offset() as usize));
            dates.extend(["month", "year"].contains(&period).then(|| today.day().to_string()));
        } else if dates.is_empty() && ["month", "year"].contains(&period) && month == "*" {
            return None;
        }
        if period == "year" && month == "*" {
            month = today.month().to_string();
        }
        let readings = match &self.clocks[..] {
            [Clock::Midnight] if weekdays.is_empty() => vec![vec![0]],
            [] | [_] => self.minutes(self.clocks.first().copied()).into_iter().map(|time| vec![time]).collect(),
            clocks => vec![clocks.iter().map(|clock| self.minutes(Some(*clock))[0]).collect()],
        };
        let cron = |times: Vec<i32>| {
            let (minute, shift) = (times[0] % 60, (times[0] / DAY) as usize);
            times.iter().all(|time| time % 60 == minute && (time / DAY) as usize == shift).then_some(())?;
            let (hours, days) =
                (times.iter().map(|time| (time % DAY / 60) as usize), weekdays.iter().map(|day| (day + shift) % 7));
            let (dates, days) = match (&dates[..], &weekdays[..]) {
                ([], _) => ("*".to_owned(), list(days)),
                _ if shift > 0 => return None,
                (_, []) => (dates.join(","), "*".to_owned()),
                ([last], [day]) if last == "L" => ("*".to_owned(), format!("{day}L")),
                ([nth], [day]) => ("*".to_owned(), format!("{day}#{nth}")),
                _ => return None,
            };
            Some(Meaning::Cron(format!("{minute} {} {dates} {month} {days}", list(hours))))
        };
        readings.into_iter().map(cron).collect()
    }

    fn has_month(&self) -> bool {
        self.days.iter().any(|word| named(&MONTHS, word).is_some())
    }
}

/// A field of a cron expression.
fn list(values: impl Iterator<Item = usize>) -> String {
    let values: Vec<_> = values.collect::<std::collections::BTreeSet<_>>().iter().map(usize::to_string).collect();
    if values.is_empty() { "*".into() } else { values.join(",").replace("1,2,3,4,5", "1-5") }
}

/// For each reading, its date and then those that stand in once that has passed.
fn dates(words: &[&str], today: Date) -> Option<Vec<Vec<Date>>> {
    let calendar = |words: &str, from: Date| {
        let from = from.at(12, 0, 0, 0).to_zoned_datetime(TimeZone::UTC).ok()?;
        Some(parse_datetime::parse_datetime_at_date(from, words).ok()?.into_zoned()?.date())
    };
    let yearly = |words: &str| {
        let years = (0..5).filter_map(|years| calendar(words, today.checked_add(years.years()).ok()?));
        Some(years.collect::<Vec<_>>()).filter(|dates| !dates.is_empty())
    };
    let next_week = today.checked_add((7 - today.weekday().to_monday_zero_offset()).days()).ok()?;
    let name =
        |word: &str| named(&WEEKDAYS, word).map(|day| WEEKDAYS[day]).or((word == "weekend").then_some("saturday"));
    Some(match *words {
        [day] if name(day).is_some() => {
            let date = calendar(name(day)?, today)?;
            vec![vec![date, date.checked_add(1.week()).ok()?]]
        }
        // People differ on whether that is the first to come, or the one in the next week.
        ["next", day] if name(day).is_some() => {
            vec![vec![calendar(name(day)?, today.tomorrow().ok()?)?], vec![calendar(name(day)?, next_week)?]]
        }
        [day, "next", "week"] | ["next", "week", day] => vec![vec![calendar(name(day)?, next_week)?]],
        [day] if ordinal(day).is_some() => {
            let months = (0..3).filter_map(|months| today.first_of_month().checked_add(months.months()).ok());
            vec![months.filter_map(|month| Date::new(month.year(), month.month(), ordinal(day)?).ok()).collect()]
        }
        [date] if date.contains('/') && date.find('/')? <= 2 => {
            let mut parts: Vec<_> = date.split('/').collect();
            let month_first = yearly(&parts.join("/"));
            parts.swap(0, 1);
            Some(yearly(&parts.join("/")).into_iter().chain(month_first).collect())
                .filter(|all: &Vec<_>| !all.is_empty())?
        }
        [count, unit] if is_unit(unit) && (count == "next" || count.parse::<u16>().is_ok()) => {
            vec![vec![calendar(&words.join(" "), today)?]]
        }
        ["tomorrow"] => vec![vec![today.tomorrow().ok()?]],
        [day, ref rest @ ..] if name(day).is_some() => {
            let mut readings = dates(rest, today)?;
            readings.iter_mut().for_each(|dates| dates.retain(|date| *date >= today));
            readings.retain(|dates| {
                dates.first().is_some_and(|date| name(day).and_then(|day| calendar(day, *date)) == Some(*date))
            });
            Some(readings).filter(|readings| !readings.is_empty())?
        }
        _ => {
            // The library would also take a stray letter for a time zone, and a number alone for an hour.
            let is_date = |word: &&str| named(&MONTHS, word).is_some() || word.contains(['-', '/']);
            let plain = words.iter().map(|word| match ordinal(word) {
                Some(day) => Some(day.to_string()),
                None => {
                    (named(&MONTHS, word).is_some() || !word.contains(char::is_alphabetic)).then(|| (*word).to_owned())
                }
            });
            words.iter().any(is_date).then_some(())?;
            vec![yearly(&plain.collect::<Option<Vec<_>>>()?.join(" "))?]
        }
    })
}
