//! What a grant may not reach, and which granted folders git ignores.

use super::Grants;
use crate::error::Result;
use crate::git::Repository;
use crate::paths::real;
use policy::files::protected::{at_the_top, in_git};
use policy::pattern::Pattern;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

impl Grants {
    pub(super) fn protect(&mut self, writes: &[Pattern]) -> Result<()> {
        let mut protected: Vec<Pattern> =
            at_the_top(&self.site.root).chain(self.also_protected.iter().cloned()).collect();
        protected.extend(self.original.iter().map(Pattern::literal).chain(in_git(&self.site.root.join(".git"))));
        if let Some(repository) = &self.site.repository {
            protected.extend(at_the_top(&repository.root));
            protected.extend([&repository.git_dir, &repository.common_dir].into_iter().flat_map(|git| in_git(git)));
            protected
                .extend(Some(repository.root.join(".git")).filter(|pointer| pointer.is_file()).map(Pattern::literal));
            let (hooks, ignored) = ask_git(repository, writes)?;
            protected.extend(hooks.map(Pattern::literal));
            self.ignored = ignored;
        }
        // A protected name may be a link to the file that really runs.
        let targets: Vec<Pattern> = protected
            .iter()
            .filter(|pattern| !pattern.is_glob())
            .map(|pattern| Pattern::literal(real(&pattern.base)))
            .collect();
        self.protected = protected.into_iter().chain(targets).collect();
        Ok(())
    }
}

/// The hooks folder and the ignored folders. Neither is asked for unless a write could reach the repository.
fn ask_git(repository: &Repository, writes: &[Pattern]) -> Result<(Option<PathBuf>, HashSet<PathBuf>)> {
    let inside = |path: &Path| path.starts_with(&repository.root) && !repository.holds_metadata(path);
    let reaches = |pattern: &Pattern| {
        pattern.reaches_into(&repository.root) || inside(&pattern.base) || pattern.matches(&repository.root)
    };
    if !writes.iter().any(reaches) {
        return Ok(Default::default());
    }
    let folders: Vec<PathBuf> = writes
        .iter()
        .filter(|pattern| inside(&pattern.base) && pattern.base != repository.root)
        .map(|pattern| pattern.base.join(""))
        .collect();
    let (hooks, ignored) = repository.hooks_folder(|| repository.ignored(&folders))?;
    Ok((hooks, ignored?))
}
