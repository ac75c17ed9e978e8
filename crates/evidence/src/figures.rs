//! Figures, compared by their value however they are written.

use std::ops::Range;

use regex::Captures;

use crate::{units::Known, words};

const ONES: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
    sixteen seventeen eighteen nineteen";
const ORDINALS: &str = "zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth \
    thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
const MONTHS: &str = "january february march april may june july august september october november december";
/// How far "about 1,200" may be from the source's figure, as a share of it.
const MOST_ROUNDING: f64 = 0.05;

pattern!(
    DIGITS,
    r"[0-9]{1,3}(?:[ \x{a0}\x{2009}\x{202f}][0-9]{3})+(?-u:\b)(?:[.,][0-9]+)?|[0-9０-９٠-٩۰-۹]+(?:[.,'’_·][0-9０-９٠-٩۰-۹]+)*|(?-u:\B)\.[0-9]+"
);
pattern!(
    SCALE,
    r"^(?:[\s-]?(?i:(hundred|thousand|million(?:en|s|es)?|millones|milioni|mio|milliard(?:en|e|s)?|miliardi|mrd|billion|trillion|lakh|crore|mn|bn|tn))|([kKmMbB]))(?-u:\b)|^\s?[x×]\s?10\^([-−]?[0-9]{1,2})|^[eE]([-+]?[0-9]{1,2})(?-u:\b)|^\s?(万亿|[千万萬亿億兆만억])"
);
pattern!(RANGE, r"^\s?(?:[-–—]|to|and|or)\s?[$€£]?[0-9][0-9.,]*");
pattern!(UNIT, r"^[\s-]?(?i:degrees )?([%$€£℃℉×]|[µμ]s|° ?[CF]|(?i:per ?cent)|[a-zA-Z]+)");
pattern!(VERSION, r"^[0-9]{1,3}\.[0-9]{1,2}(?:\.[0-9]{1,3}){1,2}$");
pattern!(MINUS, r#"(?:^|[\s(=:~≈"“])(?:[-−–]|minus )[$€£]?$"#);
pattern!(BELOW_ZERO, r"^\s?(?:°\s?[CF]?|℃|degrees(?: Celsius| Fahrenheit)?) below (?:zero|freezing)");
pattern!(WORD, r"[A-Za-z]+");
pattern!(DATE, r"[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{1,2}[/.][0-9]{1,2}[/.][0-9]{4}");
pattern!(
    HEDGE,
    r"(?i)(?:[~≈<>]|\b(?:about|around|roughly|approx\w*\.?|nearly|almost|some|over|under|than|circa|close to|at least))\s*[$€£]?$"
);
// Numbers that point somewhere rather than claim something.
pattern!(
    POINTER,
    r"(?i)\b(?:fig\.|figure|table|section|chapter|step|page|pp?\.|source|ref\.?|note|appendix|vol\.)\s?[0-9]{1,3}(?:[.–-][0-9]+)*\b(?:\s|[.,;:)]\s|[.)]?$)|\([1-9]\)\s|\b(?:accessed|retrieved|fetched)\b[^;)|]{0,24}"
);

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Unknown,
    Known(Known),
    /// A month's name, or a number in a date.
    Calendar,
    /// "Fifth", which is no amount.
    Rank,
    /// Such as 3.9.2, which agrees only with the same.
    Version,
}

pub(crate) struct Figure {
    pub span: Range<usize>,
    /// Each value that it may mean, with the worth of its last digit: "1.250" is 1250 in much of the world.
    readings: Vec<(f64, f64)>,
    unit: Unit,
    /// What a figure with no unit counts: the plural that follows it.
    noun: Option<String>,
    is_spelled: bool,
    /// How far off it may be, in its last digit.
    slack: f64,
}

impl Figure {
    fn new(span: Range<usize>, readings: Vec<(f64, f64)>, unit: Unit) -> Self {
        Self { span, readings, unit, noun: None, is_spelled: false, slack: 0.0 }
    }

