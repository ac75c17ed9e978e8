//! `pagu model`: which model is in use and why, whether it works, and what it has cost.

use std::{process::ExitCode, time::Instant};

use anyhow::Result;
use pagu_config::{Config, Provider};
use pagu_llm::{Caps, Charge, ModelInfo, Models, Request, Spend};
use pagu_protocol::{Message, ToolSpec, text::one_line};
use serde_json::json;

use super::wiring;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make one small call, to see whether the model answers and can call a tool
    Test,
    /// Save another model in config.toml
    Set {
        /// openai, anthropic, gemini, ollama, openrouter, custom, local or none
        provider: Provider,
        /// Left out, the provider's default
        model: Option<String>,
        /// The server's address, with its /v1
        #[arg(long)]
        url: Option<String>,
    },
}

pub async fn run(Args { action, json }: Args, config: Config) -> Result<ExitCode> {
    match action {
        None => show(&config, json).await?,
        Some(Action::Test) => test(&config, json).await?,
        Some(Action::Set { provider, model, url }) => set(&config, provider, model, url, json).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn show(config: &Config, json: bool) -> Result<()> {
    let providers = wiring::providers(config)?;
    let choice = providers.choice(config).await?;
    let models = match choice.provider {
        Provider::None => None,
        _ => Some(providers.models(config).await?),
    };
    let info = models.as_ref().map(|models| models.info());
    let priced_as = models.as_ref().and_then(|models| models.priced_as());
    let today = providers.meter().today(&models.as_ref().map_or(Caps::default(), |models| models.caps()))?;
    models.iter().for_each(|models| tell(models));
    if json {
        let mut shown = json!(choice);
        (shown["info"], shown["today"]) = (json!(info), json!(today));
        (shown["fallback"], shown["chore_model"]) = (json!(config.models.fallback), json!(config.models.chore_model));
        shown["priced_as"] = json!(priced_as);
        println!("{shown}");
        return Ok(());
    }
    let line = |label: &str, text: &str| println!("{label:<9} {text}");
    line("Provider", &format!("{}, because {}", choice.provider, choice.why));
    if let Some(info) = &info {
        line("Model", &describe(info));
        let stand_in = priced_as.iter().map(|other| format!(" (not listed, so as for {other})"));
        line("Price", &(price(info) + &stand_in.collect::<String>()));
        line("Caps", &caps(today.caps));
    }
    line("Today", &used(&today));
    if !config.models.fallback.is_empty() {
        line("Fallback", &config.models.fallback.join(", then "));
    }
    config.models.chore_model.iter().for_each(|model| line("Chores", model));
    Ok(())
}

fn describe(info: &ModelInfo) -> String {
    let small = if info.small { "; small, so it gets few tools and some examples" } else { "" };
    let blind = if info.sees_images { "" } else { "; sees no images" };
    format!("{} (window of {} tokens{blind}{small})", info.name, info.context_window)
}

fn price(info: &ModelInfo) -> String {
    match info.price {
        None => "unknown; set `price_input` and `price_output` so that a cap in dollars can hold".into(),
        Some(price) if price.is_free() => "free".into(),
        Some(price) => {
            format!("${} in, ${} cached, ${} out, for a million tokens", price.input, price.cache_read, price.output)
        }
    }
}

pub fn caps(caps: Caps) -> String {
    match (caps.usd, caps.tokens) {
        (Some(usd), Some(tokens)) => format!("${usd} and {tokens} tokens a day"),
        (Some(usd), None) => format!("${usd} a day"),
        (None, Some(tokens)) => format!("{tokens} tokens a day"),
        (None, None) => "none".into(),
    }
}

pub fn used(today: &Spend) -> String {
    let cost = match today.unpriced_tokens {
        0 => dollars(Some(today.usd)),
        _ if today.usd == 0.0 => "cost unknown".into(),
        unpriced => format!("{} plus {unpriced} tokens of unknown price", dollars(Some(today.usd))),
    };
    format!("{} call{}, {} tokens, {cost}", today.calls, if today.calls == 1 { "" } else { "s" }, today.tokens)
}

pub fn dollars(usd: Option<f64>) -> String {
    match usd {
        None => "unknown".into(),
        Some(0.0) => "$0".into(),
        Some(usd) => format!("${usd:.*}", if usd < 0.001 { 6 } else { 4 }),
    }
}

fn tell(models: &Models) {
    models.take_notices().iter().for_each(|notice| tracing::warn!("{notice}"));
}

async fn test(config: &Config, json: bool) -> Result<()> {
    let models = wiring::providers(config)?.models(config).await?;
    let tools = [ToolSpec {
        name: "read_file".into(),
        description: "Read a file.".into(),
        parameters: json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}).into(),
    }];
    let messages = [Message::user("What does tides.txt say?")];
    let request = Request { tools: &tools, ..Request::new("", &messages, 1_024) };
    let started = Instant::now();
    let reply = models.ask(&request, &Charge::owner("test"), &|_| ()).await;
    tell(&models);
    let (reply, seconds, info) = (reply?, started.elapsed().as_secs_f64(), models.info());
    let called = reply.message.calls.iter().any(|call| call.name == "read_file");
    if json {
        let (provider, model, usage) = (info.provider, info.name, reply.usage);
        let result =
            json!({"provider": provider, "model": model, "called_tool": called, "seconds": seconds, "usage": usage});
        println!("{result}");
        return Ok(());
    }
    let (tokens, cost) = (reply.usage.tokens(), dollars(reply.usage.usd));
    println!("{}:{} answered in {seconds:.1} s ({tokens} tokens, cost {cost}).", info.provider, info.name);
    match called {
        true => println!("It called the tool that it was offered."),
        false => {
            println!("It did not call the tool that it was offered, and said: {}", one_line(&reply.message.text, 200))
        }
    }
    Ok(())
}

async fn set(
    config: &Config,
    provider: Provider,
    model: Option<String>,
    url: Option<String>,
    json: bool,
) -> Result<()> {
    let changes = config.model_changes(provider, model, url)?;
    config.save(&changes)?;
    for (key, _) in changes.iter().filter(|(key, _)| !["provider", "model", "base_url"].contains(key)) {
        tracing::warn!("`{key}` described the old model, so it is removed from config.toml");
    }
    eprintln!("Saved in {}.", config.home.config().display());

    let config = config.reload()?;
    for key in ["provider", "model", "base_url"] {
        if let Some(origin) = config.fixed_by(key) {
            tracing::warn!("`{key}` is also set in {origin}, which wins. Remove it there");
        }
    }
    if let Err(error) = show(&config, json).await {
        tracing::warn!("it cannot be used yet: {error}");
    }
    Ok(())
}
