//! What a crab is told: who it is, which never changes, and the one message that opens each cycle.

use std::io;

use pagu_llm::ModelInfo;
use pagu_memory::Query;
use pagu_protocol::{Event, Image, Message, Origin, Trigger, text};

use pagu_sandbox::DiskWorkspace;
use pagu_tools::Profile;

use crate::{
    Crab, Result, World,
    cycle::Form,
    inbox::{self, Item},
    journal::{self, Slot},
    life::Life,
    news::{News, speaker},
    plan,
    projects::{INDEX, PROMPTS},
    prompt::{data, fill, fit, list, section, sections},
    small::SMALL,
};
use pagu_config::{Config, Escalation};
use pagu_protocol::Clock;
use pagu_store::Db;

const MOODS: &str = include_str!("../prompts/moods.md");
const NUDGES: &str = include_str!("../prompts/nudges.md");
const SMALL_SYSTEM: &str = include_str!("../prompts/small-system.md");
/// How much of `OPERATOR.md` a crab reads.
pub const MOST_ORDERS_BYTES: usize = 32_000;
/// What even the smallest model is given of them.
const LEAST_ORDERS_BYTES: usize = 6_000;
const MOST_SCHEMA_BYTES: usize = 2_000;
const WAKING_BYTES: usize = 2_750;
const RECENT_EVENTS: usize = 4;
/// Memories this young are in the prompt already, as recent events.
const TOO_FRESH: jiff::SignedDuration = jiff::SignedDuration::from_secs(30);

pub(crate) struct Opening {
    pub message: Message,
    pub mood: Option<String>,
    pub shows_room: bool,
    pub form: Form,
}

/// The changing parts of a cycle's opening message. Empty ones are left out.
#[derive(Default)]
struct Parts {
    plan: String,
    files: String,
    focus: String,
    projects: String,
    memories: String,
    recent: String,
    ask: String,
}

/// Puts together what the model is told at the start of a cycle.
#[derive(Clone, Copy)]
pub(crate) struct Prompts<'a> {
    pub(crate) crab: &'a Crab,
    pub(crate) db: &'a Db,
    pub(crate) clock: &'a dyn Clock,
    pub(crate) config: &'a Config,
}

impl<'a> Prompts<'a> {
    /// The same bytes from cycle to cycle, so that providers can cache it.
    pub(crate) fn system_prompt(&self, model: &ModelInfo) -> Result<String> {
        let project = self.crab.identity.project.as_ref().map(|project| project.display().to_string());
        let values = [
            ("persona", self.persona(model)),
            ("project", project.unwrap_or_default()),
            ("box", self.crab.box_path().display().to_string()),
            ("orders", self.manner() + &self.orders_for(model)?),
            ("schema", self.owners_file("knowledge-schema.md", MOST_SCHEMA_BYTES)?),
            ("core", self.crab.notes().core_memory()?),
        ];
        let template = if model.small { SMALL_SYSTEM } else { include_str!("../prompts/system.md") };
        let profile = if model.small { Profile::Small } else { Profile::Crab };
        // Notes that a crab left in its own box must not become its orders.
        let skills_and_notes = match &self.crab.identity.project {
            Some(project) => {
                pagu_tools::instructions(&DiskWorkspace::open(project, self.config)?, self.config, profile)
            }
            None => pagu_tools::instructions(&pagu_sandbox::MemoryWorkspace::default(), self.config, profile),
        };
        Ok(fill(template, &values) + &skills_and_notes)
    }

    pub(crate) fn persona(&self, model: &ModelInfo) -> String {
        let identity = &self.crab.identity;
        let values = [
            ("name", identity.name.as_str()),
            ("temperament", &identity.traits.temperament),
            ("domains", &identity.traits.domains.join("; ")),
            ("styles", &identity.traits.thinking_styles.join(", and by ")),
            ("about", identity.about.as_deref().unwrap_or_default()),
        ];
        // A small model mixes whatever it is told about itself into its notes.
        fill(if model.small { section(SMALL, "persona") } else { include_str!("../prompts/persona.md") }, &values)
    }