    /// Whether a source that says `other` bears this figure out.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let units_agree = match (self.unit, other.unit) {
            (Unit::Known(ours), Unit::Known(theirs)) => ours == theirs,
            (Unit::Known(_), Unit::Unknown) => other.noun.is_none(),
            (Unit::Version, _) | (_, Unit::Version) => self.unit == other.unit,
            (Unit::Known(_), Unit::Calendar | Unit::Rank) | (Unit::Calendar | Unit::Rank, Unit::Known(_)) => false,
            (ours, Unit::Calendar) => ours == Unit::Calendar || !other.is_spelled,
            (Unit::Calendar, _) => !self.is_spelled,
            (Unit::Rank, theirs) => theirs == Unit::Rank || !other.is_spelled,
            (_, Unit::Rank) => !self.is_spelled,
            _ => true,
        };
        // A bare number that happens to be near is no ground for a rounded share or length.
        let slack = if self.unit == other.unit { self.slack } else { 0.0 };
        let is_near = |(ours, digit): &(f64, f64), (theirs, _): &(f64, f64)| {
            let off = (ours - theirs).abs();
            off <= ours.abs() * 1e-12 || off < digit * slack * 1.0001 && off <= ours.abs() * MOST_ROUNDING
        };
        units_agree && self.readings.iter().any(|ours| other.readings.iter().any(|theirs| is_near(ours, theirs)))
    }

    /// The same number, whatever follows it.
    pub fn has_digits_of(&self, other: &Self) -> bool {
        self.readings.iter().any(|ours| other.readings.iter().any(|theirs| ours.0 == theirs.0))
    }

    /// Its unit may be a sign that a quotation's letters leave out.
    pub fn ends_near(&self, end: usize) -> bool {
        self.span.end + 1 >= end
    }

    pub fn value(&self) -> f64 {
        self.readings[0].0
    }

    /// Whether it is this value, as rounded as it is written.
    pub fn may_be(&self, value: f64) -> bool {
        Self { slack: self.slack.max(0.5), ..Self::new(0..0, self.readings.clone(), self.unit) }
            .agrees_with(&Self::new(0..0, vec![(value, 0.0)], self.unit))
    }

    /// "Two", as in "two reasons", or "first".
    pub fn is_count(&self) -> bool {
        self.is_spelled && self.value() <= 10.0 && matches!(self.unit, Unit::Unknown | Unit::Rank)
    }

    pub fn is_amount(&self) -> bool {
        matches!(self.unit, Unit::Known(_) | Unit::Unknown)
    }

    pub fn is_percentage(&self) -> bool {
        matches!(self.unit, Unit::Known(unit) if unit.is("%"))
    }

    /// As in "three times".
    pub fn is_multiple(&self) -> bool {
        matches!(self.unit, Unit::Known(unit) if unit.is("times"))
    }

    /// It says how many there are of something, or how often.
    pub fn is_tally(&self) -> bool {
        self.noun.is_some() || self.is_multiple()
    }

    pub fn has_unit(&self) -> bool {
        self.unit != Unit::Unknown
    }

    pub fn is_year(&self) -> bool {
        self.unit == Unit::Unknown && self.noun.is_none() && (1500.0..2100.0).contains(&self.value())
    }

    pub fn counts_the_same_as(&self, other: &Self) -> bool {
        self.unit == other.unit && (self.noun == other.noun || self.noun.is_none() || other.noun.is_none())
    }

    /// Whether it is `other` in another unit, as rounded as it is written.
    pub fn converts_from(&self, other: &Self) -> bool {
        let (Unit::Known(ours), Unit::Known(theirs)) = (self.unit, other.unit) else { return false };
        ours.factors_from(theirs).into_iter().any(|factor| self.may_be(other.value() * factor))
    }

    /// Whether one could stand in the other's place.
    pub fn is_like(&self, other: &Self) -> bool {
        self.unit == other.unit && self.is_year() == other.is_year() && !other.is_count()
    }
}

