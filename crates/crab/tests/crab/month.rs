//! A month over a web that changes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Router,
    http::{HeaderMap, StatusCode, Uri, header},
    response::IntoResponse,
};
use pagu_crab::{BriefKind, RevisionKind, Steer};
use pagu_evidence::{CitationStatus, Judges};
use pagu_protocol::Clock;
use pagu_testkit::{Say, ScriptedModel, Served, serve, text};
use serde_json::{Value, json};

use crate::tank::Tank;

pub const DAY: Duration = Duration::from_secs(24 * 3600);
const PAGES: usize = 60;

/// Pages by path, each a status and a body, behind many hosts. It answers conditional requests.
#[derive(Clone, Default)]
pub struct Web {
    pages: Arc<Mutex<BTreeMap<String, (u16, String)>>>,
    /// The path and status of each answer.
    pub answered: Arc<Mutex<Vec<(String, u16)>>>,
}

impl Web {
    pub fn host(&self) -> Served {
        let web = self.clone();
        serve(Router::new().fallback(move |uri: Uri, headers: HeaderMap| async move {
            let (status, body) = web.pages.lock().unwrap().get(uri.path()).cloned().unwrap_or((404, String::new()));
            let tag = format!("\"{}\"", pagu_evidence::Receipt::of("", &body, Default::default()).hash);
            let is_known = status == 200 && headers.get(header::IF_NONE_MATCH).is_some_and(|theirs| *theirs == tag);
            let status = if is_known { 304 } else { status };
            web.answered.lock().unwrap().push((uri.path().into(), status));
            let kind = if body.starts_with("<rss") { "application/rss+xml" } else { "text/html" };
            let headers = [(header::ETAG, tag), (header::CONTENT_TYPE, kind.into())];
            (StatusCode::from_u16(status).unwrap(), headers, if is_known { String::new() } else { body })
                .into_response()
        }))
    }

    pub fn set(&self, path: &str, status: u16, body: impl Into<String>) {
        self.pages.lock().unwrap().insert(path.into(), (status, body.into()));
    }
}

pub fn article(title: &str, body: &str) -> String {
    format!("<html><title>{title}</title><body><article><h1>{title}</h1>{body}</article></body></html>")
}

/// Puts a report in the library as if the crab had written it.
pub fn shelve(tank: &Tank, path: &str, report: &str) -> String {
    tank.put(path, report);
    tank.crab.adopt_files(&[path.into()]).unwrap();
    tank.crab.projects().keep(path, true).unwrap().id
}

/// One harbour's page, with the one fact that a report cites.
struct Harbour {
    name: String,
    fact: String,
    /// The sentence that shares the fact's paragraph, and then the other paragraphs.
    others: Vec<String>,
    place: usize,
    banner: String,
    heading: &'static str,
    is_bold: bool,
    depth: Option<u32>,
}

impl Harbour {
    fn new(number: usize) -> Self {
        let name = format!("{}{}", ["Ald", "Brin", "Cor", "Dun", "Elm", "Fal"][number / 10], {
            ["mouth", "haven", "wick", "port", "ness", "ford", "stow", "bury", "combe", "holm"][number % 10]
        });
        let fact = match number % 5 {
            0 => format!("The marina at {name} charges {} euros a night for a visiting yacht.", 20 + number),
            1 => format!("Dogs are allowed on the pontoons at {name} during the summer season."),
            2 => format!("The harbour master of {name} is Edith Marlow."),
            3 => format!("The crane at {name} lifts boats of up to {} tonnes.", 10 + number),
            _ => String::new(),
        };
        let others = [
            "Visitors should call ahead on the radio before they enter.",
            "The village has a bakery, a chandlery and two inns, all within a short walk of the quay.",
            "Fresh water and shore power reach every berth, and the showers were rebuilt after the great storm.",
            "Fishing boats land their catch each morning, and 14 of them still work from the old basin.",
        ];
        let (others, depth) = (others.map(Into::into).into(), fact.is_empty().then_some(3 + number as u32));
        Self { name, fact, others, place: 0, banner: "Welcome".into(), heading: "For visitors", is_bold: false, depth }
    }

