use policy::host::{Destination, HostName, is_local};

fn entry(text: &str) -> Destination {
    text.parse().unwrap_or_else(|problem| panic!("{text} {problem}"))
}

#[test]
fn spellings_of_one_destination_are_equal() {
    let pairs = [
        ("API.Example.", "api.example:443"),
        ("bücher.example", "xn--bcher-kva.example"),
        ("ａ。example", "a.example"),
        ("*.Example.:80", "*.example:80"),
        ("[::ffff:192.0.2.1]:80", "192.0.2.1:80"),
        ("192.0.2.9/24:80", "192.0.2.0/24:80"),
        ("[2001:DB8:0::1]:80", "[2001:db8::1/128]:80"),
        ("[2001:db8::]/32:80", "2001:db8::/32:80"),
    ];
    pairs.iter().for_each(|(one, other)| assert_eq!(entry(one), entry(other)));
}

#[test]
fn what_a_resolver_could_misread_is_no_name() {
    let (long_label, long_name) = ("a".repeat(64), "a.".repeat(127) + "a");
    let controls = ["evil.example\0.ok.example", "a\n.example", "a\t.example", "a b.example", "a\x7f.example"];
    let separators = ["", ".", "a..example", ".example", "example..", "a@b.example", "a/b.example", "a%2eb", "*"];
    let addresses = ["127.1", "2130706433", "0x7f000001", "0X7F.0.0.0x1", "１２７.１"];
    for text in [&controls[..], &separators, &addresses, &[&long_label, &long_name]].concat() {
        assert!(HostName::parse(text).is_err(), "{text:?}");
    }
}

#[test]
fn malformed_entries_are_refused() {
    let ports =
        ["a.example:0", "a.example:65536", "a.example:+1", "a.example:", "a.example:*", "192.0.2.1", "::1", "[::1]"];
    let wildcards = ["*", "*:443", "a.*.example", "*a.example", "*.*.example"];
    let others = ["192.0.2.0/24", "192.0.2.0/33:1", "19[2].0.2.1:80", "[::1:80", "unix:run/x", "unix:/", "tcp://a:1"];
    for text in [&ports[..], &wildcards, &others].concat() {
        assert!(text.parse::<Destination>().is_err(), "{text:?}");
    }
}

#[test]
fn an_entry_covers_only_what_it_says() {
    let cases = [
        ("*.ok.example", "a.b.ok.example", true),
        ("*.ok.example", "*.b.ok.example", true),
        ("*.ok.example", "ok.example", false),
        ("*.ok.example", "notok.example", false),
        ("*.ok.example", "a.ok.example.evil.example", false),
        ("*.ok.example", "a.ok.example:80", false),
        ("ok.example", "a.ok.example", false),
        ("ok.example", "\u{43e}k.example", false),
        ("192.0.2.0/24:80", "192.0.2.255:80", true),
        ("192.0.2.0/24:80", "192.0.2.0/23:80", false),
        ("192.0.2.0/24:80", "192.0.2.1:81", false),
        ("[2001:db8::/32]:80", "[2001:db8::1]:80", true),
        ("[::/0]:80", "[::ffff:192.0.2.1]:80", false),
        ("localhost:80", "[::1]:80", true),
        ("localhost:80", "127.0.0.2:80", false),
        ("unix:/run/a", "unix:/run/a/b", false),
    ];
    assert_eq!(cases.map(|(outer, inner, _)| (outer, inner, entry(outer).covers(&entry(inner)))), cases);
}

#[test]
fn loopback_and_link_local_addresses_are_local() {
    let local = |text: &str| is_local(text.parse().unwrap());
    for text in
        ["127.9.9.9", "0.0.0.0", "169.254.1.1", "::1", "::", "fe80::1", "::ffff:127.0.0.1", "::ffff:169.254.1.1"]
    {
        assert!(local(text), "{text}");
    }
    assert!(local("fd00:ec2::254"));
    for text in ["192.0.2.1", "10.0.0.1", "fd00::1", "169.255.0.1", "2001:db8::1"] {
        assert!(!local(text), "{text}");
    }
}
