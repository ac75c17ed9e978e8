//! Raised, lowered and struck text as plain text that means the same.

/// Where a run of text stands on its line.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Script {
    #[default]
    Normal,
    Raised,
    Lowered,
    Struck,
}

impl Script {
    /// Plain text that keeps the meaning: `10^6` is not 106.
    pub fn mark(self, run: &str) -> String {
        let text = run.trim();
        let is_sign = || !text.contains(char::is_alphanumeric) || text.starts_with('[');
        let is_suffix = || ["st", "nd", "rd", "th", "er", "e", "TM"].contains(&text);
        let marked = match self {
            _ if text.is_empty() => return run.into(),
            Self::Normal => return run.into(),
            Self::Struck => format!("~~{text}~~"),
            _ if is_sign() || self == Self::Raised && is_suffix() => return run.into(),
            Self::Lowered if text.bytes().all(|byte| byte.is_ascii_digit()) => {
                text.bytes().filter_map(|digit| char::from_u32('₀' as u32 + u32::from(digit - b'0'))).collect()
            }
            Self::Lowered => format!("_{}", grouped(text)),
            Self::Raised => format!("^{}", grouped(text)),
        };
        run.replacen(text, &marked, 1)
    }
}

/// In brackets, unless it is one word or number.
pub(crate) fn grouped(text: &str) -> String {
    let text = text.trim();
    let unsigned = text.trim_start_matches(['-', '−']);
    let is_one = unsigned.chars().all(char::is_alphabetic) || unsigned.chars().all(|it| it.is_numeric() || it == '.');
    let mut depth = 0;
    let closed = text.find(|letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        depth == 0
    });
    let is_grouped = text.starts_with('(') && closed == Some(text.len() - 1);
    if is_one || is_grouped || text.chars().count() == 1 { text.into() } else { format!("({text})") }
}

/// Adds runs to a line. It remembers the last marked one, whose form depends on what follows it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Marks(Option<Mark>);

#[derive(Clone, Debug)]
struct Mark {
    /// `Normal` stands for a formula.
    script: Script,
    run: String,
    start: usize,
    written: String,
}

impl Marks {
    pub fn push(&mut self, line: &mut String, script: Script, run: &str) {
        if run.is_empty() {
            return;
        }
        let is_slash = |text: &str| matches!(text, "/" | "⁄" | "∕");
        let is_whole = |text: &str| text.trim().parse::<u32>().is_ok();
        let last = self.0.take().and_then(|last| Some((line.get(last.start..)?.strip_prefix(&last.written)?, last)));
        match (last, script) {
            (Some(("", last)), Script::Raised | Script::Lowered) if last.script == script && last.run.len() < 100 => {
                line.truncate(last.start);
                self.write(line, script, last.run + run);
            }
            (Some((between, top)), Script::Lowered)
                if is_slash(between) && top.script == Script::Raised && is_whole(&top.run) && is_whole(run) =>
            {
                line.truncate(top.start);
                line.extend(top.run.starts_with(char::is_whitespace).then_some(' '));
                self.formula(line, &format!("{}/{run}", top.run.trim()));
            }
            (Some(("", last)), Script::Normal) => {
                last.end_before(run, line);
                *line += run;
                self.0 = is_slash(run).then_some(last);
            }
            (_, Script::Normal) => *line += run,
            _ => self.write(line, script, run.into()),
        }
    }

    /// Its digits never join those beside it: `3 1/2` is not 31/2.
    pub fn formula(&mut self, line: &mut String, formula: &str) {
        line.extend((line.ends_with(char::is_alphanumeric) && formula.starts_with(char::is_numeric)).then_some(' '));
        self.write(line, Script::Normal, formula.into());
    }

    fn write(&mut self, line: &mut String, script: Script, run: String) {
        let (start, written) = (line.len(), script.mark(&run));
        *line += &written;
        self.0 = Some(Mark { script, run, start, written });
    }
}

impl Mark {
    /// Shows where it ends, if `next` could be taken for more of it: `10^(6)5` is not 10^65.
    fn end_before(&self, next: &str, line: &mut String) {
        let is_number = next.strip_prefix('.').unwrap_or(next).starts_with(char::is_numeric);
        let is_letter = next.starts_with(char::is_lowercase) || next.starts_with(char::is_uppercase);
        match self.written.trim_start().strip_prefix(['^', '_']) {
            _ if !self.written.ends_with(char::is_alphanumeric) => {}
            _ if self.script == Script::Normal => line.extend(next.starts_with(char::is_numeric).then_some(' ')),
            Some(bare) if is_number || is_letter => {
                line.insert(line.len() - bare.len(), '(');
                line.push(')');
            }
            _ => {}
        }
    }
}

/// A paragraph that arrives in runs. Programs cut runs anywhere, so those of one script are marked together.
#[derive(Default)]
pub(crate) struct Runs {
    text: String,
    marks: Marks,
    open: (Script, String),
}

impl Runs {
    pub fn push(&mut self, script: Script, run: &str) {
        if script != self.open.0 {
            self.close();
            self.open.0 = script;
        }
        self.open.1 += run;
    }

    pub fn formula(&mut self, formula: &str) {
        self.close();
        self.marks.formula(&mut self.text, formula);
    }

    pub fn take(&mut self) -> String {
        self.close();
        std::mem::take(self).text
    }

    fn close(&mut self) {
        self.marks.push(&mut self.text, self.open.0, &self.open.1);
        self.open.1.clear();
    }
}
