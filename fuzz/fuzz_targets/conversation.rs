#![no_main]

#[allow(dead_code, reason = "only the tests give the host a turn")]
#[path = "../../supervisor/tests/properties/conversation.rs"]
mod properties;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| properties::check(bytes));
