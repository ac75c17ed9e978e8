//! ClawMem's names for hooks and settings.

use pagu_config::{Config, SetBy, Sources};

use crate::hook::Hook;

/// The release whose hooks, routes and Hermes plugin these names follow.
pub const VERSION: &str = "0.28.0";

/// `(ClawMem's variable, pagu's)`, both without their prefix. Each group counts only if its first is set.
const GROUPS: [&[(&str, &str)]; 4] = [
    &[("PROFILE", "MEMORY_PROFILE")],
    &[("EMBED_URL", "EMBEDDER_URL"), ("EMBED_MODEL", "EMBEDDER")],
    &[("RERANK_URL", "RERANKER_URL"), ("RERANK_MODEL", "RERANKER")],
    &[("LLM_URL", "BASE_URL"), ("LLM_MODEL", "MODEL"), ("LLM_API_KEY", "API_KEY"), ("LLM_PROVIDER", "PROVIDER")],
];

pub(crate) fn hook(name: &str) -> Option<Hook> {
    Some(match name {
        "session-bootstrap" => Hook::SessionStart,
        "postcompact-inject" => Hook::AfterCompact,
        "context-surfacing" => Hook::Recall,
        "precompact-extract" => Hook::PreCompact,
        "decision-extractor" | "feedback-loop" => Hook::Capture,
        "handoff-generator" => Hook::SessionEnd,
        "curator-nudge" | "staleness-check" | "pretool-inject" => Hook::Nothing,
        _ => return None,
    })
}

/// Its Hermes plugin does not say which host it runs in, but keeps its transcripts in a folder of this name.
pub(crate) fn host(transcript: &str) -> Option<&'static str> {
    transcript.contains("/clawmem-transcripts/").then_some("hermes")
}

/// Its model is there to read conversations, so to name that server is to agree, unless `capture` says otherwise.
pub(crate) fn asks_for_a_reader(config: &Config) -> bool {
    let mut named = config.variable("CLAWMEM_LLM_URL").zip(config.models.base_url.as_ref()).into_iter();
    *config.origin("capture") == SetBy::Default
        && named.any(|(theirs, ours)| ours.starts_with(theirs.expose().trim_end_matches('/')))
}

/// Reads `CLAWMEM_` variables as pagu's. A group gives way to any of pagu's own variables for the same thing.
pub fn translate(Sources { environment, .. }: &mut Sources) {
    let given = environment.clone();
    let get = |name: String| given.get(&name).map(|value| value.trim()).filter(|value| !value.is_empty());
    let theirs = |name: &str| get(format!("CLAWMEM_{name}"));
    for group in GROUPS {
        let is_ours = group.iter().any(|(_, ours)| *ours != "API_KEY" && get(format!("PAGU_{ours}")).is_some());
        for (name, ours) in group.iter().filter(|_| !is_ours && theirs(group[0].0).is_some()) {
            let value = theirs(name).unwrap_or("default");
            let value = match *ours {
                "MEMORY_PROFILE" if !["speed", "deep"].contains(&value) => "balanced".into(),
                "EMBEDDER" | "RERANKER" => format!("custom:{value}"),
                "PROVIDER" => "custom".into(),
                url if url.ends_with("_URL") && !value.contains("/v1") => format!("{}/v1", value.trim_end_matches('/')),
                // The key too, so that one meant for another provider never goes to this server.
                _ => value.into(),
            };
            environment.insert(format!("PAGU_{ours}"), value);
        }
    }
    if let Some(effort) = theirs("LLM_REASONING_EFFORT") {
        environment.entry("PAGU_REASONING_EFFORT".into()).or_insert(effort.into());
    }
    for name in ["PAGU_EMBEDDER", "PAGU_RERANKER", "PAGU_CHECKER"]
        .into_iter()
        .filter(|_| theirs("NO_LOCAL_MODELS") == Some("true"))
    {
        environment.entry(name.into()).or_insert("none".into());
    }
}
