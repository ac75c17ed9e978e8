//! The address guard. Nothing here connects to anything but the test's own servers.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use axum::{Router, response::Redirect, routing::get};
use pagu_sandbox::{NetworkGuard, is_public, stands_for_a_public_name};
use pagu_testkit::serve;

use crate::support::Machine;

async fn fetch(allow_hosts: &str, url: &str) -> Result<String, String> {
    let config = Machine::new(&[("PAGU_ALLOW_HOSTS", allow_hosts)]).config();
    let guard = NetworkGuard::new(&config).map_err(|error| error.to_string())?;
    let response = guard.get(url.parse().unwrap(), |request| request).await.map_err(|error| error.to_string())?;
    Ok(response.text().await.unwrap())
}

#[test]
fn private_and_reserved_blocks_are_not_public() {
    let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.1.1 172.16.0.1 172.31.255.255 192.0.0.8 192.168.1.1 \
                   198.19.0.1 203.0.113.5 224.0.0.1 255.255.255.255 :: ::1 ::7f00:1 ::ffff:10.0.0.1 64:ff9b::a00:1 \
                   2002:7f00:1:: 2001::1 2001:db8::1 fc00::1 fd12::1 fe80::1 ff02::1";
    let public =
        "9.255.255.255 11.0.0.0 100.128.0.1 172.32.0.1 192.169.0.1 223.1.1.1 ::ffff:11.0.0.1 64:ff9b::b00:1 2a00::1";
    for (addresses, expected) in [(private, false), (public, true)] {
        for address in addresses.split_whitespace() {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }
}

#[test]
fn behind_a_fake_ip_proxy_public_names_are_reached_and_nothing_else() {
    let judge = |url: &str, known: &str| stands_for_a_public_name(&url.parse().unwrap(), [known.parse().unwrap()]);
    assert!(judge("https://tides.example/", "198.18.0.7").unwrap());
    assert!(!judge("https://tides.example/", "11.0.0.1").unwrap(), "with no such proxy the block is private");
    for url in
        ["https://198.18.0.9/", "https://router/", "https://nas.lan/", "https://a.b.internal./", "https://a.home.arpa/"]
    {
        assert!(!judge(url, "198.19.0.7").unwrap(), "{url}");
    }
    assert!(judge("http://tides.example/", "198.18.0.7").unwrap_err().to_string().contains("use https"));
}

#[tokio::test]
async fn a_private_address_is_reached_only_when_listed() {
    let visits = Arc::new(AtomicUsize::new(0));
    let counter = visits.clone();
    let inner =
        serve(Router::new().fallback(move || async move { counter.fetch_add(1, Ordering::SeqCst).to_string() }));
    let port = inner.address.port();
    for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "user@localhost"] {
        let error = fetch("", &format!("http://{host}:{port}/")).await.unwrap_err();
        assert!(error.contains("private address") && error.contains("`allow_hosts`"), "{host}: {error}");
    }
    let outer = serve(
        Router::new()
            .route("/away", get(Redirect::temporary(&inner.url("/"))))
            .route("/circle", get(Redirect::temporary("circle")))
            .route("/file", get(Redirect::temporary("file:///nothing"))),
    );
    for (path, expected) in [("/away", "not in the `allow_hosts`"), ("/circle", "10 times"), ("/file", "only http")] {
        let error = fetch(&outer.address.to_string(), &outer.url(path)).await.unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    // With no list, a service that the owner chose may be private, but not what it redirects to.
    let away = outer.url("/away").parse().unwrap();
    let guard = NetworkGuard::new(&Machine::new(&[]).config()).unwrap().for_service(&away);
    assert!(guard.get(away, |request| request).await.unwrap_err().to_string().contains("private address"));
    assert_eq!(visits.load(Ordering::SeqCst), 0);

    assert_eq!(fetch("127.0.0.1", &outer.url("/away")).await.unwrap(), "0");
    assert_eq!(fetch(&format!("http://LocalHost:{port}/"), &format!("http://localhost:{port}")).await.unwrap(), "1");
    for bad in ["*.example.test", "localhost:http", "localhost/path"] {
        assert!(fetch(bad, &inner.url("/")).await.unwrap_err().contains("`host:port`"), "{bad}");
    }
}
