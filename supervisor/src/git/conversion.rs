//! A file's bytes can differ from a fresh checkout's although git would store the same: filters and encodings do that.

use super::filters::Filters;
use super::quarantine::Quarantine;
use super::stored;
use crate::error::Result;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// Those of `paths` in the working tree that git would store as they are in `commit`. It works in `folder`.
pub fn unchanged_since(
    filters: &Filters<'_>,
    commit: &str,
    paths: &[&Path],
    folder: &Path,
) -> Result<HashSet<PathBuf>> {
    let (copy, mut unchanged) = (Quarantine::new(filters, commit, folder)?, HashSet::new());
    for batch in paths.chunks(200) {
        let committed = stored::blobs_at(filters.source, commit, batch)?;
        let git = filters.git(&copy.repository, &filters.source.root)?.args(["hash-object", "--"]).args(batch);
        // Where a filter fails, git hashes the file as it is or gives up. Either way the file counts as changed.
        let ids = git.output(&[0, 128])?;
        let ids = String::from_utf8_lossy(&ids);
        let same = batch.iter().zip(ids.lines()).filter(|(path, id)| committed.get(**path).is_some_and(|it| it == id));
        unchanged.extend(same.map(|(path, _)| path.to_path_buf()));
    }
    Ok(unchanged)
}
