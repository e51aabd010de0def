//! What is judged is what the kernel would read from the same bytes.

use std::net::IpAddr;
use std::os::unix::ffi::OsStrExt;
use supervisor::wire::Address;

pub fn check(bytes: &[u8]) {
    match Address::parse(bytes) {
        Ok(Address::Internet(address)) => {
            assert_eq!(address.port().to_be_bytes(), bytes[2..4]);
            match address.ip() {
                IpAddr::V4(ip) => assert_eq!(ip.octets(), bytes[4..8]),
                IpAddr::V6(ip) => assert_eq!(ip.octets(), bytes[8..24]),
            }
        }
        Ok(Address::Path(_, path)) => {
            let path = path.as_os_str().as_bytes();
            let after = bytes[2..].strip_prefix(path).expect("the path is the start of sun_path");
            assert!(!path.is_empty() && !path.contains(&0) && after.first().is_none_or(|byte| *byte == 0));
        }
        Ok(Address::Abstract(_, name)) => {
            // Names are compared as paths, which drops repeated slashes and single dots.
            let as_compared: std::path::PathBuf = name.components().collect();
            assert_eq!(as_compared.as_os_str(), name.as_os_str());
            assert_eq!(unescape(name.as_os_str().as_bytes()), [b"@", &bytes[3..]].concat());
        }
        Ok(Address::Other(raw)) => assert!(!raw.is_ipv4() && !raw.is_ipv6() && (!raw.is_unix() || bytes.len() == 2)),
        Err(_) => {}
    }
}

fn unescape(mut text: &[u8]) -> Vec<u8> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16).expect("a hexadecimal digit") as u8;
    let mut bytes = Vec::new();
    loop {
        let (byte, rest) = match text {
            [] => return bytes,
            [b'\\', b'x', high, low, rest @ ..] => (digit(high) << 4 | digit(low), rest),
            [b'\\', b'n', rest @ ..] => (b'\n', rest),
            [b'\\', b'r', rest @ ..] => (b'\r', rest),
            [b'\\', b't', rest @ ..] => (b'\t', rest),
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
        };
        bytes.push(byte);
        text = rest;
    }
}
