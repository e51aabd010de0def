//! Any bytes are a plan or an error, and a plan's digest does not depend on how it is written.

#![no_main]

use policy::plan::Document;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match Document::parse(bytes) {
        Ok(document) => {
            let indented = Document::from_json(&document.json()).expect("an indented plan is a plan");
            assert_eq!(indented.digest(), document.digest());
            Document::from_plan(&document.plan).expect("a plan can be written out and read again");
        }
        Err(error) => assert!(!error.to_string().contains('\x1b'), "an error carries a terminal escape"),
    }
});
