//! Storing a run as it happens.

use std::{
    collections::BTreeSet,
    sync::{Mutex, PoisonError},
};

use pagu_protocol::{Origin, text::clip};
use pagu_runtime::{Kind, NewTask, Runtime, Scope, Transcript};
use pagu_sandbox::Workspace;

use super::{About, Runs, export, new_run_id, short_id};
use crate::{AgentEvent, Conversation, RecordError, Recorder};

const TASK_CHARS: usize = 2_000;

/// The runs of this process that are under way. In a container, one that crashed had the same process id.
pub(super) static UNDER_WAY: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// The [`Recorder`] of one stored run.
pub struct RunLog {
    runs: Runs,
    task: String,
    about: About,
    transcript: Transcript,
    /// The turn that gave the answer, until it is stored with the run's end.
    last_turn: Mutex<Option<crate::Turn>>,
}

impl Runs {
    /// Starts a run that carries on from `earlier`, which is empty for a new conversation.
    pub fn begin(
        &self,
        runtime: &Runtime,
        task: &str,
        model: &str,
        earlier: &Conversation,
    ) -> Result<(Scope, RunLog), RecordError> {
        let id = new_run_id();
        let scope = runtime.scope(&id, &Origin::Owner)?;
        let (folder, task) = (scope.files().root().to_string_lossy().into(), clip(task, TASK_CHARS).into());
        let about = About {
            folder,
            task,
            model: model.into(),
            process: std::process::id(),
            result: None,
            warning: None,
            session: None,
            named_model: None,
        };
        let log = RunLog {
            runs: self.clone(),
            transcript: self.tasks.transcript(&id),
            task: id,
            about,
            last_turn: Mutex::default(),
        };
        UNDER_WAY.lock().iter_mut().for_each(|runs| _ = runs.insert(log.task.clone()));
        self.db.write(|_| {
            if let Some(keep) = self.keep {
                let expired =
                    "kind IN ('run', 'library') AND started < ?1 AND coalesce(ended, started + 86400000) < ?1";
                self.tasks.delete(expired, [self.home.time(&*self.clock).ago(keep).as_millisecond()])?;
            }
            self.tasks.start(NewTask { id: &log.task, kind: Kind::Run, origin: scope.origin() }, &log.about)?;
            earlier.store(&log.transcript, true)
        })?;
        Ok((scope, log))
    }
}

impl RunLog {
    /// Lets [`Runs::latest_of`] find it.
    pub fn in_session(mut self, session: Option<String>) -> pagu_runtime::Result<Self> {
        if session.is_some() {
            self.about.session = session;
            self.runs.tasks.update(&self.task, &self.about)?;
        }
        Ok(self)
    }

    /// So that the conversation goes on with the same model, and to no other provider.
    pub fn by_named_model(mut self, name: Option<String>) -> pagu_runtime::Result<Self> {
        if name.is_some() {
            self.about.named_model = name;
            self.runs.tasks.update(&self.task, &self.about)?;
        }
        Ok(self)
    }

    /// Where it is written once it has ended, with the setting `trajectories`.
    pub fn trajectory_file(&self) -> Option<std::path::PathBuf> {
        Some(export::file(self.runs.export_to.as_ref()?, self.id()))
    }

    pub fn id(&self) -> &str {
        short_id(&self.task)
    }
}

impl Drop for RunLog {
    fn drop(&mut self) {
        UNDER_WAY.lock().iter_mut().for_each(|runs| _ = runs.remove(&self.task));
    }
}

impl Recorder for RunLog {
    fn record(&self, event: &AgentEvent, now: &Conversation) -> Result<(), RecordError> {
        use AgentEvent::*;
        if matches!(event, Request(_) | Text(_) | Skipped { .. } | Ran { .. } | Warning(_) | Sub(_)) {
            return Ok(());
        }
        let mut last_turn = self.last_turn.lock().unwrap_or_else(PoisonError::into_inner);
        // Nothing is waited for between an answer and the run's end, so one commit does for the three.
        if matches!(event, Reply(_) | Turn(_)) && now.answer().is_some() {
            *last_turn = if let Turn(turn) = *event { Some(turn.clone()) } else { None };
            return Ok(());
        }
        let Runs { db, tasks, export_to, .. } = &self.runs;
        db.write(|_| {
            last_turn.take().map_or(Ok(()), |turn| self.transcript.add_turn(&turn))?;
            match event {
                Turn(turn) => self.transcript.add_turn(turn)?,
                Finished(outcome) => {
                    let (result, warning) = (Some(outcome.result.clone()), outcome.warning.clone());
                    tasks.update(&self.task, &About { result, warning, ..self.about.clone() })?;
                    tasks.end(&self.task, outcome.status.name())?;
                }
                _ => {}
            }
            now.store(&self.transcript, matches!(event, Compacted { .. }))
        })?;
        if let (Finished(_), Some(folder)) = (event, export_to) {
            self.runs.get(self.id())?.map_or(Ok(()), |run| export::write(folder, &run))?;
        }
        Ok(())
    }
}
