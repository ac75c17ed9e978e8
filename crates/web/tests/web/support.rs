use std::{io, net::SocketAddr, sync::Arc};

use axum::{
    Router,
    extract::{Request, State},
    middleware::{Next, from_fn_with_state},
};
use pagu_config::{Config, Sources};
use pagu_testkit::{Served, serve};
use pagu_web::{Fetched, Fetcher, Page};
use parking_lot::Mutex;

/// A server that notes each path that it is asked for.
pub struct Site {
    pub server: Served,
    pub heard: Arc<Mutex<Vec<String>>>,
    pub config: Config,
}

pub fn config(allowed: SocketAddr, settings: &[(&str, &str)]) -> Config {
    let home = tempfile::tempdir().unwrap();
    let variables = [("PAGU_HOME", home.path().display().to_string()), ("PAGU_ALLOW_HOSTS", allowed.to_string())];
    let environment = variables.into_iter().map(|(name, value)| (name.into(), value)).collect();
    let flags = settings.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    Config::load(Sources { environment, flags, ..Sources::default() }).unwrap()
}

impl Site {
    pub fn new(router: Router) -> Self {
        let heard = Arc::new(Mutex::new(Vec::new()));
        let note = async |State(heard): State<Arc<Mutex<Vec<String>>>>, request: Request, next: Next| {
            heard.lock().push(request.uri().path().into());
            next.run(request).await
        };
        let server = serve(router.layer(from_fn_with_state(heard.clone(), note)));
        Self { config: config(server.address, &[]), server, heard }
    }

    pub fn set(&mut self, settings: &[(&str, &str)]) {
        self.config = config(self.server.address, settings);
    }

    pub fn request(&self, path: &str, asked_by_person: bool) -> pagu_web::Request {
        pagu_web::Request::new(self.server.url(path).parse().unwrap(), asked_by_person)
    }

    pub async fn fetch(&self, request: pagu_web::Request) -> io::Result<Fetched> {
        Fetcher::new(&self.config)?.fetch(request).await
    }

    pub async fn page(&self, path: &str, asked_by_person: bool) -> Result<Page, String> {
        match self.fetch(self.request(path, asked_by_person)).await {
            Ok(Fetched::Page(page)) => Ok(*page),
            other => Err(other.unwrap_err().to_string()),
        }
    }
}
