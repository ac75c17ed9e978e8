//! The units that a figure may have.

use Measure::{Area, Data, Frequency, Length, Mass, Months, Other, Power, Time, Volume};

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Length,
    Mass,
    Time,
    /// A month has no one length in seconds.
    Months,
    Volume,
    Area,
    /// And energy, since "megawatt hours" is read by its first word.
    Power,
    Data,
    Frequency,
    Other,
}

/// Each unit's spellings without a plural's `s`, what it measures, and its size.
const UNITS: &[(&str, Measure, f64)] = &[
    ("% percent pct pc prozent", Other, 1.0),
    ("$ usd dollar", Other, 1.0),
    ("€ eur euro", Other, 1.0),
    ("£ gbp", Other, 1.0),
    ("°c ℃ celsius", Other, 1.0),
    ("°f ℉ fahrenheit", Other, 1.0),
    ("time x × fold", Other, 1.0),
    ("mph", Other, 1.0),
    ("knot", Other, 1.0),
    ("mm millimetre millimeter", Length, 1e-3),
    ("cm centimetre centimeter", Length, 0.01),
    ("m metre meter", Length, 1.0),
    ("km kilometre kilometer", Length, 1e3),
    ("mile mi", Length, 1609.344),
    ("ft feet foot", Length, 0.3048),
    ("inch inche", Length, 0.0254),
    ("nm nanometre nanometer", Length, 1e-9),
    ("mg milligram", Mass, 1e-3),
    ("g gram", Mass, 1.0),
    ("kg kilogram kilo", Mass, 1e3),
    ("tonne ton", Mass, 1e6),
    ("lb", Mass, 453.592_37),
    ("ns nanosecond", Time, 1e-9),
    ("µs μs microsecond", Time, 1e-6),
    ("ms millisecond", Time, 1e-3),
    ("second sec s", Time, 1.0),
    ("minute min", Time, 60.0),
    ("hour hr", Time, 3600.0),
    ("day", Time, 86_400.0),
    ("week", Time, 604_800.0),
    ("month", Months, 1.0),
    ("year yr", Months, 12.0),
    ("ml millilitre milliliter", Volume, 1e-3),
    ("litre liter", Volume, 1.0),
    ("ha hectare", Area, 1.0),
    ("acre", Area, 0.404_685_64),
    ("wh watt", Power, 1.0),
    ("kw kwh kilowatt", Power, 1e3),
    ("mw mwh megawatt", Power, 1e6),
    ("gw gwh gigawatt", Power, 1e9),
    ("tw twh terawatt", Power, 1e12),
    ("bit", Data, 0.125),
    ("byte", Data, 1.0),
    ("kb kib kilobyte", Data, 1e3),
    ("mb mib megabyte", Data, 1e6),
    ("gb gib gigabyte", Data, 1e9),
    ("tb tib terabyte", Data, 1e12),
    ("hz hertz", Frequency, 1.0),
    ("khz kilohertz", Frequency, 1e3),
    ("mhz megahertz", Frequency, 1e6),
    ("ghz gigahertz", Frequency, 1e9),
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Known(usize);

impl Known {
    pub fn named(word: &str) -> Option<Self> {
        let word = word.to_lowercase().replace(' ', "");
        let word = word.strip_suffix('s').filter(|stem| stem.len() > 1 && word != "celsius").unwrap_or(&word);
        UNITS.iter().position(|(names, ..)| names.split(' ').any(|name| name == word)).map(Self)
    }

    pub fn is(self, name: &str) -> bool {
        Self::named(name) == Some(self)
    }

    /// What a figure in `other` is multiplied by to be in this one. Data is counted in 1,000s or in 1,024s.
    pub fn factors_from(self, other: Self) -> Vec<f64> {
        let ((_, ours, size), (_, theirs, their_size)) = (UNITS[self.0], UNITS[other.0]);
        let binary =
            |size: f64| if ours == Data && size > 1.0 { 1024f64.powf((size.log10() / 3.0).round()) } else { size };
        match ours == theirs && ours != Other && self != other {
            true => vec![their_size / size, binary(their_size) / binary(size)],
            false => Vec::new(),
        }
    }
}
