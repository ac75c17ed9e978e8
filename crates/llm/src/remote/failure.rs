//! What a provider's error means, in whatever form it comes.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::draft::{items, string};

const LONGEST_DELAY: Duration = Duration::from_secs(86_400);

const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size",
    "request_too_large",
    "exceeds the context",
    "exceeds the available context size",
    "exceeds the maximum number of tokens",
    "exceed context limit",
    "exceeded model token limit",
    "maximum context length",
    "maximum prompt length",
    "maximum model length",
    "context window exceeds",
    "context size has been exceeded",
    "than the context length",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "too large to process",
    "larger than the max context size",
    "reduce the length of the messages",
    "request too large for",
];

const QUOTA: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "credit balance is too low",
    "spend_limit",
    "usage_limit",
    "api usage limits",
    "billing_error",
    "billing_hard_limit",
    "insufficient balance",
    "insufficient credits",
    // Gemini names the quota that was passed, such as `GenerateRequestsPerDayPerProjectPerModel`.
    "perday",
];

/// The status that an error inside a stream stands for.
const KINDS: &[(&str, u16)] = &[
    ("rate_limit", 429),
    ("overloaded", 529),
    ("authentication", 401),
    ("invalid_api_key", 401),
    ("permission", 403),
    ("not_found", 404),
    ("invalid_", 400),
    ("content_filter", 400),
];

/// An error in the provider's own words.
pub(super) struct Failure {
    pub status: u16,
    pub message: String,
    /// The whole body in lower case, since the telling word may be in any field.
    pub body: String,
    pub retry_after: Option<Duration>,
    should_retry: Option<bool>,
}

pub(super) enum Meaning {
    Overflow,
    Quota,
    Transient,
    Fault,
    BadKey,
    Refused,
}

impl Failure {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), body: String::new(), retry_after: None, should_retry: None }
    }

    pub fn of_response(status: u16, headers: &HeaderMap, body: &str, now: Timestamp) -> Self {
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let date = |text: &str| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
        let millis = header("retry-after-ms").and_then(|text| text.parse().ok()).map(|millis: f64| millis / 1e3);
        let seconds = header("retry-after")
            .and_then(|text| text.parse().ok().or_else(|| Some(date(text)?.duration_since(now).as_secs_f64())));
        let failure = Self::of_event(&serde_json::from_str(body).unwrap_or_else(|_| body.into()));
        Self {
            status,
            retry_after: millis.or(seconds).and_then(delay).or(failure.retry_after),
            should_retry: header("x-should-retry").and_then(|text| text.parse().ok()),
            ..failure
        }
    }

    pub fn of_event(event: &Value) -> Self {
        let event = event.get(0).unwrap_or(event);
        let error = event.get("error").filter(|error| !error.is_null()).unwrap_or(event);
        let said = [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str);
        let mut message = said.map_or_else(|| error.to_string(), Into::into);
        // OpenRouter's own message says only that the provider behind it failed.
        if let Some(raw) = error["metadata"]["raw"].as_str() {
            message = format!("{message}: {raw}");
        }
        let kind = [&error["type"], &error["code"]].map(string).concat();
        let numbered = error["code"].as_u64().filter(|code| (400..600).contains(code)).map(|code| code as u16);
        let status = numbered.or(KINDS.iter().find(|(word, _)| kind.contains(word)).map(|(_, status)| *status));
        let retry_delay = items(&error["details"]).iter().find_map(|detail| detail["retryDelay"].as_str());
        Self {
            retry_after: retry_delay.and_then(seconds_at).or_else(|| wait_in(&message)).and_then(delay),
            body: event.to_string().to_lowercase(),
            ..Self::new(status.unwrap_or(500), message)
        }
    }

    pub fn says(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.body.contains(word))
    }

    pub fn meaning(&self) -> Meaning {
        match (self.status, self.should_retry) {
            _ if self.says(QUOTA) => Meaning::Quota,
            (402, _) if self.retry_after.is_none() => Meaning::Quota,
            (status, _) if status == 413 || self.says(OVERFLOW) => Meaning::Overflow,
            (500 | 502, None | Some(true)) if self.retry_after.is_none() => Meaning::Fault,
            (_, Some(true)) | (402 | 408 | 409 | 429 | 500 | 502.., None) => Meaning::Transient,
            (status, _) if status == 401 || self.says(&["api_key_invalid"]) => Meaning::BadKey,
            _ => Meaning::Refused,
        }
    }
}

/// The seconds in words such as "Please try again in 1m12.5s" or "Retry after 20 seconds".
fn wait_in(message: &str) -> Option<f64> {
    let message = message.to_lowercase();
    let leads = ["again in ", "again after ", "retry in ", "retry after ", "wait for ", "wait ", "resets in "];
    leads.into_iter().find_map(|lead| seconds_at(message.split_once(lead)?.1.trim_start_matches("about ")))
}

/// The length of time that `text` begins with.
fn seconds_at(text: &str) -> Option<f64> {
    let (number, rest) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit() && letter != '.')?);
    let rest = rest.trim_start();
    let (unit, rest) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_alphabetic()).unwrap_or(rest.len()));
    let unit = match unit {
        "ms" | "millisecond" | "milliseconds" => 1e-3,
        "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
        "h" | "hour" | "hours" => 3_600.0,
        _ => return None,
    };
    // Each part is of a smaller unit than the one before, so no real wait is longer than this.
    let rest = rest[..rest.floor_char_boundary(40)].trim_start();
    Some(number.parse::<f64>().ok()? * unit + seconds_at(rest).unwrap_or(0.0))
}

fn delay(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds.min(LONGEST_DELAY.as_secs_f64())).ok().filter(|_| !seconds.is_nan())
}
