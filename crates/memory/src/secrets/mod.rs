//! Keeping keys and passwords out of the vault.

mod prose;

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};

use crate::words::is_stop_word;

pub const MASK: &str = "[secret]";

/// Keys that their issuers mark with a prefix, and private key blocks.
const KNOWN: &str = concat!(
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|\z)",
    r"|(?-u:\b(?:sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|whsec_\w{20,}|gh[pousr]_\w{20,}|github_pat_\w{20,}",
    r"|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}|xapp-[\w-]{20,}|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{30,}",
    r"|ya29\.[\w.-]{20,}|(?:hf|npm|gsk)_[A-Za-z0-9]{30,}|(?:pypi|xai)-[\w-]{40,}|SG\.[\w-]{16,}\.[\w-]{16,}",
    r"|(?:shp(?:at|ca|pa|ss)|do[opr]_v1|lin_api|dckr_pat|ntn|sbp|figd|r8|nvapi|pul|sntry[su]|glsa|glc|ops)[_-][\w=-]{28,}",
    r"|(?:gl(?:dt|rt|ptt|cbt)|GOCSPX|PMAK|NRAK|xkeysib|pplx|sq0(?:atp|csp)|tskey|tvly)-[\w-]{20,}|hv[sb]\.[\w-]{24,}",
    r"|dapi[a-f0-9]{32}|SK[a-f0-9]{32}|LTAI[A-Za-z0-9]{12,20}|ATATT3[\w=-]{40,}|AGE-SECRET-KEY-1\w{58}|dp\.pt\.\w{40,}",
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|(?:bot)?\d{8,10}:AA[\w-]{30,}))",
);

/// A payment card's number, after its name.
const CARD: &str =
    r"((?i-u:card|karte|carte|tarjeta|visa|amex|\bcc\b|pay with)[^0-9\n]{1,30})[2-6](?:[ -]?[0-9]){14,15}(?-u:\b)";

/// Values that only their place gives away. Each alternative captures the value alone.
const LABELLED: &str = concat!(
    r"://[^\s/:@]*:([^\s/]+)@",
    r"|hooks\.slack\.com/services/((?-u:[\w/])+)|/api/webhooks/[0-9]+/((?-u:[\w-]){20,})",
    r"|(?i-u:\b(?:log ?in|sign ?in|credentials|creds)(?: as| with| is| are)?:? +[\w.@-]+ ?[/:] ?)((?-u:[A-Za-z][A-Za-z!#$%&*@]*[0-9][\w!#$%&*@]+|[A-Za-z]{4,}[0-9]))",
    r#"|[A-Za-z]:([^\s"']+)["']? *\| *(?:sudo )?chpasswd"#,
    // Commands that take one as an option.
    r#"|(?:(?-u:\b)(?:mysql[a-z]*|mariadb[a-z-]*|7za?|rar) (?:[^\n|;]*? )?-p|(?-u:\b)redis-cli (?:[^\n|;]*? )?-a +"#,
    r#"|(?-u:\b)(?:sshpass|mongo[a-z]*|(?:docker|podman|az|oc|helm registry) login) (?:[^\n|;]*? )?-p *"#,
    r#"|(?-u:\b)(?:sqlcmd|zip|unzip|ipmitool|mosquitto_[ps]ub) (?:[^\n|;]*? )?-P *|(?-u:\b)ldap[a-z]+ (?:[^\n|;]*? )?-w *"#,
    r#"| (?:-u|-U|-a|--user|--proxy-user|--auth)[ =]?["']?[A-Za-z][^\s:"']*[:%]| -?-(?:[a-z]+-)?(?:password|passwd|pass|storepass|token|secret|api-key) +"#,
    r#"|requirepass +| -(?:pass(?:in|out)?) pass:)("[^"\n]+"|'[^'\n]+'|[^\s"'-][^\s"']*)"#,
    r#"|(?i-u:identified by|(?:with|encrypted) password) +('[^'\n]+')"#,
    r"|(?i-u:<[a-z]*(?:password|passphrase|secret|token|apikey)>)([^<\s]+)</",
    r#"|(?-u:\b[A-Z][A-Z0-9_]*_(?:KEY|SALT|DSN|CREDENTIALS|AUTH)) *[=:] *["']?((?-u:[A-Za-z+/=_-]*[0-9][\w+/=-]{11,}))"#,
    r"|(?i-u:(?:jsessionid|phpsessid|connect\.sid)=|cookie:? +[\w.-]+=)((?-u:[A-Za-z%._-]*[0-9][\w%.+/=-]{7,}))",
    r"|(?i-u:\b(?:cvv2?|cvc2?|security code)(?: is|:)? *)([0-9]{3,4})(?-u:\b)",
    r"|(?i-u:(?:recovery|backup|2fa|mfa) codes?(?: for \w+)?(?: is:?| are:?|:) *)((?-u:[A-Za-z-]*[0-9][\w-]{5,}(?:(?:,? | and )[A-Za-z-]*[0-9][\w-]{5,})*))",
    r"|(?i-u:(?:seed|recovery) (?:phrase|words)|mnemonic)(?: is| are)?:? +((?:[a-z]{3,8} ){11,23}[a-z]{3,8})",
    r"|(?i-u:bearer|authorization: basic) +((?-u:[\w.~+/=-]){16,})",
    r#"|(?i-u:password|passwd|passphrase|passwort|(?:\b|_)(?:pass|pwd|pw|psk)|secret|token|(?:api|access|private|secret|account|signing|encryption|master|license|app|auth|client)[ _-]?key)["']?"#,
    r#"(?: *[:=] *| (?:for \S+ )?is:? )(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"']*[^\s"'.,;)]))"#,
);

