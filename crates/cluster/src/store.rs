//! The S3-compatible store.

use std::{
    io::{Read, Seek, Write},
    sync::Arc,
    time::Duration,
};

use futures_util::{StreamExt, TryStreamExt, future::try_join_all};
use object_store::{
    ClientOptions, GetOptions, ObjectStore, ObjectStoreExt, PutMode, PutPayload, RetryConfig, UpdateVersion,
    WriteMultipart, aws::AmazonS3Builder, path::Path, prefix::PrefixStore,
};
use pagu_config::Config;
use pagu_crab::{Error, Result};
use serde::{Serialize, de::DeserializeOwned};
use tempfile::SpooledTempFile;

use crate::random_name;

/// A larger object travels in parts, each within the time limit of a request.
const PART_BYTES: u64 = 8 << 20;
const REQUEST_TIME: Duration = Duration::from_secs(20);
const CONNECT_TIME: Duration = Duration::from_secs(3);
pub(crate) const REQUESTS_AT_ONCE: usize = 32;

/// The version of an object.
pub(crate) type Tag = String;

#[derive(Clone)]
pub(crate) struct Store {
    objects: Arc<dyn ObjectStore>,
    /// For errors.
    place: Arc<str>,
}

impl Store {
    /// Refuses a store that could not fence off a stale worker.
    pub async fn connect(config: &Config) -> Result<Self> {
        let store = Self::configured(config)?;
        store.probe(1).await.map(|()| store)
    }

    /// Of `rivals` writers that hold the same version, exactly one must win, and a late one must lose.
    pub async fn probe(&self, rivals: u32) -> Result<()> {
        let key = &format!("probes/{}", random_name());
        let first = &self.swap(key, &0, None).await?.ok_or_else(|| self.unsafe_to_use())?;
        let writes = (1..=rivals).map(|number| async move { self.swap(key, &number, Some(first)).await });
        let winners = try_join_all(writes).await?.into_iter().flatten().count();
        let late = self.swap(key, &-1, Some(first)).await?.or(self.swap(key, &-2, None).await?);
        self.delete(key).await?;
        if winners == 1 && late.is_none() { Ok(()) } else { Err(self.unsafe_to_use()) }
    }

    fn configured(config: &Config) -> Result<Self> {
        let url = config.cluster.cluster_store.as_deref().unwrap_or_default().trim();
        let named = url.strip_prefix("s3://").map(|rest| rest.split_once('/').unwrap_or((rest, "")));
        let Some((bucket, prefix)) = named.filter(|(bucket, _)| !bucket.is_empty()) else {
            let why = "a cluster needs the setting `cluster_store`, written s3://BUCKET or s3://BUCKET/PREFIX";
            return Err(Error::Invalid(why.into()));
        };
        let variable = |name: &str| config.variable(name).map(|value| value.expose().to_owned());
        let (Some(id), Some(secret)) = (variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY")) else {
            let why = "the store's key is missing. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put them in the \
                       .env of pagu's home";
            return Err(Error::Invalid(why.into()));
        };
        // It installs the TLS provider.
        drop(pagu_llm::http_client_builder());
        let limits = ClientOptions::new().with_timeout(REQUEST_TIME).with_connect_timeout(CONNECT_TIME);
        let mut s3 = (AmazonS3Builder::new().with_bucket_name(bucket).with_client_options(limits))
            .with_access_key_id(id)
            .with_secret_access_key(secret)
            .with_retry(RetryConfig { max_retries: 4, retry_timeout: CONNECT_TIME, ..RetryConfig::default() })
            .with_disable_bulk_delete(true);
        if let Some(token) = variable("AWS_SESSION_TOKEN") {
            s3 = s3.with_token(token);
        }
        if let Some(region) = variable("AWS_REGION") {
            s3 = s3.with_region(region);
        }
        let endpoint = variable("AWS_ENDPOINT_URL");
        if let Some(endpoint) = &endpoint {
            crate::temporal::web_address("AWS_ENDPOINT_URL", endpoint)?;
            s3 = s3.with_endpoint(endpoint).with_allow_http(true);
        }
        let invalid = |error: &dyn std::fmt::Display| Error::Invalid(format!("cannot use the store {url}: {error}"));
        let prefix = Path::parse(prefix).map_err(|error| invalid(&error))?;
        let objects = Arc::new(PrefixStore::new(s3.build().map_err(|error| invalid(&error))?, prefix));
        Ok(Self { objects, place: format!("{url} at {}", endpoint.as_deref().unwrap_or("Amazon S3")).into() })
    }

    fn unsafe_to_use(&self) -> Error {
        Error::Invalid(format!(
            "the store {} does not honour conditional writes (If-Match and If-None-Match), so two workers could \
             fork a crab's history. Use a store or a version that does",
            self.place
        ))
    }

    fn failure(&self, error: object_store::Error) -> Error {
        use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
        let root = std::iter::successors(Some(&error as &dyn std::error::Error), |&error| error.source()).last();
        let root = root.map(ToString::to_string).unwrap_or_default();
        let why = match error {
            NotFound { .. } => "it has no such bucket. Create the bucket, or mend `cluster_store`".into(),
            PermissionDenied { .. } | Unauthenticated { .. } => {
                "it refuses the key. Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and the key's rights".into()
            }
            _ => format!("{}. Check that it runs, and AWS_ENDPOINT_URL", pagu_protocol::text::one_line(&root, 300)),
        };
        Error::Unreachable(format!("cannot use the store {}: {why}", self.place))
    }

