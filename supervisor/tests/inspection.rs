//! The properties of what an inspected connection parses, on seeded inputs.

#[path = "properties/inspection.rs"]
mod properties;

use policy::http::push::{Command, Commands, Reader};
use properties::{PLACEHOLDER, SECRET};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use proptest::{collection::vec, sample::select};

fn text(parts: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    vec(select(parts), 0..most).prop_map(|parts| parts.concat())
}

fn packets(lines: &[String]) -> Vec<u8> {
    (lines.iter().map(|line| format!("{:04x}{line}", line.len() + 4)).collect::<String>() + "0000PACK").into()
}

fn command(new: char, reference: &str) -> String {
    format!("{} {} {reference}", "1".repeat(40), new.to_string().repeat(40))
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_path_is_normalised_once(path in text(&["/", ".", "..", "a", "%", "2e", "%2e", "%2F", "%25", "%32", "\\", ";", ":", "*", "é"], 10)) {
        properties::path(&format!("/{path}"));
    }

    #[test]
    fn no_header_hides_a_foreign_key(head in text(&["authorization: ", "cookie: ", "Basic ", "sk-holder000", "é", "=", "%", "\n"], 8)) {
        properties::head(&head);
    }

    #[test]
    fn no_cut_lets_a_secret_through(text in text(&["s", "k-", "sk-", "secret", "sk-sk-secret", "\n", "x"], 12), piece in 1..9usize, pauses: bool) {
        properties::stream(text.as_bytes(), piece, pauses);
    }

    #[test]
    fn a_message_in_frames_is_scrubbed_whole(cuts in vec(0..=SECRET.len(), 0..4), piece in 1..9usize) {
        let framed = |message: &[u8]| {
            let mut ends = [cuts.clone(), vec![0, message.len()]].concat();
            ends.sort();
            let frames = ends.windows(2).map(|it| [&[0, (it[1] - it[0]) as u8], &message[it[0]..it[1]], b"\x89\x01p"].concat());
            [&b"\x01\0"[..], &frames.flatten().collect::<Vec<u8>>(), b"\x80\0\x81\x02sk"].concat()
        };
        assert_eq!(properties::websocket(&framed(SECRET), piece), Some(framed(PLACEHOLDER)));
    }

    #[test]
    fn a_push_reads_the_same_in_pieces(references in vec(text(&["refs/", "heads/", "a", "..", " ", "\0", "\n"], 4), 0..3), piece in 1..60usize) {
        properties::push(&packets(&Vec::from_iter(references.iter().map(|it| command('2', it)))), piece);
    }
}

#[test]
fn every_command_of_a_push_is_found_or_it_is_unreadable() {
    let read = |lines: &[String]| Reader::default().read(&packets(lines));
    let found = |all: &[(&str, bool)]| {
        Commands::Whole(
            all.iter().map(|(name, deletes)| Command { reference: (*name).into(), deletes: *deletes }).collect(),
        )
    };
    let (main, deletion) = (command('2', "refs/heads/main"), command('0', "refs/heads/old"));
    let both = found(&[("refs/heads/main", false), ("refs/heads/old", true)]);
    assert_eq!(read(&[]), found(&[]));
    assert_eq!(
        read(&[format!("shallow {}", "3".repeat(40)), format!("{main}\0 atomic"), format!("{deletion}\n")]),
        both
    );

    let signed = |lines: &[&str], after: &[&str]| {
        let start = ["push-cert\0 atomic", "certificate version 0.1\n", "\n"];
        let end = ["-----BEGIN PGP SIGNATURE-----\n", "push-cert-end\n"];
        read(&Vec::from_iter([&start[..], lines, &end, after].concat().into_iter().map(str::to_owned)))
    };
    assert_eq!(signed(&[&main[..50], &format!("{}\n{deletion}\n", &main[50..])], &[]), both);
    assert_eq!(signed(&[], &[&main]), Commands::Unreadable);
    assert_eq!(signed(&[&format!("{main}\0"), "/x\n"], &[]), Commands::Unreadable);
    for line in [command('2', "refs/heads/agent/../main"), command('2', "HEAD"), main.replacen('1', "", 1)] {
        assert_eq!(read(&[line]), Commands::Unreadable);
    }
    assert_eq!(Reader::default().read(b"\x1f\x8b\x08\0"), Commands::Unreadable);
}
