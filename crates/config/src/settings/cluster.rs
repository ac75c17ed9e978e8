use serde::{Deserialize, Serialize};

use crate::Span;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterSettings {
    /// Where crabs are checkpointed, as `s3://BUCKET[/PREFIX]`. Each is one cluster, with a task queue of its own.
    pub cluster_store: Option<String>,
    /// How long a worker may be silent before its crabs go to another, from `2s` to `2m`.
    pub cluster_lease: Span,
    /// How many crabs a worker steps at once. Each holds a few files open, so raise `ulimit -n` with it.
    pub awake_crabs: u32,
    /// How many crabs' folders a worker or front keeps in its home's `cluster` folder, which it empties when it starts.
    pub warm_crabs: u32,
    /// Temporal's gRPC address. `https` uses TLS, and `TEMPORAL_API_KEY` is sent if it is set.
    pub temporal_url: String,
    /// Temporal's namespace, which must exist.
    pub temporal_namespace: String,
}

impl Default for ClusterSettings {
    fn default() -> Self {
        Self {
            cluster_store: None,
            cluster_lease: Span::seconds(20),
            awake_crabs: 64,
            warm_crabs: 1000,
            temporal_url: "http://127.0.0.1:7233".into(),
            temporal_namespace: "default".into(),
        }
    }
}
