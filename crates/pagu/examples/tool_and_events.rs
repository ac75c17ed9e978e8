//! A tool of your own, a stream of events, and cancellation at Ctrl-C: `cargo run --example tool_and_events`

use pagu::Event;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Text {
    /// The text to count
    text: String,
}

async fn count_words(Text { text }: Text) -> anyhow::Result<String> {
    Ok(text.split_whitespace().count().to_string())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let tool = pagu::tool("count_words", "Count the words in a text.", count_words).reads_only();
    let agent = pagu::agent().await?.tool(tool).allow_only_tools(["count_words"]).max_rounds(5);

    let mut run = agent.start("Count the words in the text \"every crab outgrows its shell\".");
    loop {
        tokio::select! {
            _ = tokio::signal::ctrl_c() => run.cancel(),
            event = run.event() => match event {
                Some(Event::Text { text }) => print!("{text}"),
                Some(other) => println!("{other:?}"),
                None => break,
            },
        }
    }
    let outcome = run.outcome().await;
    println!("\n{:?} after {} rounds and {} tokens", outcome.status, outcome.rounds, outcome.usage.tokens());
    Ok(())
}