    async fn fetch(&self, key: &str, options: GetOptions) -> Result<Option<(Vec<u8>, object_store::ObjectMeta)>> {
        let found = match self.objects.get_opts(&path(key)?, options).await {
            Err(object_store::Error::NotFound { .. }) => return Ok(None),
            found => found.map_err(|error| self.failure(error))?,
        };
        let meta = found.meta.clone();
        Ok(Some((found.bytes().await.map_err(|error| self.failure(error))?.into(), meta)))
    }

    pub async fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.fetch(key, GetOptions::default()).await?.map(|(bytes, _)| bytes))
    }

    pub async fn read<T: DeserializeOwned>(&self, key: &str) -> Result<Option<(T, Tag)>> {
        let Some((bytes, meta)) = self.fetch(key, GetOptions::default()).await? else { return Ok(None) };
        Ok(Some((serde_json::from_slice(&bytes)?, meta.e_tag.unwrap_or_default())))
    }

    pub async fn put(&self, key: &str, bytes: Vec<u8>) -> Result<()> {
        let (path, bytes) = (path(key)?, PutPayload::from(bytes));
        in_turn(|| self.objects.put(&path, bytes.clone())).await.map(drop).map_err(|error| self.failure(error))
    }

    /// Writes only if the object is still at `old`, or absent if there is none. `None` if it was not.
    pub async fn swap(&self, key: &str, value: &impl Serialize, old: Option<&Tag>) -> Result<Option<Tag>> {
        let update = |tag: &Tag| PutMode::Update(UpdateVersion { e_tag: Some(tag.clone()), version: None });
        let (mode, bytes) = (old.map_or(PutMode::Create, update), PutPayload::from(serde_json::to_vec(value)?));
        let path = path(key)?;
        match in_turn(|| self.objects.put_opts(&path, bytes.clone(), mode.clone().into())).await {
            Ok(written) => written.e_tag.map(Some).ok_or_else(|| self.unsafe_to_use()),
            Err(object_store::Error::Precondition { .. } | object_store::Error::AlreadyExists { .. }) => Ok(None),
            Err(error) => Err(self.failure(error)),
        }
    }

    pub async fn delete(&self, key: &str) -> Result<()> {
        let path = path(key)?;
        match in_turn(|| self.objects.delete(&path)).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(self.failure(error)),
        }
    }

    /// Deletes some of the objects in `folder`.
    pub async fn delete_in(&self, folder: &str, names: Vec<String>) -> Result<()> {
        let deletions = names.into_iter().map(|name| async move { self.delete(&format!("{folder}/{name}")).await });
        futures_util::stream::iter(Vec::from_iter(deletions)).buffer_unordered(REQUESTS_AT_ONCE).try_collect().await
    }

    /// The names below `folder`, sorted.
    pub async fn names(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self.list(folder, usize::MAX).await?.into_iter().map(|(name, _)| name).collect())
    }

    /// The first `limit` objects below `folder`, sorted.
    pub async fn list(&self, folder: &str, limit: usize) -> Result<Vec<(String, Tag)>> {
        let listed = self.objects.list(Some(&path(folder)?)).take(limit).try_collect::<Vec<_>>().await;
        let named = listed.map_err(|error| self.failure(error))?.into_iter().filter_map(|object| {
            let name = object.location.as_ref().strip_prefix(folder)?.strip_prefix('/')?.to_owned();
            Some((name, object.e_tag.unwrap_or_default()))
        });
        let mut named = Vec::from_iter(named);
        named.sort();
        Ok(named)
    }

    /// Says how many bytes it sent.
    pub async fn upload(&self, key: &str, mut file: SpooledTempFile) -> Result<u64> {
        let length = file.seek(std::io::SeekFrom::End(0))?;
        file.rewind()?;
        let mut next_part = || {
            let mut part = Vec::new();
            Read::by_ref(&mut file).take(PART_BYTES).read_to_end(&mut part).map(|_| part)
        };
        if length <= PART_BYTES {
            return self.put(key, next_part()?).await.map(|()| length);
        }
        let upload = self.objects.put_multipart(&path(key)?).await.map_err(|error| self.failure(error))?;
        let mut upload = WriteMultipart::new_with_chunk_size(upload, PART_BYTES as usize);
        for _ in 0..length.div_ceil(PART_BYTES) {
            upload.wait_for_capacity(2).await.map_err(|error| self.failure(error))?;
            upload.write(&next_part()?);
        }
        upload.finish().await.map(|_| length).map_err(|error| self.failure(error))
    }

    /// False if the object is gone.
    pub async fn download(&self, key: &str, length: u64, file: &mut SpooledTempFile) -> Result<bool> {
        for start in (0..length).step_by(PART_BYTES as usize) {
            let range = Some((start..length.min(start + PART_BYTES)).into());
            let Some((part, _)) = self.fetch(key, GetOptions { range, ..GetOptions::default() }).await? else {
                return Ok(false);
            };
            file.write_all(&part)?;
        }
        Ok(file.rewind().map(|()| true)?)
    }
}

/// Makes a write again for as long as the store asks for patience. Cloudflare R2 takes one write a second to a key,
/// which is longer than the client's own retries wait.
async fn in_turn<T, F>(mut write: impl FnMut() -> F) -> object_store::Result<T>
where
    F: Future<Output = object_store::Result<T>>,
{
    let began = std::time::Instant::now();
    loop {
        match write().await {
            // The client's errors give their status in words alone.
            Err(error) if error.to_string().contains("429 Too Many Requests") && began.elapsed() < REQUEST_TIME => {}
            done => return done,
        }
        tokio::time::sleep(Duration::from_millis(fastrand::u64(200..1_000))).await;
    }
}

fn path(key: &str) -> Result<Path> {
    Path::parse(key).map_err(|error| Error::Invalid(error.to_string()))
}
