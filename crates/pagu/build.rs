//! Links the command at a fixed address.
//!
//! pagu is started for every hook, every page that it reads and every workspace. At a random address each start would
//! first rewrite 200,000 pointers, which costs more than most of that work does.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = |part: &str| std::env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default();
    if target("OS") == "linux" && target("ENV") == "gnu" && !target("FEATURE").contains("crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