/// The figures that a sentence claims. Not "CO2", "Table 2", or "May" without a day or year.
pub(crate) fn in_sentence(sentence: &str) -> Vec<Figure> {
    let mut figures = in_page(&super::page::blanked(sentence, &POINTER));
    figures.retain(|figure| match figure.is_spelled {
        true if figure.unit == Unit::Calendar => {
            sentence[..figure.span.start].trim_end().ends_with(char::is_numeric)
                || sentence[figure.span.end..].trim_start_matches([' ', '.']).starts_with(char::is_numeric)
        }
        true if sentence[..figure.span.start].ends_with("below ") => figure.value() > 0.0,
        true => figure.value() > 1.0 || figure.unit != Unit::Unknown,
        false => !sentence[..figure.span.start].ends_with('_'),
    });
    figures.sort_by_key(|figure| figure.span.start);
    // The parts of "12 500" are not claims of their own.
    figures.dedup_by(|part, whole| part.span.start < whole.span.end);
    figures
}

pub(crate) fn in_page(text: &str) -> Vec<Figure> {
    let mut figures = Vec::new();
    let mut dates = DATE.find_iter(text).map(|date| date.range()).peekable();
    for number in DIGITS.find_iter(text) {
        while dates.next_if(|date| date.end <= number.start()).is_some() {}
        let in_date = dates.peek().is_some_and(|date| date.start <= number.start());
        if VERSION.is_match(number.as_str()) && !in_date {
            let parts = number.as_str().split('.').filter_map(|part| part.parse::<f64>().ok());
            // Version 3.7.0 is also 3.7.
            let (whole, short) = (parts.fold(0.0, |all, part| all * 1e3 + part), number.as_str().strip_suffix(".0"));
            figures.push(Figure::new(number.range(), vec![(whole, 0.0)], Unit::Version));
            figures.extend(
                short
                    .map(readings)
                    .filter(|it| !it.is_empty())
                    .map(|it| Figure::new(number.range(), it, Unit::Unknown)),
            );
            continue;
        }
        // The 2 of "CO2" belongs to its word, but not the 1.2 of "TLSv1.2".
        if text[..number.start()].ends_with(|last: char| last.is_ascii_alphabetic()) && !number.as_str().contains('.') {
            continue;
        }
        let readings = if in_date { Vec::new() } else { readings(number.as_str()) };
        let has_parts = readings.is_empty() || number.as_str().contains(' ');
        figures.extend((!readings.is_empty()).then(|| measured(text, number.range(), readings)));
        let mut at = number.start();
        for part in number.as_str().split_inclusive(|letter: char| !letter.is_numeric()).filter(|_| has_parts) {
            let digits = part.trim_end_matches(|letter: char| !letter.is_numeric());
            let unit = if in_date { Unit::Calendar } else { Unit::Unknown };
            figures.extend(value(digits, "").map(|value| Figure::new(at..at + digits.len(), vec![value], unit)));
            at += part.len();
        }
    }
    figures.extend(spelled(text));
    figures
}

