//! One `network` entry a line. A name reads the same twice, is never an address, and covering is transitive.

#![no_main]

use policy::host::{Destination, HostName};
use std::net::IpAddr;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let lines: Vec<&str> = text.split('\n').take(3).collect();
    for name in lines.iter().filter_map(|line| HostName::parse(line).ok()) {
        assert_eq!(HostName::parse(name.as_str()).as_ref(), Ok(&name));
        assert!(name.as_str().parse::<IpAddr>().is_err());
    }
    let entries: Vec<Destination> = lines.iter().filter_map(|line| line.parse().ok()).collect();
    assert!(entries.iter().all(|entry| entry.covers(entry)));
    if let [Destination::Below(domain, port), Destination::Host(name, other), ..] = &entries[..] {
        assert_eq!(entries[0].covers(&entries[1]), port == other && name.as_str().ends_with(&format!(".{domain}")));
    }
    if let [outer, middle, inner] = &entries[..] {
        assert!(!(outer.covers(middle) && middle.covers(inner)) || outer.covers(inner));
    }
});
