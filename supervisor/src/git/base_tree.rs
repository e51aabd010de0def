//! What the commit that a run starts from tracks and ignores. Git is asked once, and only if a step makes that matter.

use super::Repository;
use super::stored::{between, contents};
use crate::error::Result;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use policy::files::BaseCommit;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

const MOST_BYTES_OF_RULES: usize = 1 << 20;
/// A name that only a rule such as `dist/*` matches.
const ANY_NAME: &str = "\u{1}";

#[derive(Debug)]
pub struct BaseTree {
    repository: Repository,
    commit: String,
    /// `None` if git cannot read the commit.
    listing: OnceLock<Option<Listing>>,
}

#[derive(Debug)]
struct Listing {
    tracked: BTreeSet<PathBuf>,
    /// By folder. Rules are compiled when a path there is first asked about.
    rules: HashMap<PathBuf, (String, OnceLock<Gitignore>)>,
}

impl BaseTree {
    pub fn new(repository: Repository, commit: String) -> Self {
        Self { repository, commit, listing: OnceLock::new() }
    }

    fn listing(&self) -> Option<&Listing> {
        self.listing.get_or_init(|| self.read().ok()).as_ref()
    }

    fn read(&self) -> Result<Listing> {
        let (root, files) = (&self.repository.root, between(&self.repository, None, Some(&self.commit))?);
        let with_rules = files.iter().filter(|file| file.path.ends_with(".gitignore"));
        let with_rules: Vec<(&Path, &str)> = with_rules
            .filter_map(|file| Some((file.path.parent()?, file.after.as_ref().filter(|it| !it.is_link())?.id.as_str())))
            .collect();
        let texts = contents(&self.repository, with_rules.iter().map(|(_, id)| *id), MOST_BYTES_OF_RULES)?;
        let text = |id: &str| String::from_utf8_lossy(texts.get(id).map_or(&[], Vec::as_slice)).into_owned();
        Ok(Listing {
            rules: with_rules.iter().map(|(folder, id)| (root.join(folder), (text(id), OnceLock::new()))).collect(),
            tracked: files.iter().map(|file| root.join(&file.path)).collect(),
        })
    }
}

impl BaseCommit for BaseTree {
    fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let Some(listing) = self.listing() else { return false };
        let mut above = path.ancestors().skip(1).take_while(|folder| *folder != self.repository.root);
        listing.matches(path, is_folder)
            || above.any(|folder| listing.matches(folder, true))
            || (is_folder && listing.matches(&path.join(ANY_NAME), false))
    }

    /// A folder counts if it holds a tracked file. What cannot be told counts too.
    fn tracks(&self, path: &Path) -> bool {
        let first_from = |listing: &'_ Listing| listing.tracked.range(path.to_owned()..).next().cloned();
        self.listing().is_none_or(|listing| first_from(listing).is_some_and(|first| first.starts_with(path)))
    }
}

impl Listing {
    /// The deepest file that has a rule for the path decides.
    fn matches(&self, path: &Path, is_folder: bool) -> bool {
        let files = path.ancestors().skip(1).filter_map(|folder| {
            let (text, compiled) = self.rules.get(folder)?;
            Some(compiled.get_or_init(|| compile(folder, text)))
        });
        files
            .map(|rules| rules.matched(path, is_folder))
            .find(|found| !found.is_none())
            .is_some_and(|it| it.is_ignore())
    }
}

fn compile(folder: &Path, text: &str) -> Gitignore {
    let mut rules = GitignoreBuilder::new(folder);
    for line in text.trim_start_matches('\u{feff}').lines() {
        // git passes over a malformed rule too.
        let _ = rules.add_line(None, line);
    }
    rules.build().unwrap_or_else(|_| Gitignore::empty())
}