/// Takes in what stands around a number: its scale, its unit, a hedge, the other end of a range.
fn measured(text: &str, mut span: Range<usize>, mut readings: Vec<(f64, f64)>) -> Figure {
    let before = &text[text.floor_char_boundary(span.start.saturating_sub(20))..span.start];
    let range = RANGE.find(&text[span.end..]).map_or(0, |range| range.len());
    let (mut after, mut slack) = (&text[span.end + range..], 0.0);
    let money = before.chars().next_back().filter(|sign| "$€£".contains(*sign));
    let mut unit = money.map_or(Unit::Unknown, |sign| unit_named(&sign.to_string()));
    if let Some(scale) = SCALE.captures(after) {
        let factor = factor(&scale);
        let scaled: Vec<_> = readings.iter().map(|(value, digit)| (value * factor, digit * factor)).collect();
        // "5m" may be metres, and "5 to 7 million" may begin at five.
        readings.retain(|_| range > 0 || scale.get(2).is_some() && money.is_none());
        readings.extend(scaled);
        span.end += if range == 0 { scale.get_match().len() } else { 0 };
        (after, slack) = (&after[scale.get_match().len()..], 0.5);
    }
    let (mut noun, is_below_zero) = (None, BELOW_ZERO.is_match(after));
    if let Some(word) = UNIT.captures(after).filter(|_| unit == Unit::Unknown) {
        unit = unit_named(&word[1]);
        let is_plural = |word: &words::Word| word.plain.ends_with('s') && word.plain.len() > 3 && !word.is_filler();
        noun = words::of(&word[1]).pop().filter(|word| unit == Unit::Unknown && is_plural(word)).map(|it| it.plain);
        span.end += if range == 0 && unit != Unit::Unknown { word.get_match().len() } else { 0 };
    }
    // "2019–21" ends in 2021.
    let first_year = before.strip_suffix(['-', '–', '/']).and_then(|rest| rest.get(rest.len().checked_sub(4)?..));
    if let Some(first) = first_year.and_then(|year| year.parse::<u16>().ok()).filter(|_| readings[0].0 < 100.0) {
        readings.push((f64::from(first / 100 * 100) + readings[0].0, 1.0));
    }
    if HEDGE.is_match(before) {
        slack = 0.99;
        for (value, digit) in &mut readings {
            *digit *= (1..12).map(|zeros| 10f64.powi(zeros)).rfind(|ten| *value % (*digit * ten) == 0.0).unwrap_or(1.0);
        }
    } else if unit == unit_named("%") {
        slack = 0.5;
    }
    // In "5 -7" and "5% –7%" the dash makes a range.
    if let Some(minus) =
        MINUS.find(before).filter(|it| !before[..it.start()].ends_with(|last: char| last.is_numeric() || last == '%'))
    {
        readings.iter_mut().for_each(|(value, _)| *value = -*value);
        span.start -= minus.as_str().trim_start_matches(|first: char| !"-−–m".contains(first)).len();
    }
    readings.iter_mut().filter(|_| is_below_zero).for_each(|(value, _)| *value = -value.abs());
    Figure { slack, noun, ..Figure::new(span, readings, unit) }
}

fn factor(scale: &Captures) -> f64 {
    let power = scale.get(3).or(scale.get(4)).and_then(|power| power.as_str().replace('−', "-").parse().ok());
    let name = scale.get(1).or(scale.get(2)).or(scale.get(5)).map(|name| name.as_str().to_lowercase());
    10f64.powi(power.or(name.and_then(|name| power_of(&name))).unwrap_or(0))
}

fn power_of(scale: &str) -> Option<i32> {
    Some(match scale {
        "hundred" => 2,
        "thousand" | "k" | "千" => 3,
        "万" | "萬" | "만" => 4,
        "lakh" => 5,
        "million" | "millionen" | "millions" | "milliones" | "millones" | "milioni" | "mio" | "mn" | "m" => 6,
        "crore" => 7,
        "亿" | "億" | "억" => 8,
        "billion" | "milliard" | "milliarde" | "milliarden" | "milliards" | "miliardi" | "mrd" | "bn" | "b" => 9,
        "trillion" | "tn" | "万亿" | "兆" => 12,
        _ => return None,
    })
}

fn unit_named(word: &str) -> Unit {
    Known::named(word).map_or(Unit::Unknown, Unit::Known)
}

/// With a decimal point and with a decimal comma, where the groups of digits allow it.
fn readings(number: &str) -> Vec<(f64, f64)> {
    let number = number.replace('·', ".");
    let read = |point: char| {
        let (whole, fraction) = number.split_once(point).unwrap_or((&number, ""));
        let groups: Vec<_> = whole.split(|letter: char| !letter.is_numeric()).collect();
        // India groups by two, but for the last three digits.
        let is_grouped = groups.len() == 1
            || groups[0].len() <= 3
                && !groups[0].starts_with('0')
                && groups[1..].iter().all(|group| (2..=3).contains(&group.len()))
                && groups.last().is_some_and(|last| last.len() == 3);
        value(&groups.concat(), fraction).filter(|_| is_grouped && fraction.chars().all(char::is_numeric))
    };
    read('.').into_iter().chain(number.contains(['.', ',']).then(|| read(',')).flatten()).collect()
}

