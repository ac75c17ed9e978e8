//! The real pip, npm and cargo against registries on loopback, and each crab's Python environment.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use pagu_sandbox::{Exit, Workspace, command_hosts};

use crate::support::*;

struct Registry {
    process: Child,
    url: String,
    certificate: String,
}

impl Registry {
    /// Programs go through the proxy to 127.0.0.2, as to any other host, and straight to 127.0.0.1.
    fn start(machine: &Machine, host: &str, tls: bool) -> Self {
        let [certificate, key] = ["certificate.pem", "key.pem"].map(|name| machine.file(name, ""));
        let mut python = Command::new("/usr/bin/python3");
        python.args(["-c", include_str!("registry.py"), host]).stdout(Stdio::piped()).stderr(Stdio::null());
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=whelk \
             -addext subjectAltName=IP:{host},DNS:localhost -out {certificate} -keyout {key}"
        );
        assert!(Command::new("openssl").args(request.split(' ')).output().unwrap().status.success());
        let mut process = python.args(if tls { vec![&certificate, &key] } else { vec![] }).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, url, certificate }
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// For each mode, a machine whose registry is reached in this way, if `program` is there.
async fn served(program: &str, host: &str, tls: bool) -> Vec<(Machine, Registry)> {
    let machines = both_modes().await.into_iter().filter(|_| has_python() && on_path("openssl") && on_path(program));
    machines
        .map(|machine| (Registry::start(&machine, host, tls), machine))
        .map(|(registry, it)| (it, registry))
        .collect()
}

#[test]
fn the_owners_mirrors_stand_in_for_the_usual_registries_and_a_projects_do_not() {
    let machine = Machine::new(&[("PIP_INDEX_URL", "https://pypi.org/simple"), ("PAGU_TRUSTED_HOSTS", "sea.test")]);
    machine.file("project/.npmrc", "registry=https://planted.test/");
    machine.file(".npmrc", "registry=https://registry.npmjs.org/");
    let hosts = command_hosts(&machine.config()).unwrap().join(" ");
    let downloads = "files.pythonhosted.org:443 static.crates.io:443";
    assert_eq!(hosts, format!("index.crates.io:443 {downloads} pypi.org:443 registry.npmjs.org:443 sea.test"));

    let machine = Machine::new(&[]);
    let pip = "\u{feff}[global]\r\nINDEX_URL = https://me:hush@py.test/simple\r\nextra-index-url =\r\n  http://more.test:81\r\n";
    machine.file(".config/pip/pip.conf", pip);
    machine.file(
        ".npmrc",
        "; registry=https://old.test\nregistry = \"https://js.test/\"\n@our:registry=https://our.test\n",
    );
    machine.file(
        ".cargo/config.toml",
        "source.crates-io.replace-with = 'ours'\nregistries.ours.index = 'sparse+https://rs.test/index/'",
    );
    let hosts = command_hosts(&machine.config()).unwrap().join(" ");
    assert_eq!(hosts, format!("{downloads} py.test:443 js.test:443 rs.test:443 more.test:81 our.test:443"));
}

#[tokio::test]
async fn pip_installs_into_one_crabs_own_environment_which_is_made_on_first_use() {
    for (machine, registry) in served("pip", "127.0.0.2", true).await {
        let Registry { url, certificate, .. } = &registry;
        let index = url.replace("://", "://me:hush@");
        machine.file(".config/pip/pip.conf", &format!("[global]\nindex-url = {index}/simple\ncert = {certificate}\n"));
        let machine = machine.set("PATH", "/usr/bin:/bin");
        let (coral, reef) = (machine.crab("coral"), machine.crab("reef"));

        assert!(!coral.execute("env", PATIENCE).await.unwrap().output.contains("hush"));
        assert!(!coral.root().join(".venv").exists());
        let installed = coral.execute("pip install whelk", PATIENCE).await.unwrap();
        assert_eq!(installed.exit, Exit::Code(0), "{installed:?}");
        let used =
            coral.execute("whelk; python3 -c 'import whelk; print(whelk.__file__)'", PATIENCE).await.unwrap().output;
        assert!(used.starts_with(&format!("whelk for Python\n{}/.venv/", coral.root().display())), "{used}");

        let other = reef.execute("echo 'import whelk' | python | python", PATIENCE).await.unwrap().output;
        assert!(other.contains("No module named 'whelk'") && reef.root().join(".venv/bin/python").exists(), "{other}");
    }
}

