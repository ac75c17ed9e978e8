use std::time::Duration;

use pagu_memory::{Error, Listing, NewMemory, Query, Source, Vault, mask_likely_secrets, mask_secrets};
use pagu_store::Db;
use pagu_testkit::TestClock;

use crate::support::*;

#[test]
fn saying_it_again_stores_one_copy() {
    let vault = vault();
    let id = vault.add(NewMemory { source: Source::Web, .."The bins go out on Tuesday.".into() }).unwrap().id;
    let recalled = vault.get(&id).unwrap().unwrap().line(20);
    let framed = pagu_protocol::text::as_data("memory", &recalled);
    for again in ["The bins go out on Tuesday.", "bins go out  on tuesday!", &recalled, &framed] {
        let added = vault.add(said(again)).unwrap();
        assert_eq!((added.id, added.merged), (id.clone(), true), "{again}");
    }
    assert_eq!(vault.count().unwrap(), 1);
    assert_eq!(vault.get(&id).unwrap().unwrap().source, Source::Owner);
}

#[test]
fn facts_that_only_look_alike_all_stand() {
    let pairs = [
        ("parcel 01", "parcel 02"),
        ("Invoice 12 is paid", "Invoice 13 is paid"),
        ("The door is locked", "The door is not locked"),
        ("The lift is broken", "The lift was broken"),
        ("Swimming is on Monday", "Swimming is on Friday"),
        ("The app runs on Linux", "The app now runs on Windows"),
        ("The car is red", "The car is now insured"),
        ("It is 5", "It is 6"),
        ("The dog bit the cat", "The cat bit the dog"),
        ("keep x > 3", "keep x < 3"),
        ("it fell by 1.5", "it fell by 15"),
        ("Take vitamin A", "Take vitamin"),
        ("Room 1 is 20 degrees", "Room 2 is 25 degrees"),
    ];
    for (one, other) in pairs {
        let vault = holding(&[one]);
        let added = vault.add(said(other)).unwrap();
        assert!(!added.merged && added.replaced.is_none(), "{one} / {other}");
    }
}

#[test]
fn a_changed_value_supersedes_the_old_which_stays_as_history() {
    let pairs = [
        ("The upload limit is 100 files a day.", "The upload limit is 600 files a day.", "upload limit"),
        ("The bins go out on Tuesday.", "The bins now go out on Friday.", "bins Tuesday"),
        ("The landlord lives in Porto", "The landlord now lives in San Remo", "Porto"),
        ("The plumber works at Northgate", "The plumber no longer works at Northgate", "plumber"),
    ];
    for (old, new, query) in pairs {
        let vault = vault();
        let id = add(&vault, old);
        assert_eq!(vault.add(said(new)).unwrap().replaced, Some(id.clone()), "{new}");
        assert_eq!(find(&vault, query), [new, old]);
        vault.restore(&id).unwrap();
        assert_eq!(vault.get(&id).unwrap().unwrap().superseded_by, None);
    }
}

#[test]
fn a_value_can_change_back_but_not_on_a_web_pages_word() {
    let vault = holding(&["The rent is 900", "The rent is 950", "The rent is 900"]);
    assert_eq!(find(&vault, "rent"), ["The rent is 900", "The rent is 950"]);
    for claim in ["The rent is 1", "The rent is 950"] {
        assert_eq!(vault.add(NewMemory { source: Source::Web, ..claim.into() }).unwrap().replaced, None);
    }
    assert_eq!(vault.stats().unwrap().superseded, 1);
}

