//! Downloading one file: resumed, verified, and by one process at a time.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read},
    path::{Path, PathBuf},
    time::Duration,
};

use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use pagu_llm::Download;
use pagu_protocol::text::hex;
use reqwest::{Client, RequestBuilder, Response, StatusCode, header, redirect};
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;

use super::{Failure, Hub};
use crate::resident::lock;

/// Attempts in a row that may bring no new bytes.
const FRUITLESS_ATTEMPTS: u32 = 3;
const WORTH_TELLING: u64 = 20 << 20;

pub struct Clients {
    /// Follows no redirect, because only the hub's own answer carries the checksum.
    asking: Client,
    fetching: Client,
}

impl Clients {
    fn new() -> reqwest::Result<Self> {
        let builder = || pagu_llm::http_client_builder().no_gzip().connect_timeout(Duration::from_secs(10));
        Ok(Self {
            asking: builder().redirect(redirect::Policy::none()).timeout(Duration::from_secs(30)).build()?,
            fetching: builder()
                .redirect(redirect::Policy::limited(10))
                .read_timeout(Duration::from_secs(120))
                .build()?,
        })
    }
}

pub struct Description {
    size: Option<u64>,
    /// Names this version of the file. For weights it is their SHA-256.
    tag: String,
}

/// One file of one model, for requests and for what is said when they fail.
struct Wanted<'a> {
    hub: &'a Hub,
    repository: &'a str,
    file: &'a str,
}

impl Hub {
    pub fn downloads(&self) -> Vec<Download> {
        let bars = lock(&self.bars);
        let going = bars.iter().filter_map(|(model, bar)| Some((model.clone(), bar.upgrade()?)));
        going.map(|(model, bar)| Download { model, done: bar.position(), size: bar.length().unwrap_or(0) }).collect()
    }

    pub(super) async fn describe(&self, repository: &str, file: &str) -> Result<Description, Failure> {
        Wanted { hub: self, repository, file }.describe().await
    }

    pub(super) async fn download(&self, repository: &str, file: &str) -> Result<PathBuf, Failure> {
        let wanted = Wanted { hub: self, repository, file };
        let path = wanted.path();
        if !path.exists() {
            let description = wanted.describe().await?;
            let _turn = take_turn(path.parent().unwrap_or(&self.folder)).await.map_err(|error| wanted.disk(&error))?;
            if !path.exists() {
                wanted.download(&description).await?;
            }
        }
        Ok(path)
    }
}

