use pagu_memory::{Memory, NewMemory, Query, Vault};
use pagu_store::Db;
use pagu_testkit::TestClock;

use crate::support::*;

const STUDIO: [&str; 3] =
    ["We rent the studio by the hour", "We signed a yearly lease on the studio", "How do we rent the studio?"];

fn get(vault: &Vault, id: &str) -> Memory {
    vault.get(id).unwrap().unwrap()
}

#[test]
fn a_change_of_mind_supersedes_and_a_neighbouring_choice_does_not() {
    let changes = [
        ("let's go with Celery for the job queue", "Celery is too heavy, rip it out. Switch to a Postgres table"),
        ("We use Stripe for payments", "Finance suggested a cheaper one, so we switched from Stripe to Adyen"),
        ("We use Stripe for payments", "We switched from Stripe to Adyen and we won't switch back"),
        ("We use Stripe for payments", "We can't move money to Brazil, so we switched from Stripe to Adyen"),
        ("We use Stripe for payments", "We switched from Stripe to Adyen because finance thinks it is cheaper"),
        ("We use Stripe for payments", "Sorry I didn't tell you, we switched from Stripe to Adyen"),
        ("Zahlungen laufen über Stripe", "Wir wechseln von Stripe zu Adyen, wie vorgeschlagen"),
        ("We use npm for the dashboard", "Use pnpm, not npm"),
        ("Use pnpm, not npm", "Changed my mind, we're going back to npm"),
        ("We decided to use Redis for the job queue", "We decided to use RabbitMQ for the job queue"),
        ("Unsere CI läuft auf Jenkins", "Wir sind von Jenkins auf GitLab umgezogen"),
        ("后台前端用 Vue", "后台不用 Vue 了，已经全部迁到 React"),
    ];
    let both = [
        ("We decided to use Postgres for billing", "We decided to use Postgres for search"),
        ("We use Redis for caching", "We dropped Redis for sessions"),
        ("我们决定用 Redis 做缓存。", "消息队列不用 Redis 了，改用 Kafka。"),
        ("Rechnungen an Kunden haben 14 Tage Zahlungsziel.", "Angebote gelten jetzt 30 Tage statt 14."),
        ("Backend tests use pytest", "Frontend tests use vitest"),
        ("Every PR needs one approval", "PRs also need a changelog entry from now on"),
        ("Carla manages the north warehouse", "Idris has taken over the south warehouse"),
        ("Thumbnails are 200 pixels wide", "We moved thumbnails to a CDN"),
        ("The garage roof is slate", "We've replaced the garage door with a roller"),
        ("Members get free parking", "Members no longer get free towels"),
        ("Photos are in Backblaze", "We moved the backups to Backblaze"),
        ("Receipts are stored in Dropbox", "Receipts must be in within a month from now on"),
        ("Sessions live in Redis", "We tried Redis as a lock on the stock, and the shop oversold"),
        ("正式员工每年十天年假", "实习生今后每年五天年假"),
        ("We use Celery for the job queue", "Maybe we should drop Celery"),
        ("We decided to use Stripe for payments", "Don't switch from Stripe to Adyen"),
        ("We decided to use Stripe for payments", "We are not going to drop Stripe"),
        ("We decided to use Stripe for payments", "Don't switch from Stripe to Adyen, we stick with it"),
        ("We decided to use Stripe for payments", "I never said to drop Stripe"),
        ("We decided to use Stripe for payments", "A colleague suggested we switch from Stripe to Adyen"),
        ("We decided to use Stripe for payments", "My boss thinks we should drop Stripe and switch to Adyen"),
        ("We decided to use Stripe for payments", "Write a blog post titled: Why we switched from Stripe to Adyen"),
        ("Zahlungen laufen über Stripe", "Wir wechseln nicht von Stripe zu Adyen"),
    ];
    for ((old, new), supersedes) in changes.map(|pair| (pair, true)).into_iter().chain(both.map(|pair| (pair, false))) {
        let vault = vault();
        let id = add(&vault, old);
        assert_eq!(vault.add(said(new)).unwrap().replaced, supersedes.then_some(id), "{new}");
    }
    let (vault, (old, new)) = (vault(), changes[0]);
    vault.add(NewMemory { project: Some("/work/shop".into()), ..said(old) }).unwrap();
    assert_eq!(vault.add(NewMemory { project: Some("/work/blog".into()), ..said(new) }).unwrap().replaced, None);
}

