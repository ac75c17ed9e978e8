//! Keeping keys and passwords out of the vault.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};

const MASK: &str = "[secret]";

/// Keys that their issuers mark with a prefix, and private key blocks.
const KNOWN: &str = concat!(
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|\z)",
    r"|(?-u:\b(?:sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|whsec_\w{20,}|gh[pousr]_\w{20,}|github_pat_\w{20,}",
    r"|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}|xapp-[\w-]{20,}|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{30,}",
    r"|ya29\.[\w.-]{20,}|(?:hf|npm|gsk)_[A-Za-z0-9]{30,}|(?:pypi|xai)-[\w-]{40,}|SG\.[\w-]{16,}\.[\w-]{16,}",
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|(?:bot)?\d{8,10}:AA[\w-]{30,}))",
);

/// Values that only their place gives away. Each alternative captures the value alone.
const LABELLED: &str = concat!(
    r"://[^\s/:@]*:([^\s/]+)@",
    r"|hooks\.slack\.com/services/((?-u:[\w/])+)|/api/webhooks/[0-9]+/((?-u:[\w-]){20,})",
    r"|(?i-u:bearer|authorization: basic) +((?-u:[\w.~+/=-]){16,})",
    r#"|(?i-u:password|passwd|passphrase|secret|token|(?:api|access|private|secret)[ _-]?key)["']?"#,
    r#"(?: *[:=] *| (?:for \S+ )?is:? )(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"']*[^\s"'.,;)]))"#,
);

/// The text with every key, token and password that can be recognised replaced by `[secret]`.
pub fn mask_secrets(text: &str) -> Cow<'_, str> {
    static PATTERNS: LazyLock<[Regex; 2]> =
        LazyLock::new(|| [KNOWN, LABELLED].map(|pattern| Regex::new(pattern).expect("the patterns are constant")));
    let [known, labelled] = &*PATTERNS;
    let text = known.replace_all(text, MASK);
    match labelled.replace_all(&text, mask_value) {
        Cow::Borrowed(_) => text,
        Cow::Owned(masked) => masked.into(),
    }
}

fn mask_value(found: &Captures) -> String {
    let whole = &found[0];
    let Some((group, value)) = found.iter().enumerate().skip(1).find_map(|(at, group)| Some((at, group?))) else {
        return whole.into();
    };
    let start = value.start() - found.get_match().start();
    let (label, text) = (&whole[..start], value.as_str());
    let is_reference = text.starts_with(['$', '<', '{']) || text.contains(MASK);
    // "The password is wrong" and "token: expired" are prose; `password=swordfish` and "password is hunter2" are not.
    let is_bare = group == found.len() - 1;
    let is_password = label.to_lowercase().starts_with("pass");
    let is_word = text.chars().all(|c| c.is_alphabetic() || c == '-') && text.len() < 20;
    let is_assigned = label.ends_with('=') || is_password && !label.ends_with("is ");
    let is_prose = is_bare && (is_word && !is_assigned || text.len() < if is_password { 4 } else { 6 });
    if is_reference || is_prose { whole.into() } else { format!("{label}{MASK}{}", &whole[start + text.len()..]) }
}
