//! An agent in three lines: `cargo run --example ask -- "Which file here is the largest?"`

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let task = std::env::args().nth(1).unwrap_or("Say in one sentence what this folder holds.".into());

    let agent = pagu::agent().await?;
    let outcome = agent.run(task).await;
    println!("{}", outcome.result);

    anyhow::ensure!(outcome.status == pagu::Status::Done, "the task was not finished");
    Ok(())
}
