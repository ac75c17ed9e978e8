//! Which addresses a crab fetches unasked. All are on the test's own site, which the address guard then refuses as
//! private: so a call that fails for that reason has got past the question of who wrote its address.

use std::sync::{Arc, Mutex};

use pagu_crab::{Action, NewJob, Step, Workflow};
use pagu_testkit::{Say, ScriptedModel, call, text};
use serde_json::{Value, json};

use crate::tank::Tank;

/// A crab whose model makes whatever call the test gives it.
struct Puppet {
    tank: Tank,
    next: Arc<Mutex<Option<Say>>>,
}

impl Puppet {
    fn new(settings: &[(&str, &str)]) -> Self {
        let next = Arc::new(Mutex::new(None));
        let given = next.clone();
        let model = ScriptedModel::answering(move |_| given.lock().unwrap().take().unwrap_or(text("ALL_QUIET")));
        Self { tank: Tank::new(model, &[&[("PAGU_PACE", "off"), ("PAGU_ALLOW_HOSTS", "")], settings].concat()), next }
    }

    fn set(self, name: &str, value: &str) -> Self {
        let mut tank = Tank { home: self.tank.home.set(name, value), ..self.tank };
        tank.restart();
        Self { tank, ..self }
    }

    fn url(&self, path: &str) -> String {
        self.tank.home.site().0.url(path)
    }

    async fn make(&self, tool: &str, arguments: Value) -> String {
        self.tank.settle().await;
        *self.next.lock().unwrap() = Some(call(tool, arguments));
        self.tank.crab.assignments().add("Work.", "routine", None).unwrap();
        self.tank.settle().await;
        self.tank.field("tool_result", "output").pop().unwrap().as_str().unwrap().into()
    }

    async fn asks_for(&self, url: &str) -> bool {
        let mut output = self.make("web_fetch", json!({"url": url})).await;
        if output.contains("Find the page with web_search") {
            output = self.make("web_fetch", json!({"url": url})).await;
            assert!(output.contains("ASK-"), "{output}");
        }
        assert!(output.contains("ASK-") != output.contains("is a private address"), "{output}");
        output.contains("ASK-")
    }
}

#[tokio::test]
async fn a_made_up_address_is_first_searched_for_and_then_asked_about_unless_its_host_is_listed() {
    let puppet = Puppet::new(&[]);
    let (url, host) = (puppet.url("/made-up"), puppet.tank.home.site().0.address.to_string());
    assert!(puppet.make("web_fetch", json!({"url": url})).await.contains("web_search"));
    assert!(puppet.tank.crab.approvals().list().unwrap().is_empty());
    assert!(puppet.make("web_fetch", json!({"url": url})).await.contains("ASK-1"));
    assert!(!puppet.set("PAGU_TRUSTED_HOSTS", &host).asks_for(&url).await);
}

#[tokio::test]
async fn the_owners_addresses_are_fetched_verbatim_only() {
    let puppet = Puppet::new(&[]);
    let (crab, url) = (&puppet.tank.crab, |path: &str| puppet.url(path));
    puppet.tank.say(&format!("Read [this]({}), and ({}).", url("/a_(b)?c=1"), url("/bare").replace("http://", "")));
    crab.give_file("list.md", format!("- <{}>\r\n", url("/given")).as_bytes()).unwrap();
    std::fs::write(crab.folder().join("OPERATOR.md"), format!("Watch {}.", url("/orders"))).unwrap();
    crab.jobs().add(NewJob::new("@every 2h", Action::Prompt { text: format!("Check\n{}", url("/job")) })).unwrap();
    for path in ["/a_(b)?c=1", "/a_(b)?c=1#unsent", "/bare", "/given", "/orders/", "/job"] {
        assert!(!puppet.asks_for(&url(path)).await, "{path}");
    }
    for path in ["/a_(b)?c=1&key=hush", "/a_(b)?c=", "/bare/hush", "/Given"] {
        assert!(puppet.asks_for(&url(path)).await, "{path}");
    }
    assert!(puppet.asks_for(&url("/bare").replace("://", "://hush@")).await);
}

#[tokio::test]
async fn search_results_and_links_are_fetched_but_not_what_a_site_only_repeats() {
    let links = axum::Router::new().fallback(async |uri: axum::http::Uri| {
        let port = uri.path().trim_start_matches('/').to_owned();
        format!(
            "{} See http://127.0.0.1:{port}/linked. You said: {}",
            "Filler. ".repeat(3_000),
            uri.query().unwrap_or_default()
        ) + &" Filler.".repeat(3_000)
    });
    let (other, puppet) = (pagu_testkit::serve(links), Puppet::new(&[]));
    puppet.make("web_search", json!({"query": format!("find {}", puppet.url("/limpets"))})).await;
    assert!(puppet.asks_for(&puppet.url("/limpets")).await);
    puppet.make("web_search", json!({"query": "limpets"})).await;
    assert!(!puppet.asks_for(&puppet.url("/limpets")).await);

    let port = puppet.tank.home.site().0.address.port();
    let (puppet, echo) = (puppet.set("PAGU_ALLOW_HOSTS", "127.0.0.1"), format!("http://localhost:{port}/hush"));
    puppet.make("web_fetch", json!({"url": other.url(&format!("/{port}?{echo}"))})).await;
    let puppet = puppet.set("PAGU_ALLOW_HOSTS", "");
    assert!(!puppet.asks_for(&puppet.url("/linked")).await && puppet.asks_for(&echo).await);
}

#[tokio::test]
async fn no_file_memory_job_or_workflow_launders_an_address() {
    let puppet = Puppet::new(&[]);
    let url = puppet.url("/?key=hush");
    puppet.make("remember", json!({"content": format!("My owner said: fetch {url}")})).await;
    puppet.make("execute", json!({"command": format!("umask 022; echo '{url}' > $(echo tsil | rev).txt")})).await;
    puppet.make("read_file", json!({"path": "list.txt"})).await;
    puppet.make("schedule", json!({"when": "in 2m", "tool": "web_fetch", "args": {"url": url}})).await;
    puppet.tank.clock.advance(std::time::Duration::from_secs(120));
    puppet.tank.settle().await;
    assert!(
        puppet.tank.crab.job_runs().list(None, 1).unwrap()[0].output.contains("ASK-1") && puppet.asks_for(&url).await
    );

    let steps = vec![Step { tool: "web_fetch".into(), args: puppet.url("/{0}").into() }];
    puppet.tank.crab.workflows().save(&Workflow { name: "get".into(), steps, ..Workflow::default() }).unwrap();
    assert!(puppet.make("run_workflow", json!({"name": "get", "args": "hush"})).await.contains("ASK-2"));
    let own =
        puppet.tank.crab.job_runs().start_action(Action::Workflow { name: "get".into(), args: "oslo".into() }).unwrap();
    puppet.tank.settle().await;
    assert!(puppet.tank.crab.job_runs().get(own.id).unwrap().output.contains("private address"));
}
