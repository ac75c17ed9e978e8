//! One turn in each dialect: some reasoning, the text "Löök 🦀", and calls that read tea.txt and tell the time.
//! Its prompt has 1,000 tokens, 600 of them cached (not at Ollama), and its output 50.

use serde_json::{Value, json};

use crate::support::Answer;

pub const SAID: &str = "Löök 🦀";

pub const MODELS: [(&str, &str); 6] = [
    ("openai", "gpt-6-luna"),
    ("anthropic", "claude-haiku-5-5"),
    ("gemini", "gemini-3.5-flash-lite"),
    ("ollama", "qwen3:8b"),
    ("openrouter", "anthropic/claude-haiku-4.5"),
    ("custom", "acme-9"),
];

pub fn made_calls() -> Value {
    json!([["read_file", {"path": "tea.txt"}], ["now", {}]])
}

pub fn turn(provider: &str) -> Answer {
    let named = |events: Vec<Value>| {
        let frame = |event: &Value| format!("event: {}\r\ndata: {event}\r\n\r\n", event["type"].as_str().unwrap());
        Answer::of(200, events.iter().map(frame).collect::<String>())
    };
    match provider {
        "openai" => named(responses()),
        "anthropic" => named(anthropic()),
        "gemini" => Answer::events(&gemini()),
        "ollama" => Answer::of(200, ollama().iter().map(|line| format!("{line}\n")).collect::<String>()),
        _ => {
            let events = chat().iter().map(|event| format!("data: {event}\n\n")).collect::<String>();
            Answer::of(200, format!(": PROCESSING\n\n{events}data: [DONE]\n\n"))
        }
    }
}

fn responses() -> Vec<Value> {
    let done = |item: Value| json!({"type": "response.output_item.done", "item": item});
    let call = |id: &str, name: &str, arguments: &str| {
        done(
            json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": name, "arguments": arguments}),
        )
    };
    let usage = json!({"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 600}, "output_tokens": 50});
    vec![
        json!({"type": "response.created", "response": {"error": null}}),
        json!({"type": "response.output_item.added", "item": {"type": "reasoning", "encrypted_content": "open"}}),
        json!({"type": "response.reasoning_summary_text.delta", "delta": "Pondering"}),
        done(json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "openai-sealed"})),
        json!({"type": "response.output_text.delta", "delta": "Löök"}),
        json!({"type": "response.output_text.delta", "delta": " 🦀"}),
        done(json!({"type": "message", "id": "msg_1", "phase": "commentary", "content": [{"text": SAID}]})),
        json!({"type": "response.function_call_arguments.delta", "delta": "{\"path\""}),
        call("c1", "read_file", "{\"path\":\"tea.txt\"}"),
        call("c2", "now", "{}"),
        json!({"type": "response.completed", "response": {"usage": usage}}),
    ]
}

fn anthropic() -> Vec<Value> {
    let start = |index, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index, delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let usage = json!({"input_tokens": 100, "cache_read_input_tokens": 600, "cache_creation_input_tokens": 300, "output_tokens": 1});
    vec![
        json!({"type": "message_start", "message": {"usage": usage}}),
        start(0, json!({"type": "thinking", "thinking": "", "signature": ""})),
        delta(0, json!({"type": "thinking_delta", "thinking": "Ponder"})),
        delta(0, json!({"type": "thinking_delta", "thinking": "ing"})),
        delta(0, json!({"type": "signature_delta", "signature": "anthropic-signed"})),
        json!({"type": "ping"}),
        start(1, json!({"type": "redacted_thinking", "data": "hidden"})),
        start(2, json!({"type": "text", "text": ""})),
        delta(2, json!({"type": "text_delta", "text": SAID})),
        start(3, json!({"type": "tool_use", "id": "c1", "name": "read_file", "input": {}})),
        delta(3, json!({"type": "input_json_delta", "partial_json": "{\"path\":"})),
        delta(3, json!({"type": "input_json_delta", "partial_json": "\"tea.txt\"}"})),
        start(4, json!({"type": "tool_use", "id": "c2", "name": "now", "input": {}})),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 50}}),
        json!({"type": "message_stop"}),
    ]
}

fn gemini() -> Vec<Value> {
    let parts = |parts: Value| json!({"candidates": [{"content": {"role": "model", "parts": parts}}]});
    let usage = json!({"promptTokenCount": 1000, "cachedContentTokenCount": 600, "candidatesTokenCount": 20, "thoughtsTokenCount": 30});
    vec![
        parts(json!([{"text": "Pondering", "thought": true}, {"text": "Löök"}])),
        parts(json!([{"text": " 🦀"}])),
        parts(json!([
            {"functionCall": {"name": "read_file", "args": {"path": "tea.txt"}}, "thoughtSignature": "Z2VtaW5p"},
            {"functionCall": {"name": "now"}},
        ])),
        json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": usage}),
    ]
}

fn ollama() -> Vec<Value> {
    let calls = json!([
        {"function": {"name": "read_file", "arguments": {"path": "tea.txt"}}},
        {"function": {"name": "now", "arguments": {}}},
    ]);
    vec![
        json!({"message": {"content": "", "thinking": "Pondering"}, "done": false}),
        json!({"message": {"content": SAID, "tool_calls": calls}, "done": false}),
        json!({"message": {"content": ""}, "done": true, "done_reason": "stop", "prompt_eval_count": 1000, "eval_count": 50}),
    ]
}

fn chat() -> Vec<Value> {
    let delta = |delta: Value| json!({"choices": [{"delta": delta, "finish_reason": null}], "usage": null});
    let usage =
        json!({"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 600}, "completion_tokens": 50});
    vec![
        delta(json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "Ponder"}]})),
        delta(json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "ing", "signature": "s"}]})),
        delta(json!({"content": SAID})),
        delta(json!({"tool_calls": [{"index": 0, "id": "c1", "function": {"name": "read_file", "arguments": ""}}]})),
        delta(json!({"tool_calls": [{"index": 1, "id": "c2", "function": {"name": "now", "arguments": ""}}]})),
        delta(json!({"tool_calls": [{"index": 0, "function": {"arguments": "{\"path\":\"tea.txt\"}"}}]})),
        json!({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}),
        json!({"choices": [], "usage": usage}),
    ]
}
