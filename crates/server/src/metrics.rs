//! The home in Prometheus's text format.

use std::{collections::BTreeMap, fmt::Write};

use axum::{
    extract::{Query, State},
    http::header,
    response::IntoResponse,
};
use pagu_crab::Status;
use pagu_llm::{Spend, SpendRow};
use pagu_protocol::State::{Idle, Listening, Paused, Planning, Reflecting, Resting, Thinking, Working};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use crate::{
    Routes, Shared,
    refusal::{Refusal, Result},
};

pub(crate) fn routes() -> Routes {
    Routes::new().routes(routes!(get_metrics))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Detail {
    /// Adds four series for each crab.
    #[serde(default)]
    crabs: bool,
}

/// Crabs, cycles and today's spending, for Prometheus.
#[utoipa::path(
    get, path = "/metrics", params(Detail), responses((status = OK, body = String, content_type = "text/plain")),
)]
async fn get_metrics(State(app): State<Shared>, Query(detail): Query<Detail>) -> Result<impl IntoResponse> {
    let caps = crate::models::models(&app, None).await.map(|models| models.caps()).unwrap_or_default();
    let text = crate::on_disk(move || {
        let (crabs, meter, mut page) = (app.driver.crabs()?, app.providers.meter(), Page::default());
        let spent = meter.history(1).map_err(Refusal::internal)?;
        page.process();
        page.crabs(&crabs);
        page.spending(&meter.today(&caps).map_err(Refusal::internal)?, &spent);
        if detail.crabs {
            page.each_crab(&crabs, &spent);
        }
        Ok(page.0)
    });
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text.await?))
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn process(&mut self) {
        let version = labels(&[("version", env!("CARGO_PKG_VERSION"))]);
        self.series("pagu_build_info", "The version that runs.", [(version, 1.0)]);
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
        let bytes = kibibytes.and_then(|size| size.parse().ok()).map(|size: f64| size * 1024.0);
        self.single("process_resident_memory_bytes", "Resident memory.", bytes);
    }

    fn crabs(&mut self, crabs: &[Status]) {
        let states = [Idle, Thinking, Working, Reflecting, Planning, Listening, Resting, Paused].map(|state| {
            let count = crabs.iter().filter(|crab| crab.state == state).count();
            (labels(&[("state", &format!("{state:?}").to_lowercase())]), count as f64)
        });
        self.series("pagu_crabs", "Crabs by state.", states);
        let sum = |part: fn(&Status) -> u64| Some(crabs.iter().map(part).sum::<u64>() as f64);
        self.single("pagu_crabs_in_trouble", "Crabs that cannot think.", sum(|crab| crab.problem.is_some().into()));
        self.single("pagu_cycles_total", "Think cycles of all crabs.", sum(|crab| crab.cycles));
        self.single("pagu_events_total", "Journal entries of all crabs.", sum(|crab| crab.last_seq));
    }

    fn spending(&mut self, today: &Spend, rows: &[SpendRow]) {
        let by_model = |part: fn(&SpendRow) -> f64| {
            summed(rows.iter().map(|row| (labels(&[("model", &row.model), ("purpose", &row.purpose)]), part(row))))
        };
        self.series("pagu_today_calls", "Model calls since midnight.", by_model(|row| row.calls as f64));
        self.series("pagu_today_tokens", "Tokens since midnight.", by_model(|row| row.tokens as f64));
        self.single("pagu_today_usd", "US dollars that count against today's cap.", Some(today.usd));
        self.single("pagu_cap_usd", "The daily cap in US dollars.", today.caps.usd);
        self.single("pagu_cap_tokens", "The daily cap in tokens.", today.caps.tokens.map(|cap| cap as f64));
    }

    fn each_crab(&mut self, crabs: &[Status], rows: &[SpendRow]) {
        let each =
            |part: fn(&Status) -> u64| crabs.iter().map(move |crab| (labels(&[("crab", &crab.id)]), part(crab) as f64));
        self.series("pagu_crab_cycles_total", "Think cycles.", each(|crab| crab.cycles));
        self.series("pagu_crab_paused", "1 while it is paused.", each(|crab| crab.paused.into()));
        self.series("pagu_crab_in_trouble", "1 while it cannot think.", each(|crab| crab.problem.is_some().into()));
        let usd = rows.iter().filter_map(|row| Some((labels(&[("crab", row.crab.as_ref()?)]), row.usd?)));
        self.series("pagu_crab_today_usd", "US dollars since midnight.", summed(usd));
    }

    fn single(&mut self, name: &str, help: &str, value: Option<f64>) {
        self.series(name, help, value.map(|value| (String::new(), value)));
    }

    fn series(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (String, f64)>) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(self.0, "# HELP {name} {help}\n# TYPE {name} {kind}");
        for (labels, value) in samples {
            let _ = writeln!(self.0, "{name}{labels} {value}");
        }
    }
}

fn summed(samples: impl Iterator<Item = (String, f64)>) -> BTreeMap<String, f64> {
    let mut sums = BTreeMap::new();
    samples.for_each(|(labels, value)| *sums.entry(labels).or_default() += value);
    sums
}

fn labels(pairs: &[(&str, &str)]) -> String {
    let escaped = |value: &str| value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let pairs: Vec<_> = pairs.iter().map(|(name, value)| format!("{name}=\"{}\"", escaped(value))).collect();
    format!("{{{}}}", pairs.join(","))
}