fn value(whole: &str, fraction: &str) -> Option<(f64, f64)> {
    // In each script that `DIGITS` knows, a digit's low four bits are its value.
    let ascii = |digits: &str| digits.chars().map(|digit| char::from(b'0' + (digit as u8 & 15))).collect::<String>();
    let value: f64 = format!("{}.{}", ascii(whole), ascii(fraction)).parse().ok()?;
    value.is_finite().then(|| (value, 0.1f64.powi(fraction.chars().count() as i32)))
}

/// Numbers in English words, and the names of months.
fn spelled(text: &str) -> Vec<Figure> {
    let place = |list: &str, word: &str| list.split_whitespace().position(|it| it == word).map(|place| place as f64);
    let (mut figures, mut words) = (Vec::new(), WORD.find_iter(text).peekable());
    while let Some(first) = words.next() {
        let (mut total, mut part, mut span, mut word) = (0.0, 0.0, first.start()..first.start(), first);
        loop {
            let name = word.as_str().to_ascii_lowercase();
            let tens = place(TENS, &name).map(|tens| tens * 10.0 + 20.0);
            let ordinal = || place(ORDINALS, &name).filter(|_| name != "second" || span.is_empty());
            match (place(ONES, &name).or(tens).or_else(ordinal), power_of(&name).filter(|_| name.len() > 2)) {
                (Some(more), _) if part % 100.0 == 0.0 || part % 10.0 == 0.0 && more < 10.0 => part += more,
                (_, Some(2)) if part > 0.0 => part *= 100.0,
                (_, Some(power)) if part > 0.0 => (total, part) = (total + part * 10f64.powi(power), 0.0),
                _ if name == "dozen" => part = part.max(1.0) * 12.0,
                _ if name == "a" && span.is_empty() => part = 1.0,
                _ if name == "and" && total + part >= 100.0 => {}
                _ => break,
            }
            span.end = if ["a", "and"].contains(&&*name) { span.end } else { word.end() };
            if word != first {
                words.next();
            }
            let is_article = name == "a";
            let goes_on = |next: &&regex::Match| {
                let is_scale = || next.len() > 2 && power_of(next.as_str()).is_some() || next.as_str() == "dozen";
                matches!(&text[word.end()..next.start()], " " | "-" | "\n") && (!is_article || is_scale())
            };
            let Some(next) = words.peek().filter(goes_on) else { break };
            word = *next;
        }
        if !span.is_empty() {
            let is_rank = place(ORDINALS, &text[span.clone()].to_ascii_lowercase()).is_some();
            let readings = vec![(total + part, 1.0)];
            let figure = if is_rank { Figure::new(span, readings, Unit::Rank) } else { measured(text, span, readings) };
            // After a number, "second" is a unit.
            let is_unit = is_rank && text[..first.start()].trim_end_matches([' ', '-']).ends_with(char::is_numeric);
            figures.extend((!is_unit).then_some(Figure { is_spelled: true, ..figure }));
        } else if first.as_str().eq_ignore_ascii_case("twice") {
            figures
                .push(Figure { is_spelled: true, ..Figure::new(first.range(), vec![(2.0, 1.0)], unit_named("times")) });
        } else if first.len() > 2
            && first.as_str().starts_with(char::is_uppercase)
            && let Some(month) = MONTHS.split(' ').position(|it| it.starts_with(&first.as_str().to_lowercase()))
        {
            let month = Figure::new(first.range(), vec![(month as f64 + 1.0, 1.0)], Unit::Calendar);
            figures.push(Figure { is_spelled: true, ..month });
        }
    }
    figures
}
