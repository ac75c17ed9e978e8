use std::{fs, path::Path};

#[test]
fn every_setting_is_in_a_table_in_the_docs() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    let pages = fs::read_dir(docs).unwrap().filter_map(|page| fs::read_to_string(page.unwrap().path()).ok());
    let pages: String = pages.collect();
    let first_cells: Vec<_> = pages.lines().filter_map(|line| line.strip_prefix('|')?.split('|').next()).collect();
    let settings = serde_json::to_value(pagu_config::Settings::default()).unwrap();
    let is_missing = |key: &&String| !first_cells.iter().any(|cell| cell.contains(&format!("`{key}`")));
    let missing: Vec<_> = settings.as_object().unwrap().keys().filter(is_missing).collect();
    assert!(missing.is_empty(), "not documented: {missing:?}");
}
