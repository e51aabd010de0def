//! The arguments of the send and receive calls, in their three shapes.

use super::address::Address;
use super::waiting::Call;
use crate::reply::{CallResult, Reply};
use nix::errno::Errno;

const MAX_PARTS: u64 = 1024;
pub const MAX_DATAGRAM: usize = 256 << 10;
/// Offsets in `msghdr` and `mmsghdr`.
const NAME_LENGTH: u64 = 8;
const CONTROL_LENGTH: u64 = 40;
const FLAGS: u64 = 48;
const BYTES_DONE: u64 = 56;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Buffer,
    Message,
    /// Only the first message is handled; callers must expect a short count.
    Messages,
}

/// Says where the buffers are. They are read only for a datagram.
pub struct Envelope {
    pub flags: i32,
    shape: Shape,
    /// The `msghdr`, if there is one.
    header: u64,
    name: (u64, i32),
    /// Where a receive leaves the length of the source's address.
    name_length_at: u64,
    parts: (u64, u64),
}

impl Envelope {
    /// `sendto` and `recvfrom`.
    pub fn of_buffer([_, buffer, length, flags, name, name_length]: [u64; 6]) -> Self {
        let (flags, name) = (flags as i32, (name, name_length as i32));
        Self { flags, shape: Shape::Buffer, header: 0, name, name_length_at: name_length, parts: (buffer, length) }
    }

    /// `sendmsg` and `recvmsg`.
    pub fn of_message(call: &Call, header: u64, flags: i32) -> nix::Result<Self> {
        let [name, name_length, parts, count] = call.words(header)?;
        let (name, name_length_at) = ((name, name_length as i32), header + NAME_LENGTH);
        Ok(Self { flags, shape: Shape::Message, header, name, name_length_at, parts: (parts, count) })
    }

    /// `sendmmsg` and `recvmmsg`.
    pub fn of_messages(call: &Call, header: u64, count: i32, flags: i32) -> nix::Result<Self> {
        let first = if count == 0 { Self::of_buffer([0; 6]) } else { Self::of_message(call, header, flags)? };
        Ok(Self { flags, shape: Shape::Messages, header, ..first })
    }

    pub fn address(&self, call: &Call) -> nix::Result<Option<Address>> {
        (self.name.0 != 0 && self.name.1 != 0).then(|| Address::read(call, self.name.0, self.name.1)).transpose()
    }

    fn buffers(&self, call: &Call) -> nix::Result<Vec<[u64; 2]>> {
        match self.parts {
            (at, length) if self.shape == Shape::Buffer => Ok(vec![[at, length]]),
            (_, count) if count > MAX_PARTS => Err(Errno::EMSGSIZE),
            (at, count) => (0..count).map(|index| call.words(at.wrapping_add(index * 16))).collect(),
        }
    }

    pub fn payload(&self, call: &Call) -> nix::Result<Vec<u8>> {
        let mut payload = Vec::new();
        for [at, length] in self.buffers(call)? {
            if length > (MAX_DATAGRAM - payload.len()) as u64 {
                return Err(Errno::EMSGSIZE);
            }
            payload.extend(call.bytes(at, length as usize)?);
        }
        Ok(payload)
    }

    pub fn sent(&self, call: &Call, length: usize) -> CallResult {
        if self.shape == Shape::Messages {
            return call.write(self.header + BYTES_DONE, &(length as u32).to_ne_bytes()).map(|()| Reply::Value(1));
        }
        Ok(Reply::Value(length as i64))
    }

    /// Fills the caller's buffers with one datagram and its source.
    pub fn deliver(&self, call: &Call, payload: &[u8], source: &[u8]) -> CallResult {
        let mut rest = payload;
        for [at, length] in self.buffers(call)? {
            let (part, after) = rest.split_at(rest.len().min(length as usize));
            call.write(at, part)?;
            rest = after;
        }
        if self.name.0 != 0 {
            call.write_sized(self.name.0, self.name_length_at, source)?;
        }
        if self.shape != Shape::Buffer {
            call.write(self.header + CONTROL_LENGTH, &0u64.to_ne_bytes())?;
            call.write(self.header + FLAGS, &(if rest.is_empty() { 0 } else { libc::MSG_TRUNC }).to_ne_bytes())?;
        }
        self.sent(call, if self.flags & libc::MSG_TRUNC == 0 { payload.len() - rest.len() } else { payload.len() })
    }
}