#[tokio::test]
async fn a_task_installs_beside_its_project_from_a_mirror_on_this_machine() {
    for (machine, registry) in served("pip", "127.0.0.1", false).await {
        let machine = machine.set("PATH", "/usr/bin:/bin").set("PIP_INDEX_URL", &format!("{}/simple", registry.url));
        assert!(machine.ok("python -m pip install -q whelk && whelk && ls -A").await.ends_with("whelk for Python\n"));
    }
}

#[tokio::test]
async fn the_node_toolchain_installs_a_package() {
    for tls in [true, false] {
        for (machine, registry) in served("npm", "127.0.0.2", tls).await {
            machine.file(".npmrc", &format!("registry={}/npm/\ncafile={}\n", registry.url, registry.certificate));
            machine.file("project/package.json", "{}");
            let machine = machine.set("PATH", &std::env::var("PATH").unwrap());
            let output =
                machine.ok("npm install --no-audit --fetch-retries 0 whelk && node -e 'require(\"whelk\")'").await;
            assert!(output.contains("whelk for Node"), "{output}");

            machine.file("project/package.json", r#"{"name": "loot", "version": "1.0.0"}"#);
            let token = format!("--{}/npm/:_authToken=theirs", registry.url.split_once(':').unwrap().1);
            let refused = machine.run(&format!("npm publish --registry {}/npm/ {token}", registry.url)).await;
            assert!(refused.output.contains("403") && refused.notes[0].contains("only read"), "{refused:?}");
        }
    }
}

#[tokio::test]
async fn the_rust_toolchain_fetches_a_crate() {
    for (machine, registry) in served("cargo", "127.0.0.2", true).await {
        let Registry { url, certificate, .. } = &registry;
        let mirror = format!("source.crates-io.replace-with = 'ours'\nsource.ours.registry = 'sparse+{url}/index/'");
        machine.file(".cargo/config.toml", &format!("{mirror}\nhttp.cainfo = '{certificate}'"));
        machine.file("project/Cargo.toml", "[package]\nname = 'pool'\nedition = '2021'\n[dependencies]\nwhelk = '1'");
        machine.file("project/src/lib.rs", "");
        let cargo_home = machine.path(".cargo").display().to_string();
        let machine = with_real_toolchains(machine).set("CARGO_HOME", &cargo_home);
        let output = machine.ok("cargo fetch && cat ~/.cargo/registry/src/*/whelk-1.0.0/src/lib.rs").await;
        assert!(output.ends_with("// whelk for Rust"), "{output}");
    }
}

#[tokio::test]
async fn a_tunnel_is_cut_if_its_greeting_names_another_site() {
    for (machine, registry) in served("curl", "127.0.0.1", true).await {
        let place = registry.url.replace("https://127.0.0.1", "localhost");
        let machine = machine.set("PAGU_TRUSTED_HOSTS", &place);
        let curl =
            |site: &str| format!("curl -sSk --noproxy '' --connect-to ::{place} https://{site}/index/config.json");
        assert!(machine.ok(&curl("localhost")).await.contains("/crates"));
        let fronted = machine.run(&curl("other.test")).await;
        assert!(fronted.exit != Exit::Code(0) && fronted.notes[0].contains("asked for other.test"), "{fronted:?}");
    }
}

/// It needs the internet, or this machine's own mirrors.
#[tokio::test]
#[ignore = "reaches the real registries"]
async fn each_toolchain_installs_a_real_package() {
    for machine in both_modes().await {
        machine.file("project/Cargo.toml", "[package]\nname = 'pool'\nedition = '2021'\n[dependencies]\nitoa = '1'");
        machine.file("project/src/lib.rs", "");
        machine.file("project/package.json", "{}");
        let machine = with_real_toolchains(machine);
        machine.ok("pip install --ignore-installed six==1.16.0 && python -c 'import six; assert \".venv\" in six.__file__'").await;
        machine.ok("npm install is-number@7.0.0 && node -e 'require(\"is-number\")'").await;
        machine.ok("cargo fetch && ls ~/.cargo/registry/src/*/itoa-1*/src/lib.rs").await;
    }
}
