//! Exact arithmetic with units.

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{FnTool, tool};

const MAX_CHARS: usize = 1_000;
const TIME_LIMIT: Duration = Duration::from_secs(3);
const STACK_BYTES: usize = 128 << 20;

#[derive(Deserialize, JsonSchema)]
struct Math {
    expression: String,
}

pub(crate) fn math() -> FnTool {
    let description = "Calculate exactly, with units: `2^100`, `1/3 + 1/6`, `15% of 80`, `5 ft to cm`.";
    tool("math", description, calculate).reads_only().alias("expr", "expression")
}

async fn calculate(Math { expression }: Math) -> Result<String, String> {
    if expression.trim().is_empty() || expression.chars().count() > MAX_CHARS {
        return Err(format!("the expression must have 1 to {MAX_CHARS} characters"));
    }
    let (send, answer) = tokio::sync::oneshot::channel();
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    thread.spawn(move || send.send(evaluate(&expression))).map_err(|error| error.to_string())?;
    answer.await.map_err(|_| "the calculator crashed on this expression")?
}

fn evaluate(expression: &str) -> Result<String, String> {
    let limits = Limits { deadline: Instant::now() + TIME_LIMIT, stack_start: stack_position() };
    match fend_core::evaluate_with_interrupt(expression, &mut fend_core::Context::new(), &limits) {
        Ok(answer) => Ok(answer.get_main_result().into()),
        Err(why) if why == "interrupted" => Err(format!("too large to calculate in {TIME_LIMIT:?}, or endless")),
        Err(why) => Err(why),
    }
}

/// The language has functions, so an expression can recurse without end, and a stack overflow would end the process.
struct Limits {
    deadline: Instant,
    stack_start: usize,
}

impl fend_core::Interrupt for Limits {
    fn should_interrupt(&self) -> bool {
        stack_position().abs_diff(self.stack_start) > STACK_BYTES / 4 || Instant::now() > self.deadline
    }
}

fn stack_position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}
