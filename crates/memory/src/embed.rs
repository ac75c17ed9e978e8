//! Embedding, which follows the writes at its own pace.

use std::sync::Arc;

use pagu_llm::{Embedder, ModelError, TextRole};

use crate::{
    Error, Profile, Result, Vault, rows,
    vectors::{self, Space},
};

const EMBEDDED_AT_ONCE: usize = 16;

impl Vault {
    /// Does a little of the work that waits for models, and says whether more waits.
    pub async fn catch_up(&self) -> Result<bool> {
        Ok(self.embed_some(EMBEDDED_AT_ONCE).await? == EMBEDDED_AT_ONCE || self.weigh_if_able().await?)
    }

    /// How many memories the embedder has yet to see: all of them after a change of model, none without a model.
    pub fn unembedded(&self) -> Result<u64> {
        let sql = "SELECT count(*) FROM memories WHERE n > (SELECT embedded_through FROM memory_state)";
        match self.active_embedder() {
            None => Ok(0),
            Some(_) if self.space()?.is_none() => self.count(),
            Some(_) => self.number(sql),
        }
    }

    /// Embeds the next `limit` memories at most, and says how many. 0 means that it has caught up.
    /// The vault is not held while the model works, and several processes may do this at once.
    pub async fn embed_some(&self, limit: usize) -> Result<usize> {
        let Some(embedder) = self.active_embedder() else { return Ok(0) };
        let space = self.space()?;
        let after = space.as_ref().map_or(0, |space| space.embedded_through);
        let waiting = self.db.read(|db| rows::select(db, "WHERE n > ? ORDER BY n LIMIT ?", (after, limit as i64)))?;
        let Some(last) = waiting.last() else { return Ok(0) };
        let texts: Vec<_> = waiting.iter().map(|stored| stored.memory.passage()).collect();
        let embedded = embed(&**embedder, &texts, TextRole::Document).await?;
        let space = match space.filter(|space| space.background.len() == embedded[0].len()) {
            Some(space) => space,
            None => self.start_space(&**embedder).await?,
        };
        self.db.write(|db| {
            let now = Space::read(db)?.filter(|now| now.embedder == space.embedder);
            let Some(now) = now.filter(|now| now.embedded_through >= after) else { return Ok(()) };
            let mut exists = db.prepare_cached("SELECT 1 FROM memories WHERE n = ?")?;
            let mut centred = Vec::new();
            for (stored, vector) in waiting.iter().zip(&embedded) {
                // One that was forgotten while the model worked must not leave its vector behind.
                if exists.exists([stored.n])? {
                    centred.push((stored.n, now.centred(vector).ok_or_else(|| malformed(&**embedder))?));
                }
            }
            vectors::store(db, &centred)?;
            db.execute("UPDATE memory_state SET embedded_through = max(embedded_through, ?)", [last.n])?;
            Ok::<_, Error>(())
        })?;
        Ok(waiting.len())
    }

    /// The old model's vectors go only once the new model has answered.
    async fn start_space(&self, embedder: &dyn Embedder) -> Result<Space> {
        let texts: Vec<_> = include_str!("words/background.txt").lines().map(String::from).collect();
        let vectors = embed(embedder, &texts, TextRole::Document).await?;
        let mean = |at: usize| vectors.iter().map(|vector| vector[at]).sum::<f32>() / vectors.len() as f32;
        let background = (0..vectors[0].len()).map(mean).collect();
        let space = Space { embedder: embedder.name().into(), embedded_through: 0, background };
        self.db.write(|db| match self.space()? {
            Some(started) if started.background.len() == space.background.len() => Ok(started),
            _ => space.start(db).map(|()| space),
        })
    }

    pub(crate) fn active_embedder(&self) -> Option<&Arc<dyn Embedder>> {
        self.embedder.as_ref().filter(|_| self.profile() > Profile::Speed)
    }

    /// The stored vectors' space, if this vault's embedder made them.
    pub(crate) fn space(&self) -> Result<Option<Space>> {
        let name = self.active_embedder().map(|embedder| embedder.name());
        Ok(self.db.read(Space::read)?.filter(|space| Some(space.embedder.as_str()) == name))
    }
}

/// One finite vector for each text, all of one length.
pub(crate) async fn embed(embedder: &dyn Embedder, texts: &[String], role: TextRole) -> Result<Vec<Vec<f32>>> {
    let vectors = embedder.embed(texts, role).await?;
    let length = vectors.first().map_or(0, Vec::len);
    let is_sound = |vector: &Vec<f32>| vector.len() == length && vector.iter().all(|value| value.is_finite());
    if length == 0 || vectors.len() != texts.len() || !vectors.iter().all(is_sound) {
        return Err(malformed(embedder));
    }
    Ok(vectors)
}

fn malformed(embedder: &dyn Embedder) -> Error {
    let name = embedder.name();
    ModelError::Refused(format!("the embedder {name} returned malformed vectors. Check PAGU_EMBEDDER")).into()
}
