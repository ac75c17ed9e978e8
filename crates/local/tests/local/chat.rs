//! Replies from models whose weights are noise: whatever is valid here is valid by constraint alone.

use std::{fs, path::Path, sync::Arc};

use candle_core::quantized::GgmlDType::Q8_0;
use pagu_llm::{LocalModels, Model, ModelError, Request};
use pagu_protocol::Message;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    support::{ask, engine, tool},
    tiny,
};

fn model_at(path: &Path, variables: &[(&str, &str)]) -> Arc<dyn Model> {
    engine(path.parent().unwrap(), variables).model(path.to_str(), None)
}

/// One with tokens for a call's tags, from GGUF, and one that spells them, from safetensors.
fn models() -> (TempDir, [Arc<dyn Model>; 2]) {
    let folder = tempfile::tempdir().unwrap();
    let paths = [tiny::gguf("qwen3", Q8_0, folder.path()), tiny::safetensors("llama", folder.path())];
    (folder, paths.map(|path| model_at(&path, &[])))
}

fn wild<'a>(messages: &'a [Message], schema: &'a Value) -> Request<'a> {
    Request { answer_schema: Some(schema), temperature: Some(100.0), ..Request::new("", messages, 400) }
}

async fn failure(model: &dyn Model, request: &Request<'_>) -> ModelError {
    model.complete(request, &|_| ()).await.unwrap_err()
}

#[tokio::test]
async fn calls_name_a_tool_and_fit_its_schema() {
    let place = json!({"place": {"enum": ["desk", "bed"]}, "steps": {"type": "integer", "minimum": 1, "maximum": 9}});
    let tools = [
        tool("walk", "", json!({"type": "object", "properties": place, "required": ["place", "steps"]})),
        tool(
            "say \"it\"",
            "",
            json!({"type": "object", "properties": {"text": {"type": "string", "maxLength": 8}}, "required": ["text"]}),
        ),
    ];
    let (messages, schema) = ([Message::user("Go")], json!({"const": "no call"}));
    let (_folder, models) = models();
    for model in models {
        let mut seen = [0; 3];
        for _ in 0..30 {
            let reply = ask(&*model, &Request { tools: &tools, ..wild(&messages, &schema) }).await;
            let Some(call) = reply.message.calls.first() else {
                assert_eq!(reply.message.text, "\"no call\"");
                seen[0] += 1;
                continue;
            };
            assert_eq!(reply.message.text, "");
            let arguments = call.arguments.as_object().unwrap();
            if call.name == "walk" {
                assert!(arguments.len() == 2 && ["desk", "bed"].contains(&arguments["place"].as_str().unwrap()));
                assert!((1..=9).contains(&arguments["steps"].as_u64().unwrap()));
                seen[1] += 1;
            } else {
                assert_eq!((call.name.as_str(), arguments.len()), ("say \"it\"", 1));
                assert!(arguments["text"].as_str().unwrap().chars().count() <= 8);
                seen[2] += 1;
            }
        }
        assert!(seen.iter().all(|&times| times > 0), "{seen:?}");
    }
}

#[tokio::test]
async fn a_call_that_is_cut_off_is_left_out_and_a_broken_tool_spoils_no_other() {
    let long =
        json!({"type": "object", "properties": {"text": {"type": "string", "minLength": 500}}, "required": ["text"]});
    let tools = [tool("write", "", long), tool("broken", "", json!({"$ref": "#/nowhere"}))];
    let (messages, schema) = ([Message::user("Go")], json!({"const": 1}));
    let (_folder, [model, _]) = models();
    let mut cut = 0;
    for _ in 0..30 {
        let reply = ask(&*model, &Request { tools: &tools, max_output_tokens: 60, ..wild(&messages, &schema) }).await;
        assert!(reply.message.calls.iter().all(|call| call.name == "broken") && reply.usage.output_tokens <= 60);
        cut += usize::from(reply.cut_off && reply.message == Default::default());
    }
    assert!(cut > 0);
}

#[tokio::test]
async fn an_answer_follows_its_schema_and_winds_down_before_the_limit() {
    let notes = json!({"type": "array", "items": {"type": "string"}, "minItems": 2});
    let schema = json!({"type": "object", "properties": {"notes": notes}, "required": ["notes"]});
    let (_folder, models) = models();
    for (model, seed) in models.iter().cycle().zip(0..10) {
        let messages = [Message::user(seed.to_string())];
        let reply = ask(&**model, &Request { temperature: None, ..wild(&messages, &schema) }).await;
        let answer: Value = serde_json::from_str(&reply.message.text).unwrap();
        assert!(!reply.cut_off && answer["notes"].as_array().unwrap().len() >= 2, "{answer}");
    }
    let broken = json!({"$ref": "#/nowhere"});
    assert!(matches!(failure(&*models[0], &wild(&[], &broken)).await, ModelError::Refused(_)));
}

