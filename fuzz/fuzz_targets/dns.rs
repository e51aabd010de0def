#![no_main]

#[path = "../../supervisor/tests/properties/dns.rs"]
mod properties;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| properties::check(bytes));
