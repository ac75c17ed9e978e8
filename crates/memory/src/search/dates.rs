//! The stretch of time that a question names.

use jiff::{Span, Timestamp, ToSpan, ZonedDateTime, civil::Date};

const MONTHS: [&str; 12] = [
    "january jan januar janvier enero января январе",
    "february feb februar février febrero февраля феврале",
    "march mar märz mars marzo марта марте",
    "april apr avril abril апреля апреле",
    "may mai mayo мая мае",
    "june jun juni juin junio июня июне",
    "july jul juli juillet julio июля июле",
    "august aug août agosto августа августе",
    "september sep sept septembre septiembre сентября сентябре",
    "october oct oktober octobre octubre октября октябре",
    "november nov novembre noviembre ноября ноябре",
    "december dec dezember décembre diciembre декабря декабре",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const LEADS: [&str; 9] = ["in", "of", "during", "last", "this", "since", "im", "en", "в"];

pub(super) struct Period {
    pub start: Timestamp,
    pub end: Timestamp,
    /// Seconds over which nearness fades. People are exact about yesterday, and vague about last spring.
    pub blur: f32,
    /// The words that named it.
    pub words: String,
}

impl Period {
    /// A date without a year is the last such date up to `latest`, when the vault last learned something.
    pub fn named_in(text: &str, now: &ZonedDateTime, latest: Timestamp) -> Option<Self> {
        let text =
            ['年', '月', '日', '号'].iter().fold(text.to_lowercase(), |text, c| text.replace(*c, &format!(" {c} ")));
        let mut words: Vec<_> = text.split(|c: char| !c.is_alphanumeric() && c != '-').collect();
        words.retain(|word| !["", "de", "the"].contains(word));
        let latest = latest.to_zoned_datetime(now.time_zone().clone()).date();
        let tails = || (0..words.len()).map(|at| &words[at..]);
        let (length, first, span, tail) = tails()
            .find_map(|tail| written(tail, latest).map(|(length, first, span)| (length, first, span, tail)))
            .or_else(|| tails().find_map(|tail| vague(tail, latest).map(|(first, span)| (2, first, span, tail))))
            .or_else(|| {
                tails().find_map(|tail| relative(tail, now.date()).map(|(n, first, span)| (n, first, span, tail)))
            })?;
        let midnight = |date: Date| Some(date.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp());
        let (start, end) = (midnight(first)?, midnight(first.checked_add(span).ok()?)?);
        let blur = (now.timestamp().duration_since(end).as_secs_f32() / 7.0).clamp(4.0 * 3_600.0, 7.0 * 86_400.0);
        Some(Self { start, end, blur, words: tail[..length.min(tail.len())].join(" ") })
    }

    /// 1 inside the period, fading to 0 outside.
    pub fn nearness(&self, time: Timestamp) -> f32 {
        (-self.start.duration_since(time).max(time.duration_since(self.end)).as_secs_f32().max(0.0) / self.blur).exp()
    }
}

fn month(word: &str) -> Option<i8> {
    MONTHS.iter().position(|names| names.split(' ').any(|name| name == word)).map(|at| at as i8 + 1)
}

fn year(word: &str) -> Option<i16> {
    word.parse().ok().filter(|year| (1970..2200).contains(year))
}

fn day(word: &str) -> Option<i8> {
    let digits = ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
    digits.parse().ok().filter(|day| (1..=31).contains(day))
}

/// The number that ends a run such as `我们5`.
fn trailing(word: &str) -> &str {
    &word[word.trim_end_matches(|c: char| c.is_ascii_digit()).len()..]
}

fn calendar(year: Option<i16>, month: i8, day: Option<i8>, latest: Date) -> Option<(Date, Span)> {
    let is_ahead = (month, day.unwrap_or(1)) > (latest.month(), latest.day());
    let first = Date::new(year.unwrap_or(latest.year() - i16::from(is_ahead)), month, day.unwrap_or(1)).ok()?;
    Some((first, if day.is_some() { 1.day() } else { 1.month() }))
}

/// `2023-05-08`, `8 May 2023`, `May 8th`, `May 2023`, `2023年5月8日`: the words taken, the first day and the length.
fn written(words: &[&str], latest: Date) -> Option<(usize, Date, Span)> {
    let word = |at: usize| words.get(at).copied().unwrap_or("");
    let iso: Vec<_> = word(0).split('-').collect();
    let (length, in_year, in_month, on_day) = if let [y, m, rest @ ..] = iso.as_slice() {
        (1, Some(year(y)?), day(m)?, rest.first().and_then(|d| day(d.get(..2)?)))
    } else if word(1) == "年" && word(3) == "月" {
        (4 + 2 * usize::from(day(word(4)).is_some()), year(trailing(word(0))), day(word(2))?, day(word(4)))
    } else if word(1) == "月" {
        (2, None, day(trailing(word(0)))?, day(word(2)))
    } else if let Some(on_day) = day(word(0)) {
        let at = 1 + usize::from(word(1) == "of");
        (at + 1 + usize::from(year(word(at + 1)).is_some()), year(word(at + 1)), month(word(at))?, Some(on_day))
    } else if let Some(on_day) = day(word(1)) {
        (2 + usize::from(year(word(2)).is_some()), year(word(2)), month(word(0))?, Some(on_day))
    } else {
        (2, Some(year(word(1))?), month(word(0))?, None)
    };
    calendar(in_year, in_month, on_day, latest).map(|(first, span)| (length, first, span))
}

/// `in May`, `during 2023`.
fn vague(words: &[&str], latest: Date) -> Option<(Date, Span)> {
    let [lead, word, ..] = words else { return None };
    match (month(word), year(word)) {
        _ if !LEADS.contains(lead) || [*lead, *word] == ["this", "may"] => None,
        (Some(month), _) => calendar(None, month, None, latest),
        (_, year) => Some((Date::new(year?, 1, 1).ok()?, 1.year())),
    }
}

/// `yesterday`, `last week`, `3 days ago`, `last Monday`.
fn relative(words: &[&str], today: Date) -> Option<(usize, Date, Span)> {
    let back = |length: usize, count: i64, unit: &str| {
        let monday = today.checked_sub(today.weekday().to_monday_zero_offset().days()).ok()?;
        let (this, span) = match unit.trim_end_matches('s') {
            "day" | "night" | "morning" => (today, 1.day()),
            "week" => (monday, 1.week()),
            "month" => (today.first_of_month(), 1.month()),
            "year" => (today.first_of_year(), 1.year()),
            _ => return None,
        };
        Some((length, this.checked_sub(span.checked_mul(count).ok()?).ok()?, span))
    };
    let weekday = |word: &str| WEEKDAYS.iter().position(|name| *name == word);
    match words {
        ["today" | "heute" | "hoy" | "сегодня", ..] => back(1, 0, "day"),
        ["yesterday" | "gestern" | "ayer" | "вчера", ..] => back(1, 1, "day"),
        [run, ..] if run.contains("昨天") || run.ends_with('昨') => back(0, 1, "day"),
        [run, ..] if run.contains("上周") || run.contains("先週") => back(0, 1, "week"),
        ["last", name, ..] if weekday(name).is_some() => {
            let ahead = i64::from(today.weekday().to_monday_zero_offset()) - weekday(name)? as i64;
            back(2, (ahead - 1).rem_euclid(7) + 1, "day")
        }
        ["this", unit, ..] => back(2, 0, unit),
        ["last", unit, ..] => back(2, 1, unit),
        [count, unit, "ago", ..] => {
            let spelled = ["a", "two", "three", "four", "five", "six"].iter().position(|word| word == count);
            back(3, count.parse().ok().or(spelled.map(|at| at as i64 + 1))?, unit)
        }
        _ => None,
    }
}