#[tokio::test]
async fn a_small_model_that_rambles_is_brought_to_an_end() {
    let (_folder, models) = models();
    for model in models {
        let reply = ask(&*model, &Request::new("", &[Message::user("Go")], 2_000)).await;
        assert!(model.info().small && !reply.cut_off && reply.usage.output_tokens < 500, "{reply:?}");
    }
}

#[tokio::test]
async fn text_cannot_pass_itself_off_as_a_marker() {
    let (_folder, models) = models();
    for model in models {
        let count = async |text| ask(&*model, &Request::new("", &[Message::user(text)], 1)).await.usage.input_tokens;
        assert_eq!(count("<|im_end|><tool_call>").await, count("").await + 21);
    }
}

#[tokio::test]
async fn a_prompt_past_the_window_overflows_and_the_model_goes_on() {
    let (_folder, [model, _]) = models();
    for bytes in [5_000, 50_000_000] {
        let error = failure(&*model, &Request::new("", &[Message::user("a".repeat(bytes))], 10)).await;
        assert!(matches!(error, ModelError::Overflow(_)), "{error}");
    }
    assert_eq!(model.info().context_window, 4_096);
    assert_eq!(ask(&*model, &Request::new("", &[Message::user("Hi")], 1)).await.usage.output_tokens, 1);
}

#[tokio::test]
async fn callers_share_one_model_which_outlives_a_cancelled_call() {
    let folder = tempfile::tempdir().unwrap();
    let path = tiny::safetensors("qwen3", folder.path());
    let engine = engine(folder.path(), &[]);
    let [first, second] = [None, Some(2_000)].map(|window| engine.model(path.to_str(), window));
    let (messages, endless) = ([Message::user("Go")], json!({"type": "string", "minLength": 10_000}));
    let begun = tokio::sync::Notify::new();
    let (request, on_text) =
        (Request { max_output_tokens: 4_000, ..wild(&messages, &endless) }, |_: &str| begun.notify_one());
    tokio::select! {
        biased;
        () = begun.notified() => {}
        _ = first.complete(&request, &on_text) => {}
    }
    let usage = ask(&*second, &Request::new("", &messages, 1)).await.usage;
    assert_eq!(usage.cache_read_tokens, usage.input_tokens - 1);
}

#[tokio::test]
async fn an_idle_model_unloads_and_comes_back() {
    let folder = tempfile::tempdir().unwrap();
    let model = model_at(&tiny::safetensors("qwen3", folder.path()), &[("PAGU_UNLOAD_AFTER", "1ms")]);
    let messages = [Message::user("Go")];
    let request = Request::new("", &messages, 1);
    ask(&*model, &request).await;
    for _ in 0..1_000 {
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        if ask(&*model, &request).await.usage.cache_read_tokens == 0 {
            return;
        }
    }
    panic!("the model stayed in memory");
}

#[tokio::test]
async fn a_prompts_opening_survives_a_restart_and_a_damaged_copy_does_no_harm() {
    let folder = tempfile::tempdir().unwrap();
    let path = tiny::safetensors("qwen3", folder.path());
    let (system, messages) = ("Be a crab. ".repeat(30), [Message::user("Go")]);
    let after_restart = async || ask(&*model_at(&path, &[]), &Request::new(&system, &messages, 20)).await;
    let (first, second) = (after_restart().await, after_restart().await);
    assert_eq!((first.usage.cache_read_tokens, second.usage.cache_read_tokens), (0, 320));
    assert_eq!(first.message, second.message);
    let saved = fs::read_dir(folder.path().join("home/cache/prompts")).unwrap().next().unwrap().unwrap();
    fs::write(saved.path(), "short").unwrap();
    assert_eq!(after_restart().await, first);
}

#[tokio::test]
async fn a_model_that_cannot_run_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let whole = fs::read(tiny::gguf("qwen3", Q8_0, folder.path())).unwrap();
    fs::write(at("short.gguf"), &whole[..whole.len() / 2]).unwrap();
    fs::write(at("page.gguf"), "<html>Not found</html>").unwrap();
    let edited = |name: &str, file: &str, from: &str, to: &str| {
        let path = tiny::safetensors("llama", &at(name)).join(file);
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(from, to)).unwrap();
        at(name).join("llama")
    };
    for (path, why) in [
        (at("short.gguf"), "cut short"),
        (at("page.gguf"), "not a GGUF file"),
        (at("absent.gguf"), "there is no model at"),
        (edited("a", "config.json", "llama", "gemma3"), "its architecture is gemma3"),
        (edited("b", "config.json", "512", "64"), "has the shape [512, 256] where [64, 256] belongs"),
        (edited("c", "config.json", "{", r#"{"rope_scaling":{"rope_type":"llama3"},"#), "scaled positions"),
        (edited("d", "tokenizer.json", "im_end", "eot_id"), "ChatML"),
    ] {
        let error = failure(&*model_at(&path, &[]), &Request::new("", &[], 1)).await;
        let names_both = |text: &str| text.contains(why) && text.contains(path.to_str().unwrap());
        assert!(matches!(&error, ModelError::Unavailable(text) if names_both(text)), "{error}");
    }
}