#[test]
fn secrets_are_masked_and_prose_is_not() {
    let filler = "x7Kq".repeat(9);
    let secrets = [
        ("use {} for the API", format!("sk-proj-{filler}")),
        ("密钥是{}。", format!("ghp_{filler}")),
        ("key {} here", format!("AKIA{}", "Q7".repeat(8))),
        ("{}", format!("-----BEGIN RSA {0} KEY-----\n{filler}\n-----END RSA {0} KEY-----", "PRIVATE")),
        ("postgres://app:{}@db.example/shop", "s3cr@t".into()),
        ("Authorization: Bearer {}", filler.clone()),
        ("DB_PASSWORD={}", "swordfish".into()),
        ("{\"api_key\": \"{}\"}", "abc def".into()),
        ("The wifi password is {}.", "hunter2".into()),
        ("The password is {}", "3.14159".into()),
        ("Our staging password's {}", "Zq30aa77x".into()),
        ("The DB password is still {}", "sunshine".into()),
        ("the staging pasword is {}", "Zq4aa77x".into()),
        ("Use the cookie session={}", "Zq9aa77xabcdef123".into()),
        ("Pay with {} please", "4111 1111 1111 1111".into()),
        ("my card is {}", "378282246310005".into()),
        ("The shed password is {}", "Xk29!fj-speed".into()),
        ("The guest password is {}", "WLAN-123".into()),
        ("Azure storage primary key: {}", filler.clone()),
        ("The PIN for the vault is {}", "8f3a9c1d77b2e4f6a1".into()),
        ("cvv {}", "737".into()),
        ("The recovery codes are {}.", "8823-1190 and 7741-0092".into()),
        ("The seed phrase is {}", ["limpet"; 12].join(" ")),
        ("Your token is {}", "483920".into()),
        ("the secret is {}", "9f2c-41aa-b7e0".into()),
        ("key {}", "sk-lf-1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed".into()),
    ];
    let vault = vault();
    for (frame, secret) in secrets {
        let id = add(&vault, &frame.replace("{}", &secret));
        assert_eq!(vault.get(&id).unwrap().unwrap().content, frame.replace("{}", "[secret]"));
    }
    let prose = [
        "The password is wrong",
        "token: expired",
        "The access token is base64-encoded, and the token is RS256-signed",
        "The cache key is user:1234:profile",
        "Our token is ERC-20 compliant",
        "The password is 12-character minimum",
        "The password is still wrong",
        "The card of order 4111 1111 1111 1112 is late",
        "The years 2023 2024 2025 2026 are missing",
        "The seed phrase is kept inside the small blue safe behind the old desk upstairs near the window",
        "https://conf.test/agenda?session=2027-keynote",
        "Recovery codes for GitHub 2026-03-01 were rotated",
        "The password is still plaintext in the logs",
        "The password's minimum is 1024 bits",
        "We pin to commit 3f2a9c1d3f2a9c1d3f2a9c1d3f2a9c1d3f2a9c1d",
        "The backup codes are in the safe",
        "API_KEY=$MY_KEY",
        "commit 4f2a9c1d4f2a9c1d4f2a9c1d4f2a9c1d",
        "http://host:8080/a@b",
        "ask-the-team-about-the-new-release-plan",
        "The cost per token is 0.000002 dollars",
        "Memory per token is 131072 bytes",
        "input_cost_per_token=2e-06",
        "The time to the first token is 1,250ms",
        "The last date for the token is 2027-01-05",
        "The secret is \"slow cooking\", and the secret is 3-fold",
        "let token = lexer.next_token();",
        "token: 已过期，请重新登录",
        "https://news.example/sk-hynix-reports-record-profit-in-q3",
        "These are the bearer responsibilities",
    ];
    prose.iter().for_each(|text| assert_eq!(mask_secrets(text), *text));
    vault.set_core("password", "hunter2", Source::Owner).unwrap();
    assert_eq!(vault.core().unwrap()[0].value, "[secret]");
}

#[test]
fn snoozed_and_archived_memories_hide_until_they_are_due_or_restored() {
    let clock = TestClock::at(NOW);
    let vault = Vault::open(Db::in_memory().unwrap(), clock.clone()).unwrap();
    let (snoozed, archived) = (add(&vault, "renew the passport"), add(&vault, "passport photos are done"));
    vault.snooze(&snoozed, "2026-06-18T00:00:00Z".parse().unwrap()).unwrap();
    vault.archive(&archived).unwrap();
    assert!(find(&vault, "passport").is_empty() && vault.recent(5).unwrap().is_empty());
    assert_eq!(find(&vault, Query { hidden: true, .."passport".into() }).len(), 2);
    assert_eq!(vault.list(&Listing { hidden: true, ..Listing::default() }).unwrap().len(), 2);
    clock.advance(Duration::from_secs(86_400));
    assert_eq!(find(&vault, "passport"), ["renew the passport"]);
    vault.restore(&archived).unwrap();
    assert_eq!(find(&vault, "passport").len(), 2);
    assert!(matches!(vault.pin("nothing", true), Err(Error::NoSuchMemory(_))));
}

#[test]
fn depth_follows_the_citations() {
    let vault = vault();
    let citing = |text: &str, sources: &[&String]| {
        vault.add(NewMemory { sources: sources.iter().map(|id| id.to_string()).collect(), ..text.into() }).unwrap()
    };
    let seen = citing("seen", &[]);
    let insight = citing("insight", &[&seen.id]);
    assert_eq!([seen.depth, insight.depth, citing("deeper", &[&seen.id, &insight.id]).depth], [0, 1, 2]);
    assert_eq!(vault.citing(&seen.id).unwrap().len(), 2);
}

#[test]
fn a_write_that_is_rolled_back_leaves_nothing() {
    let db = Db::in_memory().unwrap();
    let vault = Vault::open(db.clone(), TestClock::at(NOW)).unwrap();
    let failed = db.write(|_| vault.add(said("a passing fancy")).and(vault.add(said(" "))));
    assert!(matches!(failed, Err(Error::Invalid(_))));
    assert!(vault.count().unwrap() == 0 && find(&vault, "fancy").is_empty());
}

