//! What became of a cited passage between two versions of its source.

use std::collections::HashSet;

use pagu_evidence::Citation;

use crate::{
    draft::{escaped, sentences},
    shelf::terms,
};

/// Two sentences that share less of their words are about different things.
const LEAST_LIKENESS: f32 = 0.45;

const LEAST_KEPT: f32 = 0.3;

pub(super) struct Difference {
    /// Each sentence or table row that is gone, and the new one that is most like it, if any is.
    pairs: Vec<(String, Option<String>)>,
    /// What the check found nearest in the new version, with its surroundings.
    nearest: String,
}

impl Difference {
    pub fn new(citation: &Citation, old: &str, new: &str) -> Self {
        let (old, new) = (units(old), units(new));
        let (before, after): (HashSet<_>, HashSet<_>) = (old.iter().collect(), new.iter().collect());
        let cited: Vec<_> = citation.passages.iter().map(|passage| flat(&passage.text)).collect();
        let is_cited =
            |unit: &&String| cited.iter().any(|it| unit.contains(it) || unit.len() > 20 && it.contains(*unit));
        let mut gone: Vec<_> = old.iter().filter(|unit| !after.contains(unit)).filter(is_cited).cloned().collect();
        let nearest = citation.nearest.as_ref();
        let fresh: Vec<_> = new.iter().filter(|unit| !before.contains(unit)).collect();
        let pairs = if gone.is_empty() {
            // The words are still there, but no longer where they bore the claim out.
            vec![(cited.join(" "), nearest.map(|it| flat(&it.text)).filter(|it| !cited.contains(it)))]
        } else {
            gone.dedup();
            let successor = |gone: &str| {
                let alike = fresh.iter().map(|unit| (likeness(gone, unit), *unit));
                alike.filter(|(it, _)| *it >= LEAST_LIKENESS).max_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1.clone())
            };
            gone.iter().map(|unit| (unit.clone(), successor(unit))).collect()
        };
        let nearest = nearest.map(|it| flat(&format!("{} {} {}", it.before, it.text, it.after))).unwrap_or_default();
        Self { pairs, nearest }
    }

    pub fn was(&self) -> String {
        self.pairs.iter().map(|(was, _)| &**was).collect::<Vec<_>>().join(" ")
    }

    pub fn now(&self) -> String {
        self.pairs.iter().filter_map(|(_, now)| now.as_deref()).collect::<Vec<_>>().join(" ")
    }

    /// For a model, which can tell a rewording that code cannot.
    pub fn around(&self) -> String {
        match self.now() {
            now if self.nearest.contains(&now) => self.nearest.clone(),
            now => now,
        }
    }

    /// A longer quotation with the same change made in it.
    pub fn carried_into(&self, quotation: &str) -> Option<String> {
        let carry = |text: String, (was, now): &(String, Option<String>)| {
            text.contains(was).then(|| text.replacen(was, now.as_deref().unwrap_or_default(), 1))
        };
        self.pairs.iter().try_fold(quotation.to_owned(), carry).map(|text| escaped(&text))
    }
}

/// A text that keeps so few of a page's words is an error, a paywall or a sign-in, and no new version of it.
pub fn is_another_page(old: &str, new: &str) -> bool {
    let long =
        |text: &str| text.split_whitespace().filter(|it| it.len() > 3).map(str::to_lowercase).collect::<HashSet<_>>();
    let old = long(old);
    (old.intersection(&long(new)).count() as f32) < LEAST_KEPT * old.len() as f32
}

fn flat(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Sentences, and table rows whole.
fn units(text: &str) -> Vec<String> {
    let of_line = |line: &str| match line.strip_prefix('|') {
        Some(row) => vec![flat(row.trim_end_matches('|'))],
        None => {
            let line = line.trim_start_matches(['#', '>', ' ']).trim_start_matches("- ");
            sentences(line).into_iter().map(|range| flat(&line[range])).collect()
        }
    };
    text.lines().flat_map(of_line).collect()
}

fn likeness(a: &str, b: &str) -> f32 {
    let [a, b] = [a, b].map(|text| terms(text).into_iter().collect::<HashSet<_>>());
    2.0 * a.intersection(&b).count() as f32 / (a.len() + b.len()).max(1) as f32
}
