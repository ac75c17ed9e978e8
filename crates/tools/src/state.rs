use serde::{Deserialize, Serialize};

/// What tools remember during one conversation. Save it with the conversation; see [`crate::Toolbox::with_state`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolState {}
