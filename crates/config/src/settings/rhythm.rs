use jiff::{Timestamp, civil::Time, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::{Limit, Span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RhythmSettings {
    /// The owner's zone, as in `Europe/Berlin`, for jobs, briefs, reports and the caps' day. The home keeps the last
    /// that was set, and before that the machine's.
    pub timezone: Option<Zone>,
    /// The time between two checks of `HEARTBEAT.md`, or `off`.
    pub heartbeat: Limit<Span>,
    /// When the heartbeat beats, as in `22:00-06:00 Europe/Berlin`. With `off`, all day.
    pub active_hours: Limit<Hours>,
    /// A longer wait after a beat that found nothing. An edit of the checklist ends it.
    pub heartbeat_cooldown: Limit<Span>,
    /// A cheaper model for the heartbeat.
    pub heartbeat_model: Option<String>,
    /// The least time between two cycles on monitors' output.
    pub monitor_gap: Span,
    /// How a routine starts Claude Code: the program, and any arguments of the owner's.
    pub claude_command: Vec<String>,
    /// How long a run of Claude Code may take before it is stopped.
    pub claude_timeout: Span,
    /// How often a day Claude Code may do the work of a project's crab that has no model. With 0, never. `pagu hermit
    /// hatch` sets 50. The last fifth is kept for the owner's messages.
    pub claude_runs_per_day: u32,
    /// What it may do then: `read` the project, also what its own permissions allow unasked (`permitted`), or also
    /// `edit` the project's files.
    pub claude_may: ClaudeMay,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClaudeMay {
    /// Read and search the project's files.
    Read,
    /// Also whatever its own permissions allow without asking.
    Permitted,
    /// Also edit the project's files.
    Edit,
}

impl Default for RhythmSettings {
    fn default() -> Self {
        Self {
            timezone: None,
            heartbeat: Limit::At(Span::seconds(30 * 60)),
            active_hours: Hours::try_from("08:00-23:00".to_owned()).map_or(Limit::Off, Limit::At),
            heartbeat_cooldown: Limit::Off,
            heartbeat_model: None,
            monitor_gap: Span::seconds(60),
            claude_command: vec!["claude".into()],
            claude_timeout: Span::seconds(30 * 60),
            claude_runs_per_day: 0,
            claude_may: ClaudeMay::Permitted,
        }
    }
}

/// The IANA name of a time zone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Zone(String);

impl TryFrom<String> for Zone {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let known = TimeZone::get(name.trim()).ok().and_then(|zone| zone.iana_name().map(Into::into));
        known.map(Self).ok_or("expected a time zone such as `Europe/Berlin`, `America/New_York` or `UTC`")
    }
}

impl From<Zone> for String {
    fn from(Zone(name): Zone) -> Self {
        name
    }
}

/// A part of every day, written `08:00-23:00` or `22:00-06:00 Europe/Berlin`. The end is not part of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Hours {
    start: Time,
    end: Time,
    zone: Option<TimeZone>,
}

impl Hours {
    /// `zone` counts where the hours name none.
    pub fn contains(&self, instant: Timestamp, zone: &TimeZone) -> bool {
        let time = self.zone.as_ref().unwrap_or(zone).to_datetime(instant).time();
        let (has_begun, has_not_ended) = (time >= self.start, time < self.end);
        if self.start < self.end { has_begun && has_not_ended } else { has_begun || has_not_ended }
    }

    /// The first instant within the hours, from `instant` on.
    pub fn next_open(&self, instant: Timestamp, zone: &TimeZone) -> Timestamp {
        if self.contains(instant, zone) { instant } else { self.next(self.start, instant, zone) }
    }

    fn next(&self, time: Time, instant: Timestamp, zone: &TimeZone) -> Timestamp {
        let zone = self.zone.as_ref().unwrap_or(zone);
        let days = std::iter::successors(Some(zone.to_datetime(instant).date()), |day| day.tomorrow().ok());
        let mut instants = days.take(3).filter_map(|day| zone.to_timestamp(day.to_datetime(time)).ok());
        instants.find(|next| *next > instant).unwrap_or(instant)
    }
}

impl TryFrom<String> for Hours {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let time = |text: &str| {
            let (hour, minute) = text.split_once(':').unwrap_or((text, "0"));
            let (hour, minute) = (hour.trim().parse().ok()?, minute.trim().parse().ok()?);
            Time::new(if (hour, minute) == (24, 0) { 0 } else { hour }, minute, 0, 0).ok()
        };
        let read = || {
            let (times, zone) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
            let (start, end) = times.split_once(['-', '–'])?;
            let zone = if zone.is_empty() { None } else { Some(TimeZone::get(zone.trim()).ok()?) };
            Some(Self { start: time(start)?, end: time(end)?, zone })
        };
        read().ok_or("expected hours such as `08:00-23:00` or `22:00-06:00 Europe/Berlin`")
    }
}

impl From<Hours> for String {
    fn from(Hours { start, end, zone }: Hours) -> Self {
        let zone = zone.as_ref().and_then(TimeZone::iana_name).unwrap_or_default();
        format!("{}-{} {zone}", start.strftime("%H:%M"), end.strftime("%H:%M")).trim_end().into()
    }
}