    /// The owner's settings on how to deal with them, as orders.
    pub(crate) fn manner(&self) -> String {
        let language = self.config.duty.language.as_deref().map(|name| text::one_line(name, 40));
        let language =
            language.map(|name| format!("Speak to your owner in this language: {name}.\n")).unwrap_or_default();
        language
            + match self.config.duty.escalation {
                Escalation::Conservative => {
                    "Ask your owner before any step that they have not named, and tell them of anything unusual.\n"
                }
                Escalation::Balanced => "",
                Escalation::Autonomous => {
                    "Decide for yourself within your permissions. Turn to your owner only when you are blocked, or a step cannot be undone.\n"
                }
            }
    }

    pub(crate) fn orders(&self) -> Result<String> {
        self.owners_file("OPERATOR.md", usize::MAX)
    }

    /// At four bytes a token, they take at most a quarter of the context. The owner must know of orders that go unread.
    fn orders_for(&self, model: &ModelInfo) -> Result<String> {
        let (orders, room) =
            (self.orders()?, (model.context_window as usize).clamp(LEAST_ORDERS_BYTES, MOST_ORDERS_BYTES));
        if orders.len() > room {
            let unread = text::one_line(&orders[orders.floor_char_boundary(room)..], 60);
            let news = format!(
                "I can read only {room} of the {} bytes of my OPERATOR.md, so I cannot follow it from \"{unread}\" on. \
                 Please shorten it.",
                orders.len()
            );
            let sql = "SELECT 1 FROM events WHERE type = 'said' AND data ->> 'text' = ?";
            if !self.db.read(|tx| tx.prepare_cached(sql)?.exists([&news]))? {
                self.crab.assignments().tell_owner(&news)?;
            }
        }
        Ok(fit(&orders, room))
    }

    /// A file beside the box, where the crab cannot change it, without its comments.
    fn owners_file(&self, name: &str, bytes: usize) -> Result<String> {
        let file = match pagu_config::read_file(&self.crab.folder().join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            file => file?,
        };
        let orders = format!("-->{}", text::decode(&file));
        let outside_comments = orders.split("<!--").filter_map(|piece| Some(piece.split_once("-->")?.1));
        Ok(fit(&outside_comments.collect::<String>(), bytes))
    }

    pub(crate) async fn nudge(
        &self,
        trigger: Trigger,
        news: Option<&News>,
        life: &Life,
        model: &ModelInfo,
        world: &World,
    ) -> Result<Opening> {
        let mut dice = fastrand::Rng::with_seed(world.seed ^ self.crab.identity.genome.number("cycle", life.cycles));
        if model.small {
            return self.crab.small_opening(news, life, &mut dice).await;
        }
        let mut mood = None;
        let compiled = if life.waking { self.crab.notes().compiled()? } else { String::new() };
        let parts = match (news, trigger) {
            (Some(news), _) => self.for_owner(news).await?,
            (None, Trigger::Wake) => self.on_waking(&compiled)?,
            (None, Trigger::Focus) => self.in_focus_mode()?,
            (None, _) => {
                let (name, ask) = dice.choice(sections(MOODS)).unwrap_or_default();
                mood = Some(name.into());
                self.thinking_freely(life, ask, &mut dice).await?
            }
        };
        let room: Option<Image> = self.db.read(|tx| Slot::Snapshot.get(tx))?;
        let room = room.filter(|_| model.sees_images);
        let values = [
            ("plan", parts.plan.as_str()),
            ("files", &parts.files),
            ("compiled", &compiled),
            ("focus", &parts.focus),
            ("projects", &parts.projects),
            ("memories", &data("your memory", &parts.memories)),
            ("recent", &parts.recent),
            ("room", if room.is_some() { "The last picture" } else { "" }),
            ("ask", &parts.ask),
            ("write_up", if news.is_some() { "" } else { write_up(life.cycles_only_reading) }),
            ("now", &self.clock.local().strftime("%A %-d %B %Y, %H:%M").to_string()),
        ];
        let shows_room = room.is_some();
        let images = news.into_iter().flat_map(|news| news.images.clone()).chain(room).collect();
        let message = Message::User { text: fill(include_str!("../prompts/cycle.md"), &values), images };
        Ok(Opening { message, mood, shows_room, form: Form::Open })
    }

    async fn for_owner(&self, news: &News) -> Result<Parts> {
        let ask = news.text.clone();
        if news.has_files && !news.has_messages {
            return Ok(Parts { ask, ..Parts::default() });
        }
        let (focus, memories) = (self.focus(), self.recalled(&news.words, 3, 200, None).await?);
        Ok(Parts {
            focus,
            projects: self.project_in(&news.words)?,
            memories,
            recent: self.recent(&["said", "thought", "undone"], 250)?,
            ask,
            ..Parts::default()
        })
    }

