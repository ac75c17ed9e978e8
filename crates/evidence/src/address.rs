//! One key for all the ways of writing a source's address.

use std::path::Path;

use url::{Position, Url};

const FILE: &str = "file:";

pattern!(SCHEME, r"^[a-zA-Z][a-zA-Z0-9+.-]*:[^\s0-9]");
pattern!(WEB, r"(?i)^(?:https?:)?//|^www\.");

/// Without what does not change the page: the scheme, `www.`, a last slash, the fragment, and `utm_` parameters.
pub(crate) fn of_page(written: &str) -> String {
    let written = written.trim().trim_matches(['<', '>', '"']);
    let whole =
        if written.contains("://") { written.into() } else { format!("https://{}", written.trim_start_matches('/')) };
    let Ok(url) = Url::parse(&whole) else { return whole };
    let parameters = url.query().unwrap_or_default().split('&').filter(|it| !it.is_empty() && !it.starts_with("utm_"));
    let host = url[Position::BeforeHost..Position::AfterPort].trim_start_matches("www.");
    let query = parameters.collect::<Vec<_>>().join("&");
    // No file's key starts with two slashes, whatever the host is called.
    format!("//{host}{}?{}", decoded(url.path().trim_end_matches('/')), decoded(&query))
}

pub(crate) fn is_web(written: &str) -> bool {
    WEB.is_match(written)
}

pub(crate) fn of_file(path: &str) -> String {
    format!("{FILE}{path}")
}

pub(crate) fn path_in(key: &str) -> Option<&str> {
    key.strip_prefix(FILE)
}

/// What a link in `report` may mean, the likeliest first. Nothing, if it is no source: `#top`, `mailto:`.
pub(crate) fn keys(written: &str, report: &str, folder_root: &Path) -> Vec<String> {
    if WEB.is_match(written) {
        return vec![of_page(written)];
    }
    let local = written.strip_prefix("file://").unwrap_or(written);
    if local.is_empty() || local.starts_with('#') || SCHEME.is_match(local) && !local.starts_with("doi:") {
        return Vec::new();
    }
    let name = decoded(local.split('#').next().unwrap_or_default());
    let name =
        Path::new(&name).strip_prefix(folder_root).map_or(name.clone(), |inside| format!("/{}", inside.display()));
    let folder = report.rsplit_once('/').filter(|_| !name.starts_with('/')).map_or("", |(folder, _)| folder);
    let paths = [folder, "", "raw"].into_iter().filter_map(|folder| tidied(&format!("{folder}/{name}")));
    paths.map(|path| of_file(&path)).chain([of_page(&written.replacen("doi:", "doi.org/", 1))]).collect()
}

/// Without `.` and `..`, unless it leads out of the folder.
pub(crate) fn tidied(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

fn decoded(text: &str) -> String {
    let escaped = text.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
    url::form_urlencoded::parse(escaped.as_bytes()).map(|(text, _)| text).collect()
}
