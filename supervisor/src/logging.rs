//! `PLANLOCK_LOG`: spans and events on standard error, with no secret and no control character in any field.

use crate::terminal::say;
use policy::text::printable;
use std::sync::{PoisonError, RwLock};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::fmt::format::debug_fn;
use tracing_subscriber::prelude::*;

const CRATES: [&str; 4] = ["egress", "sandbox", "supervisor", "undo"];

static SECRETS: RwLock<Vec<String>> = RwLock::new(Vec::new());

pub fn start() {
    let Some(text) = std::env::var("PLANLOCK_LOG").ok().filter(|text| !text.is_empty()) else { return };
    let Ok(level) = text.parse::<LevelFilter>() else {
        return say(&format!(
            "warning: PLANLOCK_LOG is {text:?}, so nothing is logged; use warn, info, debug or trace"
        ));
    };
    let fields = debug_fn(|line, field, value| {
        let mut text = format!("{value:?}");
        policy::report::redact(&mut text, &SECRETS.read().unwrap_or_else(PoisonError::into_inner));
        match field.name() {
            "message" => line.write_str(&printable(&text)),
            name => write!(line, "{name}={}", printable(&text)),
        }
    });
    let log = tracing_subscriber::fmt().with_max_level(level).with_target(false).fmt_fields(fields.delimited(" "));
    // The HTTP/2 library would log headers, in a form that redaction does not know.
    let own = filter_fn(|about| CRATES.contains(&about.target().split(':').next().unwrap_or_default()));
    log.with_writer(std::io::stderr).finish().with(own).init();
}

/// These values are taken out of everything that is logged from now on.
pub fn keep_secret(values: impl IntoIterator<Item = String>) {
    SECRETS.write().unwrap_or_else(PoisonError::into_inner).extend(values);
}