    /// The card of the project that a message is about, and what the library says on it.
    fn project_in(&self, words: &str) -> Result<String> {
        let (projects, found) = (self.crab.projects(), self.crab.projects().bearing_on(words)?);
        let project = projects.named_in(words)?.or(found.first().map(|best| best.project.clone()));
        let Some(project) = project.or(projects.last_spoken_of()?) else { return Ok(String::new()) };
        let claims = found.iter().take(3).flat_map(|it| it.matches.iter().map(move |claim| (&it.project.id, claim)));
        let claims = claims.map(|(id, claim)| format!("{} ({id}) {}", text::one_line(&claim.sentence, 500), claim.url));
        let claims = data("your reports", &list(claims, 1_000));
        let values = [("card", projects.card_for_model(&project)), ("claims", claims), ("id", project.id)];
        Ok(fill(section(PROMPTS, "message"), &values))
    }

    /// A free cycle sees all projects, and ends with the next question.
    fn choosing(&self, ask: String) -> Result<Parts> {
        let projects = self.crab.projects();
        Ok(Parts {
            projects: projects.overview()?,
            ask: format!("{ask}\n\n{}", projects.how_to_ask()?),
            ..Parts::default()
        })
    }

    fn on_waking(&self, compiled: &str) -> Result<Parts> {
        // Core memory and compiled notes come first, and the rest shrinks to keep the request small.
        let left = WAKING_BYTES.saturating_sub(self.crab.notes().core_memory()?.len() + compiled.len());
        let share = |bytes: usize| bytes * left.clamp(500, 2_500) / 2_500;
        let memories = self.crab.vault.recent(share(5))?.into_iter().map(|memory| memory.content);
        let (plan, files) =
            (fit(&self.crab.read_plan(), share(1_500)), fit(&self.crab.newest_files(30)?.join(", "), share(450)));
        let is_newborn = plan.is_empty() && files.is_empty();
        let focus_mode = self.db.read(|tx| Slot::Focus.get(tx))?;
        let ask = match (focus_mode, is_newborn) {
            (true, _) => return Ok(Parts { plan, ..self.in_focus_mode()? }),
            (false, true) => self.ask("born", self.subject(0)),
            (false, false) => self.ask("wake", self.subject(0)),
        };
        Ok(Parts { plan, files, memories: list(memories, 110), ..self.choosing(ask)? })
    }

    fn in_focus_mode(&self) -> Result<Parts> {
        let given = self.db.read(|tx| journal::latest(tx, &["file_dropped", "message"], 5))?;
        let given = given.into_iter().filter_map(|entry| match entry.event {
            Event::FileDropped { path } => Some(format!("the file {path}")),
            Event::Message { text, from: Origin::Owner, .. } => Some(format!("the message: {text}")),
            _ => None,
        });
        let ask = self.ask("focus", &list(given, 200));
        Ok(Parts { recent: self.recent(&["thought", "wrote"], 200)?, ask, ..Parts::default() })
    }

    async fn thinking_freely(&self, life: &Life, mood: &str, dice: &mut fastrand::Rng) -> Result<Parts> {
        // The reports are among the projects.
        let mut files = self.crab.newest_files(40)?;
        files.retain(|path| !path.starts_with("research/") && !path.starts_with("logs/") && path != INDEX);
        let files = fit(&files.join(", "), 200);
        if life.repeating {
            // Its own recent thoughts are what holds it in the rut, so they are left out.
            let elsewhere = self.curiosity(dice.usize(..));
            let subject = self
                .crab
                .identity
                .about
                .as_ref()
                .map_or(elsewhere.into(), |about| format!("{about}, as seen from {elsewhere}"));
            return Ok(Parts { files, ..self.choosing(self.ask("repeating", &subject))? });
        }
        let focus = self.focus();
        let ask = fill(mood, &[("subject", self.subject(dice.usize(..)))]);
        let ask = if focus.is_empty() { ask } else { self.ask("focused", &ask) };
        let cue = self.last_thought()?.unwrap_or(focus.clone());
        let in_mind = self.crab.vault.recent(2 * RECENT_EVENTS)?.last().map(|memory| memory.timestamp);
        let memories = self.recalled(&cue, 2, 300, in_mind.max(Some(self.clock.now() - TOO_FRESH))).await?;
        let recent = self.recent(&["thought", "reflection", "said", "undone"], 200)?;
        Ok(Parts { files, focus, memories, recent, ..self.choosing(ask)? })
    }

