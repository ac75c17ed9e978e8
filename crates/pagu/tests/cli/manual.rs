//! The page of commands.

use pagu_testkit::TestHome;

use crate::support::pagu;

#[test]
fn the_page_of_commands_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/commands.md");
    let page = std::fs::read_to_string(path).unwrap();
    let now = pagu(&TestHome::default(), &["manual"]).ok();
    let first_change = now.lines().zip(page.lines()).find(|(now, written)| now != written);
    assert!(now == page, "run `cargo run -- manual > docs/reference/commands.md`. The first change: {first_change:?}");
}
