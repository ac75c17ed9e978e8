//! Secrets that are told in a sentence, in any of several languages, or only look like one.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{MASK, is_description, is_kept_argument, is_slug, is_source_code};
use crate::words::{is_stop_word, is_unspaced};

/// A word that ends like one of these names a password, which may be a plain word.
const PASSWORDS: &str = "password pasword passowrd passwrd passwd passphrase passcode passwort kennwort wachtwoord \
    contraseña senha пароль 密码 口令 パスワード 비밀번호";
const SHORT_FORMS: [&str; 6] = ["pw", "pwd", "pass", "passe", "mdp", "pin"];
/// These name something whose value is never a plain word.
const KEYS: &str = "token secret key credentials creds login auth schlüssel zugang zugangsdaten clé clave ключ токен \
    密钥 秘钥 令牌 账号 キー トークン";
/// What is done with a secret.
const USES: &str = "sign signed signing encrypt encrypted decrypt unlock authenticate anmelden einloggen";
const COPULAS: &str = "is was be to : = -> ist lautet war auf est c'est es é è — 是 为 成 成了 は";
const ADVERBS: [&str; 8] = ["still", "now", "just", "simply", "currently", "again", "noch", "jetzt"];
/// What is said of a password, and is not one.
const PREDICATES: &str = "wrong incorrect invalid correct valid empty blank null none optional weak strong short long \
    fine ok okay right same different safe secure insecure set reset sent kept shown hidden visible known unknown given \
    taken read written lost gone now still always never also just only unique case plain sensitive mandatory necessary \
    available plaintext cleartext random default secret compromised \
    old new bad far low due used ugly able need via per see ask got put try one two four five six eight ten \
    true false string str text prompt match verify use log login sign get make create \
    neu alt gut weg mindestens höchstens bon nul mal \
    falsch richtig leer abgelaufen ungültig geheim korrekt jetzt nun zu faux incorrecte incorrecta vide";
/// The value is among this many words after its label.
const REACH: usize = 10;
const PASSPHRASE_WORDS: usize = 6;

/// With `on_sight`, what looks like a secret needs no label.
pub(super) fn masked(text: &str, on_sight: bool) -> String {
    static LABELS: LazyLock<Regex> = LazyLock::new(|| {
        let labels = PASSWORDS.split_whitespace().chain(KEYS.split_whitespace()).chain(SHORT_FORMS);
        let ended = |label: &str| if label.is_ascii() { format!(r"{label}(?-u:\b)") } else { label.into() };
        Regex::new(&format!("(?i){}", Vec::from_iter(labels.map(ended)).join("|"))).expect("the labels are constant")
    });
    if !on_sight && !LABELS.is_match(text) {
        return text.into();
    }
    let (mut masked, mut from) = (String::with_capacity(text.len()), 0);
    for secret in secrets(text, on_sight) {
        masked.extend([&text[from..secret.start], MASK]);
        from = secret.end;
    }
    masked + &text[from..]
}

#[derive(Clone, Copy, PartialEq)]
enum Label {
    Password,
    Key,
}

fn secrets(text: &str, on_sight: bool) -> Vec<Range<usize>> {
    let (tokens, mut found) = (tokens(text), Vec::<Range<usize>>::new());
    let mut label: Option<(Label, usize)> = None;
    // One also pins a dependency to a commit.
    let is_pin = |at: usize| text[tokens[at].clone()].eq_ignore_ascii_case("pin");
    for (at, place) in tokens.iter().enumerate() {
        let word = &text[place.clone()];
        let before = at.checked_sub(1).map(|at| &tokens[at]);
        let gap = &text[before.map_or(0, |it| it.end)..place.start];
        // A label that ends its line in a colon announces the next.
        let is_new_sentence =
            gap.contains(['。', '?']) || gap.contains(". ") || gap.contains('\n') && !gap.contains(':');
        label.take_if(|(_, since)| at > *since + REACH || is_new_sentence);
        if found.last().is_some_and(|last| last.end >= place.end) {
            continue;
        } else if word.contains(MASK.trim_matches(['[', ']'])) && text[..place.end].ends_with(&MASK[..MASK.len() - 1]) {
            label = None;
            continue;
        }
        let follows_copula = gap.contains([':', '：']) || is_after_copula(text, &tokens[..at]);
        let is_secret = match label {
            _ if is_reference(word) || is_kept_argument(&text[..place.start], word) => false,
            _ if is_mixed(word)
                && before.and_then(|it| label_of(text[it.clone()].strip_suffix("'s")?)) == Some(Label::Password) =>
            {
                true
            }
            _ if has_mixed_letters(word) && is_named_after(text, &tokens[at + 1..]) => true,
            Some((Label::Password, _)) if is_mixed(word) => true,
            Some((Label::Password, _)) if follows_copula && (is_code(word) || has_mixed_letters(word)) => true,
            Some((Label::Password, _)) if follows_copula && is_told(text, &tokens, at) => {
                let is_part = |pair: &&[Range<usize>]| {
                    &text[pair[0].end..pair[1].start] == " " && is_plain(&text[pair[1].clone()])
                };
                let more = tokens[at..].windows(2).take(PASSPHRASE_WORDS).take_while(is_part).count();
                found.push(place.start..tokens[at + more].end);
                label = None;
                continue;
            }
            Some((Label::Key, since)) if is_pin(since) && word.len() == 40 => false,
            // Such as a cache's `user:1234:profile`.
            Some((Label::Key, _)) if word.matches(':').count() > 1 && word.split(':').all(|part| !is_mixed(part)) => {
                false
            }
            Some((Label::Key, _))
                if is_mixed(word) && word.len() >= 16 && word.matches(char::is_numeric).count() > 2
                    || is_password_like(word) =>
            {
                true
            }
            Some((Label::Key, since)) if follows_copula && is_code(word) => is_pin(since),
            _ if !on_sight => false,
            _ => is_password_like(word) || is_random(word) || is_made_up(word) && is_near_a_label(text, &tokens, at),
        };
        if is_secret {
            found.push(place.clone());
        } else if let Some(new) =
            label_of(word).filter(|new| *new == Label::Password || label.is_none_or(|it| it.0 == Label::Key))
        {
            label = Some((new, at));
        }
    }
    found
}

