//! The logins in a repository's settings, which git must read whole and which a command must not learn.

const HIDDEN: &str = "hidden";
const KEYS: [&str; 5] = ["extraheader", "password", "smtppass", "token", "secret"];

/// The settings without their logins, if they have any.
pub(crate) fn without_logins(settings: &[u8]) -> Option<Vec<u8>> {
    let shown: Vec<_> = lines(settings).flat_map(shown).collect();
    (shown != settings).then_some(shown)
}

/// Puts the logins of `old` back into the lines of `new` that are as they were shown.
pub(crate) fn with_logins_of(old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut hidden: Vec<_> = lines(old).map(|line| (shown(line), line)).filter(|(shown, line)| shown != line).collect();
    let mut whole = Vec::new();
    for line in lines(new) {
        let known = hidden.iter().position(|(shown, _)| shown == line);
        whole.extend(known.map_or(line, |at| hidden.remove(at).1));
    }
    whole
}

fn lines(settings: &[u8]) -> impl Iterator<Item = &[u8]> {
    settings.split_inclusive(|byte| *byte == b'\n')
}

fn shown(line: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(line);
    let is_login = |key: &str| KEYS.iter().any(|ending| key.trim().to_lowercase().ends_with(ending));
    if let Some((key, _)) = text.split_once('=').filter(|(key, _)| is_login(key)) {
        return format!("{key}= {HIDDEN}\n").into();
    }
    let login = ["https://", "http://"].iter().find_map(|scheme| {
        let start = text.find(scheme)? + scheme.len();
        Some(start..start + text[start..].split('/').next()?.rfind('@')?)
    });
    login.map_or(line.into(), |login| [&text[..login.start], HIDDEN, &text[login.end..]].concat().into())
}
