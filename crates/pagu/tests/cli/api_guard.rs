//! Who the server lets in.

use std::{fs, os::unix::fs::PermissionsExt};

use pagu_testkit::TestHome;

use crate::{
    api_support::coral,
    support::{Server, pagu},
};

#[test]
fn every_described_route_exists_and_all_but_health_need_the_token() {
    let (server, _home) = coral(TestHome::default());
    let api = server.fetch("/api/openapi.json");
    let shapeless = r#"{"type":"object"}"#;
    assert!(!api["components"].to_string().contains(shapeless), "a field needs a line in server/src/shapes.txt");
    let paths = api["paths"].as_object().unwrap();
    for fixed in ["/", "/health", "/api/crabs", "/api/crabs/{id}/messages", "/api/crabs/{id}/files/{path}", "/ws/{id}"]
    {
        assert!(paths.contains_key(fixed), "{fixed} is not described");
    }
    for (path, methods) in paths {
        for (method, operation) in methods.as_object().unwrap() {
            let line = format!("{} {}", method.to_uppercase(), path.replace("{id}", "coral").replace(['{', '}'], ""));
            assert!(operation["summary"].is_string(), "{line} has no summary");
            assert!(!operation.to_string().contains(shapeless), "{line} needs a line in server/src/shapes.txt");
            let expected = if path == "/health" { 200 } else { 401 };
            assert_eq!(server.bare(&line, &[], b"").status, expected, "{line}");
            assert_eq!(server.bare(&line, &[("Authorization", "Bearer wrong")], b"").status, expected, "{line}");
            for foreign in [("Host", "rebound.example"), ("Origin", "https://elsewhere.example")] {
                assert_eq!(
                    server.bare(&line, &[("Authorization", &server.bearer()), foreign], b"").status,
                    403,
                    "{line}"
                );
            }
            let answer = server.ask(&line, "");
            let body = String::from_utf8_lossy(&answer.body);
            assert!(answer.status != 405 && answer.status < 500 && !body.contains("no route"), "{line}: {body}");
        }
    }
    for reference in api.to_string().split("\"#/components/schemas/").skip(1) {
        let name = reference.split('"').next().unwrap();
        assert!(api["components"]["schemas"][name].is_object(), "{name} is referred to but not described");
    }
    server.bare("GET /app.js", &[], b"").refused(401);
    server.bare(&format!("GET /api/crabs?token={}", server.token), &[], b"").refused(401);
}

#[test]
fn only_the_servers_own_names_and_pages_are_admitted() {
    let (server, _home) = coral(TestHome::default().set("PAGU_SERVER_NAMES", "crabs.example"));
    let status = |host: &str, origin: Option<&str>| {
        let headers: Vec<_> = [("Host", host)].into_iter().chain(origin.map(|origin| ("Origin", origin))).collect();
        server.bare("GET /health", &headers, b"").status
    };
    for host in ["localhost:9000", "LOCALHOST", "[::1]:7248", "127.0.0.1", "crabs.example", "crabs.example:8443"] {
        assert_eq!(status(host, Some(&format!("http://{host}"))), 200, "{host}");
    }
    for host in ["", "localhost.example", "127.0.0.1.example", "x@localhost", "192.0.2.1", "www.crabs.example"] {
        assert_eq!(status(host, None), 403, "{host}");
    }
    assert_eq!(status(&server.address, Some("https://crabs.example")), 200, "a proxy may rewrite Host");
    let lookalike = format!("http://{}.example", server.address);
    for origin in ["null", "", "http://127.0.0.1:1", "http://localhost", "https://crabs.example:1", &lookalike] {
        assert_eq!(status(&server.address, Some(origin)), 403, "{origin}");
    }
    assert!(server.bare("GET /health", &[("Host", "nas.example")], b"").refused(403).contains("server_names"));
}

#[test]
fn websockets_pass_the_same_guard() {
    let (server, _home) = coral(TestHome::default());
    let bearer = server.bearer();
    let token = ("authorization", bearer.as_str());
    for path in ["/api/crabs/coral/live", "/ws", "/ws/coral"] {
        assert_eq!(server.socket(path, &[]).err(), Some(401));
        assert_eq!(server.socket(path, &[token, ("origin", "http://127.0.0.1:1")]).err(), Some(403));
        assert_eq!(server.socket(path, &[token, ("host", "rebound.example")]).err(), Some(403));
        assert_eq!(server.socket(path, &[token, ("origin", &format!("http://{}", server.address))]).err(), None);
    }
}

