//! Finding the secrets and the repositories in a workspace. A command looks through each folder once.

use std::{
    collections::VecDeque,
    fs,
    path::{Path, PathBuf},
};

use super::Guard;
use crate::git::Repository;

/// How many names are looked at in one repository, from the top down.
const MOST_ENTRIES: usize = 200_000;
/// Each marks a folder that a tool has filled.
const MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// What lies below a folder, down to the next repositories.
#[derive(Default)]
pub(super) struct Survey {
    pub secrets: Vec<PathBuf>,
    repositories: Vec<PathBuf>,
}

impl Guard {
    pub(super) fn survey(&mut self, top: &Path) -> &Survey {
        if !self.surveys.contains_key(top) {
            self.surveys.insert(top.into(), self.walk(top));
        }
        &self.surveys[top]
    }

    pub(super) fn secrets(&mut self) -> Vec<PathBuf> {
        self.tops().iter().flat_map(|top| self.survey(top).secrets.clone()).collect()
    }

    pub(super) fn repositories(&mut self) -> Vec<Repository> {
        self.tops().iter().filter_map(|top| Repository::at(top)).collect()
    }

    fn tops(&mut self) -> Vec<PathBuf> {
        let reach = self.rules.reach.clone();
        let own = reach.repository().map(|repository| &repository.top);
        let others = reach.roots.iter().filter(|root| own.is_none_or(|top| !root.starts_with(top)));
        let (mut tops, mut at): (Vec<_>, _) = (own.into_iter().chain(others).cloned().collect(), 0);
        while let Some(top) = tops.get(at).cloned() {
            tops.extend(self.survey(&top).repositories.clone());
            at += 1;
        }
        tops
    }

    fn walk(&self, top: &Path) -> Survey {
        let (mut found, mut ahead, mut seen) = (Survey::default(), VecDeque::from([top.to_path_buf()]), 0);
        while let Some(folder) = ahead.pop_front().filter(|_| seen < MOST_ENTRIES) {
            let entries: Vec<_> = fs::read_dir(&folder).into_iter().flatten().flatten().take(MOST_ENTRIES).collect();
            seen += entries.len();
            let has = |name: &str| folder != top && entries.iter().any(|entry| entry.file_name() == name);
            if has(".git") {
                found.repositories.push(folder);
            } else if !MARKS.into_iter().any(has) {
                for entry in entries.iter().filter(|entry| entry.file_name() != ".git") {
                    let path = entry.path();
                    if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                        ahead.extend((!self.rules.is_installed(&path)).then_some(path));
                    } else if self.is_secret(&path) {
                        found.secrets.push(path);
                    }
                }
            }
        }
        found
    }
}
