//! Downloads, from a hub on loopback.

use std::{
    collections::HashMap,
    fs,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    body::Body,
    extract::{Request as Http, State},
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
};
use candle_core::quantized::GgmlDType::Q8_0;
use pagu_llm::{LocalModels, Model, ModelError, Request};
use pagu_protocol::Message;
use pagu_testkit::{Served, serve};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::{support::engine, tiny};

const SMOLLM: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

#[derive(Default)]
struct Shelf {
    files: HashMap<String, Vec<u8>>,
    /// What happens to the next transfers from storage, last first.
    faults: Vec<Fault>,
    log: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    StopAfter(usize),
    IgnoreRange,
    FlipByte,
    Refuse,
}

struct Hub {
    served: Served,
    shelf: Arc<Mutex<Shelf>>,
    models: TempDir,
}

/// Like the real hub, it answers for a file with its checksum and a redirect to storage, whose own tag is another.
async fn answer(State(shelf): State<Arc<Mutex<Shelf>>>, request: Http) -> Response {
    let mut shelf = shelf.lock().unwrap();
    let header = |name| request.headers().get(name).map_or("", |value| value.to_str().unwrap());
    let path = request.uri().path().replace("/resolve/main", "");
    shelf.log.push(format!("{} {path} {}", request.method(), header("range")).trim().into());
    let stored = path.strip_prefix("/storage");
    let Some(mut bytes) = shelf.files.get(&stored.unwrap_or(&path)[1..]).cloned() else {
        return if path.contains("Qwen") { StatusCode::FORBIDDEN } else { StatusCode::NOT_FOUND }.into_response();
    };
    if stored.is_none() {
        let hash: String = Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect();
        let location = ("location", format!("http://{}/storage{path}", header("host")));
        let headers = [location, ("x-linked-etag", format!("\"{hash}\"")), ("x-linked-size", bytes.len().to_string())];
        return (StatusCode::FOUND, headers).into_response();
    }
    assert_eq!(request.method(), Method::GET);
    let fault = shelf.faults.pop();
    let from = header("range").trim_matches(|letter: char| !letter.is_ascii_digit()).parse().ok();
    let from = from.filter(|_| fault != Some(Fault::IgnoreRange));
    bytes.drain(..from.unwrap_or(0));
    match fault {
        Some(Fault::StopAfter(length)) => bytes.truncate(length),
        Some(Fault::FlipByte) => bytes[9_000] ^= 1,
        Some(Fault::Refuse) => return StatusCode::FORBIDDEN.into_response(),
        _ => {}
    }
    let status = if from.is_some() { StatusCode::PARTIAL_CONTENT } else { StatusCode::OK };
    (status, [("etag", "0".repeat(64))], Body::from(bytes)).into_response()
}

impl Hub {
    /// It holds one GGUF file, and a tiny model under the name of the last default.
    fn new(faults: &[Fault]) -> Self {
        let (models, source) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let mut shelf = Shelf { faults: faults.iter().rev().copied().collect(), ..Shelf::default() };
        let gguf = fs::read(tiny::gguf("qwen3", Q8_0, source.path())).unwrap();
        shelf.files.insert("crab/tiny-GGUF/tiny-Q8_0.gguf".into(), gguf);
        for file in fs::read_dir(tiny::safetensors("llama", source.path())).unwrap().flatten() {
            shelf.files.insert(format!("{SMOLLM}/{}", file.file_name().display()), fs::read(file.path()).unwrap());
        }
        let shelf = Arc::new(Mutex::new(shelf));
        Self { served: serve(Router::new().fallback(answer).with_state(shelf.clone())), shelf, models }
    }

    /// As a new process would get it.
    fn model(&self, name: Option<&str>) -> Arc<dyn Model> {
        engine(self.models.path(), &[("HF_ENDPOINT", &self.served.url("/"))]).model(name, None)
    }

    async fn use_gguf(&self) -> Result<(), ModelError> {
        greet(&*self.model(Some("crab/tiny-GGUF:Q8_0"))).await
    }

    fn take_log(&self) -> Vec<String> {
        std::mem::take(&mut self.shelf.lock().unwrap().log)
    }

    fn take_ranges(&self) -> Vec<String> {
        let transfers = self.take_log().into_iter().filter(|line| line.contains("/storage/"));
        transfers.map(|line| line.split(' ').nth(2).unwrap_or("all").into()).collect()
    }
}

async fn greet(model: &dyn Model) -> Result<(), ModelError> {
    model.complete(&Request::new("", &[Message::user("Hi")], 2), &|_| ()).await.map(drop)
}

