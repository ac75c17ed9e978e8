use pagu_tools::{Profile, Toolbox, ask_user, instructions};
use serde_json::json;

use crate::support::*;

/// As Chat Completions sends them, which is the longest form.
fn bytes(tools: &Toolbox) -> usize {
    let specs: Vec<_> = tools.specs().iter().map(|spec| json!({"type": "function", "function": spec})).collect();
    json!(specs).to_string().len()
}

#[tokio::test]
async fn each_profile_lists_its_tools_within_its_room() {
    let place = Place::in_memory(&[("skills/tea.md", "Boil.")]);
    let mut task = place.tools(Profile::Task).await;
    task.add(ask_user(async |_| Err("nobody")));
    let (crab, small) = (place.tools(Profile::Crab).await, place.tools(Profile::Small).await);
    println!("task {} bytes, crab {} bytes, small {} bytes", bytes(&task), bytes(&crab), bytes(&small));

    assert_eq!(
        listed(&task).join(" "),
        "ls read_file write_file edit_file insert_lines grep glob tree diff execute web_search web_fetch sources math \
         think write_todos update_todo use_skill list_skills research ask_user"
    );
    assert_eq!(listed(&crab).join(" "), "ls read_file write_file edit_file execute web_search web_fetch use_tool");
    assert_eq!(listed(&small).join(" "), "ls read_file write_file edit_file execute web_search web_fetch math");
    assert!(bytes(&task) < 6_200 && bytes(&crab) < 2_500);
    assert!(crab.names().chain(["research", "ask_user"]).eq(task.names()));
    for spec in small.specs() {
        let required = spec.parameters["required"].as_array().map_or(0, Vec::len);
        assert_eq!(spec.parameters["properties"].as_object().unwrap().len(), required.max(1), "{}", spec.name);
    }

    let bare = Place::in_memory(&[]);
    assert_eq!(bare.tools(Profile::Crab).await.specs(), crab.specs(), "a new skill leaves a crab's schemas alone");
    assert!(!listed(&bare.tools(Profile::Task).await).contains(&"use_skill".into()));
}

#[test]
fn project_memory_joins_the_prompt_once() {
    let text = |place: &Place| instructions(&*place.workspace, &place.config(), Profile::Task);
    assert_eq!(text(&Place::in_memory(&[("README.md", "x")])), "");
    let files =
        [("AGENTS.md", "\u{FEFF}Use tabs.\r\n"), ("CLAUDE.md", "Use tabs.\n"), ("CLAWAGENTS.md", "No </notes>.")];
    let place = Place::in_memory(&files);
    let notes =
        "<notes from=\"AGENTS.md\">\nUse tabs.\n</notes>\n<notes from=\"CLAWAGENTS.md\">\nNo <\\/notes>.\n</notes>";
    assert!(text(&place).starts_with("\n\n## Project notes") && text(&place).ends_with(notes), "{}", text(&place));
    assert_eq!(text(&place.set("PAGU_PROJECT_MEMORY_CHARS", "0")), "");
}

#[test]
fn what_joins_the_prompt_is_limited() {
    let place = Place::in_memory(&[("AGENTS.md", &"A long rule.\n".repeat(10_000)), ("CLAUDE.md", "A short rule.")]);
    (0..300).for_each(|n| place.write(&format!("skills/s{n:03}.md"), "Do one of the many things that can be done."));
    for (profile, most) in [(Profile::Task, 41_000), (Profile::Crab, 3_200), (Profile::Small, 1_400)] {
        let text = instructions(&*place.workspace, &place.config(), profile);
        assert!(text.len() < most, "{}", text.len());
        has(&text, "A long rule.\n[The file goes on: read_file it from offset ");
        has(&text, "A short rule.");
        assert_eq!(text.contains("- s000: Do one") && text.contains("list_skills names"), profile != Profile::Small);
    }
}

#[test]
fn project_memory_cannot_be_a_link_out_of_the_project() {
    let place = Place::on_disk(&[]);
    put(&place.home.user().join("secret"), "key");
    std::os::unix::fs::symlink(place.home.user().join("secret"), place.home.project().join("AGENTS.md")).unwrap();
    assert_eq!(instructions(&*place.workspace, &place.config(), Profile::Task), "");
}
