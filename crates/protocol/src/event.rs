use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Origin, Usage};

/// One line of a crab's journal. `seq` starts at 1 and has no gaps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub seq: u64,
    pub at: Timestamp,
    /// The cycle or job that it belongs to. They may run side by side.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    #[serde(flatten)]
    pub event: Event,
}

/// What happened. `prompt` names the stored request behind a text, and `memory` what the vault made of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Hatched {
        name: String,
    },
    /// Words for the crab, as they arrived. `id` is the key that they were sent with, or one that pagu gave them.
    Message {
        text: String,
        #[serde(default)]
        id: String,
        #[serde(default)]
        from: Origin,
    },
    /// The owner put or changed a file in the box.
    FileDropped {
        path: String,
    },
    CycleStart {
        cycle: u64,
        trigger: Trigger,
        mood: Option<String>,
    },
    /// `importance` and `memory` are set on the thought that ends a cycle, not on remarks between tools.
    Thought {
        text: String,
        importance: Option<u8>,
        memory: Option<String>,
        prompt: Option<u64>,
    },
    ToolCall {
        id: String,
        name: String,
        arguments: Value,
        activity: Activity,
    },
    ToolResult {
        id: String,
        name: String,
        ok: bool,
        output: String,
    },
    /// The crab spoke to its owner, and listens for an answer until `until`.
    Said {
        text: String,
        until: Option<Timestamp>,
        /// The ids of the messages that this answers.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        answers: Vec<String>,
    },
    /// The crab stopped listening. A later answer is simply the next message.
    ReplyWindowClosed {
        answered: bool,
    },
    Moved {
        location: Location,
    },
    /// The crab's tools made or changed a file in the box.
    Wrote {
        path: String,
    },
    /// A cycle or a job has changed `files` files, the first of which are `paths`. `change` has the diff and the undo.
    Changed {
        change: String,
        files: usize,
        paths: Vec<String>,
    },
    /// The owner took a change back or, without `undone`, put it back.
    Undone {
        change: String,
        undone: bool,
        text: String,
    },
    CycleEnd {
        cycle: u64,
        usage: Usage,
        /// The owner stopped it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        stopped: bool,
    },
    ReflectionStart,
    /// One insight. `sources` are memory ids; `depth` is 1 more than the deepest of them.
    Reflection {
        text: String,
        memory: String,
        sources: Vec<String>,
        depth: u32,
        prompt: Option<u64>,
    },
    PlanningStart,
    /// `projects.md` was rewritten; `text` is the entry for the daily log.
    Plan {
        focus: String,
        text: String,
        prompt: Option<u64>,
    },
    /// A rest longer than the pace. Without `until` it lasts until an input comes.
    Resting {
        reason: String,
        until: Option<Timestamp>,
    },
    Focus {
        on: bool,
    },
    Pause {
        on: bool,
    },
    /// A job was added, or the owner or the crab changed its state.
    JobChanged {
        job: String,
        state: JobState,
        text: String,
    },
    /// Recorded before the run does anything. Without `job`, it was started by hand.
    JobStart {
        job: Option<String>,
        run: u64,
        missed: u32,
    },
    JobEnd {
        job: Option<String>,
        run: u64,
        ok: bool,
        output: String,
    },
    /// The crab asks for its owner's yes, or that request has been decided.
    Approval {
        id: String,
        state: ApprovalState,
        text: String,
        reason: String,
    },
    /// A project's card has changed. `state` is the card's.
    Project {
        project: String,
        state: String,
        text: String,
    },
    /// A step of the research on a project.
    Progress {
        project: String,
        text: String,
    },
    /// Something that the owner should know, such as a change of model.
    Notice {
        text: String,
    },
    Error {
        text: String,
    },
}

/// Why a cycle began, most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    File,
    Message,
    /// A routine, a heartbeat or other work that is not the owner's message. The cycle's `mood` says which.
    Assignment,
    /// The next step of a project, which the cycle's `mood` names.
    Project,
    Wake,
    Focus,
    Free,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalState {
    Pending,
    Approved,
    Refused,
    /// Nobody answered in time, which means no.
    Expired,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    /// It waits for the owner's yes.
    Pending,
    Active,
    Paused,
    /// Its last time has come.
    Finished,
    Removed,
}

impl JobState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Active => "active",
            Self::Paused => "paused",
            Self::Finished => "finished",
            Self::Removed => "removed",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Idle,
    Thinking,
    /// On a job or an approved call, with no cycle.
    Working,
    Reflecting,
    Planning,
    Listening,
    Resting,
    Paused,
}

/// What a tool call looks like to someone watching the room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Searching,
    Reading,
    Writing,
    Coding,
    Remembering,
    Talking,
    Moving,
    Working,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Location {
    Desk,
    Bookshelf,
    Window,
    Plant,
    Bed,
    #[default]
    #[serde(alias = "center")]
    Rug,
}

/// News from a running crab. None of it is stored, and a listener that misses some loses nothing.
#[derive(Clone, Debug, PartialEq)]
pub enum Live {
    /// The journal has grown: read on from your cursor.
    Journal { crab: String },
    /// A piece of the text that the model is generating.
    Fragment { crab: String, text: String },
}
