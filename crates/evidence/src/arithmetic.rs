//! Figures that a writer worked out from others.

use crate::figures::Figure;

/// With more, nearly any number can be made from two of them.
const MOST_OPERANDS: usize = 8;

pattern!(
    WORKS_OUT,
    r"(?i)\b(?:total|in all|together|combined|altogether|sum|difference|leaves?|leaving|remain\w*|(?:fewer|more|less)\b[^.]{0,20}\bthan|that is|which is|so|therefore|thus|hence|works? out|amounts? to|comes? to)\b|[=×]|\bi\.e\."
);

/// Whether a sentence says that a figure in it was worked out.
pub(crate) fn is_announced(sentence: &str) -> bool {
    WORKS_OUT.is_match(sentence)
}

/// The sum that gives `result` from two of the `known` figures, such as "3 × 200 = 600".
pub(crate) fn working(result: &Figure, known: &[&Figure]) -> Option<String> {
    if known.len() > MOST_OPERANDS {
        return None;
    }
    let pairs = (0..known.len()).flat_map(|a| (0..known.len()).filter(move |b| a != *b).map(move |b| (a, b)));
    pairs.map(|(a, b)| (known[a], known[b])).filter(|(a, b)| a.is_amount() && b.is_amount()).find_map(|(a, b)| {
        let (x, y) = (a.value(), b.value());
        let (are_alike, is_share) = (a.may_share_unit(b), result.is_percentage());
        let keeps_unit = result.may_share_unit(a) && !is_share;
        let sums = [
            (format!("{x} + {y}"), x + y, are_alike && result.may_share_unit(a)),
            (format!("{x} − {y}"), x - y, are_alike && result.may_share_unit(a)),
            (format!("{x} × {y}"), x * y, keeps_unit),
            (format!("{x} ÷ {y}"), x / y, keeps_unit || are_alike && !is_share),
            (format!("100 × {x} ÷ {y}"), 100.0 * x / y, are_alike && is_share),
            (format!("100 × |{x} − {y}| ÷ {y}"), 100.0 * (x - y).abs() / y, are_alike && is_share),
        ];
        let (sum, ..) = sums.into_iter().find(|(_, value, makes_sense)| *makes_sense && result.may_be(*value))?;
        Some(format!("{sum} = {}", result.value()))
    })
}
