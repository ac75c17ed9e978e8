//! Exact arithmetic with units.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{FnTool, tool};

const MAX_CHARS: usize = 1_000;
const TIME_LIMIT: Duration = Duration::from_secs(10);

// A short expression can recurse without end, fill the memory or run for hours. Only a process can be stopped.
pagu_sandbox::parser!(CALCULATOR, evaluate);

#[derive(Deserialize, JsonSchema)]
struct Math {
    expression: String,
}

pub(crate) fn math() -> FnTool {
    let description = "Calculate exactly, with units: `2^100`, `1/3 + 1/6`, `15% of 80`, `5 ft to cm`.";
    tool("math", description, calculate).reads_only().with_time_limit(Some(TIME_LIMIT)).alias("expr", "expression")
}

async fn calculate(Math { expression }: Math) -> Result<String, String> {
    if expression.chars().count() > MAX_CHARS {
        return Err(format!("an expression may have at most {MAX_CHARS} characters"));
    }
    check_notation(&expression)?;
    CALCULATOR.parse(expression.as_bytes()).await.map_err(|error| match error.kind() {
        std::io::ErrorKind::InvalidData => "the calculation is too large, or has no end".into(),
        _ => error.to_string(),
    })
}

/// Refuses what fend would answer with a number that the writer did not mean: 14 for `7 // 2`, 16 for `1,5 + 1`.
fn check_notation(expression: &str) -> Result<(), &'static str> {
    if expression.replace(char::is_whitespace, "").contains("//") {
        return Err("there is no `//`. Write floor(7 / 2)");
    }
    let is_clear = |number: &str| {
        let number = number.trim_end_matches(',');
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let Some((first, groups)) = whole.split_once(',') else { return !fraction.contains(',') };
        let thousands = first.len() <= 3 && !first.starts_with('0') && groups.split(',').all(|group| group.len() == 3);
        thousands && !fraction.contains(',')
    };
    match expression.split(|c: char| !c.is_ascii_digit() && c != ',' && c != '.').all(is_clear) {
        true => Ok(()),
        false => Err("a comma may only part thousands. Write 1.5 for a decimal, and `3.14159 to 2 dp` to round"),
    }
}

fn evaluate(expression: &[u8]) -> Result<String, String> {
    let answer = fend_core::evaluate(&String::from_utf8_lossy(expression), &mut fend_core::Context::new())?;
    if answer.output_is_empty() {
        Err("the expression has no value".into())
    } else {
        Ok(answer.get_main_result().into())
    }
}
