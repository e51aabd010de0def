//! The `packed-refs` file.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, PathBuf};
use undo::Version;

/// Each reference's name, with the text that a file of its own would have.
pub type Packed = BTreeMap<PathBuf, Vec<u8>>;

/// `None` unless git could read it.
pub fn parse(version: &Version) -> Option<Packed> {
    let bytes: Vec<u8> = if version.is_absent() { Vec::new() } else { version.bytes()? };
    let lines = bytes.split_inclusive(|byte| *byte == b'\n').enumerate();
    let rows = lines.filter(|(number, line)| !(line.starts_with(b"^") || (*number == 0 && line.starts_with(b"#"))));
    rows.map(|(_, row)| {
        let (id, name) = row.strip_suffix(b"\n")?.split_at(row.iter().position(|byte| *byte == b' ')?);
        let name = PathBuf::from(OsStr::from_bytes(&name[1..]));
        let stays_inside = name.starts_with("refs") && name.components().all(|it| matches!(it, Component::Normal(_)));
        (is_id(id) && stays_inside).then(|| (name, [id, b"\n"].concat()))
    })
    .collect()
}

/// With no heading, git sorts the rows and peels the tags itself.
pub fn text(packed: &Packed) -> Vec<u8> {
    let row =
        |(name, id): (&PathBuf, &Vec<u8>)| [id.trim_ascii_end(), b" ", name.as_os_str().as_bytes(), b"\n"].concat();
    packed.iter().flat_map(row).collect()
}

pub fn is_id(text: &[u8]) -> bool {
    matches!(text.len(), 40 | 64) && text.iter().all(u8::is_ascii_hexdigit)
}
