//! Which hosts the relay finds in a cleartext connection, and where it stops clearing bytes.

mod properties {
    pub mod conversation;
}

use properties::conversation::{self, Turn, follow};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use supervisor::wire::Next;

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// RFC 7541, C.4.1 and C.4.2: `www.example.com` in Huffman code, and then from the dynamic table.
const HUFFMAN: &[u8] = b"\x82\x86\x84\x41\x8c\xf1\xe3\xc2\xe5\xf2\x3a\x6b\xa0\xab\x90\xf4\xff";
const INDEXED: &[u8] = b"\x82\x86\x84\xbe\x58\x86\xa8\xeb\x10\x64\x9c\xbf";
const WWW: &str = "www.example.com";
const SWITCHED: &str = "HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n\r\n";
const WEB_SOCKET_FRAME: &[u8] = b"\x81\x82mask\x05\x08";

fn step(bytes: impl AsRef<[u8]>) -> Turn {
    Turn::Step(bytes.as_ref().to_vec())
}

fn host(text: &str) -> Turn {
    Turn::Host(text.into())
}

fn request(host: &str, rest: &str) -> String {
    format!("POST / HTTP/1.1\r\nHost: {host}\r\n{rest}")
}

fn get(host: &str) -> Turn {
    step(request(host, "\r\n"))
}

fn upgrade(protocol: &str) -> Turn {
    step(request("a", &format!("Connection: Upgrade\r\nUpgrade: {protocol}\r\n\r\n")))
}

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

fn literal(name: &str, value: &str) -> Vec<u8> {
    [&[0, name.len() as u8], name.as_bytes(), &[value.len() as u8], value.as_bytes()].concat()
}

/// Returns how many bytes were cleared when they came one by one.
#[track_caller]
fn assert_finds(turns: &[Turn], hosts: &[&str], last: Next) -> usize {
    let [_, _, cleared] = [usize::MAX, 7, 1].map(|size| {
        let (found, cleared, next) = follow(turns, size);
        assert_eq!((found.iter().map(String::as_str).collect::<Vec<_>>(), &next), (hosts.to_vec(), &last), "by {size}");
        cleared
    });
    cleared
}

#[test]
fn a_body_is_never_read_as_a_request_and_never_hides_the_next() {
    let inner = request("inner", "\r\n");
    let bodies = [
        "\r\n".to_owned(),
        format!("Content-Length: {0}\r\nContent-Length: {0}\r\n\r\n{inner}\r\n", inner.len()),
        format!("Transfer-Encoding: gzip, Chunked\r\n\r\n{:X};x=y\r\n{inner}\r\n0\r\nSum: 1\r\n\r\n", inner.len()),
    ];
    for body in bodies {
        let both = request("a", &body) + &request("b:80", "\r\n");
        assert_eq!(assert_finds(&[step(&both)], &["a", "b"], Next::AwaitStep), both.len());
    }
    let in_trailer = request("a", "Transfer-Encoding: chunked\r\n\r\n0\r\nHost: b\r\n\r\n");
    assert_finds(&[step(in_trailer), step("GET http://c/ HTTP/1.1\r\n\r\n")], &["a", "b", "c"], Next::AwaitStep);
}

#[test]
fn no_byte_of_a_later_head_is_cleared_before_all_of_it() {
    let first = request("a", "\r\n");
    assert_eq!(assert_finds(&[step(&first), step(request("b", ""))], &["a"], Next::AwaitStep), first.len());
    let unfinished = [step(PREFACE), step(frame(1, 0, 1, HUFFMAN))];
    assert_eq!(assert_finds(&unfinished, &[], Next::AwaitStep), PREFACE.len());
}

#[test]
fn framing_that_servers_could_read_in_two_ways_is_malformed() {
    let heads = [
        "Content-Length: 1\r\nTransfer-Encoding: chunked",
        "Content-Length: 1\r\nContent-Length: 2",
        "Content-Length: +1",
        "Content-Length:",
        "Content-Length: 99999999999999999999",
        "Content-Length : 1",
        "Transfer-Encoding: chunked, gzip",
        "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked",
        "X: y\r\n Host: b",
    ];
    for head in heads {
        assert_finds(&[step(request("a", &format!("{head}\r\n\r\n")))], &[], Next::Malformed);
    }
    assert_finds(&[step("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n")], &[], Next::Malformed);
    for chunks in ["\r\n\r\n", "1;x\ny\r\n", "1\r\nxy\r\n", "1\nx\n", "fffffffffffffffff\r\n"] {
        let body = format!("Transfer-Encoding: chunked\r\n\r\n{chunks}");
        assert_finds(&[step(request("a", &body))], &["a"], Next::Malformed);
    }
    for garbage in [WEB_SOCKET_FRAME, b"hello\r\n", b" GET / HTTP/1.1\r\n\r\n", PREFACE] {
        assert_finds(&[get("a"), step(garbage)], &["a"], Next::Malformed);
    }
}

#[test]
fn an_odd_first_line_does_not_pass_for_another_protocol() {
    assert_finds(&[step("_GET / HTTP/1.1\r\nHost: b\r\n\r\n")], &["b"], Next::AwaitStep);
    assert_finds(&[step("GET / HTTP/2.0\r\nHost: b\r\n\r\n")], &[], Next::Malformed);
    for other in ["*1\r\n$4\r\nPING\r\n", "SSH-2.0-x\r\n", "31 <1>1 web GET / HTTP/1.1\n", "0\x1d\x02"] {
        assert_finds(&[step(other)], &[], Next::Other);
    }
}