#[tokio::test]
async fn a_model_is_downloaded_once_however_many_ask() {
    let hub = Hub::new(&[]);
    assert_eq!(tokio::join!(hub.use_gguf(), hub.use_gguf()), (Ok(()), Ok(())));
    assert_eq!(hub.take_ranges(), ["all"]);
    greet(&*hub.model(Some("crab/tiny-GGUF/tiny-Q8_0.gguf"))).await.unwrap();
    assert_eq!(hub.take_log(), [""; 0]);
}

#[tokio::test]
async fn a_download_resumes_at_once_and_after_a_restart() {
    let hub = Hub::new(&[Fault::StopAfter(1_000), Fault::StopAfter(500), Fault::Refuse]);
    assert!(hub.use_gguf().await.unwrap_err().to_string().contains("403"));
    hub.use_gguf().await.unwrap();
    assert_eq!(hub.take_ranges(), ["all", "bytes=1000-", "bytes=1500-", "bytes=1500-"]);
}

#[tokio::test]
async fn a_server_that_cannot_resume_starts_the_file_again() {
    Hub::new(&[Fault::StopAfter(1_000), Fault::IgnoreRange]).use_gguf().await.unwrap();
}

#[tokio::test]
async fn a_damaged_download_is_never_used() {
    let hub = Hub::new(&[Fault::FlipByte]);
    assert!(hub.use_gguf().await.unwrap_err().to_string().contains("does not match its checksum"));
    hub.use_gguf().await.unwrap();
    assert_eq!(hub.take_ranges(), ["all", "all"]);
}

#[tokio::test]
async fn refused_defaults_give_way_and_are_not_asked_for_again() {
    for settles_first in [true, false] {
        let hub = Hub::new(&[]);
        let model = hub.model(None);
        assert!(model.info().name.contains("Qwen3"), "this test needs a machine with 4 GB of memory");
        if settles_first {
            model.settle().await;
            assert_eq!((model.info().name.as_str(), hub.take_ranges().len()), (SMOLLM, 0));
        }
        greet(&*model).await.unwrap();
        assert_eq!((model.info().name.as_str(), model.info().small), (SMOLLM, true));

        hub.take_log();
        let restarted = hub.model(None);
        assert_eq!(restarted.info().name, SMOLLM);
        restarted.settle().await;
        greet(&*restarted).await.unwrap();
        assert_eq!(hub.take_log(), [""; 0]);
    }
}

#[tokio::test]
async fn a_named_model_is_never_swapped_and_a_name_stays_in_the_models_folder() {
    let hub = Hub::new(&[]);
    for (name, why) in [
        ("crab/Qwen", "403"),
        ("crab/typo", "404"),
        ("crab/../../x.gguf", "there is no model"),
        ("../x", "there is no model"),
    ] {
        let model = hub.model(Some(name));
        let error = greet(&*model).await.unwrap_err().to_string();
        assert!(error.contains(why) && error.contains(name) && model.info().name == name, "{error}");
    }
}

#[tokio::test]
async fn offline_it_names_the_folder_and_runs_what_is_put_there() {
    let hub = Hub::new(&[]);
    let variables = [("HF_ENDPOINT", &*hub.served.url("")), ("HF_HUB_OFFLINE", "1")];
    let model = engine(hub.models.path(), &variables).model(None, None);
    let error = greet(&*model).await.unwrap_err().to_string();
    assert!(error.contains(&format!("put the model's files in {}", hub.models.path().display())), "{error}");
    let made = tiny::safetensors("llama", &hub.models.path().join("HuggingFaceTB"));
    fs::rename(made, hub.models.path().join(SMOLLM)).unwrap();
    greet(&*model).await.unwrap();
    assert_eq!((model.info().name.as_str(), hub.take_log().len()), (SMOLLM, 0));
}

#[tokio::test]
async fn weights_in_several_files_are_fetched_by_their_index() {
    let hub = Hub::new(&[]);
    {
        let files = &mut hub.shelf.lock().unwrap().files;
        let whole = files.remove(&format!("{SMOLLM}/model.safetensors")).unwrap();
        let mut index = HashMap::new();
        for (name, tensor) in candle_core::safetensors::load_buffer(&whole, &candle_core::Device::Cpu).unwrap() {
            let (file, scratch) = (format!("{name}.safetensors"), hub.models.path().join("scratch"));
            tensor.save_safetensors(&name, &scratch).unwrap();
            files.insert(format!("{SMOLLM}/{file}"), fs::read(scratch).unwrap());
            index.insert(name, file);
        }
        let index = serde_json::json!({"weight_map": index}).to_string();
        files.insert(format!("{SMOLLM}/model.safetensors.index.json"), index.into());
    }
    greet(&*hub.model(Some(SMOLLM))).await.unwrap();
}
