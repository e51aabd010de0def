#![no_main]

#[path = "../../supervisor/tests/properties/inspection.rs"]
mod inspection;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let piece = bytes.len() % 13 + 1;
    let text = String::from_utf8_lossy(bytes);
    inspection::path(&text);
    inspection::head(&text);
    inspection::push(bytes, piece);
    inspection::stream(bytes, piece, piece.is_multiple_of(2));
    inspection::websocket(bytes, piece);
});
