//! What must hold for any path, rule, push or WebSocket stream, and for a secret in a stream that is cut anywhere.

use egress::{Frames, Scrubber, Swaps};
use policy::http::credentials::Held;
use policy::http::path::{NormalPath, PathPattern};
use policy::http::push::{Commands, Reader};
use policy::http::{HttpRule, Origin, Request};
use policy::network::HttpRules;
use std::sync::Arc;

pub const SECRET: &[u8] = b"sk-sk-secret";
pub const PLACEHOLDER: &[u8] = b"sk-holder000";

pub fn path(text: &str) {
    let _ = text.parse::<HttpRule>();
    let Some(normal) = NormalPath::parse(text) else { return };
    assert_eq!(NormalPath::parse(normal.as_str()).as_ref(), Some(&normal), "normalising again changed {text:?}");
    let plain: String = normal.as_str().to_lowercase().replace("%2e", ".").replace("%2f", "/").replace("%5c", "/");
    assert!(!plain.split(['/', '\\']).any(|segment| segment == ".."), "{normal} climbs");
    if let Ok(own) = PathPattern::parse(&normal.as_str().replace('*', "%2A")) {
        assert!(own.matches(&normal) && own.covers(&own));
    }
}

/// Each line but the last is a header, and the last is a query.
pub fn head(text: &str) {
    let scope = serde_json::from_str(r#"{"secrets": [{"env": "KEY", "hosts": ["localhost"]}]}"#).unwrap();
    let (rules, address) = (HttpRules::new(&scope, &scope), ([127, 0, 0, 1], 443).into());
    let (lines, query) = text.rsplit_once('\n').unwrap_or(("", text));
    let headers = Vec::from_iter(lines.lines().filter_map(|it| it.split_once(": ")).map(|it| (it.0, it.1.as_bytes())));
    let passes = |headers: &[(&str, &[u8])]| {
        let held = Held {
            placeholders: &[str::from_utf8(PLACEHOLDER).unwrap()],
            has_cookie: &|_| false,
            was_linked: &|_| false,
        };
        let request = Request { method: "GET", path: "/", query, headers };
        rules.read(&Origin { name: None, aliases: Vec::new(), address }, &request, held).is_ok()
    };
    let _ = passes(&headers);
    assert!(!passes(&[&headers[..], &[("authorization", b"Bearer other")]].concat()), "a header hid a foreign key");
}

pub fn push(bytes: &[u8], piece: usize) {
    let (whole, mut reader) = (Reader::default().read(bytes), Reader::default());
    let ends = (piece..bytes.len()).step_by(piece).chain([bytes.len()]);
    let mut readings = ends.map(|end| reader.read(&bytes[..end]));
    assert_eq!(readings.find(|it| *it != Commands::Incomplete).unwrap_or(Commands::Incomplete), whole);
    if let Commands::Whole(commands) = whole {
        assert!(commands.iter().all(|it| it.reference.starts_with("refs/") && !it.reference.contains("..")));
    }
}

/// `pauses` lets the scrubber give up what it holds only by chance.
pub fn stream(bytes: &[u8], piece: usize, pauses: bool) {
    let (mut scrubber, mut output) = (Scrubber::new(swaps()), Vec::new());
    for piece in bytes.chunks(piece) {
        output.extend(scrubber.scrub(piece.to_vec().into()));
        output.extend(if pauses { scrubber.release() } else { Default::default() });
    }
    output.extend(scrubber.finish());
    assert_eq!(output.len(), bytes.len());
    assert_eq!(output, swaps().applied_to(bytes), "cutting it changed the result");
}

/// Gives what reaches the step.
pub fn websocket(bytes: &[u8], piece: usize) -> Option<Vec<u8>> {
    let pass = |piece: usize| {
        let (mut frames, mut input, mut output) = (Frames::new(swaps()), Default::default(), Vec::new());
        for piece in bytes.chunks(piece) {
            Extend::extend(&mut input, piece);
            output.extend(frames.pass(&mut input).ok()?);
        }
        Some(output)
    };
    let whole: Option<Vec<u8>> = pass(bytes.len().max(1));
    assert_eq!(pass(piece), whole);
    whole.inspect(|output| assert!(output.len() <= bytes.len()))
}

fn swaps() -> Arc<Swaps> {
    let mut swaps = Swaps::default();
    swaps.add(SECRET, PLACEHOLDER);
    Arc::new(swaps)
}