#[test]
fn the_printed_link_trades_the_token_for_a_cookie() {
    let (server, _home) = coral(TestHome::default().set("PAGU_TOKEN", "a+b&c;d#e"));
    let signed_in = server.bare(&format!("GET /?token={}", server.token), &[], b"");
    assert_eq!(signed_in.status, 303);
    let key = signed_in.header("location").strip_prefix("/?page-key=").unwrap();
    let (cookie, attributes) = signed_in.header("set-cookie").split_once("; ").unwrap();
    assert!(attributes.contains("HttpOnly") && attributes.contains("SameSite") && !cookie.contains("a+b"));

    let page = server.bare("GET /", &[("Cookie", &format!("other=é; {cookie}"))], b"");
    assert_eq!((page.status, page.header("content-type")), (200, "text/html"));
    let policy = page.header("content-security-policy");
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
    assert_eq!(server.bare("GET /", &[("Cookie", cookie), ("If-None-Match", page.header("etag"))], b"").status, 304);
    assert_eq!(server.bare("GET /api/crabs", &[("Authorization", "bearer a+b&c;d#e")], b"").status, 200);

    assert_eq!(server.bare("GET /", &[("Cookie", &format!("{cookie}0"))], b"").status, 401);
    let wrong = server.bare("GET /?token=wrong", &[], b"");
    assert_eq!((wrong.status, wrong.header("set-cookie")), (401, ""));
    server.bare("GET /../Cargo.toml", &[("Cookie", cookie), ("Page-Key", key)], b"").refused(404);

    // Every program on this host is sent the cookie, so alone it opens nothing, and does not lead to the key.
    assert!(!String::from_utf8_lossy(&page.body).contains(key) && !cookie.contains(key));
    assert_eq!(server.bare("GET /?token=", &[("Cookie", cookie)], b"").header("location"), "");
    let api = server.bare("GET /api/openapi.json", &[("Cookie", cookie), ("Page-Key", key)], b"").json();
    for (path, methods) in api["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys().filter(|_| path != "/" && path != "/health") {
            let line = format!("{} {}", method.to_uppercase(), path.replace("{id}", "coral").replace(['{', '}'], ""));
            assert_eq!(server.bare(&line, &[("Cookie", cookie)], b"").status, 401, "{line}");
        }
    }
    server.bare("GET /api/crabs", &[("Page-Key", key)], b"").refused(401);
    server
        .bare("GET /api/crabs", &[("Cookie", cookie), ("Page-Key", cookie.split('=').nth(1).unwrap())], b"")
        .refused(401);
    assert_eq!(server.bare("GET /api/crabs", &[("Cookie", cookie), ("Page-Key", key)], b"").status, 200);
    assert_eq!(server.bare(&format!("GET /api/crabs?page-key={key}"), &[("Cookie", cookie)], b"").status, 200);
}

#[test]
fn the_token_file_is_private_lasts_and_may_be_written_by_hand() {
    let home = TestHome::default();
    let file = home.path().join("token");
    let mode = || fs::metadata(&file).unwrap().permissions().mode() & 0o777;
    let first = Server::start(&home).token.clone();
    assert_eq!((first.len(), mode()), (48, 0o600));
    assert_eq!(Server::start(&home).token, first);

    fs::write(&file, "\u{feff}my-own-token\r\n\r\n").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
    assert_eq!((Server::start(&home).token.as_str(), mode()), ("my-own-token", 0o600));

    fs::write(&file, "\n").unwrap();
    assert_eq!(Server::start(&home).token.len(), 48, "an empty file must not open the door");
    fs::write(&file, "two words").unwrap();
    assert!(pagu(&home, &["serve", "--port", "0"]).failed().contains("ASCII"));
}

#[test]
fn the_name_given_as_host_is_the_servers_own() {
    let home = TestHome::default();
    // A name that resolves to the loopback address without being one.
    let server = Server::start_with(&home, &["serve", "--port", "0", "--host", "127.1"]);
    assert_eq!(server.bare("GET /health", &[("Host", "127.1:80")], b"").status, 200);
    server.bare("GET /health", &[("Host", "127.2:80")], b"").refused(403);
}