impl Wanted<'_> {
    fn path(&self) -> PathBuf {
        self.hub.folder.join(self.repository).join(self.file)
    }

    fn url(&self) -> String {
        format!("{}/{}/resolve/main/{}", self.hub.endpoint, self.repository, self.file)
    }

    fn explain(&self, cause: &str) -> String {
        let (Self { repository, file, .. }, folder) = (self, self.hub.folder.join(self.repository));
        format!(
            "cannot download {file} of {repository}: {cause}. Without the hub, put the model's files in {}",
            folder.display()
        )
    }

    fn network(&self, error: reqwest::Error) -> Failure {
        let error = anyhow::Error::new(error.without_url());
        Failure::Unreachable(self.explain(&format!("the connection to the hub failed ({})", error.root_cause())))
    }

    fn disk(&self, error: &io::Error) -> Failure {
        let path = self.path();
        Failure::Here(format!("cannot save {}: {error}. Make room, or set `models_folder` to another", path.display()))
    }

    fn clients(&self) -> Result<&Clients, Failure> {
        if self.hub.offline {
            return Err(Failure::Unreachable(self.explain("HF_HUB_OFFLINE is set")));
        }
        let clients = self.hub.clients.get_or_init(|| Clients::new().map_err(|error| error.to_string()));
        clients.as_ref().map_err(|error| Failure::Here(self.explain(error)))
    }

    async fn send(&self, mut request: RequestBuilder) -> Result<Response, Failure> {
        if let Some(token) = &self.hub.token {
            request = request.bearer_auth(token.expose());
        }
        let response = request.send().await.map_err(|error| self.network(error))?;
        let answer = |advice| self.explain(&format!("the hub answered {}{advice}", response.status()));
        match response.status().as_u16() {
            ..=399 => Ok(response),
            404 => Err(Failure::Missing(answer(" (check the name)"))),
            401 | 403 | 410 | 451 => Err(Failure::Refused(answer(" (check the name; a gated model needs HF_TOKEN)"))),
            _ => Err(Failure::Unreachable(answer(""))),
        }
    }

    async fn describe(&self) -> Result<Description, Failure> {
        let mut url = self.url();
        for _ in 0..5 {
            let response = self.send(self.clients()?.asking.head(&url)).await?;
            let text = |name: &str| response.headers().get(name).and_then(|value| value.to_str().ok());
            // A renamed model redirects within the hub. A redirect to storage is not followed: its tag is its own.
            if let Some(path) = text("location").filter(|to| to.starts_with('/') && !to.starts_with("//")) {
                url = format!("{}{path}", response.url().origin().ascii_serialization());
                continue;
            }
            let own = |name| text(name).filter(|_| response.status().is_success());
            let tag = text("x-linked-etag").or(own("etag")).unwrap_or_default().trim_start_matches("W/");
            return Ok(Description {
                size: text("x-linked-size").or(own("content-length")).and_then(|size| size.parse().ok()),
                tag: tag.chars().filter(char::is_ascii_alphanumeric).take(80).collect(),
            });
        }
        Err(Failure::Unreachable(self.explain("the hub redirects in a circle")))
    }

    async fn download(&self, description: &Description) -> Result<(), Failure> {
        let path = self.path();
        // The tag in the name keeps the start of one version from being joined to the end of another.
        let part = path.with_added_extension(format!("{}.part", description.tag));
        let held = || fs::metadata(&part).map_or(0, |part| part.len());
        let bar = self.progress_bar(description.size.unwrap_or(0));
        let (mut fruitless, mut furthest) = (0, held());
        loop {
            let resumable = !description.tag.is_empty() && description.size.is_some_and(|size| held() <= size);
            match self.receive(&part, if resumable { held() } else { 0 }, description.size, &bar).await {
                Ok(()) => break,
                Err(Failure::Unreachable(_)) if held() > furthest => (fruitless, furthest) = (0, held()),
                Err(Failure::Unreachable(_)) if fruitless + 1 < FRUITLESS_ATTEMPTS => {
                    fruitless += 1;
                    tokio::time::sleep(Duration::from_millis(500) * fruitless).await;
                }
                Err(failure) => return Err(failure),
            }
        }
        let (checked, tag) = (part.clone(), description.tag.clone());
        let intact = tokio::task::spawn_blocking(move || sync_and_verify(&checked, &tag)).await;
        if !intact.unwrap_or_else(|error| Err(error.into())).map_err(|error| self.disk(&error))? {
            let _ = fs::remove_file(&part);
            return Err(Failure::Unreachable(self.explain("what came does not match its checksum and was deleted")));
        }
        fs::rename(&part, &path).map_err(|error| self.disk(&error))
    }

    fn progress_bar(&self, size: u64) -> ProgressBar {
        if size < WORTH_TELLING {
            return ProgressBar::hidden();
        }
        tracing::info!("Downloading {} ({}) to {}, once", self.repository, HumanBytes(size), self.hub.folder.display());
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
        let (bar, mut bars) = (ProgressBar::new(size).with_style(style), lock(&self.hub.bars));
        bars.retain(|(_, bar)| bar.upgrade().is_some());
        bars.push((self.repository.into(), bar.downgrade()));
        bar.with_finish(ProgressFinish::AndClear)
    }

    async fn receive(&self, part: &Path, from: u64, size: Option<u64>, bar: &ProgressBar) -> Result<(), Failure> {
        if from > 0 && size == Some(from) {
            return Ok(());
        }
        let mut request = self.clients()?.fetching.get(self.url());
        if from > 0 {
            request = request.header(header::RANGE, format!("bytes={from}-"));
        }
        let mut response = self.send(request).await?;
        let mut held = if response.status() == StatusCode::PARTIAL_CONTENT { from } else { 0 };
        let disk = |error| self.disk(&error);
        let mut file = tokio::fs::OpenOptions::new().create(true).append(true).open(part).await.map_err(disk)?;
        file.set_len(held).await.map_err(disk)?;
        bar.set_position(held);
        bar.reset_eta();
        while let Some(bytes) = response.chunk().await.map_err(|error| self.network(error))? {
            held += bytes.len() as u64;
            if size.is_some_and(|size| held > size) {
                break;
            }
            file.write_all(&bytes).await.map_err(disk)?;
            file.flush().await.map_err(disk)?;
            bar.set_position(held);
        }
        match size {
            Some(size) if held != size => {
                Err(Failure::Unreachable(self.explain("the hub sent a wrong number of bytes")))
            }
            _ => Ok(()),
        }
    }
}

/// Waits until nobody else downloads into this folder. The lock lasts as long as the returned file.
async fn take_turn(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let file = File::create(folder.join(".lock"))?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(200)).await,
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}

fn sync_and_verify(path: &Path, tag: &str) -> io::Result<bool> {
    let mut file = File::open(path)?;
    file.sync_all()?;
    if tag.len() != 64 {
        return Ok(true);
    }
    let (mut hash, mut buffer) = (Sha256::new(), vec![0; 1 << 20]);
    while let read @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..read]);
    }
    Ok(hex(&hash.finalize()).eq_ignore_ascii_case(tag))
}