#[test]
fn a_reworded_change_comes_first_and_retires_nothing() {
    let changes = [
        STUDIO,
        ["Search results show twenty per page", "Bumped the page size to fifty", "How many results are on a page?"],
        ["Reisekosten genehmigt der Chef", "Reisekostenanträge gehen ab sofort an Eva", "Wer genehmigt Reisekosten?"],
        [
            "Die Kündigungsfrist beträgt vier Wochen",
            "Wir haben die Frist auf drei Monate verlängert",
            "Wie lang ist die Kündigungsfrist?",
        ],
        ["Сайт работает на Битриксе", "Сайт переписали на Laravel", "На чём работает сайт?"],
    ];
    for [old, new, question] in changes {
        let vault = vault();
        let id = vault.add(on("2026-01-05", old)).unwrap().id;
        vault.add(on("2026-04-05", new)).unwrap();
        assert_eq!(find(&vault, Query { unasked: true, ..question.into() }), [new, old]);
        assert_eq!(get(&vault, &id).superseded_by, None, "{old}");
    }
}

#[test]
fn a_change_to_a_neighbour_stays_below_the_answer() {
    let neighbours = [
        ["Weekday trains leave at seven", "Weekend trains now leave at nine", "When do weekday trains leave?"],
        ["Thumbnails are 200 pixels wide", "We moved thumbnails to a CDN", "How wide are thumbnails?"],
        ["Photos are in Backblaze", "We moved the backups to Backblaze", "Where are the photos?"],
        ["北京仓发京东物流", "广州仓以后发德邦", "北京仓发什么物流？"],
    ];
    for [old, new, question] in neighbours {
        let vault = vault();
        vault.add(on("2026-01-05", old)).unwrap();
        vault.add(on("2026-04-05", new)).unwrap();
        assert_eq!(first(&vault, question), old);
    }
}

#[test]
fn a_doubt_survives_an_export_and_ends_when_the_owner_settles_it() {
    let [old, new, question] = STUDIO;
    let settlings: [fn(&Vault, &str, &str); 4] = [
        |vault, old, _| vault.restore(old).unwrap(),
        |vault, old, _| vault.pin(old, true).unwrap(),
        |vault, _, new| drop(vault.forget(new).unwrap()),
        |vault, _, _| drop(vault.add(on("2026-05-05", STUDIO[0])).unwrap()),
    ];
    for settle in settlings {
        let (original, copy, mut lines) = (vault(), vault(), Vec::new());
        let ids = [on("2026-01-05", old), on("2026-04-05", new)].map(|it| original.add(it).unwrap().id);
        original.export(&mut lines).unwrap();
        copy.import(&lines[..]).unwrap();
        assert_eq!(first(&copy, question), new);
        settle(&copy, &ids[0], &ids[1]);
        assert_eq!(first(&copy, question), old);
    }
}

#[test]
fn a_general_preference_gives_way_only_in_the_project_that_changed_it() {
    let (vault, old, new) = (vault(), "I prefer long commit messages", "From now on, keep commit messages short");
    vault.add(NewMemory { kind: "preference".into(), ..on("2026-01-05", old) }).unwrap();
    vault.add(NewMemory { project: Some("/work/shop".into()), ..on("2026-04-05", new) }).unwrap();
    let asked_in = |project: &str| {
        find(
            &vault,
            Query { project: Some(project.into()), confined: true, ..("How long is a commit message?".into()) },
        )
    };
    assert_eq!((asked_in("/work/shop"), asked_in("/work/blog")), (vec![new.into(), old.into()], vec![old.into()]));
}

#[test]
fn statements_follow_their_own_times_in_whatever_order_they_arrive() {
    let histories = [
        ["We use npm for the dashboard", "Use pnpm, not npm", "We dropped pnpm for Bun"],
        ["The rent is 900", "The rent is 950", "The rent is 990"],
    ];
    for texts in histories {
        for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
            let (vault, mut ids) = (vault(), <[String; 3]>::default());
            for at in order {
                ids[at] = vault.add(on(&format!("2026-0{}-05", at + 1), texts[at])).unwrap().id;
            }
            assert_eq!(ids.map(|id| get(&vault, &id).superseded_by.is_some()), [true, true, false], "{order:?}");
        }
    }
    let (vault, [old, new, question]) = (vault(), STUDIO);
    vault.add(on("2026-04-05", new)).unwrap();
    vault.add(on("2026-01-05", old)).unwrap();
    assert_eq!(find(&vault, question), [new, old]);
}

#[test]
fn a_vault_from_before_doubts_opens_and_takes_them() {
    let (db, [old, new, question]) = (Db::in_memory().unwrap(), STUDIO);
    db.migrate("memory", &[include_str!("../../src/schema.sql"), include_str!("../../src/upgrade-2.sql")]).unwrap();
    let sql = "INSERT INTO memories (id, fingerprint, kind, source, importance, at, depth, pinned, uses, content)
               VALUES ('old', 1, 'note', 'owner', 5, 1, 0, 0, 0, ?)";
    db.write(|db| db.execute(sql, [old]).and(db.execute("UPDATE memory_state SET index_is_old = 1", []))).unwrap();
    let vault = Vault::open(db, TestClock::at(NOW)).unwrap();
    add(&vault, new);
    assert_eq!(find(&vault, question), [new, old]);
}