#[test]
fn what_is_held_is_bounded() {
    let long = "x".repeat(300_000);
    let continuations = [frame(1, 0, 1, b""), frame(9, 0, 1, b"").repeat(40_000)].concat();
    let endless = [
        [step(""), step(format!("GET /{long}"))],
        [get("a"), step(request("a", &format!("X: {long}")))],
        [step(request("a", "Transfer-Encoding: chunked\r\n\r\n1;")), step(&long)],
        [step(PREFACE), step(continuations)],
    ];
    endless.iter().for_each(|turns| assert_eq!(follow(turns, 50_000).2, Next::Malformed));
    assert_eq!(follow(&[step(&long)], 50_000).2, Next::Other);
    let upload = [step(request("a", "Content-Length: 9999999999\r\n\r\n")), step(&long)];
    assert!(follow(&upload, 50_000).1 > long.len());
}

#[test]
fn only_the_hosts_consent_ends_http() {
    let frames = || step(WEB_SOCKET_FRAME);
    assert_finds(&[upgrade("websocket"), host(SWITCHED), frames()], &["a"], Next::Other);
    assert_finds(&[upgrade("websocket"), frames()], &["a"], Next::AwaitHost);
    assert_finds(&[upgrade("websocket"), frames(), host(SWITCHED)], &["a"], Next::Other);
    assert_finds(&[get("a"), host(SWITCHED), frames()], &["a"], Next::Malformed);

    // The step may choose what a body holds, so a refusal can carry the words of consent.
    let refusal = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{SWITCHED}", SWITCHED.len());
    assert_finds(&[upgrade("websocket"), host(&refusal), get("b"), frames()], &["a", "b"], Next::Malformed);
    let both_asked = || [step("HEAD / HTTP/1.1\r\n\r\n"), get("a"), upgrade("websocket"), frames()].into_iter();
    let earlier = format!("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n{refusal}");
    assert_finds(&Vec::from_iter(both_asked().chain([host(&earlier)])), &["a", "a"], Next::AwaitHost);
    assert_finds(&Vec::from_iter(both_asked().chain([host(&earlier), host(SWITCHED)])), &["a", "a"], Next::Other);
}

#[test]
fn requests_in_a_tunnel_are_checked_too() {
    let turns = [step("CONNECT a:80 HTTP/1.1\r\n\r\n"), host("HTTP/1.1 200 OK\r\n\r\n"), get("b")];
    assert_finds(&turns, &["a", "b"], Next::AwaitStep);
}

#[test]
fn every_http2_stream_names_its_hosts() {
    let padded = [&[2][..], &[0, 0, 0, 0, 16], &HUFFMAN[..8], &[0, 0]].concat();
    let other = [literal(":authority", "b:80"), literal("host", "c"), literal(":path", "http://d/")].concat();
    let frames = [
        PREFACE.to_vec(),
        frame(4, 0, 0, b""),
        frame(1, 0x28, 1, &padded),
        frame(9, 4, 1, &HUFFMAN[8..]),
        frame(0, 0, 1, &frame(1, 4, 3, &literal(":authority", "inner"))),
        frame(0xf0, 0, 0, b"unknown"),
        frame(1, 5, 3, INDEXED),
        frame(1, 5, 5, &other),
    ]
    .concat();
    assert_eq!(assert_finds(&[step(&frames)], &[WWW, WWW, "b", "c", "d"], Next::AwaitStep), frames.len());
    let switched = || host("HTTP/1.1 101 OK\r\nUpgrade: h2c\r\n\r\n");
    assert_finds(&[upgrade("h2c"), switched(), step(&frames)], &["a", WWW, WWW, "b", "c", "d"], Next::AwaitStep);
    assert_finds(&[upgrade("h2c"), switched(), step(&frames[PREFACE.len()..])], &["a"], Next::Malformed);
}

#[test]
fn a_broken_header_block_is_malformed() {
    let cases = [
        frame(1, 4, 1, INDEXED),
        frame(1, 4, 1, &HUFFMAN[..8]),
        frame(1, 0x0c, 1, &[9, 0x82]),
        frame(1, 0x24, 1, &[0x82]),
        frame(1, 4, 1, b"\x3f\xff\xff\xff\x7f\x82"),
        frame(1, 4, 1, &literal("host", "a").repeat(9)),
        frame(9, 4, 1, HUFFMAN),
        frame(5, 4, 1, HUFFMAN),
        [frame(1, 0, 1, b""), frame(9, 4, 3, HUFFMAN)].concat(),
        [frame(1, 0, 1, b""), frame(0, 4, 1, HUFFMAN)].concat(),
    ];
    cases.iter().for_each(|frames| _ = assert_finds(&[step(PREFACE), step(frames)], &[], Next::Malformed));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_conversation_is_read_consistently(damage in vec(any::<(usize, u8)>(), 1..4)) {
        let http1 = request("a", "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n") + &request("b", "\r\n");
        for mut bytes in [http1.into_bytes(), [PREFACE, &frame(1, 4, 1, HUFFMAN), &frame(1, 4, 3, INDEXED)].concat()] {
            let length = bytes.len();
            damage.iter().for_each(|(place, byte)| bytes[place % length] = *byte);
            conversation::check(&bytes);
        }
    }
}
