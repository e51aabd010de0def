//! What a glob in `hide` or `mask` matches now. The wall can only leave out what exists, by name.

use crate::error::{Context, Result};
use crate::paths::real;
use policy::files::FileRules;
use policy::pathset::PathSet;
use policy::pattern::Pattern;
use sandbox::case::PROBE;
use std::io::ErrorKind;
use walkdir::WalkDir;

/// Picks the hidden paths, or the masked ones.
pub type Holes = fn(&mut FileRules) -> &mut PathSet;

pub fn add(files: &mut FileRules, holes: Holes, pattern: Pattern) -> Result<()> {
    if pattern.is_glob() {
        let (glob, mut walk) =
            (PathSet::denying(PROBE).with([pattern.clone()]), WalkDir::new(&pattern.base).min_depth(1).into_iter());
        while let Some(entry) = walk.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => match (error.io_error().map(std::io::Error::kind), error.path()) {
                    (Some(ErrorKind::NotFound | ErrorKind::NotADirectory), _) => continue,
                    // It may still be entered, or be opened by a step.
                    (Some(ErrorKind::PermissionDenied | ErrorKind::InvalidFilename), Some(folder)) => {
                        files.unsearched.insert(Pattern::literal(real(folder)));
                        continue;
                    }
                    _ => return Err(error).at("search for hidden files in", &pattern.base),
                },
            };
            let matches = glob.contains(entry.path());
            if entry.file_type().is_dir() && (matches || !glob.reaches_into(entry.path())) {
                walk.skip_current_dir();
            }
            if matches {
                holes(files).extend([real(entry.path()), entry.into_path()].map(Pattern::literal));
            }
        }
    }
    holes(files).insert(pattern);
    Ok(())
}
