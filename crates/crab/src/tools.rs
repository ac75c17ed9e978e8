//! A crab's tools: the standard ones, its memory, and `respond` and `move`.

use std::sync::Arc;

use pagu_protocol::{Activity, Event, Location};
use pagu_runtime::Scope;
use pagu_tools::{FnTool, Output, Profile, Toolbox, scoped_tool, tool};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{Crab, Result, journal::Slot, life::Life};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Respond {
    pub message: String,
}

#[derive(Deserialize, JsonSchema)]
struct Move {
    #[schemars(with = "String", extend("enum" = ["desk", "bookshelf", "window", "plant", "bed", "rug", "center"]))]
    location: Location,
}

impl Crab {
    pub(crate) async fn toolbox(&self, scope: &Scope, is_small: bool) -> Toolbox {
        let mut tools = pagu_tools::standard(scope, if is_small { Profile::Small } else { Profile::Crab }).await;
        if !is_small {
            let say = tool("respond", "Say something to your owner, and wait a moment for an answer.", respond);
            tools.add(say.shown_as(Activity::Talking));
            tools.add(self.own("move", "Walk about your room.", walk).shown_as(Activity::Moving));
            tools.add_on_demand(self.research_tool()).add_on_demand(self.project_tool());
            self.add_rhythm_tools(&mut tools);
            self.add_duty_tools(&mut tools);
        }
        tools
    }

    /// A tool that acts on the crab itself.
    pub(crate) fn own<A, F>(&self, name: &str, description: &str, function: fn(Crab, Scope, A) -> F) -> FnTool
    where
        A: DeserializeOwned + JsonSchema + 'static,
        F: Future<Output = Result<Output>> + Send + 'static,
    {
        let crab = Arc::new(self.clone());
        scoped_tool(name, description, move |scope, arguments| function(crab.in_task(scope.task()), scope, arguments))
    }
}

async fn respond(Respond { message }: Respond) -> Result<Output, &'static str> {
    if message.trim().is_empty() { Err("the message is empty") } else { Ok(Output::waiting()) }
}

async fn walk(crab: Crab, _: Scope, Move { location }: Move) -> Result<Output> {
    crab.journal.commit(|tx| crab.save(&Life { location, ..Slot::Life.get(tx)? }, [Event::Moved { location }]))?;
    Ok(Output::ok("You are there."))
}