/// Talk puts the label on either side: "use Otter77 as the password", "sign the JWTs with Otter77".
fn is_near_a_label(text: &str, tokens: &[Range<usize>], at: usize) -> bool {
    let near = &tokens[at.saturating_sub(REACH)..tokens.len().min(at + REACH)];
    let is_label = |word: &str| {
        label_of(word.trim_end_matches("'s")).is_some() || USES.split(' ').any(|it| word.eq_ignore_ascii_case(it))
    };
    near.iter().any(|place| is_label(&text[place.clone()]))
}

/// Whether the words after a value are "as the password", or "as my wifi password".
fn is_named_after(text: &str, after: &[Range<usize>]) -> bool {
    let mut words = after.iter().map(|place| &text[place.clone()]);
    words.next().is_some_and(|first| ["as", "als", "comme", "como"].contains(&first))
        && words.take(3).any(|word| label_of(word) == Some(Label::Password))
}

/// Runs between spaces and changes of script, without the punctuation around them.
fn tokens(text: &str) -> Vec<Range<usize>> {
    let class =
        |c: char| (!c.is_whitespace() && (c.is_ascii() || c.is_alphanumeric() || c == '—')).then(|| is_unspaced(c));
    let (mut tokens, mut start, mut last) = (Vec::new(), 0, None);
    for (at, letter) in text.char_indices().chain([(text.len(), ' ')]) {
        if class(letter) != last {
            let run = text[start..at].trim_end_matches(['.', ',', ';', ':', '?', ')', ']', '}', '"', '\'', '`']);
            let inner = run.trim_start_matches(['(', '[', '"', '\'', '`']);
            tokens.extend(
                (last.is_some() && !inner.is_empty()).then(|| start + run.len() - inner.len()..start + run.len()),
            );
            (start, last) = (at, class(letter));
        }
    }
    tokens
}

fn label_of(word: &str) -> Option<Label> {
    let word = word.to_lowercase();
    let is_in = |list: &str| {
        list.split_whitespace().any(|it| word.ends_with(it) || it.starts_with(is_unspaced) && word.contains(it))
    };
    match () {
        () if is_in(PASSWORDS) || SHORT_FORMS.contains(&word.as_str()) && word != "pass" && word != "pin" => {
            Some(Label::Password)
        }
        () => (is_in(KEYS) || SHORT_FORMS.contains(&word.as_str())).then_some(Label::Key),
    }
}

fn is_after_copula(text: &str, before: &[Range<usize>]) -> bool {
    let mut words = before.iter().rev().map(|place| &text[place.clone()]).take(3);
    words.find(|word| !ADVERBS.contains(word)).is_some_and(is_copula)
}

fn is_copula(word: &str) -> bool {
    COPULAS.split(' ').any(|it| word.eq_ignore_ascii_case(it) || it.starts_with(is_unspaced) && word.ends_with(it))
}

/// Whether the plain word after a copula is the value: "the password for the NAS is swordfish", and not "the password
/// field is narrow" or "a password is needed to connect".
fn is_told(text: &str, tokens: &[Range<usize>], at: usize) -> bool {
    let word = |at: usize| &text[tokens[at].clone()];
    let Some(label) = (0..at).rev().find(|at| label_of(word(*at)) == Some(Label::Password)) else { return false };
    let between: Vec<_> = (label + 1..at).map(word).collect();
    let copulas = between.iter().filter(|it| is_copula(it)).count();
    let is_set = || {
        (label.saturating_sub(4)..label)
            .any(|at| ["set", "changed", "reset", "change"].contains(&&*word(at).to_lowercase()))
    };
    let is_last = |at: usize| tokens.get(at + 1).is_none_or(|next| &text[tokens[at].end..next.start] != " ");
    // Many little words have three letters: "the password is way too short".
    let fills_the_rest = || (at..tokens.len()).take(PASSPHRASE_WORDS).take_while(|it| is_plain(word(*it))).any(is_last);
    // "Correct" alone says something of it, but not as the first of four plain words.
    let is_phrase = (at + 1..at + 4).all(|next| next < tokens.len() && is_plain(word(next)));
    (is_plain(word(at)) || is_phrase && !is_stop_word(word(at)))
        && (word(at).len() > 3 || fills_the_rest())
        && copulas <= 1
        && between.first().is_none_or(|first| is_copula(first) || is_stop_word(first) || first.starts_with(is_unspaced))
        && (between.last() != Some(&"to") || is_set())
        && (!between.is_empty() || is_last(at))
}

