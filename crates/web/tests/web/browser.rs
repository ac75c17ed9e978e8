use axum::{
    Router,
    response::{Html, Redirect},
    routing::{get, post},
};
use pagu_testkit::available;

use crate::support::*;

const SHELL: &str = "<title>Tides</title><div id=root>Loading…</div><script src=/app.js></script>";

fn app(script: String) -> Site {
    let script = ([("content-type", "text/javascript")], script);
    let echo = async |asked: String| format!("{asked} is at six");
    Site::new(Router::new().route("/", get(Html(SHELL))).route("/app.js", get(script)).route("/api", post(echo)))
}

fn has_chromium() -> bool {
    available(
        "chromium",
        std::env::split_paths(&std::env::var_os("PATH").unwrap()).any(|it| it.join("chromium").exists()),
    )
}

#[tokio::test]
async fn a_page_of_scripts_is_read_through_chromium_which_reaches_only_what_the_guard_allows() {
    if !has_chromium() {
        return;
    }
    let other = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = other.local_addr().unwrap();
    let way_out = Site::new(Router::new().fallback(get(Redirect::to(&format!("http://{address}/")))));
    let mut site = app(format!(
        "alert('Welcome');
         new WebSocket('ws://{address}/');
         new Worker(URL.createObjectURL(new Blob([`fetch('http://{address}/')`])));
         document.body.append(Object.assign(document.createElement('iframe'), {{src: 'http://{address}/'}}));
         Promise.allSettled(['http://{address}/', '{}'].map((it) => fetch(it, {{mode: 'no-cors'}})))
             .then(() => fetch('/api', {{method: 'POST', body: 'Low water'}})).then((it) => it.text())
             .then((text) => {{ root.textContent = ''; root.attachShadow({{mode: 'open'}}).innerHTML = `<p>${{text}}.</p>`; }});",
        way_out.server.url("/")
    ));
    site.set(&[("allow_hosts", &format!("{},{}", site.server.address, way_out.server.address))]);
    assert_eq!(site.page("/", true).await.unwrap().document.text, "# Tides\n\nLow water is at six.");
    assert_eq!((&*site.heard.lock().join(" "), way_out.heard.lock().len()), ("/ /app.js /api", 1));
    other.set_nonblocking(true).unwrap();
    assert!(other.accept().is_err(), "the browser reached an address that is not allowed");
}

#[tokio::test]
async fn a_placeholder_is_never_taken_for_the_page() {
    let mut site = app(String::new());
    if has_chromium() {
        assert!(site.page("/", true).await.unwrap_err().contains("no text in the browser either"));
    }
    for (browser, why) in
        [("off", "is `off`"), ("no-such-browser", "Install Chromium or Chrome"), ("/bin/true", "did not start")]
    {
        site.set(&[("browser", browser)]);
        let refusal = site.page("/", true).await.unwrap_err();
        assert!(refusal.contains("needs JavaScript") && refusal.contains(why), "{refusal}");
    }
}

/// A script stands in for the browser, and reports what it can do.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_browser_can_neither_connect_nor_reach_the_owners_files() {
    use std::{fs, os::unix::fs::PermissionsExt};
    let (folder, mut site) = (tempfile::tempdir().unwrap(), app(String::new()));
    let (program, secret, port) =
        (folder.path().join("browser"), folder.path().join("secret"), site.server.address.port());
    let tries = [("read", format!("cat {}", secret.display())), ("wrote", format!("echo > {}", secret.display()))];
    let tries = tries
        .into_iter()
        .chain([("connected", format!("echo > /dev/tcp/127.0.0.1/{port}")), ("ran", "echo > own".into())]);
    fs::write(
        &program,
        tries.fold("#!/bin/bash\n".to_owned(), |all, (did, it)| all + &format!("({it}) && echo {did} >&4\n")),
    )
    .unwrap();
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    fs::write(&secret, "hush").unwrap();
    let browser = ("browser", program.to_str().unwrap());
    site.set(&[browser]);
    assert!(site.page("/", true).await.unwrap_err().ends_with("did not start: ran"));
    site.set(&[browser, ("sandbox", "off")]);
    assert!(site.page("/", true).await.unwrap_err().ends_with("did not start: read wrote connected ran"));
}
