//! The arguments of the send and receive calls, in their three shapes.

use super::Address;
use crate::sys::Reply;
use crate::witness::call::Call;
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

pub struct Outgoing {
    pub flags: i32,
    shape: Shape,
    name: (u64, i32),
    parts: (u64, u64),
}

/// A receive call has the same arguments as its send.
pub type Incoming = Outgoing;

impl Outgoing {
    pub fn read(call: &Call, name: &str) -> nix::Result<Self> {
        let (shape, flags) = match name {
            "sendto" | "recvfrom" => {
                return Ok(Self {
                    flags: call.int(3),
                    shape: Shape::Buffer,
                    name: (call.arg(4), call.int(5)),
                    parts: (call.arg(1), call.arg(2)),
                });
            }
            "sendmsg" | "recvmsg" => (Shape::Message, call.int(2)),
            _ if call.int(2) == 0 => {
                return Ok(Self { flags: call.int(3), shape: Shape::Messages, name: (0, 0), parts: (0, 0) });
            }
            _ => (Shape::Messages, call.int(3)),
        };
        let [name, name_length, parts, count] = call.words(call.arg(1))?;
        Ok(Self { flags, shape, name: (name, name_length as i32), parts: (parts, count) })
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

    pub fn sent(&self, call: &Call, length: usize) -> nix::Result<Reply> {
        if self.shape == Shape::Messages {
            return call.write(call.arg(1) + BYTES_DONE, &(length as u32).to_ne_bytes()).map(|()| Reply::Value(1));
        }
        Ok(Reply::Value(length as i64))
    }

    /// Fills the caller's buffers with one datagram and its source.
    pub fn deliver(&self, call: &Call, payload: &[u8], source: &[u8]) -> nix::Result<Reply> {
        let mut rest = payload;
        for [at, length] in self.buffers(call)? {
            let (part, after) = rest.split_at(rest.len().min(length as usize));
            call.write(at, part)?;
            rest = after;
        }
        let length_at = if self.shape == Shape::Buffer { call.arg(5) } else { call.arg(1) + NAME_LENGTH };
        if self.name.0 != 0 {
            call.write_sized(self.name.0, length_at, source)?;
        }
        if self.shape != Shape::Buffer {
            call.write(call.arg(1) + CONTROL_LENGTH, &0u64.to_ne_bytes())?;
            call.write(call.arg(1) + FLAGS, &(if rest.is_empty() { 0 } else { libc::MSG_TRUNC }).to_ne_bytes())?;
        }
        self.sent(call, if self.flags & libc::MSG_TRUNC == 0 { payload.len() - rest.len() } else { payload.len() })
    }
}
