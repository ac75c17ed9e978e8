use async_trait::async_trait;
use pagu_protocol::{Input, Live};
use tokio::sync::broadcast;

use crate::{Crab, Hatching, Identity, Result, Status};

/// Whatever calls [`Crab::step`] at the right times. Front ends send it inputs and read events, nothing more.
#[async_trait]
pub trait Driver: Send + Sync {
    /// Every crab, by id. One that cannot be opened is listed with its `problem`.
    fn crabs(&self) -> Result<Vec<Status>>;

    fn crab(&self, id: &str) -> Result<Crab>;

    async fn hatch(&self, egg: Hatching) -> Result<Identity>;

    /// Returns once the input is on disk. A repeat of `key` changes nothing.
    async fn send(&self, id: &str, input: Input, key: Option<&str>) -> Result<()>;

    fn watch(&self) -> broadcast::Receiver<Live>;
}