    fn claim(&self) -> String {
        self.depth.map_or(self.fact.clone(), |depth| format!("“{} channel \\| {depth} metres”.", self.name))
    }

    fn html(&self) -> String {
        let mut blocks: Vec<_> = self.others[1..].iter().map(|words| format!("<p>{words}</p>")).collect();
        let fact = if self.is_bold {
            self.fact.replace(&self.name, &format!("<b>{}</b>", self.name))
        } else {
            self.fact.clone()
        };
        let own = match self.depth {
            None => format!("<p>{fact} {}</p>", self.others[0]),
            Some(depth) => format!(
                "<p>{}</p><table><tr><th>Water<th>Depth<tr><td>{} channel<td>{depth} metres<tr><td>Inner basin<td>2 metres</table>",
                self.others[0], self.name
            ),
        };
        blocks.insert(self.place % blocks.len(), own);
        article(&self.name, &format!("<p>{}</p><h2>{}</h2>{}", self.banner, self.heading, blocks.concat()))
    }

    fn edit_harmlessly(&mut self, dice: &mut fastrand::Rng) {
        match dice.u8(..7) {
            0 => {
                self.banner = format!("Book before {} April and save {} euros on fuel!", dice.u8(1..30), dice.u8(2..90))
            }
            1 => self.place += 1,
            2 => self.others.push(format!("The regatta at {} drew {} boats this year.", self.name, dice.u8(10..))),
            3 => self.others[0] = format!("Call channel {} on the radio before you enter.", dice.u8(1..80)),
            4 => self.heading = dice.choice(["Visiting", "Practical matters", "Arriving by sea"]).unwrap(),
            5 => self.is_bold ^= true,
            _ => {
                self.others[3] =
                    format!("Fishing boats land their catch each morning, and {} of them remain.", dice.u8(2..))
            }
        }
    }

    /// A figure, the sense or a name changes, or the fact is taken away.
    fn alter(&mut self, number: usize) {
        self.depth = self.depth.map(|depth| depth + 100);
        self.fact = match number % 5 {
            0 => self.fact.replace(&format!("{} euros", 20 + number), &format!("{} euros", 120 + number)),
            1 => self.fact.replace("are allowed", "are not allowed"),
            2 => self.fact.replace("Edith Marlow", "Tomas Reyne"),
            _ => String::new(),
        };
    }
}

/// Copies what a source now says into the sentence, as far as the request shows it.
fn reviser(request: &Value) -> Say {
    let prompt = crate::tank::last_message(request);
    let after = |text: &str, start: &str, end: &str| Some(text.split_once(start)?.1.split(end).next()?.to_owned());
    let edit = |change: &str| {
        let (was, now) = (after(change, "It said: ", "\n")?, after(change, "It now says: ", "\n")?);
        let start: String = was.chars().take(8).collect();
        let new = now.find(&start).map(|at| now[at..].split('.').next().unwrap_or_default().to_owned());
        let text = new.map(|new| format!("{new} [p{}].", after(change, "[p", "]").unwrap())).unwrap_or_default();
        Some(json!({"sentence": change.split(',').next()?.parse::<u32>().ok()?, "text": text}))
    };
    let edits: Vec<_> = prompt.split("Sentence ").skip(1).filter_map(edit).collect();
    let news = after(&prompt, "These sources are new:", "</data>").unwrap_or_default();
    let item =
        |item: &str| Some(format!("{} [p{}].", item.lines().nth(1)?.trim_end_matches('.'), item.split(']').next()?));
    let (against, additions): (Vec<_>, Vec<_>) =
        news.split("[p").skip(1).filter_map(item).partition(|it| it.contains("a night"));
    let number =
        prompt.split(") The marina at Aldmouth").next().unwrap().rsplit('(').next().unwrap().parse().unwrap_or(0);
    let beside: Vec<_> = against.iter().map(|text| json!({"sentence": number, "text": text})).collect();
    let reply = json!({"edits": edits, "beside": beside, "additions": additions, "summary": "Revised.", "conclusion_changed": false});
    text(&reply.to_string())
}

