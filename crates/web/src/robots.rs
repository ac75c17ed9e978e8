//! What a site's `robots.txt` asks of programs, by RFC 9309.

use std::{
    collections::VecDeque,
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use pagu_protocol::text::decode;
use pagu_sandbox::NetworkGuard;
use parking_lot::Mutex;
use robotstxt::DefaultMatcher;
use url::Url;

const AGENT: &str = "pagu";
const MAX_BYTES: usize = 500 << 10;
/// The library panics on a line of over 16,663 bytes that has letters beyond ASCII.
const MAX_LINE_BYTES: usize = 16_000;
const MAX_SITES: usize = 64;
const KEPT_FOR: Duration = Duration::from_secs(3600);
const LONGEST_DELAY_SECONDS: f32 = 30.0;

static KNOWN: Mutex<VecDeque<(Url, Instant, Arc<str>)>> = Mutex::new(VecDeque::new());

/// Fails if the site does not want this address read. Otherwise gives the time that it asks for between requests.
pub(crate) async fn check(guard: &NetworkGuard, url: &Url) -> io::Result<Option<Duration>> {
    let rules = rules(guard, url.join("/robots.txt").map_err(io::Error::other)?).await?;
    if url.path() != "/robots.txt"
        && !DefaultMatcher::default().one_agent_allowed_by_robots(&rules, AGENT, url.as_str())
    {
        let why = "the site's robots.txt asks programs not to read this address. Use another source, or ask the owner to give you the address";
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
    }
    Ok(delay(&rules))
}

async fn rules(guard: &NetworkGuard, url: Url) -> io::Result<Arc<str>> {
    if let Some((.., rules)) = KNOWN.lock().iter().find(|(known, at, _)| *known == url && at.elapsed() < KEPT_FOR) {
        return Ok(rules.clone());
    }
    let rules: Arc<str> = match guard.get(url.clone(), |request| request).await {
        Ok(response) if response.status().is_success() => {
            let (bytes, _) = crate::body(response, MAX_BYTES).await?;
            String::from_iter(decode(&bytes).split_inclusive(['\n', '\r']).filter(|line| line.len() <= MAX_LINE_BYTES))
                .into()
        }
        Ok(response) if response.status().is_server_error() => {
            return Err(io::Error::other(format!(
                "the server answered {} when asked for its robots.txt. Try again later",
                response.status()
            )));
        }
        Ok(_) => "".into(),
        // If the site itself cannot be reached, the request for the page says so.
        Err(_) => return Ok("".into()),
    };
    let mut known = KNOWN.lock();
    known.truncate(MAX_SITES - 1);
    known.push_front((url, Instant::now(), rules.clone()));
    Ok(rules)
}

/// `Crawl-delay` for pagu, or else for everyone. It is not in the standard, so the library leaves it out.
fn delay(rules: &str) -> Option<Duration> {
    let (mut agents, mut is_in_list, mut delays) = (Vec::new(), false, [None, None]);
    for (key, value) in rules.lines().filter_map(|line| line.split('#').next()?.split_once(':')) {
        let is_agent = key.trim().eq_ignore_ascii_case("user-agent");
        if is_agent {
            agents.retain(|_| is_in_list);
            agents.push(value.trim());
        } else if key.trim().eq_ignore_ascii_case("crawl-delay") {
            let concerned = [AGENT, "*"].into_iter().zip(&mut delays);
            let concerned = concerned.filter(|(name, _)| agents.iter().any(|agent| agent.eq_ignore_ascii_case(name)));
            concerned.for_each(|(_, delay)| *delay = value.trim().parse::<f32>().ok());
        }
        is_in_list = is_agent;
    }
    Duration::try_from_secs_f32(delays[0].or(delays[1])?.min(LONGEST_DELAY_SECONDS)).ok()
}