    pub(crate) fn last_thought(&self) -> Result<Option<String>> {
        let last = self.db.read(|tx| journal::latest(tx, &["thought"], 1))?.pop().map(|entry| entry.event);
        Ok(if let Some(Event::Thought { text, .. }) = last { Some(text) } else { None })
    }

    fn ask(&self, name: &str, subject: &str) -> String {
        fill(section(NUDGES, name), &[("subject", subject)])
    }

    /// The owner's subject, or else one of the crab's curiosities.
    pub(crate) fn subject(&self, pick: usize) -> &'a str {
        self.crab.identity.about.as_deref().unwrap_or(self.curiosity(pick))
    }

    pub(crate) fn curiosity(&self, pick: usize) -> &'a str {
        let domains = &self.crab.identity.traits.domains;
        domains.get(pick.checked_rem(domains.len()).unwrap_or_default()).map_or("anything", String::as_str)
    }

    pub(crate) fn focus(&self) -> String {
        let task = self.crab.sessions().open().ok().flatten().map(|session| text::one_line(&session.task, 300));
        task.unwrap_or_else(|| plan::focus_of(&self.crab.read_plan()))
    }

    pub(crate) async fn recalled(
        &self,
        cue: &str,
        limit: usize,
        bytes: usize,
        before: Option<jiff::Timestamp>,
    ) -> Result<String> {
        // A free thought looks back from a time, and a glance is enough for it.
        let (text, at_a_glance) = (fit(cue, 600), before.is_some());
        let hits =
            self.crab.vault.search(&Query { text, limit: limit + 1, before, at_a_glance, ..Query::default() }).await?;
        let others =
            hits.into_iter().map(|hit| hit.memory).filter(|it| it.content != cue && it.path.as_deref() != Some(INDEX));
        let others = others.map(|it| it.path.map(|path| format!("in {path}: ")).unwrap_or_default() + &it.content);
        Ok(list(others.take(limit), bytes))
    }

    /// The last few events, with what the owner said before them.
    fn recent(&self, types: &[&str], bytes: usize) -> Result<String> {
        let (mut entries, heard) = self.db.read(|tx| {
            let entries = journal::latest(tx, types, RECENT_EVENTS)?;
            let since = entries.first().filter(|_| entries.len() == RECENT_EVENTS).map_or(0, |entry| entry.seq);
            // The newest messages are those that still wait, and have yet to be heard.
            let waiting = inbox::waiting(tx, 0, u32::MAX)?;
            let unheard = waiting.iter().filter(|unheard| matches!(unheard.item, Item::Message(_))).count() as u64;
            let query = "WHERE type = 'message' AND seq > ? ORDER BY seq DESC LIMIT 2 OFFSET ?";
            Ok::<_, crate::Error>((entries, journal::select(tx, query, [since, unheard].map(journal::sql))?))
        })?;
        entries.extend(heard);
        let cleared: u64 = self.db.read(|tx| Slot::Cleared.get(tx))?;
        entries.retain(|entry| entry.seq > cleared);
        entries.sort_by_key(|entry| entry.seq);
        let lines = entries.into_iter().filter_map(|entry| match entry.event {
            Event::Thought { text, .. } => Some(format!("You thought: {text}")),
            Event::Reflection { text, .. } => Some(format!("You realised: {text}")),
            Event::Said { text, .. } => Some(format!("You said: {text}")),
            Event::Message { text, from, .. } => Some(format!("{} said: {text}", speaker(&from))),
            Event::Undone { text, .. } => Some(format!("Your owner: {text}")),
            Event::Wrote { path } => Some(format!("You wrote {path}")),
            _ => None,
        });
        Ok(list(lines, bytes))
    }
}

fn write_up(cycles_only_reading: u32) -> &'static str {
    match cycles_only_reading {
        0..3 => "",
        3..5 => section(NUDGES, "write up"),
        5.. => section(NUDGES, "write up now"),
    }
}
