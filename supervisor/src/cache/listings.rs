//! Folders' listings from the last run, which keep walks out of start-up. A name cannot come or go, nor a link's text
//! change, unless the folder's ctime does.

use super::stamp::{Stamp, folder_keeps_time};
use sandbox_profiles::profile::{Lister, Listing};
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use undo::stored::write_atomically;

const HEADING: &[u8] = b"planlock listings 1\n";
const MOST_KEPT_BYTES: usize = 16 << 20;
/// Opening a folder and writing this file take as long as reading so many entries. A build changes a folder or two.
const FOLDER_COST: usize = 50;
const SAVING_COST: usize = 150;

/// By folder, its stamp and what it held.
type Known = HashMap<OsString, (Vec<u8>, Listing)>;

pub struct Listings {
    file: PathBuf,
    /// Of the entries of one folder.
    most: usize,
    kept: Known,
    used: Known,
    /// What it would cost to read again all that was not kept, in entries.
    news: usize,
}

impl Listings {
    /// A damaged file counts as none.
    pub fn open(file: PathBuf, most: usize) -> Self {
        let kept: Option<Known> = std::fs::read(&file).ok().and_then(|bytes| parse(&bytes));
        // The first listings are always kept.
        let news: usize = if kept.is_some() { 0 } else { SAVING_COST - 1 };
        Self { file, most, kept: kept.unwrap_or_default(), used: Known::new(), news }
    }

    /// Keeps those that were used. Only speed is lost if it cannot.
    pub fn save(self) {
        if self.news >= SAVING_COST {
            let fields = self.used.iter().flat_map(|(folder, (stamp, listing))| [folder.as_bytes(), stamp, &listing.0]);
            let mut bytes: Vec<u8> = HEADING.to_vec();
            for field in fields {
                bytes.extend((field.len() as u32).to_le_bytes().iter().chain(field));
            }
            let _ = (bytes.len() <= MOST_KEPT_BYTES).then(|| write_atomically(&self.file, &bytes));
        }
    }
}

impl Lister for Listings {
    fn list(&mut self, folder: &Path) -> Option<Listing> {
        let (now, stamp) = (SystemTime::now(), Stamp::of(&folder.metadata().ok()?));
        let name: &OsStr = folder.as_os_str();
        let known = self.kept.remove(name).or_else(|| self.used.remove(name));
        let known: Option<Listing> = known.filter(|(then, _)| *then == stamp.bytes()).map(|(_, listing)| listing);
        let is_known: bool = known.is_some();
        let listing: Listing = known.or_else(|| Listing::read(folder, self.most).ok())?;
        if is_known || (stamp.was_settled(now) && folder_keeps_time(folder)) {
            self.news += if is_known { 0 } else { FOLDER_COST + listing.entries().count() };
            self.used.insert(name.to_owned(), (stamp.bytes(), listing.clone()));
        }
        Some(listing)
    }
}

/// Three fields for each folder, each after its length.
fn parse(bytes: &[u8]) -> Option<Known> {
    fn field<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
        let (length, tail) = rest.split_first_chunk::<4>()?;
        *rest = tail;
        rest.split_off(..u32::from_le_bytes(*length) as usize)
    }
    let (mut rest, mut known) = (bytes.strip_prefix(HEADING)?, Known::new());
    while !rest.is_empty() {
        let (folder, stamp, listing) = (field(&mut rest)?, field(&mut rest)?, field(&mut rest)?);
        known.insert(OsStr::from_bytes(folder).to_owned(), (stamp.to_vec(), Listing(listing.to_vec())));
    }
    Some(known)
}
