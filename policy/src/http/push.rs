//! The reference commands at the start of a push, as gitprotocol-pack(5) frames them.

use super::rule::is_reference;

/// Enough for some 40,000 references.
pub const MOST_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    pub reference: String,
    pub deletes: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Commands {
    Incomplete,
    /// git probes with an empty list before a large push.
    Whole(Vec<Command>),
    Unreadable,
}

/// Keeps its place, so that a body that comes in many pieces is read once.
#[derive(Debug, Default)]
pub struct Reader {
    at: usize,
    commands: Vec<Command>,
    /// A signed push has its commands in a certificate, whose lines need not be those of the packets.
    certificate: Option<Vec<u8>>,
}

impl Reader {
    /// `body` is all that has come so far.
    pub fn read(&mut self, body: &[u8]) -> Commands {
        loop {
            let Some(digits) = body.get(self.at..self.at + 4) else { return Commands::Incomplete };
            let mut length = [0; 2];
            let length: usize = match hex::decode_to_slice(digits, &mut length).map(|()| u16::from_be_bytes(length)) {
                Ok(0) => return self.finish().map_or(Commands::Unreadable, Commands::Whole),
                Ok(length @ 5..) if self.at + usize::from(length) <= MOST_BYTES => length.into(),
                _ => return Commands::Unreadable,
            };
            let Some(packet) = body.get(self.at + 4..self.at + length) else { return Commands::Incomplete };
            if self.take(packet).is_none() {
                return Commands::Unreadable;
            }
            self.at += length;
        }
    }

    fn take(&mut self, packet: &[u8]) -> Option<()> {
        if let Some(certificate) = &mut self.certificate {
            // git would drop what follows a NUL, and join the rest into other lines.
            return (!packet.contains(&0)).then(|| certificate.extend(packet));
        }
        let line: &[u8] = packet.strip_suffix(b"\n").unwrap_or(packet).split(|byte| *byte == 0).next()?;
        match line {
            b"push-cert" => self.certificate = Some(Vec::new()),
            _ if line.starts_with(b"shallow ") => {}
            _ => self.commands.push(command(line)?),
        }
        Some(())
    }

    fn finish(&mut self) -> Option<Vec<Command>> {
        if let Some(certificate) = self.certificate.take() {
            // Whatever followed its end would be commands again.
            let signed: &[u8] = certificate.strip_suffix(b"\npush-cert-end\n")?;
            for line in signed.split(|byte| *byte == b'\n') {
                let first_word: &[u8] = line.split(|byte| *byte == b' ').next()?;
                if line.windows(13).any(|part| part == b"push-cert-end") {
                    return None;
                } else if is_object_name(first_word) {
                    self.commands.push(command(line)?);
                }
            }
        }
        Some(std::mem::take(&mut self.commands))
    }
}

fn command(line: &[u8]) -> Option<Command> {
    let [old, new, reference] = Vec::from_iter(str::from_utf8(line).ok()?.splitn(3, ' '))[..] else { return None };
    (is_object_name(old.as_bytes()) && is_object_name(new.as_bytes()) && is_reference(reference))
        .then(|| Command { reference: reference.to_owned(), deletes: new.bytes().all(|digit| digit == b'0') })
}

fn is_object_name(word: &[u8]) -> bool {
    [40, 64].contains(&word.len()) && word.iter().all(u8::is_ascii_hexdigit)
}
