//! The proxy for commands. Every connection is aimed at a listener of the test's own.

use std::sync::{Arc, Mutex};

use axum::{Router, extract::Request};
use pagu_sandbox::Exit;
use pagu_testkit::{Served, serve};

use crate::support::*;

struct Listener {
    served: Served,
    heard: Arc<Mutex<Vec<String>>>,
}

impl Listener {
    fn new() -> Self {
        let heard = Arc::new(Mutex::new(Vec::new()));
        let log = heard.clone();
        let answer = async move |request: Request| {
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, 99).await.unwrap();
            let header = |name: &str| head.headers.get(name).map_or("-", |value| value.to_str().unwrap());
            let (host, login) = (header("host"), header("proxy-authorization"));
            log.lock().unwrap().push(format!("{} {} {host} {login} {body:?}", head.method, head.uri));
            "hello"
        };
        Self { served: serve(Router::new().fallback(answer)), heard }
    }

    fn heard(&self) -> Vec<String> {
        self.heard.lock().unwrap().clone()
    }
}

/// Through the proxy with a plain request, through it with a tunnel, and around it.
const WAYS: [&str; 3] = ["curl -fsS --noproxy ''", "curl -fsS --noproxy '' --proxytunnel", "curl -fsS --noproxy '*'"];

async fn online() -> Vec<Machine> {
    machines(&[NAMESPACES, BASIC, OLD_BASIC, OLDEST_NAMESPACES]).await.into_iter().filter(|_| on_path("curl")).collect()
}

#[tokio::test]
async fn only_a_listed_host_and_port_is_reached() {
    for machine in online().await {
        let (listed, other) = (Listener::new(), Listener::new());
        let machine = machine.set("PAGU_TRUSTED_HOSTS", &listed.served.address.to_string());
        for (way, curl) in WAYS.iter().enumerate() {
            assert_eq!(machine.ok(&format!("{curl} -d sent {}", listed.served.url("/a?b"))).await, "hello");
            let refused = machine.run(&format!("{curl} {}", other.served.url("/"))).await;
            let is_explained = refused.notes.iter().any(|note| note.contains("`trusted_hosts`"));
            assert!(refused.exit != Exit::Code(0) && (is_explained || way == 2), "{refused:?}");
        }
        assert_eq!(listed.heard(), vec![format!("POST /a?b {} - b\"sent\"", listed.served.address); 3]);
        assert_eq!(other.heard(), [""; 0]);
    }
}

#[tokio::test]
async fn there_is_no_network_when_the_owner_says_so() {
    let off: Settings = &[("PAGU_COMMAND_NETWORK", "off")];
    for machine in machines(&[off, &[off[0], BASIC[0]]]).await.into_iter().filter(|_| on_path("curl")) {
        let listed = Listener::new();
        let machine = machine.set("PAGU_TRUSTED_HOSTS", &listed.served.address.to_string());
        let finished = machine.run(&format!("env | grep -i proxy || curl -s {}", listed.served.url("/"))).await;
        assert_eq!((finished.exit, listed.heard().len()), (Exit::Code(7), 0), "{finished:?}");
    }
}

#[tokio::test]
async fn log_only_mode_still_keeps_private_addresses_closed() {
    let Some(machine) = online().await.pop() else { return };
    let (machine, private) = (machine.set("PAGU_COMMAND_NETWORK", "log"), Listener::new());
    for host in ["127.0.0.1", "localhost", "2130706433"] {
        let refused = machine.run(&format!("{} http://{host}:{}", WAYS[1], private.served.address.port())).await;
        assert!(refused.notes[0].contains("a private address"), "{refused:?}");
    }
    assert_eq!(private.heard(), [""; 0]);
}

#[tokio::test]
async fn the_owners_own_proxy_is_used_for_listed_hosts_and_its_password_stays_outside() {
    let Some(machine) = online().await.pop() else { return };
    // A label this long fails to resolve without a question to any server.
    let (upstream, host) = (Listener::new(), format!("{}.test", "a".repeat(64)));
    let machine = machine.set("all_proxy", &format!("me:hu%2Fsh@{}", upstream.served.address));
    assert!(!machine.run(&format!("env; {} http://{host}/", WAYS[0])).await.output.contains("me:hu"));
    assert_eq!(upstream.heard(), [""; 0]);

    let machine = machine.set("PAGU_TRUSTED_HOSTS", &host);
    assert_eq!(machine.ok(&format!("{} http://{host}/a", WAYS[0])).await, "hello");
    machine.run(&format!("{} http://{host}/b", WAYS[1])).await;
    let expected = [format!("GET http://{host}/a {host}"), format!("CONNECT {host}:80 {host}:80")];
    assert_eq!(upstream.heard(), expected.map(|start| start + " Basic bWU6aHUvc2g= b\"\""));
}

#[tokio::test]
async fn a_request_cannot_name_another_site_or_smuggle_a_second_one() {
    let Some(machine) = online().await.pop().filter(|_| has_python()) else { return };
    let listed = Listener::new();
    let address = listed.served.address;
    let machine = machine.set("PAGU_TRUSTED_HOSTS", &address.to_string());
    let send = async |request: &str| {
        let script = format!(
            "s = socket.create_connection(('127.0.0.1', int(os.environ['HTTP_PROXY'].split(':')[2])))\n\
             try: s.sendall({request}); print(s.makefile().read(12))\n\
             except ConnectionError: pass"
        );
        machine.ok(&python(&script)).await
    };
    let get = format!("b'GET http://{address}/one HTTP/1.1\\r\\nHost: other.test\\r\\n");
    assert_eq!(send(&format!("{get}\\r\\n'")).await, "HTTP/1.1 200\n");
    send(&format!("{get}\\r\\nGET /two HTTP/1.1\\r\\nHost: other.test\\r\\n\\r\\n'")).await;
    for bad in [
        format!("{get}Transfer-Encoding: chunked\\r\\n\\r\\n'"),
        format!("{get}A: '.ljust(32768, b'a')"),
        "b'GET /three HTTP/1.1\\r\\n\\r\\n'".into(),
        "b'CONNECT 127.0.0.1 HTTP/1.1\\r\\n\\r\\n'".into(),
        "b'\\xff\\x00\\n\\n'".into(),
    ] {
        assert_eq!(send(&bad).await, "HTTP/1.1 400\n", "{bad}");
    }
    assert!(listed.heard().iter().all(|line| line.starts_with(&format!("GET /one {address}"))), "{:?}", listed.heard());
}

#[tokio::test]
async fn a_registry_can_only_be_read() {
    for machine in online().await {
        let registry = Listener::new();
        let (url, address) = (registry.served.url("/whelk"), registry.served.address);
        let machine = machine.set("NPM_CONFIG_REGISTRY", &registry.served.url("/"));
        for curl in WAYS {
            assert_eq!(machine.ok(&format!("{curl} {url} {url}")).await, "hellohello");
            for how in ["-X PUT -d secret", "-X GET -d secret", "-X DELETE", "-F file=secret"] {
                let refused = machine.run(&format!("{curl} {how} {url}")).await;
                assert!(refused.exit != Exit::Code(0) && refused.notes[0].contains("only read"), "{refused:?}");
            }
        }
        assert_eq!(registry.heard(), vec![format!("GET /whelk {address} - b\"\""); 6]);
    }
}
