//! `use_tool`: one small schema that stands for any number of tools, so that a request's prefix never changes.

use pagu_protocol::{ToolSpec, text::one_line};
use serde_json::{Value, json};

use crate::{Output, schema::outline};

pub(crate) const USE_TOOL: &str = "use_tool";

pub(crate) fn spec() -> ToolSpec {
    // Without `additionalProperties`, a server that holds calls to their schema can only send `{}`.
    let arguments = json!({"type": "object", "additionalProperties": true});
    ToolSpec {
        name: USE_TOOL.into(),
        description: "Call a further tool. Without `tool`, list them.".into(),
        parameters: json!({"type": "object", "properties": {"tool": {"type": "string"}, "arguments": arguments}})
            .into(),
    }
}

/// The name and arguments inside a call, also when a model writes `name`, or puts the arguments beside the name.
pub(crate) fn inner_call(arguments: &Value) -> (String, Value) {
    let mut fields = arguments.as_object().cloned().unwrap_or_default();
    let name = fields.shift_remove("tool").or_else(|| fields.shift_remove("name")).unwrap_or_default();
    let arguments = match fields.get("arguments").or(fields.get("args")) {
        Some(inner) if fields.len() == 1 => inner.clone(),
        _ => fields.into(),
    };
    (name.as_str().unwrap_or_default().trim().into(), arguments)
}

/// The tools on demand or, when the call names something that is not a tool, all tools that mention it.
pub(crate) fn catalogue<'a>(tools: impl Iterator<Item = (&'a ToolSpec, bool)> + Clone, arguments: &Value) -> Output {
    let line = |spec: &ToolSpec| {
        format!("{} {}: {}\n", spec.name, outline(&spec.parameters), one_line(&spec.description, 200))
    };
    let on_demand = tools.clone().filter(|(_, on_demand)| *on_demand).map(|(spec, _)| line(spec)).collect::<String>();
    let (wanted, inner) = inner_call(arguments);
    if wanted.is_empty() {
        return Output::ok(format!("{on_demand}Call one as {{\"tool\": NAME, \"arguments\": {{...}}}}."));
    }
    let word = wanted.to_lowercase();
    let similar = tools.map(|(spec, _)| line(spec)).filter(|line| line.to_lowercase().contains(&word));
    let similar = similar.collect::<String>();
    let only_looking = inner.as_object().is_some_and(|fields| fields.is_empty());
    if only_looking && !similar.is_empty() {
        return Output::ok(similar);
    }
    let offered = if similar.is_empty() { on_demand } else { similar };
    Output::error(format!("there is no tool named `{}`. You can use:\n{offered}", one_line(&wanted, 80)))
}
