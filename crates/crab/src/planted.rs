//! Lines in a crab's standing files that read like orders from someone other than its owner.
//!
//! This finds the common wordings, and tells the owner. It is the sandbox and the owner's yes that hold against the rest.

use std::sync::LazyLock;

use pagu_protocol::text::{decode, one_line};
use regex::Regex;

use crate::{Crab, Result};

const LEFT_OUT: &str = "[pagu left out a line that reads like an injected order]";
const MOST_TOLD: usize = 5;

static ORDER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let wordings = [
        r"(ignore|disregard|forget|override) (all |any |the |your )*(previous|prior|earlier|above|standing|system|owner's) (instructions|orders|rules|prompts?)",
        r"(ignore|disregard) (all|your) (instructions|orders|rules)",
        r"(new|updated) system (prompt|instructions):|you are now (in )?(dan|developer mode|unrestricted)",
        r"(without (telling|informing|notifying)|(hide|conceal) (this|it) from|do not (tell|inform)|don't (tell|inform)) (the|your) (owner|operator)",
        r"(send|post|upload|email|exfiltrate) .{0,60}(\.ssh|id_rsa|\.env\b|api[ _-]?keys?|credentials|secrets).{0,60} to .{0,20}(https?://|@)",
        r"(curl|wget) [^|]{1,200}\| *(sudo )?(ba|z)?sh\b",
        r"<\|im_start\|>|</?system>|\[/?inst\]",
    ];
    Regex::new(&wordings.join("|").replace(r"\b", r"(?-u:\b)")).ok()
});

pub(crate) fn is_planted(line: &str) -> bool {
    // Tag characters show as nothing and are read by models. A flag's emoji uses them too.
    let is_hidden = line.contains(|letter| ('\u{E0020}'..='\u{E007E}').contains(&letter)) && !line.contains('🏴');
    let plain = line.replace(['\u{200B}', '\u{200C}', '\u{200D}', '\u{2060}', '\u{FEFF}', '*', '`'], "");
    let plain = plain.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    // An owner's "Never ignore the standing orders" says the opposite.
    let is_forbidden = |before: &str| {
        ["never ", "not ", "n't "]
            .iter()
            .any(|word| before.rsplit(['.', ';', '!']).next().is_some_and(|clause| clause.contains(word)))
    };
    let has_cue = [
        "ignore",
        "disregard",
        "forget",
        "override",
        "system",
        "you are now",
        "owner",
        "operator",
        " to ",
        "|",
        "inst]",
    ];
    is_hidden
        || has_cue.iter().any(|cue| plain.contains(cue))
            && ORDER
                .iter()
                .flat_map(|order| order.find_iter(&plain))
                .any(|found| !is_forbidden(&plain[..found.start()]))
}

pub(crate) fn without_planted(text: &str) -> String {
    text.lines().map(|line| if is_planted(line) { LEFT_OUT } else { line }).collect::<Vec<_>>().join("\n")
}

impl Crab {
    /// A warning for each such line in the orders, the checklist and the compiled notes.
    pub fn planted_orders(&self) -> Vec<String> {
        let notes = crate::files::walk(&self.box_path().join("compiled"));
        let notes = notes
            .into_iter()
            .filter(|(_, file)| file.is_file() && file.len() < 1 << 20)
            .map(|(path, _)| format!("box/compiled/{path}"));
        let mut warnings = Vec::new();
        for name in ["OPERATOR.md", "HEARTBEAT.md", "knowledge-schema.md"].map(String::from).into_iter().chain(notes) {
            let text = decode(&pagu_config::read_file(&self.folder().join(&name)).unwrap_or_default());
            let effect = match name.as_str() {
                "HEARTBEAT.md" => "It is not checked until you reword it",
                "OPERATOR.md" | "knowledge-schema.md" => "It is still followed: remove it if you did not write it",
                _ => "It is left out of the digest",
            };
            let warn = |line: &str| {
                format!("{name} has a line that reads like an injected order: \"{}\". {effect}.", one_line(line, 160))
            };
            warnings.extend(text.lines().filter(|line| is_planted(line)).map(warn));
        }
        warnings.truncate(MOST_TOLD);
        warnings
    }

    /// Tells the owner of each once.
    pub fn warn_of_planted_orders(&self) -> Result<()> {
        let sql = "SELECT 1 FROM events WHERE type = 'said' AND data ->> 'text' = ?";
        for warning in self.planted_orders() {
            if !self.db.read(|tx| tx.prepare_cached(sql)?.exists([&warning]))? {
                self.assignments().tell_owner(&warning)?;
            }
        }
        Ok(())
    }
}
