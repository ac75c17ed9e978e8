//! What one model does differently: known from a table, and learned from what its server refuses.

use super::failure::{Failure, Meaning};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Quirks {
    pub fixed_temperature: bool,
    /// The output limit is `max_completion_tokens`, not `max_tokens`.
    pub completion_tokens_field: bool,
    pub most_output_tokens: Option<u32>,
    /// It thinks unless told not to, at the expense of the output limit.
    pub thinks: bool,
    /// It takes a level of effort, and is asked for a low one.
    pub reasons: bool,
    pub thinking_off: Off,
    /// On Chat Completions it calls tools only when it is told not to reason.
    pub no_reasoning_with_tools: bool,
    /// It refuses a schema that bounds a number or a length.
    pub plain_schemas: bool,
    /// Thinking takes a number of tokens, not a level.
    pub thinking_budget: bool,
    /// Its thinking blocks are void once anything before them has changed.
    pub bound_thinking: bool,
    /// Its own earlier reasoning was refused, so none is sent back.
    pub no_replay: bool,
    pub no_stream_usage: bool,
    pub no_answer_schema: bool,
    pub blind: bool,
    /// Tools are described in the prompt, and the reply is constrained to a call or an answer.
    pub prompted_tools: bool,
}

/// How a model is told not to think.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Off {
    #[default]
    Plainly,
    BetweenTools,
    /// It cannot be, so it gets the lowest effort.
    Never,
}

type Rule = (&'static [&'static str], fn(&mut Quirks));

/// Every rule applies, in order, that names a beginning of the model's name (after its vendor, with `-` for `.`).
const KNOWN: &[Rule] = &[
    (&["o1", "o3", "o4", "gpt-5", "gpt-6"], |it| {
        (it.fixed_temperature, it.completion_tokens_field, it.reasons) = (true, true, true);
    }),
    (&["gpt-3-5", "gpt-4-turbo", "claude-3-haiku", "claude-3-opus"], |it| it.most_output_tokens = Some(4_096)),
    (&["claude-3-5", "deepseek-chat", "gemini-2-0"], |it| it.most_output_tokens = Some(8_192)),
    (&["gpt-4o"], |it| it.most_output_tokens = Some(16_384)),
    (&["gpt-4-1", "claude-opus-4-0", "claude-opus-4-1"], |it| it.most_output_tokens = Some(32_000)),
    (&["claude", "gemini-3", "gemini-4", "kimi-k2-5"], |it| it.fixed_temperature = true),
    (&["claude-3", "claude-haiku-4", "claude-sonnet-4", "claude-opus-4", "gemini-2"], |it| it.thinking_budget = true),
    (&["claude-sonnet-4-6", "claude-opus-4-6", "claude-opus-4-7", "claude-opus-4-8"], |it| it.thinking_budget = false),
    (&["claude"], |it| (it.reasons, it.plain_schemas, it.thinking_off) = (true, true, Off::Never)),
    (&["claude-2", "claude-3", "claude-haiku-4", "claude-sonnet-4", "claude-opus-4"], |it| {
        (it.reasons, it.thinking_off) = (false, Off::Plainly);
    }),
    (&["claude-haiku-5", "claude-sonnet-5", "claude-opus-5"], |it| it.thinking_off = Off::Plainly),
    (&["claude-sonnet-5-5"], |it| it.thinking_off = Off::BetweenTools),
    (&["claude-opus-5-5"], |it| it.thinking_off = Off::Never),
    (&["claude-fable-5-1", "claude-fable-5-2", "claude-haiku-5-5", "claude-sonnet-5-5", "claude-opus-5-5"], |it| {
        it.bound_thinking = true;
    }),
    (&["gpt-5-6", "gpt-6"], |it| it.no_reasoning_with_tools = true),
    (&["gemini-2-5-pro", "gemini-2-5-flash", "deepseek-r", "gpt-oss", "grok-4", "qwq", "qwen3:4b"], |it| {
        it.thinks = true
    }),
    (&["gemini-3", "gemini-4"], |it| it.reasons = true),
    (&["gpt-3-5", "o1-mini", "o3-mini", "gpt-oss", "deepseek-chat", "deepseek-reasoner"], |it| it.blind = true),
];

/// The first rule applies that names words of the refusal and changes something.
const LEARNED: &[Rule] = &[
    (&["temperature"], |it| it.fixed_temperature = true),
    (&["use 'max_completion_tokens'"], |it| it.completion_tokens_field = true),
    (&["max_tokens is too large", "invalid max_tokens", "maximum allowed number of output tokens"], |it| {
        it.most_output_tokens = Some(4_096);
    }),
    (&["bound to a different conversation"], |it| it.bound_thinking = true),
    (&["thinking.type.disabled", "between_tools", "reasoning is mandatory", "does not support 'none'"], |it| {
        it.thinking_off = Off::Never;
    }),
    (&["function tools with reasoning_effort"], |it| it.no_reasoning_with_tools = true),
    // It can neither stop reasoning nor call tools while it does.
    (&["function tools with reasoning_effort"], |it| it.prompted_tools = true),
    (&["stream_options"], |it| it.no_stream_usage = true),
    (&["response_format", "json_schema", "output_config.format"], |it| it.no_answer_schema = true),
    (&["reasoning.effort", "thinking level", "encrypted content is not supported"], |it| it.reasons = false),
    (&["bound to a different conversation", "invalid_encrypted_content", "invalid `signature`"], |it| {
        it.no_replay = true;
    }),
    (&["of type 'reasoning' was provided without", "reasoning_content' is unsupported"], |it| it.no_replay = true),
    (&["does not support tools", "support tool use", "enable-auto-tool-choice", "requires --jinja"], |it| {
        it.prompted_tools = true;
    }),
    (BLIND, |it| it.blind = true),
];

const BLIND: &[&str] = &[
    "image input is not supported",
    "support image",
    "image_url is only supported",
    "unknown variant `image_url`",
    "not a multimodal model",
    "does not support multimodal",
];

impl Quirks {
    pub fn of(model: &str) -> Self {
        let name = model.rsplit('/').next().unwrap_or(model).to_lowercase().replace('.', "-");
        let mut quirks = Self::default();
        // A gateway may put a name of its own in front, as in `azure-gpt-6` and `us.anthropic.claude-opus-4-1`.
        let is_named = |start: &&str| name.starts_with(start) || start.len() > 4 && name.contains(&format!("-{start}"));
        for (_, apply) in KNOWN.iter().filter(|(names, _)| names.iter().any(is_named)) {
            apply(&mut quirks);
        }
        Self { thinks: quirks.thinks || quirks.reasons, ..quirks }
    }

    /// The quirks under which a refused request may pass. Each rule changes something at most once.
    pub(super) fn after(self, refusal: &Failure) -> Option<Self> {
        let is_about_form = matches!(refusal.meaning(), Meaning::Refused) || refusal.status == 500;
        let telling = |(words, _): &&Rule| is_about_form && refusal.says(words);
        LEARNED.iter().filter(telling).find_map(|(_, apply)| {
            let mut learned = self;
            apply(&mut learned);
            (learned != self).then_some(learned)
        })
    }
}
