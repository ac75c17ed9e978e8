//! `pagu retire` and `pagu revive`: moving a crab's folder out of `crabs/` and back.

use std::fs;

use anyhow::{Context, Result, ensure};
use pagu_config::{Config, Home};
use pagu_crab::Crab;
use pagu_protocol::Input;
use serde_json::json;

use super::{find, id_of, open};

#[derive(clap::Args)]
pub struct Args {
    /// A crab's id or name
    crab: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn ids(home: &Home) -> Vec<String> {
    let crabs = fs::read_dir(home.retired()).into_iter().flatten().flatten().filter(|crab| crab.path().is_dir());
    let mut ids: Vec<_> = crabs.filter_map(|crab| crab.file_name().into_string().ok()).collect();
    ids.sort();
    ids
}

pub fn retire(args: Args, config: &Config) -> Result<()> {
    let (home, id) = (&config.home, id_of(&config.home, &args.crab)?);
    // One that cannot be opened is not at work either.
    if let Ok(crab) = open(config, Some(&id)) {
        bring_to_rest(&crab)?;
    }
    let mut names = std::iter::once(id.clone()).chain((2..).map(|number| format!("{id}-{number}")));
    let name = names.find(|name| !home.retired().join(name).exists()).unwrap_or_default();
    let place = home.retired().join(&name);
    let moved = fs::create_dir_all(home.retired()).and_then(|()| fs::rename(home.crabs().join(&id), &place));
    moved.with_context(|| format!("cannot move {id} to {}; check the permissions", place.display()))?;
    match args.json {
        true => println!("{}", json!({"id": name, "folder": place.to_string_lossy()})),
        false => println!(
            "Retired {id} to {}.\n`pagu revive {name}` brings it back; deleting that folder ends it for good.",
            place.display()
        ),
    }
    Ok(())
}

/// A step that went on would write to the folder's old place.
fn bring_to_rest(crab: &Crab) -> Result<()> {
    crab.inbox().send(Input::Pause { on: true }, None)?;
    super::talk::bring_to_stop(crab)
}

pub fn revive(args: Args, home: &Home) -> Result<()> {
    let id = find(&ids(home), &args.crab)
        .with_context(|| format!("no crab `{}` is retired. `pagu crabs --retired` lists them", args.crab))?;
    let (from, to) = (home.retired().join(&id), home.crabs().join(&id));
    ensure!(!to.exists(), "there is already a crab `{id}`. Rename the folder {}, and revive that", from.display());
    let moved = fs::create_dir_all(home.crabs()).and_then(|()| fs::rename(&from, &to));
    moved.with_context(|| format!("cannot move {id} to {}; check the permissions", to.display()))?;
    match args.json {
        true => println!("{}", json!({"id": id, "folder": to.to_string_lossy()})),
        false => println!("{id} is back, and paused. `pagu resume {id}` lets it carry on."),
    }
    Ok(())
}
