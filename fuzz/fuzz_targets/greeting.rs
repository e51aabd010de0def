#![no_main]

#[path = "../../supervisor/tests/properties/greeting.rs"]
mod properties;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| properties::check(bytes));