/// The text with every key, token and password that can be recognised replaced by `[secret]`.
pub fn mask_secrets(text: &str) -> Cow<'_, str> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [KNOWN, CARD, LABELLED].map(|pattern| Regex::new(pattern).expect("the patterns are constant"))
    });
    let [known, card, labelled] = &*PATTERNS;
    let text = known.replace_all(text, |key: &Captures| if is_slug(&key[0]) { key[0].to_owned() } else { MASK.into() });
    let rest = card.replace_all(&text, mask_card);
    let masked = labelled.replace_all(&rest, |found: &Captures| mask_value(found, &rest));
    let masked = prose::masked(&masked, false);
    if masked == text { text } else { masked.into() }
}

/// The same for talk that nobody chose to keep. Whatever looks like a password goes too, with or without a label.
pub fn mask_likely_secrets(text: &str) -> String {
    prose::masked(&mask_secrets(text), true)
}

/// Such as `sk-hynix-reports-record-profit` in a link.
fn is_slug(text: &str) -> bool {
    let is_word = |piece: &str| piece.len() <= 4 || piece.len() < 16 && piece.bytes().all(|it| it.is_ascii_lowercase());
    text.split('-').all(is_word)
}

/// Nine in ten other numbers fail Luhn's check.
fn mask_card(found: &Captures) -> String {
    let digits = found[0].chars().rev().filter_map(|it| it.to_digit(10));
    let sum: u32 = digits.zip([1, 2].into_iter().cycle()).map(|(it, by)| it * by / 10 + it * by % 10).sum();
    if sum.is_multiple_of(10) { format!("{}{MASK}", &found[1]) } else { found[0].into() }
}

/// Such as `base64-encoded`, `12-character` and `ERC-20`, which say what kind of value it is.
fn is_description(word: &str) -> bool {
    let Some((name, end)) = word.split_once('-').filter(|(name, _)| name.len() <= 8) else { return false };
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit()).to_lowercase();
    let is_number = !name.is_empty() && end.len() <= 4 && end.bytes().all(|it| it.is_ascii_digit());
    ["hashed", "encrypted", "encoded", "protected", "sensitive", "insensitive"].contains(&end)
        || ["", "base", "rs", "hs", "es", "sha", "aes", "rsa", "utf", "erc", "bep", "rfc", "iso", "pkcs"]
            .contains(&&*name)
            && (is_number || end.bytes().all(|it| it.is_ascii_lowercase()))
}

