//! Trying a monitor's command, and finding the hosts that the sandbox keeps it from.

use std::{sync::LazyLock, time::Duration};

use pagu_config::SandboxMode;
use pagu_protocol::text::clip;
use pagu_sandbox::Workspace;
use regex::Regex;
use serde::Serialize;

use super::{
    NewMonitor,
    monitors::{Monitors, failure},
};
use crate::{Error, Result};

/// A command that still runs by then is one that follows something.
const LONGEST: Duration = Duration::from_secs(3);
const MOST_CHARS: usize = 2_000;

/// A program that connects, and in the same command this machine with a port.
static LOCAL: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let clients = "curl|wget|https?|nc|ncat|psql|pg_isready|redis-cli|mysql|mysqladmin";
    let place = r"(?:(https?)://)?(127\.0\.0\.1|localhost|\[::1\])(?:(?::| +| +-[pP] *)([0-9]{1,5})\b)?";
    Regex::new(&format!(r"\b(?:{clients}) (?:[^|;&\n]*?[ '\x22=@])?{place}")).ok()
});

/// What came of running a monitor's command once.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Trial {
    pub ok: bool,
    pub output: String,
    /// Each `host:port` that it can reach only once `trusted_hosts` lists it.
    pub needs: Vec<String>,
    /// What is wrong, and how to mend it.
    pub advice: Option<String>,
}

impl Monitors<'_> {
    /// Runs the command as the monitor would, for a few seconds at most. The crab hears nothing of it.
    pub async fn try_out(&self, monitor: &NewMonitor) -> Result<Trial> {
        monitor.check()?;
        let mut trial = Trial { needs: self.unlisted_ports(&monitor.command), ..Trial::default() };
        if trial.needs.is_empty() && !self.config.agent.dry_run {
            let run = async {
                Ok::<_, Error>(self.scope_of(monitor).await?.files().execute(&monitor.command, LONGEST).await?)
            };
            let problem = match run.await {
                Ok(finished) => {
                    (trial.output, trial.needs) =
                        (clip(finished.output.trim(), MOST_CHARS).into(), refused_hosts(&finished.notes));
                    failure(&finished).map(|why| format!("{why} {}", finished.notes.join(" ")))
                }
                Err(error) => Some(error.to_string()),
            };
            trial.advice = problem.map(|why| format!("it failed when it was tried: {}", why.trim()));
        }
        trial.advice = self.advice(&trial.needs).or(trial.advice);
        Ok(Trial { ok: trial.advice.is_none(), ..trial })
    }

    /// Adds to this crab's `trusted_hosts`.
    pub fn allow(&self, hosts: &[String]) -> Result<()> {
        let all = [&self.config.sandbox.trusted_hosts[..], hosts].concat().join(",");
        Ok(self.config.home.save_for_crab(&self.crab.identity.id, "trusted_hosts", Some(&all))?)
    }

    pub(super) fn advice(&self, needs: &[String]) -> Option<String> {
        let all = [&self.config.sandbox.trusted_hosts[..], needs].concat().join(",");
        let how = format!("`pagu config set trusted_hosts {all} --crab {}`", self.crab.identity.id);
        (!needs.is_empty()).then(|| {
            format!("it waits, because the sandbox keeps it from {}. Allow that with {how}", needs.join(" and "))
        })
    }

    /// A command has a loopback of its own, where nothing refuses it: the owner's servers just seem to be down.
    pub(super) fn unlisted_ports(&self, command: &str) -> Vec<String> {
        let is_listed = |port: &str| {
            let mut places = self.config.sandbox.trusted_hosts.iter().filter_map(|place| place.rsplit_once(':'));
            places.any(|(host, listed)| listed == port && ["127.0.0.1", "localhost", "[::1]"].contains(&host))
        };
        let found = LOCAL
            .iter()
            .filter(|_| self.config.sandbox.sandbox != SandboxMode::Off)
            .flat_map(|local| local.captures_iter(command));
        let places = found.filter_map(|found| {
            let usual = found.get(1).map(|scheme| if scheme.as_str() == "https" { "443" } else { "80" });
            let port = found.get(3).map(|port| port.as_str()).or(usual)?;
            (!is_listed(port)).then(|| format!("{}:{port}", &found[2]))
        });
        places.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }
}

/// The hosts that the commands' proxy turned down.
pub(super) fn refused_hosts(notes: &[String]) -> Vec<String> {
    let host = |note: &String| {
        let named = note.split_once("refused a connection to ")?.1.split([' ', ',']).next()?;
        Some(named.trim_end_matches('.').to_owned())
    };
    notes.iter().filter_map(host).collect()
}