async fn month(provider: &str, seed: u64) {
    let (web, mut dice) = (Web::default(), fastrand::Rng::with_seed(seed));
    let hosts: Vec<_> = (0..PAGES).map(|_| web.host()).collect();
    let url = |number: usize| hosts[number].url(&format!("/{number}"));
    let allowed = hosts.iter().map(|host| host.address.to_string()).collect::<Vec<_>>().join(",");
    let settings = [("PAGU_PACE", "off"), ("PAGU_ALLOW_HOSTS", &allowed), ("PAGU_PROVIDER", provider)];
    let tank = Tank::new(ScriptedModel::answering(reviser), &settings);
    let mut harbours: Vec<_> = (0..PAGES).map(Harbour::new).collect();
    harbours.iter().enumerate().for_each(|(number, it)| web.set(&format!("/{number}"), 200, it.html()));
    for (report, pages) in harbours.chunks(10).enumerate() {
        let cited = |(at, it): (usize, &Harbour)| {
            format!("{} [[{}]]({}).", it.claim().trim_end_matches('.'), at + 1, url(report * 10 + at))
        };
        let claims: Vec<_> = pages.iter().enumerate().map(cited).collect();
        let title =
            if report == 0 { "Marina fees on the Ald coast".into() } else { format!("Pilot book, part {report}") };
        shelve(
            &tank,
            &format!("{report}.md"),
            &format!("# {title}\n\n{}\n\n{}\n", claims[..5].join(" "), claims[5..].join(" ")),
        );
    }
    let (mut items, projects) = (String::new(), tank.crab.projects());
    let feed = |items: &str| format!("<rss version=\"2.0\"><channel><title>Coast news</title>{items}</channel></rss>");
    web.set("/feed", 200, feed(""));
    projects.steer("P1", Steer::Watch, &hosts[0].url("/feed")).unwrap();
    tank.settle().await;
    assert_eq!(projects.list().unwrap().iter().map(|it| it.verified).sum::<usize>(), PAGES, "{:?}", projects.list());

    let mut order: Vec<_> = (1..PAGES).collect();
    dice.shuffle(&mut order);
    let (altered, gone) = (&order[..20], &order[20..25]);
    let (start, mut down_until, mut quiet_days) = (tank.clock.now(), BTreeMap::new(), 0);
    for day in 0..30 {
        if day < 20 {
            harbours[altered[day]].alter(altered[day]);
            (0..10).for_each(|_| harbours[dice.usize(..PAGES)].edit_harmlessly(&mut dice));
            // Outages: an error for up to three days, or for one day a 404 or a page of apology.
            let (status, days) = dice.choice([(503, 3), (500, 2), (404, 1), (200, 1)]).unwrap();
            down_until.insert(dice.usize(..PAGES), (status, day + days));
        }
        for (number, harbour) in harbours.iter().enumerate() {
            let sorry = article("Sorry", "<p>We cannot show what you asked for just now. Please try again later.</p>");
            let lost = gone.iter().position(|it| *it == number).filter(|nth| day >= 2 + 3 * nth);
            let down = down_until.get(&number).filter(|(_, until)| day < *until).map(|(status, _)| *status);
            let status = lost.map(|nth| [404, 410, 200, 404, 404][nth]).or(down);
            web.set(
                &format!("/{number}"),
                status.unwrap_or(200),
                if status.is_some() { sorry } else { harbour.html() },
            );
        }
        let (title, words) = match day {
            6 => (
                "New marina fees on the Ald coast",
                "From May every marina on the Ald coast adds a levy for waste disposal.",
            ),
            24 => ("Prices rise", "The marina at Aldmouth charges 35 euros a night for a visiting yacht."),
            _ => ("From the parish", "The choir meets on Thursday in the hall, and new voices are welcome."),
        };
        web.set(&format!("/item{day}"), 200, article(title, &format!("<p>{words}</p>")));
        let link = hosts[0].url(&format!("/item{day}"));
        items =
            format!("<item><title>{title}</title><link>{link}</link><description>{words}</description></item>{items}");
        web.set("/feed", 200, feed(&items));

        let (calls, said) = (tank.model.requests().len(), tank.events("said").len());
        tank.live_until(start + DAY * (day as u32 + 1)).await;
        if tank.events("said").len() == said {
            assert_eq!(tank.model.requests().len(), calls, "day {day}");
            quiet_days += 1;
        }
    }

    let history: Vec<_> = (1..=6).flat_map(|number| projects.history(&format!("P{number}")).unwrap()).collect();
    let of_kind = |kinds: &[RevisionKind]| history.iter().filter(|it| kinds.contains(&it.kind)).collect::<Vec<_>>();
    let revisions = of_kind(&[RevisionKind::Revised, RevisionKind::News]);
    let (news, changes): (Vec<_>, Vec<_>) =
        revisions.iter().flat_map(|it| &it.changes).partition(|it| it.url.contains("item"));
    let mut found: Vec<_> = changes.iter().map(|change| change.url.clone()).collect();
    found.sort();
    assert_eq!(found, Vec::from_iter(BTreeSet::from_iter(altered.iter().map(|number| url(*number)))), "{changes:?}");
    assert_eq!((tank.events("said").len(), news.len()), (revisions.len(), 2), "{news:?}");
    assert_eq!(tank.model.requests().len(), if provider == "none" { 0 } else { revisions.len() });
    assert!(quiet_days >= 5 && revisions.iter().all(|it| it.before.is_some()), "{quiet_days}");
    assert!(
        changes.iter().all(|it| !it.old.is_empty() && !it.was.is_empty() && it.now.is_empty() == it.new.is_empty())
    );

    let all: String = (0..6).map(|report| tank.read(&format!("{report}.md"))).collect();
    for (number, harbour) in harbours.iter().enumerate() {
        let now = harbour.depth.map_or(harbour.fact.trim_end_matches('.').into(), |depth| format!(" {depth} metres"));
        let is_stale = altered.contains(&number) && all.contains(Harbour::new(number).claim().trim_end_matches('.'));
        assert!(all.contains(&now) && !is_stale, "{} in {all}", harbour.name);
    }
    let first = tank.read("0.md");
    let beside = first.split_once("20 euros").unwrap().1.split("\n\n").next().unwrap();
    assert!(beside.contains("35 euros") && first.split_once("## Updates").unwrap().1.contains("levy"), "{first}");

    let mut marked = BTreeSet::new();
    for report in 0..6 {
        let verdict = tank.crab.receipts().verify(&format!("{report}.md"), &Judges::default()).await.unwrap();
        assert!(verdict.citations.iter().all(|it| it.status == CitationStatus::Verified), "{}", verdict.listing());
        marked.extend(verdict.citations.into_iter().filter(|it| it.unreachable.is_some()).map(|it| it.url));
    }
    assert_eq!((marked, of_kind(&[RevisionKind::Gone]).len()), (gone.iter().map(|number| url(*number)).collect(), 5));

    let answered = web.answered.lock().unwrap().clone();
    let count = |wanted: fn(&(String, u16)) -> bool| answered.iter().filter(|it| wanted(it)).count();
    assert!(count(|it| it.1 == 304) > 100 && answered.len() < PAGES * 30 * 3 / 4, "{} requests", answered.len());
    assert_eq!(count(|it| it.0.starts_with("/item") && it.1 == 200), 2);
    let digest = tank.crab.briefs().write(BriefKind::Weekly).unwrap();
    assert!(digest.contains("Changed: Marina fees on the Ald coast (P1)"), "{digest}");
    tank.live_until(start + DAY * 32).await;
    let digest = tank.crab.briefs().write(BriefKind::Morning).unwrap();
    assert_eq!(digest.lines().count(), 1, "{digest}");
}

#[tokio::test]
async fn every_altered_fact_is_revised_and_told_once_and_nothing_else_is() {
    month("local", 1).await;
}

#[tokio::test]
async fn the_same_with_no_model_at_all() {
    month("none", 2).await;
}
