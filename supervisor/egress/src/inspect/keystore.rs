//! Java's trust store, in the JKS format that every JDK reads whatever type it expects.

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA1_OUTPUT_LEN, digest};
use rustls::pki_types::CertificateDer;

/// The magic number, and version 2.
const HEADER: [u8; 8] = [0xFE, 0xED, 0xFE, 0xED, 0, 0, 0, 2];
const TRUSTED_CERTIFICATE: u32 = 2;
/// That of every `cacerts`, and a phrase that the format mixes in.
const PASSWORD: &str = "changeit";
const SALT: &[u8] = b"Mighty Aphrodite";

/// Keeps the entries of `original` if it is JKS too.
pub fn with_added<'a>(original: &[u8], certificates: impl Iterator<Item = &'a CertificateDer<'static>>) -> Vec<u8> {
    let kept = original
        .strip_prefix(&HEADER)
        .and_then(|rest| rest.split_last_chunk::<SHA1_OUTPUT_LEN>()?.0.split_first_chunk());
    let (mut count, mut entries) =
        kept.map_or((0, Vec::new()), |(count, rest)| (u32::from_be_bytes(*count), rest.to_vec()));
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    for certificate in certificates {
        count = count.saturating_add(1);
        let (alias, created, length) = (format!("planlock-{count}"), 0u64, certificate.len() as u32);
        let head = [&TRUSTED_CERTIFICATE.to_be_bytes(), &text(&alias)[..], &created.to_be_bytes(), &text("X.509")];
        entries.extend([&head.concat()[..], &length.to_be_bytes(), certificate].concat());
    }
    let store: Vec<u8> = [&HEADER[..], &count.to_be_bytes(), &entries].concat();
    let password: Vec<u8> = PASSWORD.encode_utf16().flat_map(u16::to_be_bytes).collect();
    [&store, digest(&SHA1_FOR_LEGACY_USE_ONLY, &[&password, SALT, &store].concat()).as_ref()].concat()
}
