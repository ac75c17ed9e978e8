//! A seeded mutation fuzzer: well-formed samples go in, and damaged ones come out.
//!
//! A test takes a fixed number of cases. With `PAGU_TEST_FUZZ_SECONDS` it goes on for that long instead, from a fresh
//! seed or from `PAGU_TEST_FUZZ_SEED`.

use std::{
    cell::Cell,
    fs,
    io::Write,
    path::PathBuf,
    sync::Once,
    time::{Duration, Instant},
};

use fastrand::Rng;
use serde_json::{Value, json};

const MOST_BYTES: usize = 64 << 10;
/// Marks that some parser treats specially, and letters whose length changes with their case.
const TOKENS: &str = "\0 \n \r\n \n\n \t \\ \" ' ` ``` { } [ ] ( ) < > </ {{ }} : , . ; = # --- * _ | & % $ @ / .. ../ - + ^ ? \
    \u{feff} \u{a0} \u{200b} \u{202e} \u{301} \u{2028} \u{e000} \u{1b}[0m İ ß \u{212a} ﬁ é 潮 🦀 ½ ٣ “ ” … \\u0000 \\ud800 %ff &#0;";
const NUMBERS: &str = "0 -1 00 1.5 13 60 256 9999 65536 2147483648 4294967295 9223372036854775807 -9223372036854775808 \
    18446744073709551615 99999999999999999999999 1e308 1e-400 NaN";

thread_local! {
    /// Also for a panic that a task or a toolbox caught.
    static HAS_PANICKED: Cell<bool> = const { Cell::new(false) };
}

/// The samples themselves, then `cases` mutants of them. A test that fails leaves its last input in a file.
pub fn fuzz(cases: usize, samples: &[impl AsRef<[u8]>]) -> Fuzz {
    static WATCH: Once = Once::new();
    WATCH.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            HAS_PANICKED.set(true);
            report(panic);
        }));
    });
    HAS_PANICKED.set(false);
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect("a whole number"));
    let long = number("PAGU_TEST_FUZZ_SECONDS").map(Duration::from_secs);
    let seed = number("PAGU_TEST_FUZZ_SEED").unwrap_or_else(|| long.map_or(1, |_| fastrand::u64(..1 << 32)));
    let name = std::thread::current().name().unwrap_or("fuzz").replace("::", "-");
    let swept = |(origin, sample): (usize, &[u8])| extremes(sample).into_iter().map(move |input| (origin, input));
    Fuzz {
        file: std::env::temp_dir().join(format!("pagu-{name}-{}", std::process::id())),
        sweep: if long.is_some() {
            samples.iter().map(AsRef::as_ref).enumerate().flat_map(swept).collect()
        } else {
            Vec::new()
        },
        samples: samples.iter().map(|sample| sample.as_ref().to_vec()).collect(),
        dice: Rng::with_seed(seed),
        times: (Instant::now(), Instant::now()),
        slowest: (Duration::ZERO, 0),
        done: 0,
        origin: 0,
        is_binary: false,
        seed,
        cases,
        long,
    }
}

/// The sample with each of its numbers made extreme in turn, which chance would take long to do.
fn extremes(sample: &[u8]) -> Vec<Vec<u8>> {
    let runs: Vec<_> = sample.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).collect();
    let numbers = (0..runs.len()).filter(|at| runs[*at][0].is_ascii_digit());
    let with = |at: usize, number: &str| [&runs[..at].concat(), number.as_bytes(), &runs[at + 1..].concat()].concat();
    numbers.flat_map(|at| ["0", "4294967295", "18446744073709551615", "1e308"].map(|it| with(at, it))).collect()
}

pub struct Fuzz {
    sweep: Vec<(usize, Vec<u8>)>,
    samples: Vec<Vec<u8>>,
    /// The sample that the last case came from.
    origin: usize,
    is_binary: bool,
    dice: Rng,
    seed: u64,
    cases: usize,
    long: Option<Duration>,
    done: usize,
    /// When the run and the last case began.
    times: (Instant, Instant),
    slowest: (Duration, usize),
    /// Written before each case, since a hang or an overflowing stack runs no destructor.
    file: PathBuf,
}

