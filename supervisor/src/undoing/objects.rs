//! Objects are never removed: any commit, in any worktree, may have come to need one that the run wrote.
//!
//! A file that is not what its name says is no object. Left in place, it would stand in for the real one.

use super::folders::{GitFolder, Steps, leave_if_shared};
use crate::git::Git;
use crate::git::layout::Part;
use flate2::read::ZlibDecoder;
use policy::files::Entry;
use sha2::Digest;
use std::collections::HashMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use undo::State;
use undo::handle::{Handle, open_own};

/// With these, a pack is complete. Its other files are caches.
const OF_A_PACK: [&str; 4] = ["pack", "idx", "promisor", "mtimes"];

pub fn decide(folder: &GitFolder, steps: &mut Steps, git: Option<&Path>) {
    let mut packs: HashMap<PathBuf, bool> = HashMap::new();
    for path in folder.names(Part::Objects) {
        let Some(step) = steps.get_mut(path) else { continue };
        let is_planned_away: bool = step.saved.is_absent() && step.left.as_ref().is_none_or(|left| !left.is_absent());
        let stays: bool = match &step.now.state {
            // git makes an object younger to keep it from being pruned.
            now if *now == step.saved.state => now.entry() == Entry::File,
            State::Folder { .. } => step.saved.is_absent(),
            State::File { sha256, .. } if is_planned_away => {
                let is_pack = path.extension().is_some_and(|end| OF_A_PACK.iter().any(|known| end == *known));
                match is_pack {
                    true => *packs.entry(path.with_extension("pack")).or_insert_with_key(|pack| is_whole(pack, git)),
                    false => path.ends_with(sha256) || is_loose_object(path).unwrap_or(false),
                }
            }
            _ => false,
        };
        leave_if_shared(step);
        step.target.take_if(|_| stays);
    }
}

fn is_loose_object(path: &Path) -> io::Result<bool> {
    let name: String = path
        .iter()
        .rev()
        .take(2)
        .map(|part| part.to_string_lossy())
        .fold(String::new(), |rest, part| part.into_owned() + &rest);
    let content = ZlibDecoder::new(open_own(&Handle::exact(path)?)?);
    Ok(name == if name.len() == 64 { hash::<sha2::Sha256>(content)? } else { hash::<sha1::Sha1>(content)? })
}

fn hash<Hash: Digest>(mut content: impl Read) -> io::Result<String> {
    let (mut hash, mut part) = (Hash::new(), [0; 16 << 10]);
    loop {
        match content.read(&mut part)? {
            0 => return Ok(hex::encode(hash.finalize())),
            length => hash.update(&part[..length]),
        }
    }
}

/// A pack stays unless git is there to say that it is damaged.
fn is_whole(pack: &Path, git: Option<&Path>) -> bool {
    let is_long = pack.file_stem().is_some_and(|name| name.len() > 64);
    let verify = |program: &Path| {
        let format = if is_long { "--object-format=sha256" } else { "--object-format=sha1" };
        let git = Git::alone(program, "/".as_ref()).args(["index-pack", "--verify", "--threads=1", format]);
        git.args([pack]).succeeds().unwrap_or(true)
    };
    ["pack", "idx"].iter().all(|end| pack.with_extension(end).is_file()) && git.is_none_or(verify)
}
