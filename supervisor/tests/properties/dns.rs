//! A name that a query asks for reads the same when it is asked again, and is safe to show.

use supervisor::wire::{Asked, Query};

pub fn check(bytes: &[u8]) {
    match Query::parse(bytes).map(|query| query.asked) {
        Some(Asked::Host(name)) => {
            let again = Query::parse(&query(name.as_str().split('.'))).map(|query| query.asked);
            assert_eq!(again, Some(Asked::Host(name)));
        }
        Some(Asked::Invalid(text)) => assert!(text.bytes().all(|byte| (b' '..=b'~').contains(&byte)), "{text:?}"),
        Some(Asked::Reverse(_)) | None => {}
    }
}

/// One question for an IPv4 address.
pub fn query(labels: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let mut bytes = vec![0, 7, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0];
    for label in labels {
        bytes.push(label.as_ref().len() as u8);
        bytes.extend(label.as_ref());
    }
    bytes.extend([0, 0, 1, 0, 1]);
    bytes
}
