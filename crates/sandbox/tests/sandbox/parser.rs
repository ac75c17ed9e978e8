//! The process that parses untrusted bytes.

pagu_sandbox::parser!(HOSTILE, misbehave);

fn misbehave(order: &[u8]) -> Result<String, String> {
    let order = String::from_utf8_lossy(order);
    match order.split_once(' ').unwrap_or_default() {
        ("echo", text) => Ok(text.into()),
        ("read", path) => std::fs::read_to_string(path).map_err(|error| error.to_string()),
        ("connect", address) => std::net::TcpStream::connect(address).map(|_| "in".into()).map_err(|e| e.to_string()),
        ("allocate", _) => Ok(std::hint::black_box(Vec::<u8>::with_capacity(2 << 30)).capacity().to_string()),
        _ => panic!("a bug in the parser"),
    }
}

#[tokio::test]
async fn a_parser_can_only_compute_and_its_crash_is_an_error() {
    let long = "tide ".repeat(200_000);
    assert_eq!(HOSTILE.parse(format!("echo {long}").as_bytes()).await.unwrap(), long);
    let (file, listener) =
        (tempfile::NamedTempFile::new().unwrap(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    for (order, expected) in [
        (format!("read {}", file.path().display()), "not permitted"),
        (format!("connect {}", listener.local_addr().unwrap()), "not permitted"),
        ("allocate much".into(), "1 GiB"),
        ("panic now".into(), "damaged"),
    ] {
        let error = HOSTILE.parse(order.as_bytes()).await.unwrap_err().to_string();
        assert!(error.contains(expected), "{order}: {error}");
    }
}
