//! The cookies that hosts with a secret have set in this run. Any other is somebody else's credential.

use hyper::HeaderMap;
use hyper::header::SET_COOKIE;
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, PoisonError};

const MOST: usize = 1 << 20;

/// A host's cookie may be for its whole domain, so they are not kept by host.
#[derive(Default)]
pub struct Cookies {
    hasher: RandomState,
    known: Mutex<HashSet<u64>>,
}

impl Cookies {
    pub fn remember(&self, response: &HeaderMap) {
        for cookie in response.get_all(SET_COOKIE) {
            let text = String::from_utf8_lossy(cookie.as_bytes());
            let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
            if known.len() < MOST {
                known.insert(self.hash(text.split(';').next().unwrap_or_default()));
            }
        }
    }

    pub fn has(&self, pair: &str) -> bool {
        self.known.lock().unwrap_or_else(PoisonError::into_inner).contains(&self.hash(pair))
    }

    /// Clients differ on spaces and quotes.
    fn hash(&self, pair: &str) -> u64 {
        self.hasher.hash_one(pair.replace([' ', '"'], ""))
    }
}