impl Fuzz {
    pub fn texts(self) -> impl Iterator<Item = String> {
        self.map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// For a format with offsets, which a byte more or less spoils all at once: most mutants keep their length.
    pub fn binary(mut self) -> Self {
        self.is_binary = true;
        self.sweep.clear();
        self
    }

    /// For samples that are the parts of one whole. Each case has them all, and one is damaged.
    pub fn parts(mut self) -> impl Iterator<Item = Vec<Vec<u8>>> {
        std::iter::from_fn(move || {
            let (damaged, mut parts) = (self.next()?, self.samples.clone());
            parts[self.origin] = damaged;
            Some(parts)
        })
    }

    fn mutant(&mut self) -> (usize, Vec<u8>) {
        let origin = self.dice.usize(..self.samples.len());
        let mut bytes = self.samples[origin].clone();
        if self.is_binary && self.dice.u8(..8) > 0 {
            (0..1 << self.dice.u8(..4)).for_each(|_| self.change_number(&mut bytes));
            return (origin, bytes);
        }
        // Most changes to the bytes of JSON stop at its parser, so half the mutants keep it well-formed.
        let keeps_json = self.dice.bool();
        for _ in 0..1 << self.dice.u8(..4) {
            match keeps_json.then(|| self.change_json(&bytes)).flatten() {
                Some(changed) => bytes = changed,
                None => self.change_bytes(&mut bytes),
            }
            bytes.truncate(MOST_BYTES);
        }
        (origin, bytes)
    }

    /// Overwrites 1 to 8 bytes. It starts at one that is in use if it can, since much of such a file is padding.
    fn change_number(&mut self, bytes: &mut [u8]) {
        let places = Vec::from_iter((0..8).filter_map(|_| self.dice.choice(0..bytes.len())));
        let Some(&at) = places.iter().find(|at| bytes[**at] != 0).or(places.first()) else { return };
        let (old, width) = (u64::from(bytes[at]), 1 << self.dice.u8(..4));
        let sign = 1 << (8 * width - 1);
        let numbers = [0, 1, old + 1, old.wrapping_sub(1), old * 2, sign - 1, sign, u64::MAX, self.dice.u64(..)];
        let new = numbers[self.dice.usize(..numbers.len())].to_le_bytes();
        bytes[at..].iter_mut().zip(&new[..width]).for_each(|(byte, new)| *byte = *new);
    }

    fn pick(&mut self, list: &'static str) -> &'static [u8] {
        self.dice.choice(list.split(' ').collect::<Vec<_>>()).unwrap().as_bytes()
    }

    fn change_bytes(&mut self, bytes: &mut Vec<u8>) {
        let at = self.dice.usize(..=bytes.len());
        let most = 1 << self.dice.u8(..7);
        let end = bytes.len().min(at + self.dice.usize(1..=most));
        let (range, new) = match self.dice.u8(..16) {
            0 | 1 => (at..end, Vec::new()),
            2 => (at..bytes.len(), Vec::new()),
            3 => (at..bytes.len().min(at + 1), vec![self.dice.u8(..)]),
            4 => (at..at, bytes[at..end].to_vec()),
            5 if self.dice.bool() => (at..at, bytes[at..end].repeat(1 << self.dice.u8(..13))),
            5 => (at..at, self.pick(TOKENS).repeat(1 << self.dice.u8(..14))),
            6 => (at..end, bytes[at..end].to_ascii_uppercase()),
            7 => (at..at, b" ".into()),
            8 | 9 => {
                let other = &self.samples[self.dice.usize(..self.samples.len())];
                let from = self.dice.usize(..=other.len());
                (at..at, other[from..other.len().min(from + self.dice.usize(..100))].to_vec())
            }
            10 | 11 => {
                let start = at + bytes[at..].iter().position(u8::is_ascii_digit).unwrap_or(0);
                let digits = bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
                (start..start + digits, self.pick(NUMBERS).into())
            }
            12 => (at..end, self.pick(TOKENS).into()),
            _ => (at..at, self.pick(TOKENS).into()),
        };
        bytes.splice(range, new);
    }

    /// Changes one value in one line of JSON, whatever stands before it on that line.
    fn change_json(&mut self, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut lines: Vec<_> = str::from_utf8(bytes).ok()?.split('\n').map(String::from).collect();
        let read = |(number, line): (usize, &String)| {
            let start = line.find('{')?;
            Some((number, start, serde_json::from_str::<Value>(&line[start..]).ok()?))
        };
        let (number, start, mut json) =
            self.dice.choice(lines.iter().enumerate().filter_map(read).collect::<Vec<_>>())?;
        self.change_value(&mut json);
        lines[number].replace_range(start.., &json.to_string());
        Some(lines.join("\n").into())
    }

    fn change_value(&mut self, value: &mut Value) {
        let goes_on = self.dice.u8(..8) > 0;
        let part = match value {
            Value::Array(items) if goes_on => self.dice.choice(items),
            Value::Object(fields) if goes_on => self.dice.choice(fields.values_mut()),
            Value::String(text) if goes_on => {
                let mut bytes = std::mem::take(text).into_bytes();
                self.change_bytes(&mut bytes);
                return *text = String::from_utf8_lossy(&bytes).into();
            }
            Value::Number(_) if goes_on => {
                return *value = serde_json::from_slice(self.pick(NUMBERS)).unwrap_or_default();
            }
            _ => None,
        };
        match part {
            Some(part) => self.change_value(part),
            None => {
                *value =
                    json!([null, true, -1, "", [], {}, [value, value], value.to_string()])[self.dice.usize(..8)].take()
            }
        }
    }
}

impl Iterator for Fuzz {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        assert!(!HAS_PANICKED.get(), "a panic was caught on the way");
        self.slowest = self.slowest.max((self.times.1.elapsed(), self.done));
        if self.long.map_or(self.done >= self.samples.len() + self.cases, |long| self.times.0.elapsed() > long) {
            return None;
        }
        if self.long.is_some() && self.done > self.samples.len() && self.slowest.1 == self.done {
            fs::rename(&self.file, self.file.with_extension("slowest")).unwrap();
        }
        let sample = self.samples.get(self.done).map(|sample| (self.done, sample.clone()));
        let (origin, input) = sample.or_else(|| self.sweep.pop()).unwrap_or_else(|| self.mutant());
        self.origin = origin;
        // Emptying a file makes some file systems flush it.
        let mut file = fs::File::options().write(true).create(true).truncate(false).open(&self.file).unwrap();
        file.write_all(&input).and_then(|()| file.set_len(input.len() as u64)).unwrap();
        (self.done, self.times.1) = (self.done + 1, Instant::now());
        Some(input)
    }
}

impl Drop for Fuzz {
    fn drop(&mut self) {
        let Self { seed, done, slowest: (slowest, _), file, .. } = self;
        if std::thread::panicking() {
            return eprintln!("case {done} of seed {seed} failed; its input is in {}", file.display());
        }
        let _ = fs::remove_file(&file);
        if self.long.is_some() {
            // Written past the harness's capture, so that it is seen.
            let _ = writeln!(
                std::io::stderr(),
                "{}.slowest took {slowest:.1?}, of {done} cases from seed {seed}",
                file.display()
            );
        }
    }
}
