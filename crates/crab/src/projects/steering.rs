//! The owner steering a project: by a command, by a few set phrases, or through the model's `project` tool.

use std::sync::LazyLock;

use pagu_protocol::{Event, Origin, text::one_line};
use pagu_runtime::Scope;
use pagu_tools::{FnTool, Output};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Project, ProjectState, Projects, StepKind};
use crate::{Crab, Error, Result, journal};

const MOST_TEXT_CHARS: usize = 2_000;
const MOST_FACTS: usize = 30;

static PHRASE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"(?ix)^(?:please,?\s+)?(?:
            (?<more>more\s+like) | (?<deeper>(?:go|dig)\s+deeper)(?:\s+(?:on|into|in))? | (?<drop>drop) |
            (?<watch>keep\s+me\s+up[\s-]to[\s-]date\s+(?:on|about|with)) |
            (?<keep>keep\s+(?:this|that|it)\s+up[\s-]to[\s-]date)
        )\b[\s:,]*(?<rest>[^\n]*?)(?:,?\s*please)?[.!]*$",
    )
    .ok()
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Steer {
    Deeper,
    More,
    Drop,
    Resume,
    Tell,
    Watch,
    Unwatch,
    Recheck,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Order {
    action: Steer,
    /// Such as P3. To watch a new subject, leave it out
    #[serde(default)]
    project: String,
    /// What to go deeper on; the subject, feed or page to watch
    #[serde(default)]
    text: String,
}

impl Crab {
    pub(crate) fn project_tool(&self) -> FnTool {
        let obey = |crab: Crab, scope: Scope, order: Order| async move { crab.projects().obey(&scope, order) };
        let description = "Steer a project as your owner asks: deeper, more (like this), drop, resume, tell (their \
                           message is a fact for it), watch (keep them up to date), unwatch, recheck.";
        self.own("project", description, obey)
    }
}

impl Projects<'_> {
    /// On disk when this returns, with what to tell the owner.
    pub fn steer(&self, id: &str, steer: Steer, text: &str) -> Result<(Project, String)> {
        let text = text.trim();
        if text.chars().count() > MOST_TEXT_CHARS || steer == Steer::Tell && text.is_empty() {
            return Err(Error::Invalid(format!("that takes a text of 1 to {MOST_TEXT_CHARS} characters")));
        }
        let steered = self.journal.change(|_| {
            let mut project = self.get(id)?;
            let (was, has_report) = (project.state, project.report.is_some());
            let name = format!("“{}” ({})", project.title, project.id);
            let words = match steer {
                Steer::Deeper | Steer::Tell => {
                    if steer == Steer::Tell && !project.facts.iter().any(|fact| fact == text) {
                        project.facts.push(text.into());
                        project.private = true;
                    }
                    let is_taken = project.add_step(StepKind::Deepen, text, true) || steer == Steer::Deeper;
                    if project.facts.len() > MOST_FACTS || !is_taken && project.steps.iter().all(|it| it.text != text) {
                        return Err(Error::Invalid(format!("{name} has all that it can hold. Begin another project")));
                    }
                    // The first report takes in the facts as it is written.
                    project.steps.retain(|step| has_report || step.text != text || steer == Steer::Deeper);
                    format!("I will {} {name}.", if steer == Steer::Tell { "work that into" } else { "go deeper into" })
                }
                Steer::More => {
                    project.liked = true;
                    format!("I will look for more like {name}.")
                }
                Steer::Drop => {
                    self.unwatch(&mut project, "")?;
                    (project.state, project.liked, project.progress) = (ProjectState::Dropped, false, None);
                    (project.steps, project.news) = Default::default();
                    format!("I have dropped {name}, and will keep off it. Its files stay.")
                }
                Steer::Resume => format!("I will go on with {name}."),
                Steer::Watch => {
                    self.watch(&mut project, text)?;
                    let watched = Some(project.watching.join("; ")).filter(|all| !all.is_empty());
                    format!(
                        "I will keep you up to date on {name}, by watching: {}",
                        watched.unwrap_or("its sources".into())
                    )
                }
                Steer::Unwatch => {
                    self.unwatch(&mut project, text).map(|()| format!("I watch that no more for {name}."))?
                }
                Steer::Recheck => {
                    self.make_due(Some(&project)).map(|()| format!("I will reread the sources of {name}."))?
                }
            };
            if matches!(steer, Steer::Deeper | Steer::Tell | Steer::Resume | Steer::Watch) {
                if !has_report {
                    project.steps.retain(|step| step.kind != StepKind::Research);
                    project.steps.insert(
                        0,
                        super::ProjectStep { kind: StepKind::Research, text: String::new(), by_owner: true },
                    );
                }
                project.by_owner = true;
                project.reopen();
            }
            self.store(&project)?;
            // What is dropped has no claims to keep true.
            if (was == ProjectState::Dropped) != (project.state == ProjectState::Dropped) {
                self.reconsider(&project.id)?;
            }
            self.rouse()?;
            self.tell(&project, &words)?;
            Ok((self.get(&project.id)?, words))
        })?;
        self.write_index().map(|()| steered)
    }

    /// A model's word is not the owner's, so a fact or an address counts only as their last message has it.
    fn obey(&self, scope: &Scope, Order { action, project, text }: Order) -> Result<Output> {
        if scope.origin() != &Origin::Owner {
            return Err(Error::Invalid("only your owner steers projects".into()));
        }
        let messages = self.db.read(|tx| journal::latest(tx, &["message"], 5))?.into_iter().rev();
        let said: Vec<_> = messages
            .filter_map(|entry| match entry.event {
                Event::Message { text, from: Origin::Owner, .. } => Some(text),
                _ => None,
            })
            .collect();
        let is_said = said.iter().any(|said| said.contains(text.trim()));
        let (addresses, words): (Vec<_>, Vec<_>) =
            text.split_whitespace().partition(|word| action == Steer::Watch && pagu_research::is_address(word));
        let addresses: Vec<_> = addresses.iter().map(|it| it.trim_end_matches([',', ';', '.', ')'])).collect();
        if let Some(address) = addresses.iter().find(|address| !said.iter().any(|said| said.contains(*address))) {
            return Err(Error::Invalid(format!("your owner has not named {}", one_line(address, 200))));
        }
        let text = match action {
            Steer::Tell if !is_said || text.trim().is_empty() => {
                one_line(said.first().map_or("", |it| it), MOST_TEXT_CHARS)
            }
            _ => words.join(" "),
        };
        let (id, text) = match project.trim() {
            "" if action == Steer::Watch => {
                let subject = if text.is_empty() { addresses.join(" ") } else { text };
                (self.about(&subject)?.map_or_else(|| self.asked(&subject, true), Ok)?.id, String::new())
            }
            id => (id.into(), text),
        };
        let mut words = String::new();
        for text in addresses.iter().copied().chain([&*text]) {
            words = self.steer(&id, action, text)?.1;
        }
        Ok(Output::ok(words))
    }

    /// What a message of the owner's orders, if it is one of the set phrases and it is clear which project is meant.
    pub(crate) fn order_in(&self, message: &str) -> Result<Option<Order>> {
        let Some(phrase) = PHRASE.as_ref().and_then(|phrase| phrase.captures(message.trim())) else { return Ok(None) };
        let (rest, has) = (phrase["rest"].trim(), |name| phrase.name(name).is_some());
        let action = match () {
            () if has("more") => Steer::More,
            () if has("deeper") => Steer::Deeper,
            () if has("drop") => Steer::Drop,
            () => Steer::Watch,
        };
        let order = |project: Option<Project>, text: &str| {
            project.map(|it| Order { action, project: it.id, text: text.into() })
        };
        let is_bare = ["", "it", "this", "that", "this one", "that one"].contains(&&*rest.to_lowercase());
        let named = if rest.contains(' ') { None } else { self.named_in(rest)? };
        Ok(match action {
            // A message that says more is the model's to understand.
            _ if rest.chars().count() > MOST_TEXT_CHARS || [". ", "? ", "! "].iter().any(|it| rest.contains(it)) => {
                None
            }
            _ if is_bare => order(self.last_spoken_of()?, ""),
            _ if named.is_some() => order(named, ""),
            // A crab in a project may be meant to watch something there.
            Steer::Watch if has("watch") && self.crab.identity.project.is_none() => {
                Some(Order { action, project: String::new(), text: rest.into() })
            }
            Steer::Deeper => order(self.about(rest)?.or(self.last_spoken_of()?), rest),
            Steer::More => order(self.about(rest)?, ""),
            _ => None,
        })
    }

    /// "It" is a project only if the crab's last words named one.
    pub(crate) fn last_spoken_of(&self) -> Result<Option<Project>> {
        let last = self.db.read(|tx| journal::latest(tx, &["said"], 1))?.pop().map(|entry| entry.event);
        let Some(Event::Said { text, .. }) = last else { return Ok(None) };
        // A digest names several.
        let mut named = text.lines().filter_map(|line| self.named_in(line).ok().flatten());
        let first = named.next();
        Ok(first.filter(|first| named.all(|other| other.id == first.id)))
    }
}
