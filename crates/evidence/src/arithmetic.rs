//! Figures that a writer worked out from others.
//!
//! Nearly any number can be made from two others somehow, so only the sum that the sentence's words and the figures'
//! units call for counts.

use crate::figures::Figure;

const MOST_OPERANDS: usize = 8;

pattern!(TOTAL, r"(?i)\b(?:total|in all|together|combined|altogether|sum|plus|add\w* up)\b|\+");
pattern!(REST, r"(?i)\b(?:leaves?|leaving|left|remain\w*|minus|other|rest)\b|−");
pattern!(
    CHANGE,
    r"(?i)\b(?:difference|gap|by|(?:more|fewer|less|\w+er)\b[^.]{0,40}\bthan|(?:rise|fall|drop|increase|decrease|growth|gain|loss|cut) of|saves?|saving)\b|% (?:more|fewer|less|\w+er|rise|fall|drop|increase|decrease)\b"
);
pattern!(SHARE, r"(?i)(?:%|per ?cent) of\b|\b(?:share|rate|proportion|out of|accounts? for|makes? up)\b");
pattern!(OF, r"s of (?:about )?[$€£]?[0-9]|×");
pattern!(EACH, r"(?i)\b(?:each|per|every|apiece|average)\b|[/÷]");

/// How a figure follows from others.
pub(crate) struct Working {
    /// Such as "3 × 200 = 600".
    pub sum: String,
    /// The same as a sentence of the passage, with `{}` for the figure.
    pub said: &'static str,
}

/// How `sentence` may have got `result` from the `known` figures, each with its own sentence, in the source's order.
pub(crate) fn working(result: &Figure, sentence: &str, known: &[(&Figure, &str)]) -> Option<Working> {
    let known = Vec::from_iter(known.iter().copied().filter(|(it, _)| it.is_amount() && !it.is_year()));
    if let Some((same, _)) = known.iter().find(|(it, _)| result.converts_from(it)) {
        return Some(Working { sum: format!("{} in another unit", same.value()), said: "That is {}." });
    }
    if known.len() > MOST_OPERANDS {
        return None;
    }
    let [total, rest, change, share, each] = [&TOTAL, &REST, &CHANGE, &SHARE, &EACH].map(|it| it.is_match(sentence));
    let mut pairs = (0..known.len()).flat_map(|a| (0..known.len()).filter(move |b| a != *b).map(move |b| (a, b)));
    pairs.find_map(|(first, second)| {
        let ((a, around_a), (b, around_b)) = (known[first], known[second]);
        let (x, y, is_share) = (a.value(), b.value(), result.is_percentage());
        let are_alike = a.counts_the_same_as(b);
        let are_all_alike = are_alike && result.counts_the_same_as(a) && result.counts_the_same_as(b);
        // So many of something, each of so much.
        let is_rate = b.is_tally() && !are_alike && result.counts_the_same_as(a) && !is_share;
        let is_product = is_rate && (each || around_a == around_b || EACH.is_match(around_a) || OF.is_match(sentence));
        // A change is measured from what came first, unless the sentence compares with the other.
        let is_base = second < first || sentence.contains(" than ") && !sentence.contains(" from ");
        let sums = [
            (format!("{x} + {y}"), x + y, are_all_alike && total && !rest, "That makes {} in total."),
            (format!("{x} − {y}"), x - y, are_all_alike && rest, "That leaves {} for the others."),
            (format!("{x} − {y}"), x - y, are_all_alike && change, "That is a change by {}."),
            (format!("{x} × {y}"), x * y, is_product && !rest, "That makes {} in total."),
            (format!("{x} ÷ {y}"), x / y, is_rate && each && !total, "That is {} each."),
            (format!("{x} ÷ {y}"), x / y, are_alike && result.is_multiple(), "That is {} as much."),
            (
                format!("100 × {x} ÷ {y}"),
                100.0 * x / y,
                are_alike && is_share && share && !change,
                "That is {} of them.",
            ),
            (
                format!("100 × |{x} − {y}| ÷ {y}"),
                100.0 * (x - y).abs() / y,
                are_alike && is_share && change && is_base,
                "That is a change by {}.",
            ),
        ];
        let (sum, _, _, said) = sums.into_iter().find(|(_, value, is_meant, _)| *is_meant && result.may_be(*value))?;
        Some(Working { sum: format!("{sum} = {}", result.value()), said })
    })
}
