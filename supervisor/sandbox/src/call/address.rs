//! A socket address from a step's memory.

use super::waiting::Call;
use crate::sys;
use nix::errno::Errno;
use socket2::SockAddr;
use std::ffi::OsStr;
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

#[derive(Clone, Debug)]
pub enum Address {
    Internet(SocketAddr),
    Path(SockAddr, PathBuf),
    /// With its name as a plan writes it: `@name`.
    Abstract(SockAddr, PathBuf),
    /// Netlink, unnamed, or `AF_UNSPEC`.
    Other(SockAddr),
}

impl Address {
    pub(crate) fn read(call: &Call, at: u64, length: i32) -> nix::Result<Self> {
        let length = usize::try_from(length).ok().filter(|length| *length <= 128).ok_or(Errno::EINVAL)?;
        Self::parse(&call.bytes(at, length)?)
    }

    pub fn parse(bytes: &[u8]) -> nix::Result<Self> {
        let (family, rest) = bytes.split_first_chunk::<2>().ok_or(Errno::EINVAL)?;
        let raw = sys::raw_address(bytes)?;
        match (i32::from(u16::from_ne_bytes(*family)), rest) {
            // The kernel takes an IPv6 address without its scope id too.
            (libc::AF_INET, _) if bytes.len() < 16 => Err(Errno::EINVAL),
            (libc::AF_INET6, _) if bytes.len() < 24 => Err(Errno::EINVAL),
            (libc::AF_INET | libc::AF_INET6, _) => raw.as_socket().map(Self::Internet).ok_or(Errno::EINVAL),
            (libc::AF_UNIX, _) if rest.len() > 108 => Err(Errno::EINVAL),
            (libc::AF_UNIX, [0, name @ ..]) => Ok(Self::Abstract(raw, abstract_name(name))),
            (libc::AF_UNIX, [_, ..]) => {
                Ok(Self::Path(raw, OsStr::from_bytes(rest.split(|byte| *byte == 0).next().unwrap_or(rest)).into()))
            }
            _ => Ok(Self::Other(raw)),
        }
    }
}

/// Escaped so that no two names read alike, not even as paths.
pub fn abstract_name(name: &[u8]) -> PathBuf {
    let text = name.escape_ascii().to_string().replace("//", "/\\x2f").replace("/.", "/\\x2e");
    format!("@{}", text.strip_suffix('/').map_or(text.clone(), |stem| format!("{stem}\\x2f"))).into()
}
