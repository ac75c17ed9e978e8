//! Signs, in the wording of a sentence, of what kind of thing it says. `words/wording.txt` lists them by language.

use std::{collections::HashSet, sync::OnceLock};

use regex::Regex;

use crate::words::{self, is_unspaced};

const LISTS: &str = include_str!("words/wording.txt");
const BREAK: char = '¦';
const START: &str = " § ¦ ";
const READ_CHARS: usize = 2_000;
const QUOTES: [(char, char); 4] = [('"', '"'), ('„', '“'), ('“', '”'), ('「', '」')];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sign {
    /// A choice was made, whoever reports it.
    Decided,
    /// A choice was made, if it is the user who speaks.
    Chosen,
    Failed,
    Tried,
    /// How things should be done from now on.
    Wish,
    Remember,
    Change,
    /// It tells how things have come to be, which may or may not be a change.
    Lately,
    /// Something has stopped, and nothing need take its place.
    Ends,
    /// The words that give a number or a time.
    Amount,
    /// It takes back what was just said.
    Retracts,
    /// It goes on about the sentence before.
    Follows,
    /// The words around what is given up.
    Drops,
    /// The words around what a choice is for.
    Purpose,
    /// It stands beside what was said before.
    Adds,
    /// It is about the speaker, the team or the project.
    Ours,
    /// It holds as a rule, or says how things are set up.
    Lasting,
    /// It has the form of a plain statement in the present.
    States,
    /// It is about the work on the screen, or about what has just been done.
    AtHand,
    Question,
    Unsettled,
    /// It passes on what someone else thinks.
    Reported,
    /// It orders a text, whose words are not the speaker's own.
    Dictates,
    /// It names a change in order to rule it out.
    Refuses,
    /// It holds only for the moment.
    Passing,
    Order,
    /// Something is broken just now.
    Trouble,
    Chat,
    /// It is about the person, whatever they work on.
    Personal,
    Everywhere,
    /// It is about this project.
    Local,
}

impl Sign {
    fn pattern(self) -> &'static Regex {
        static PATTERNS: [OnceLock<Regex>; Sign::Local as usize + 1] = [const { OnceLock::new() }; _];
        PATTERNS[self as usize].get_or_init(|| {
            let clause = format!("{BREAK} (?:(?:{}) )*", Vec::from_iter(list("filler").map(|it| it.1)).join("|"));
            let expand = |(language, short): (&str, &str)| {
                let pattern = short.replace("[^", "\0").replace('^', "§ <").replace('\0', "[^").replace('<', &clause);
                let pattern = pattern.replace('>', "¦").replace('~', "[^ ¦]*").replace(" … ", " (?:[^¦]* )?");
                if ["zh", "ja"].contains(&language) { pattern } else { format!(" (?:{pattern}) ") }
            };
            let patterns = Vec::from_iter(list(&format!("{self:?}").to_lowercase()).map(expand));
            Regex::new(&patterns.join("|")).expect("the patterns are constant")
        })
    }
}

/// The lines under `[name]`, each as its language and its pattern.
fn list(name: &str) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
    let (_, rest) = LISTS.split_once(&format!("\n[{name}]\n")).expect("every sign has its list");
    rest.lines().map_while(|line| line.split_once(' '))
}

/// A text as the patterns read it, without what it only quotes.
pub struct Wording(String);

impl Wording {
    pub fn of(text: &str) -> Self {
        let mut text: String = words::normalised(text).chars().take(READ_CHARS).flat_map(char::to_lowercase).collect();
        for (open, close) in QUOTES {
            let mut from = 0;
            while let Some(start) = text[from..].find(open).map(|at| from + at + open.len_utf8())
                && let Some(length) = text[start..].find(close)
            {
                let is_speech = text[start..][..length].contains(|c| c == ' ' || is_unspaced(c));
                from = start + if is_speech { 0 } else { length } + close.len_utf8();
                text.replace_range(start..start + if is_speech { length } else { 0 }, "");
            }
        }
        let letters: Vec<_> = text.replace('’', "'").replace(" - ", ", ").chars().collect();
        let mut read = String::from(START);
        for (at, &letter) in letters.iter().enumerate() {
            let is_inside = !read.ends_with(' ') && letters.get(at + 1).is_some_and(|next| next.is_alphanumeric());
            let is_kept = letter.is_alphanumeric() || letter == '_' || "'-.".contains(letter) && is_inside;
            if !read.ends_with(' ') && (!is_kept || read.ends_with(is_unspaced) != is_unspaced(letter)) {
                read.push(' ');
            }
            if is_kept {
                read.push(letter);
            } else if ",;:.!?。、—–(\n".contains(letter) && !read.ends_with("¦ ") {
                read.push_str("¦ ");
            }
        }
        Self(if read.ends_with("¦ ") { read } else { format!("{} ¦ ", read.trim_end()) })
    }

    pub fn has(&self, sign: Sign) -> bool {
        sign.pattern().is_match(&self.0)
    }

    /// Whether it supposes, dictates, or passes on an opinion without going on to a choice.
    pub fn is_unsettled(&self) -> bool {
        let chooses =
            |own: Self| [Sign::Decided, Sign::Chosen, Sign::Change, Sign::Wish].iter().any(|sign| own.has(*sign));
        self.has(Sign::Unsettled)
            || self.has(Sign::Dictates)
            || self.has(Sign::Reported) && !chooses(self.without(Sign::Reported))
    }

    /// Without what each sign begins, up to where the speaker goes on.
    pub(crate) fn without(&self, sign: Sign) -> Self {
        let (mut kept, mut rest) = (String::new(), self.0.as_str());
        while let Some(cue) = sign.pattern().find(rest) {
            // German sets a comma after "meint".
            let after = rest[cue.end()..].strip_prefix("¦ ").unwrap_or(&rest[cue.end()..]);
            let turn =
                ["¦", " and we ", " and i ", " so ", " but "].into_iter().filter_map(|turn| after.find(turn)).min();
            kept.extend([rest[..cue.start()].trim_end(), " ¦ "]);
            rest = after[turn.unwrap_or(after.len())..].trim_start_matches(['¦', ' ']);
        }
        Self(kept + rest)
    }

    pub fn count(&self, sign: Sign) -> usize {
        self.found(sign).count()
    }

    /// Whether its first clause has the sign.
    pub fn opens_with(&self, sign: Sign) -> bool {
        let end = self.0[START.len()..].find(BREAK).map_or(self.0.len(), |at| START.len() + at + "¦ ".len());
        sign.pattern().is_match(&self.0[..end])
    }

    /// Its length in words, three ideographs making two.
    pub fn length(&self) -> usize {
        let words = self.0.split(' ').filter(|word| word.starts_with(|c: char| c.is_alphanumeric() && !is_unspaced(c)));
        words.count() + self.0.matches(is_unspaced).count() * 2 / 3
    }

    /// The terms of the words that make the sign.
    pub fn terms(&self, sign: Sign) -> HashSet<String> {
        self.found(sign).flat_map(words::terms).collect()
    }

    fn found(&self, sign: Sign) -> impl Iterator<Item = &str> {
        let mut from = 0;
        std::iter::from_fn(move || {
            let found = sign.pattern().find_at(&self.0, from)?;
            // The space after one match may be the space before the next.
            from = found.end() - usize::from(found.as_str().ends_with(' '));
            Some(found.as_str())
        })
    }
}