fn is_nothing(value: &str) -> bool {
    ["none", "null", "nil", "true", "false"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

fn mask_value(found: &Captures, searched: &str) -> String {
    let (before, whole) = (&searched[..found.get_match().start()], &found[0]);
    let Some((group, value)) = found.iter().enumerate().skip(1).find_map(|(at, group)| Some((at, group?))) else {
        return whole.into();
    };
    let start = value.start() - found.get_match().start();
    let (label, text) = (&whole[..start], value.as_str());
    let is_reference = text.starts_with(['$', '<', '{']) || text.contains(MASK) || is_nothing(text);
    let is_innocent = match found.len() - group {
        1 if is_kept_argument(&searched[..value.start()], text) => true,
        1 => is_source_code(text) || is_under_a_heading(before, text) || is_prose(before, label, text, false),
        2 | 3 => is_prose(before, label, text, true),
        // "The bearer responsibilities"
        4 => is_slug(text) || text.bytes().all(|it| it.is_ascii_lowercase()) && text.len() < 20,
        // "The seed phrase is kept in the safe behind the desk": no wallet's words include an article.
        5 => text.split(' ').any(|word| ["the", "and"].contains(&word)),
        _ => false,
    };
    if is_reference || is_innocent { whole.into() } else { format!("{label}{MASK}{}", &whole[start + text.len()..]) }
}

/// "The password is wrong", "token: expired" and "the cost per token is 0.002" are prose; `password=swordfish` and
/// "the password is hunter2" are not.
fn is_prose(before: &str, label: &str, text: &str, is_quoted: bool) -> bool {
    let label = label.trim_end_matches(['"', '\'']).to_lowercase();
    let is_said = label.ends_with("is ");
    if is_said && is_description(text) {
        return true;
    }
    let is_word = text.chars().all(|c| c.is_alphabetic() || c == '-') && text.len() < 20;
    // "The first pass: tokenise" and "pwd is /srv" name no password.
    let is_short_form = ["pass:", "pass ", "pw", "psk"].iter().any(|form| label.starts_with(form));
    if is_short_form && !label.ends_with('=')
        || label.trim_start_matches('_').starts_with("pw") && text.starts_with(['/', '~'])
    {
        return true;
    } else if label.starts_with(['p', '_']) {
        return !is_quoted
            && (is_word && is_said || text.len() < 3 || text.len() == 3 && (is_said || is_no_value(text)));
    }
    // A token is also a unit of text, and a secret anything that is not widely known.
    let is_unit = ["per", "each", "every"].iter().any(|word| {
        let last = before.trim_end_matches([' ', '_', '-']).rsplit([' ', '_', '-', '\n']).next();
        last.is_some_and(|last| last.eq_ignore_ascii_case(word))
    });
    if is_unit || is_quoted {
        return is_unit
            || is_said && text.split(' ').all(|word| word.len() < 20 && word.chars().all(char::is_alphabetic));
    }
    let is_name = |name: &str| name.contains(['.', '_']) && name.chars().all(|c| c.is_alphabetic() || "._".contains(c));
    let is_code_or_place = text.split_once(['(', '[']).is_some_and(|(name, _)| is_name(name))
        || is_said && (text.contains("://") || text.starts_with("~/"));
    is_word && !label.ends_with('=') || text.len() < 6 || !text.is_ascii() || is_code_or_place || is_quantity(text)
}

/// For a word of three letters after a password's label.
fn is_no_value(text: &str) -> bool {
    let others = ["yes", "off", "n/a", "tbd", "bad", "set", "new", "max", "min", "see", "use", "ask", "get", "try"];
    !text.contains(char::is_alphanumeric) || is_stop_word(text) || others.contains(&&*text.to_lowercase())
}

/// "Forgot password: send an email".
fn is_under_a_heading(before: &str, text: &str) -> bool {
    before.rsplit(' ').nth(1).is_some_and(|word| word.eq_ignore_ascii_case("forgot"))
        && text.bytes().all(|it| it.is_ascii_lowercase())
}

/// A type, or an expression that fetches the secret: `Option<String>`, `getpass(`, `req.body.password`.
fn is_source_code(text: &str) -> bool {
    const TYPES: &str = "str string bytes int any text char varchar chararray option optional secretstr secretstring";
    let name = text.trim_start_matches('&').split(['(', '[', '<']).next().unwrap_or_default().to_lowercase();
    let is_path = !name.is_empty() && name.bytes().all(|it| it.is_ascii_lowercase() || b"._".contains(&it));
    let is_field = name.rsplit_once('.').is_some_and(|(_, field)| field.ends_with("password"));
    TYPES.split(' ').any(|known| name == known) || is_path && (is_field || text.ends_with(['(', '[']))
}

/// `self.db_password = db_password`. With no object before it, the password may really be "password".
fn is_kept_argument(before: &str, value: &str) -> bool {
    let object = before.trim_end_matches([' ', '=']).strip_suffix(value).unwrap_or_default().trim_end_matches('_');
    object.ends_with("self.") || object.ends_with("this.")
}

/// A figure, a date or a range, with any short unit: `0.000002`, `2e-06`, `1,024`, `2027-01-05`, `250ms`. Digits alone
/// may be a code.
fn is_quantity(text: &str) -> bool {
    let figure = text.trim_end_matches(|c: char| c.is_ascii_lowercase() || "KMGB%/-".contains(c));
    let is_figure = figure.chars().all(|c| c.is_ascii_digit() || ".,:/-+~e".contains(c)) && figure.len() <= 14;
    is_figure && !figure.is_empty() && text.len() - figure.len() <= 10 && !text.bytes().all(|it| it.is_ascii_digit())
}