/// A word that could be a password, or part of one.
fn is_plain(word: &str) -> bool {
    let lower = word.to_lowercase();
    word.len() >= 3
        && word.starts_with(|c: char| c.is_ascii_alphabetic())
        && word.chars().all(|c| c.is_alphabetic() || "-_!".contains(c))
        && !is_stop_word(word)
        && !(word.len() > 4 && ["ed", "ing", "ly", "able", "ible", "iert"].iter().any(|end| lower.ends_with(end)))
        && !PREDICATES.split_whitespace().any(|known| known == lower.trim_end_matches('!'))
}

/// A variable, a placeholder, a path, an address or code.
fn is_reference(word: &str) -> bool {
    let has_ending = word
        .rsplit_once('.')
        .is_some_and(|(_, end)| (1..=4).contains(&end.len()) && end.bytes().all(|it| it.is_ascii_lowercase()));
    word.starts_with(['$', '<', '{', '/', '~', '.', '-', '%', '\\', ':', '#', '@', '*'])
        || word.contains("://")
        || word.contains(['(', '[', '`', '<', '=', '"', '\''])
        || word.contains("::")
        || has_ending
        || is_description(word)
        || is_source_code(word)
        || is_slug(word) && word.contains('-') && word.bytes().any(|it| it.is_ascii_digit()) && word.len() < 16
}

/// Letters with digits or signs, and not a well-known name such as `sha256` or `base64`.
fn has_mixed_letters(word: &str) -> bool {
    let name = word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-').to_lowercase();
    let is_known =
        ["sha", "base", "argon", "argon2id", "pbkdf", "oauth", "aes", "utf", "rfc", "md", "rsa", "ed", "1password"];
    word.len() >= 4
        && word.contains(|c: char| c.is_ascii_alphabetic())
        && word.trim_end_matches('!').contains(|c: char| c.is_ascii_digit() || "!#$%&*@^+".contains(c))
        && !is_known.iter().any(|known| name == *known)
        && !word
            .trim_start_matches(|c: char| c.is_ascii_digit())
            .trim_start_matches('-')
            .bytes()
            .all(|it| it.is_ascii_lowercase())
}

/// The same, and long enough to stand out anywhere near its label.
fn is_mixed(word: &str) -> bool {
    word.len() >= 6 && has_mixed_letters(word)
}

/// Small letters, a capital and a digit, in a word that is too long for `Auth0` or `OAuth2`.
fn is_made_up(word: &str) -> bool {
    let tests = [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit];
    word.len() >= 7 && is_mixed(word) && tests.iter().all(|test| word.as_bytes().iter().any(test))
}

fn is_code(word: &str) -> bool {
    word.len() >= 4 && word.bytes().all(|it| it.is_ascii_digit())
}

/// Letters and digits with a sign that no name or version has, or with digits in the place of letters.
fn is_password_like(word: &str) -> bool {
    let (bytes, has) = (word.as_bytes(), |test: fn(&u8) -> bool| word.as_bytes().iter().any(test));
    let has_sign = word.contains(['!', '$', '%', '&', '*']) || word.contains(['#', '@']) && has(u8::is_ascii_uppercase);
    let is_inside =
        |three: &[u8]| three[0].is_ascii_alphabetic() && three[1].is_ascii_digit() && three[2].is_ascii_lowercase();
    let is_disguised = has(u8::is_ascii_uppercase) && bytes.windows(3).filter(|three| is_inside(three)).count() > 1;
    word.len() >= 8 && has(u8::is_ascii_digit) && has(u8::is_ascii_lowercase) && (has_sign || is_disguised)
}

/// Long, and changing between capitals, small letters and digits more often than any name does. A commit has 40 digits.
fn is_random(word: &str) -> bool {
    let class = |it: &u8| (it.is_ascii_digit(), it.is_ascii_uppercase());
    let changes = word.as_bytes().windows(2).filter(|two| class(&two[0]) != class(&two[1])).count();
    let is_hex = word.bytes().all(|it| it.is_ascii_hexdigit());
    let is_cased = word.contains(|c: char| c.is_ascii_uppercase()) && word.contains(|c: char| c.is_ascii_lowercase());
    word.is_ascii()
        && word.contains(|c: char| c.is_ascii_digit())
        && if is_hex {
            word.len() >= 32 && word.len() != 40
        } else {
            is_cased && word.len() >= 8 && 2 * changes >= word.len() + usize::from(word.len() < 10)
        }
}
