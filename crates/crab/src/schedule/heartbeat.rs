//! The heartbeat: the owner's checklist, gone through at intervals, with each alert said once and then summed up daily.

use std::{io, path::PathBuf, sync::LazyLock, time::Duration};

use jiff::{SignedDuration, Timestamp};
use pagu_config::{Hours, write_atomically};
use pagu_protocol::{Event, Origin, text};
use regex::Regex;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::{
    assignment::{self, Kind},
    checklist::{self, Check},
    invalid, when,
};
use crate::Journal;
use crate::{Crab, Result, journal::Slot, life::Life, prompt::fill, thought::is_same};
use pagu_config::Config;
use pagu_protocol::Clock;
use pagu_store::Db;

const MOST_BYTES: usize = 16_000;
const MOST_ALERT_CHARS: usize = 600;
const CLEAN_BEATS_TO_CLEAR: u32 = 2;
/// Each failure of the model in a row doubles the wait.
const MOST_DOUBLINGS: u32 = 3;
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
const DIGEST_EVERY: SignedDuration = SignedDuration::from_hours(24);
const PURPOSE: &str = "heartbeat";

static FINDING: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?i-u)^[-* \t]*(?:item +)?([0-9]{1,3})\**[:.)]\**[ \t]").ok());

/// Something that the owner has been told, and is reminded of once a day.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    /// The checklist item, in full. It is empty when the model named none.
    pub item: String,
    pub text: String,
    pub since: Timestamp,
    /// How many beats have found it.
    pub count: u32,
    /// Beats in a row that have not.
    pub clean: u32,
    /// When it was last in a digest.
    pub reminded: Option<Timestamp>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Pulse {
    last: Option<Timestamp>,
    /// The checklist in which the last beat found nothing.
    clean: Option<Vec<String>>,
    alerts: Vec<Alert>,
    /// How many items the last beat had no room for.
    left_out: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Heartbeat {
    /// `HEARTBEAT.md`
    pub text: String,
    pub items: Vec<String>,
    /// Absent when the heartbeat is off.
    pub every: Option<String>,
    pub active_hours: Option<Hours>,
    pub last: Option<Timestamp>,
    /// Absent when there is nothing to check.
    pub next: Option<Timestamp>,
    pub alerts: Vec<Alert>,
}

/// The checklist that the crab goes through by the clock.
#[derive(Clone, Copy)]
pub struct Heartbeats<'a> {
    pub(crate) crab: &'a Crab,
    pub(crate) db: &'a Db,
    pub(crate) journal: &'a Journal,
    pub(crate) clock: &'a dyn Clock,
    pub(crate) config: &'a Config,
}

