//! Carries a WebSocket, and takes secrets out of the host's messages even where it has cut one into frames.

use super::scrubber::{Scrubber, Swaps};
use bytes::{Buf, Bytes, BytesMut};
use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const BURST: usize = 64 << 10;
const MOST_WAITING_FRAMES: usize = 100_000;

/// A host's frames (RFC 6455, section 5.2). Scrubbing changes no length, so each keeps its header.
pub struct Frames {
    swaps: Arc<Swaps>,
    scrubber: Scrubber,
    /// Of the frame that is arriving: how much of its payload is yet to come, and whether it ends a message.
    arriving: (u64, bool),
    /// Each header that is not passed on yet, with how much of its payload is not.
    waiting: VecDeque<(Bytes, u64)>,
}

impl Frames {
    pub fn new(swaps: Arc<Swaps>) -> Self {
        Self { scrubber: Scrubber::new(swaps.clone()), swaps, arriving: (0, false), waiting: VecDeque::new() }
    }

    /// Takes what it can from `input`, and gives what may go on to the step.
    pub fn pass(&mut self, input: &mut BytesMut) -> io::Result<Vec<u8>> {
        let mut output: Vec<u8> = Vec::new();
        loop {
            if self.arriving.0 == 0 {
                let Some((length, payload)) = header(input)? else { return Ok(output) };
                let (is_final, is_ping_or_pong) = (input[0] & 0x80 != 0, input[0] & 0x0F >= 9);
                if self.waiting.len() == MOST_WAITING_FRAMES {
                    return Err(io::ErrorKind::InvalidData.into());
                }
                // One of those may come in the middle of a message. It is short, and passes whole, as if it were a header.
                if is_ping_or_pong {
                    let whole: usize = length + payload as usize;
                    if input.len() < whole {
                        return Ok(output);
                    }
                    self.waiting.push_back((self.swaps.applied_to(&input.split_to(whole)).into(), 0));
                    self.arriving = (0, false);
                } else {
                    self.waiting.push_back((input.split_to(length).freeze(), payload));
                    self.arriving = (payload, is_final);
                }
            } else if input.is_empty() {
                return Ok(output);
            }
            let piece: Bytes = input.split_to(self.arriving.0.min(input.len() as u64) as usize).freeze();
            self.arriving.0 -= piece.len() as u64;
            let clean: Bytes = self.scrubber.scrub(piece);
            self.write(clean, &mut output);
            if self.arriving == (0, true) {
                let rest: Bytes = self.scrubber.finish();
                self.write(rest, &mut output);
            }
        }
    }

    fn write(&mut self, mut payload: Bytes, output: &mut Vec<u8>) {
        while let Some((header, left)) = self.waiting.front_mut() {
            let length: usize = (*left).min(payload.len() as u64) as usize;
            output.extend_from_slice(&std::mem::take(header));
            output.extend_from_slice(&payload.split_to(length));
            *left -= length as u64;
            if *left > 0 {
                return;
            }
            self.waiting.pop_front();
        }
    }
}

/// The lengths of a header and of its payload. A host may not mask a frame, and no extension was agreed.
fn header(mut bytes: &[u8]) -> io::Result<Option<(usize, u64)>> {
    let Ok([first, second]) = bytes.try_get_u16().map(u16::to_be_bytes) else { return Ok(None) };
    match second {
        _ if first & 0x70 != 0 || (first & 0x08 != 0 && second > 125) => Err(io::ErrorKind::InvalidData.into()),
        0..126 => Ok(Some((2, second.into()))),
        126 => Ok(bytes.try_get_u16().ok().map(|length| (4, length.into()))),
        127 => Ok(bytes.try_get_u64().ok().map(|length| (10, length))),
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

/// Copies one direction, and passes its end on.
pub async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mut frames: Option<Frames>,
) -> io::Result<()> {
    let mut input = BytesMut::new();
    loop {
        input.reserve(BURST);
        if from.read_buf(&mut input).await? == 0 {
            return to.shutdown().await.or(Ok(()));
        }
        match &mut frames {
            Some(frames) => to.write_all(&frames.pass(&mut input)?).await?,
            None => to.write_all_buf(&mut input).await?,
        }
        to.flush().await?;
    }
}