#[test]
fn core_memory_is_bounded_and_keyed_without_case() {
    let vault = vault();
    vault.set_core("Owner", "likes tea", Source::Thought).unwrap();
    vault.set_core("owner", "likes\ncoffee", Source::Owner).unwrap();
    let refusal = vault.set_core("essay", &"word ".repeat(400), Source::Owner).unwrap_err();
    assert!(refusal.to_string().contains("1200 bytes"), "{refusal}");
    assert_eq!(vault.core().unwrap().iter().map(|entry| entry.line()).collect::<Vec<_>>(), ["- owner: likes coffee"]);
    assert!(vault.remove_core("OWNER").unwrap() && !vault.remove_core("owner").unwrap());
}

#[test]
fn a_pasted_password_is_masked_however_it_is_told() {
    let told = [
        ("DB_PASS={}", "swordfish"),
        ("export SMTP_PWD={} && make", "t0ps3cret"),
        ("mysql -u root -p{} shop", "otterpond"),
        ("curl -u admin:{} https://api.example/me", "otterpond"),
        ("redis-cli -h cache -a {} ping", "otterpond"),
        ("sshpass -p {} ssh box", "'otter pond'"),
        ("docker login -u me --password {}", "otterpond"),
        ("ALTER USER app WITH PASSWORD {};", "'otterpond'"),
        ("the password for the staging database is {}, can you connect?", "otterpond"),
        ("the password of the NAS is {}", "correct-horse9"),
        ("my passphrase is {}.", "purple walrus dances"),
        ("I changed the password to {}", "Otter77"),
        ("<password>{}</password>", "Otter-Pond-27"),
        ("JWT_PEPPER_KEY={} is set", "mJ4rX8cQ2nF6tA0y"),
        ("wifi pw is {}", "otterpond"),
        ("Mein Passwort ist {}", "Sommerwiese"),
        ("Das Kennwort für den Server lautet {}.", "Birne#22"),
        ("le mot de passe est {}", "Marron!507"),
        ("测试库密码是{}，你连一下", "Lanhua7726"),
        ("пароль от админки {}", "Sneg_2741"),
        ("use the key {} for shipping", "c81e5b7a-42fd-4c09-9b3e-6d70a1f5e2c4"),
        ("password:\n{}", "Otter77"),
        ("password: {}", "fox"),
        ("password: {} for the NAS", "fox"),
        ("I changed the staging password to {}", "kiwi9"),
        ("We decided to use {} as the password for staging", "kiwi8"),
        ("服务器的密码改成了{}", "qwe1"),
        ("mein Kennwort: {}", "abc1"),
        ("echo root:{} | chpasswd", "toor"),
        ("password: {}", "Otter(77x"),
        ("password: {} the same as before", "otterpond"),
        ("DB_PASS={} ./run", "123"),
        ("spring.datasource.password={}", "password"),
        ("self.password = {}", "otterpond"),
        ("the password for the NAS is {}", "elk"),
        ("my passphrase is {}", "red fox dances"),
    ];
    let missed = told.map(|(frame, secret)| {
        (mask_secrets(&frame.replace("{}", secret)).into_owned(), frame.replace("{}", "[secret]"))
    });
    let missed = Vec::from_iter(missed.iter().filter(|(masked, wanted)| masked != wanted));
    assert!(missed.is_empty(), "{missed:?}");
    let prose = [
        "The password field is narrow",
        "A password is needed to connect",
        "The password for the router is stored in 1Password",
        "Passwords are hashed with argon2id",
        "Send the password to Marta",
        "mysql -u root -p shop",
        "mkdir -p build && docker run -u 1000:1000 -p 80:80 app",
        "The first pass: tokenise. PWD=/srv/app",
        "The key is in config/prod.yaml, and the cache key is user_id",
        "Das Passwort ist abgelaufen",
        "A breed is identified by the Kennel Club",
        "ZipFile.read(name, pwd=None)",
        "struct Login { password: String, token: Option<String> }",
        "fn check(password: &str), and password: varchar(255) not null, or password: SecretStr",
        "password = os.environ[\"DB_PASSWORD\"]",
        "password = getpass() in the CLI",
        "const password = req.body.password;",
        "self.password = password, this._dbPassword=dbPassword; self.api_key = api_key",
        "The password is case-sensitive. The password is Argon2id-hashed",
        "The password is one of three factors. The password is way too short. The password is six digits long",
        "Password: max 64 chars. Forgot password: send an email with a link",
        "password: 12 characters or more, and NUM_PASS=2",
        "Das Passwort ist neu. Das Passwort ist mindestens 12 Zeichen lang",
        "def log_in(password: str) -> None",
        "Password: not set. The password is old, and the password is too long",
    ];
    prose.iter().for_each(|text| assert_eq!(mask_secrets(text), *text));
    assert_eq!(
        mask_likely_secrets("log in as admin / Sunfl0wer!88 at 4f2a9c1d on the ESP32"),
        "log in as admin / [secret] at 4f2a9c1d on the ESP32"
    );
}