impl Heartbeats<'_> {
    pub fn path(&self) -> PathBuf {
        self.crab.folder().join("HEARTBEAT.md")
    }

    pub fn get(&self) -> Result<Heartbeat> {
        let text = match pagu_config::read_file(&self.path()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            file => text::decode(&file?),
        };
        let items = Vec::from_iter(checklist::checks(&text).iter().map(Check::to_string));
        let (settings, now) = (&self.config.rhythm, self.clock.now());
        let Pulse { last, clean, mut alerts, .. } = self.db.read(|tx| Slot::Pulse.get(tx))?;
        alerts.retain(|alert| alert.item.is_empty() || items.contains(&alert.item));
        let (every, active_hours) = (settings.heartbeat.value(), settings.active_hours.clone().value());
        let cooldown = settings.heartbeat_cooldown.value().filter(|_| clean.as_ref() == Some(&items));
        let failures = self.db.read(|tx| Slot::Life.get::<Life>(tx))?.failures;
        let next = every.filter(|_| !items.is_empty()).map(|every| {
            let backed_off = every.0 * 2u32.pow(failures.min(MOST_DOUBLINGS));
            let wait = backed_off.max(cooldown.map_or(SHORTEST_WAIT, |it| it.0)).max(SHORTEST_WAIT);
            // A clock that was set back must not stop the heartbeat.
            let due = last.filter(|last| *last <= now).map_or(now, |last| (last + wait).max(now));
            active_hours.as_ref().map_or(due, |hours| hours.next_open(due, &self.clock.zone()))
        });
        Ok(Heartbeat { text, items, every: every.map(when::spelled), active_hours, last, next, alerts })
    }

    /// Replaces `HEARTBEAT.md`.
    pub fn set(&self, text: &str) -> Result<()> {
        if text.len() > MOST_BYTES {
            return invalid(format!(
                "a checklist is at most {MOST_BYTES} bytes, since the model reads it at every beat"
            ));
        }
        write_atomically(&self.path(), text.as_bytes())?;
        self.crab.warn_of_planted_orders()?;
        self.journal
            .change(|_| self.journal.log(Event::Notice { text: "the heartbeat's checklist was changed".into() }))
    }

    pub fn add(&self, item: &str) -> Result<()> {
        self.set(&checklist::with_item(&self.get()?.text, &text::one_line(item, usize::MAX)))
    }

    /// Hands the checklist to the model if a beat is due, and says when the next one is.
    pub(crate) fn tick(&self, life: &Life) -> Result<Option<Timestamp>> {
        let Heartbeat { text: file, items, next, alerts, .. } = self.get()?;
        let now = self.clock.now();
        if next.is_none_or(|next| next > now) {
            return Ok(next);
        }
        if life.next_attempt > now {
            return Ok(Some(life.next_attempt));
        }
        let (mut lines, mut bytes, mut under) = (Vec::new(), 0, String::new());
        for (number, Check { lead, words }) in (1..).zip(checklist::checks(&file)) {
            let heading = match lead.trim() {
                _ if lead == under => String::new(),
                "" => "\nBesides:\n".into(),
                lead => format!("\n{lead}\n"),
            };
            bytes += heading.len() + words.len();
            if bytes > MOST_BYTES {
                break;
            }
            lines.push(format!("{heading}{number}: {words}\n"));
            under = lead;
        }
        let left_out = items.len() - lines.len();
        let told = alerts.iter().map(|Alert { item, text, .. }| match items.iter().position(|it| it == item) {
            Some(place) => format!("{}: {text}\n", place + 1),
            None => format!("{text}\n"),
        });
        let values = [("checklist", lines.concat()), ("told", told.collect())];
        self.journal.commit(|tx| {
            if left_out > 0 && left_out != Slot::Pulse.get::<Pulse>(tx)?.left_out {
                self.crab.assignments().tell_owner(&format!(
                    "I do not check HEARTBEAT.md from “{}” on. Shorten it to {MOST_BYTES} bytes, since I read it at every beat.",
                    text::one_line(&items[lines.len()], 80)
                ))?;
            }
            if !assignment::is_waiting(tx, PURPOSE)? {
                let prompt = fill(include_str!("../../prompts/heartbeat.md"), &values);
                assignment::add(tx, &prompt, PURPOSE, None, Kind::Heartbeat(items), Origin::Schedule(PURPOSE.into()))?;
            }
            Slot::Pulse.set(tx, &Pulse { last: Some(now), clean: None, alerts, left_out })
        })?;
        Ok(self.get()?.next)
    }

    /// The part of a beat's answer that the owner has not heard.
    pub(super) fn alerts_in(&self, tx: &Connection, items: &[String], answer: &str) -> Result<String> {
        let mut pulse: Pulse = Slot::Pulse.get(tx)?;
        pulse.alerts.iter_mut().for_each(|alert| alert.clean += 1);
        let mut news = Vec::new();
        for (number, words) in findings(answer) {
            let item = number.and_then(|number| items.get(number.checked_sub(1)?));
            // With one item there is no doubt which is meant.
            let item = item.or(items.first().filter(|_| items.len() == 1)).cloned().unwrap_or_default();
            let bare = words.trim_matches(|letter: char| !letter.is_alphanumeric()).to_lowercase();
            if ["", "ok", "fine", "all_quiet", "heartbeat_ok"].contains(&bare.as_str()) {
                continue;
            }
            let changed = words.strip_prefix("NEW").map(|rest| rest.trim_start_matches([':', ' ', '-']));
            let text = text::clip(changed.unwrap_or(&words), MOST_ALERT_CHARS).into_owned();
            // Models reword freely, so an item's alert is the old one unless the model says that it is not.
            let is_repeat = |old: &&mut Alert| match changed {
                _ if old.item != item => false,
                Some(_) => old.text == text,
                None => !item.is_empty() || is_same(&old.text, &text),
            };
            if let Some(old) = pulse.alerts.iter_mut().find(is_repeat) {
                (old.count, old.clean) = (old.count + 1, 0);
            } else {
                pulse.alerts.retain(|old| item.is_empty() || old.item != item);
                pulse.alerts.push(Alert {
                    item,
                    text: text.clone(),
                    since: self.clock.now(),
                    count: 1,
                    clean: 0,
                    reminded: None,
                });
                news.push(text);
            }
        }
        news.extend(digest(&mut pulse.alerts, self.clock.now()));
        pulse.clean = pulse.alerts.iter().all(|alert| alert.clean > 0).then(|| items.into());
        pulse.alerts.retain(|alert| alert.clean < CLEAN_BEATS_TO_CLEAR);
        Slot::Pulse.set(tx, &pulse)?;
        Ok(news.join("\n\n"))
    }
}

/// One message a day for all the alerts that are old news, but that the latest beat found again.
fn digest(alerts: &mut [Alert], now: Timestamp) -> Option<String> {
    let mut open: Vec<_> = alerts.iter_mut().filter(|alert| alert.clean == 0 && alert.count > 1).collect();
    open.iter().find(|alert| now.duration_since(alert.reminded.unwrap_or(alert.since)) >= DIGEST_EVERY)?;
    open.iter_mut().for_each(|alert| alert.reminded = Some(now));
    Some(open.iter().fold("Still open:".into(), |text, alert| format!("{text}\n- {}", alert.text)))
}

/// The numbered lines of an answer. One with none is a single finding.
pub(super) fn findings(answer: &str) -> Vec<(Option<usize>, String)> {
    let numbered = answer.lines().filter_map(|line| {
        let found = FINDING.as_ref()?.captures(line)?;
        Some((found[1].parse().ok(), line[found.get_match().end()..].trim().to_owned()))
    });
    let numbered: Vec<_> = numbered.collect();
    if numbered.is_empty() { vec![(None, answer.trim().into())] } else { numbered }
}
