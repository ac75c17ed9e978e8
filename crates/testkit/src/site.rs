//! Loopback servers that live as long as their handle.

use std::{collections::HashMap, net::SocketAddr, sync::Arc};

use axum::{
    Json, Router,
    extract::Query,
    http::{HeaderMap, header},
    response::Html,
    routing::get,
};
use serde_json::json;
use tokio::sync::oneshot;

pub struct Served {
    pub address: SocketAddr,
    _stop: oneshot::Sender<()>,
}

impl Served {
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }
}

/// Serves on a free loopback port from a thread of its own, so that blocking and async tests can both use it.
pub fn serve(router: Router) -> Served {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let (_stop, stopped) = oneshot::channel();
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            tokio::spawn(axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).into_future());
            let _ = stopped.await;
        });
        runtime.shutdown_background();
    });
    Served { address, _stop }
}

/// A small web: pages, and a SearXNG search over them.
pub struct Site(pub Served);

impl Site {
    /// Each page is `(path, title, text)`. A search lists them all, those with most of the query's words first.
    pub fn new(pages: &[(&'static str, &'static str, &'static str)]) -> Self {
        let index: Arc<[_]> = pages.into();
        let search = move |headers: HeaderMap, Query(query): Query<HashMap<String, String>>| async move {
            let host = headers[header::HOST].to_str().unwrap();
            let query = query["q"].to_lowercase();
            let mut pages = index.to_vec();
            pages.sort_by_key(|(_, title, text)| {
                let page = format!("{title} {text}").to_lowercase();
                query.split_whitespace().filter(|word| !page.contains(word)).count()
            });
            let results = pages.iter().map(|(path, title, text)| {
                json!({"url": format!("http://{host}{path}"), "title": title, "content": text.split('.').next()})
            });
            Json(json!({"results": results.collect::<Vec<_>>()}))
        };
        let router = pages.iter().fold(Router::new().route("/search", get(search)), |router, (path, title, text)| {
            let html = format!("<html><title>{title}</title><body><article><p>{text}</p></article></body></html>");
            router.route(path, get(Html(html)))
        });
        Self(serve(router))
    }
}
